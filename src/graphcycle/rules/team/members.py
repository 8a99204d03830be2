"""A session that has joined. Its stream's key is the session's id."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from graphcycle.rules.events import Event, Nothing, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.labels import Label
from graphcycle.rules.team import labels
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


class Joined(TypedDict):
    host: str
    name: str


class StatusReported(TypedDict, total=False):
    """What is left out stays as it was."""

    status: Status
    task: str
    activity: str


class CaughtUp(TypedDict):
    room_read: int


MemberFact = (
    tuple[Literal["joined"], Joined]
    | tuple[Literal["reported"], StatusReported]
    | tuple[Literal["caught_up"], CaughtUp]
    | tuple[Literal["seen"], Nothing]
    | tuple[Literal["ended"], Nothing]
)


def apply(member: Member | None, event: Event[MemberFact]) -> Member:
    match event.fact:
        case "joined", joined:
            return Member(
                session=event.key,
                host=joined["host"],
                name=joined["name"],
                status=None,
                task="",
                activity="",
                room_read=event.seq,
                active_at=event.at,
                ended_at=None,
            )
        case "reported", reported:
            return {**_active(member, event), **reported}
        case "caught_up", caught_up:
            return {**_active(member, event), "room_read": caught_up["room_read"]}
        case "seen", _:
            return _active(member, event)
        case "ended", _:
            return {**_joined(member, event), "ended_at": event.at}
        case unknown:
            refuse_unknown(unknown)


def _joined(member: Member | None, event: Event[MemberFact]) -> Member:
    if member is None:
        raise UnexpectedEvent(f"{event.key} has not joined, so it cannot have {event.kind}.")
    return member


def _active(member: Member | None, event: Event[MemberFact]) -> Member:
    return {**_joined(member, event), "active_at": event.at, "ended_at": None}


def labels_of(member: Member) -> Iterator[Label]:
    yield labels.name_like(outline(member["name"]))
    yield labels.joined_as(member["session"])
    yield labels.on_host(member["host"])
    yield labels.ENDED if member["ended_at"] else labels.PRESENT


MEMBER = Topic("member", apply, labels_of)
