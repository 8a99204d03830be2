"""A session that has joined. Its stream's key is the session's id."""

from collections.abc import Iterator
from typing import Literal, TypedDict, cast

from graphcycle.rules.events import Event, Fact, Topic
from graphcycle.rules.team.names import outline

Status = Literal["working", "waiting", "blocked", "completed"]


class Member(TypedDict):
    session: str
    host: str
    name: str
    status: Status | None
    task: str
    activity: str
    room_read: int
    """The event up to which the room has been acknowledged. The next room message is someone else's."""
    active_at: float
    ended_at: float | None
    """Set only by a recorded end, and cleared by the next sign of life."""


def apply(member: Member | None, event: Event[Fact]) -> Member:
    """`joined`, `reported`, `caught_up`, `seen` and `ended` each carry the fields that they set."""
    first = {"session": event.key, "status": None, "task": "", "activity": "", "room_read": event.seq}
    times = {"ended_at": event.at} if event.kind == "ended" else {"active_at": event.at, "ended_at": None}
    return cast(Member, {**(member or first), **event.data, **times})


def labels(member: Member) -> Iterator[str]:
    yield f"name:{outline(member['name'])}"
    yield f"session:{member['session']}"
    yield f"host:{member['host']}"
    yield "ended" if member["ended_at"] else "present"


MEMBER = Topic("member", apply, labels)
