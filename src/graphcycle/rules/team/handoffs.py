"""An offer of work to one session, or to whichever session of a host receives it first."""

from collections.abc import Iterator
from typing import TypedDict, cast

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Fact, Topic
from graphcycle.rules.identity import Caller
from graphcycle.rules.team.mail import key_label

ANY = "*"

# Each event, and the one status that it can follow. The event's kind is the new status.
FOLLOWS = {"received": "offered", "withdrawn": "offered", "taken_over": "received"}


class Handoff(TypedDict):
    id: str
    seq: int
    status: str
    times: dict[str, float]
    """When it reached each status."""
    sender: str
    sender_name: str
    to: str
    """`host:session`, either half of which may be `*`."""
    to_name: str
    note: str
    key: str | None
    run: str | None
    holder: str | None
    """Who held the run's seat when it was offered."""
    receiver: str | None
    receiver_name: str | None


def addresses(caller: Caller) -> tuple[str, ...]:
    return caller.id, f"{caller.host}:{ANY}", f"{ANY}:{caller.session}"


def is_for(handoff: Handoff, caller: Caller) -> bool:
    return handoff["to"] in addresses(caller) and handoff["sender"] != caller.id


def require_receivable(handoff: Handoff, caller: Caller) -> None:
    if not is_for(handoff, caller):
        raise Refused(f"{handoff['id']} was not offered to you. `handoff_status` lists your offers.")
    if handoff["status"] == "withdrawn":
        raise Refused(f"{handoff['id']} was withdrawn. `handoff_status` says where things stand.")
    if handoff["receiver"] not in (None, caller.id):
        raise Refused(f"Another session has already received {handoff['id']}. Leave that work to it.")


def require_withdrawable(handoff: Handoff, caller: Caller) -> None:
    if not caller.human and handoff["sender"] != caller.id:
        raise Refused(f"{handoff['id']} is not your offer. Only its sender or the human can withdraw it.")
    if handoff["receiver"]:
        raise Refused(f"{handoff['receiver_name']} has already received {handoff['id']}. Tell them instead.")


def apply(handoff: Handoff | None, event: Event[Fact]) -> Handoff:
    if handoff is None:
        begun = {"id": event.key, "seq": event.seq, "times": {}, "receiver": None, "receiver_name": None}
        handoff = cast(Handoff, begun)
    elif FOLLOWS[event.kind] != handoff["status"]:
        raise ValueError(f"A handoff that is {handoff['status']} cannot be {event.kind}.")
    handoff["times"][event.kind] = event.at
    return cast(Handoff, {**handoff, **event.data, "status": event.kind})


def labels(handoff: Handoff) -> Iterator[str]:
    yield f"party:{handoff['sender']}"
    yield f"party:{handoff['receiver'] or handoff['to']}"
    if handoff["key"]:
        yield key_label(handoff["sender"], handoff["key"])
    if handoff["status"] == "offered":
        yield f"offer:{handoff['to']}"
        yield f"open:{handoff['sender']}"


HANDOFF = Topic("handoff", apply, labels)
