"""A message. Each is a stream of its own, so that no state grows with the traffic.

In a shared journal each person is a party, such as `human (ann)`. On her own machines that is just `human`.
"""

from collections.abc import Iterator
from typing import Literal, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Nothing, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.identity import HUMAN_NAME, person_at
from graphcycle.rules.labels import Label
from graphcycle.rules.lengths import require_short
from graphcycle.rules.team import labels
from graphcycle.rules.team.names import ROOM

MAX_TEXT = 16_000
MAX_KEY = 200


class Addressee(TypedDict):
    to: str
    """A session's id, `human` or `room`."""
    to_name: str
    to_ended: bool
    """Whether the addressee's session had ended when this was sent."""


class Envelope(Addressee):
    reply_to: str | None


class Sent(Envelope):
    sender: str
    """A session's id, or `human`."""
    sender_name: str
    text: str
    key: str | None


class Message(Sent):
    id: str
    seq: int
    sent_at: float
    acknowledged_at: float | None


MessageFact = tuple[Literal["sent"], Sent] | tuple[Literal["acknowledged"], Nothing]


def require_sendable(what: str, text: str, key: str | None) -> None:
    if not text.strip():
        raise Refused(f"The {what} is empty. Say what the reader needs to know.")
    require_short(what, text, MAX_TEXT)
    require_short("key", key, MAX_KEY)


def party(name: str, machine: str) -> str:
    """Who is meant by that name on that machine."""
    return f"{HUMAN_NAME} ({person_at(machine)})" if name == HUMAN_NAME and machine else name


def _is_person(name: str) -> bool:
    return name.startswith(f"{HUMAN_NAME} (")


def _renamed(message: Message, old: str, new: str) -> Message:
    if message["to"] == old:
        message = {**message, "to": new, "to_name": new}
    return {**message, "sender": new, "sender_name": new} if message["sender"] == old else message


def seen_from(message: Message, machine: str) -> Message:
    """Whoever has left a shared journal is the only one left to read its people's mail."""
    is_inherited = not machine and _is_person(message["to"])
    return _renamed(message, message["to"] if is_inherited else party(HUMAN_NAME, machine), HUMAN_NAME)


def apply(message: Message | None, event: Event[MessageFact]) -> Message:
    match event.fact:
        case "sent", sent:
            if message is not None:
                raise UnexpectedEvent(f"{event.key} has already been sent.")
            message = Message(**sent, id=event.key, seq=event.seq, sent_at=event.at, acknowledged_at=None)
            return _renamed(message, HUMAN_NAME, party(HUMAN_NAME, event.machine))
        case "acknowledged", _:
            if message is None:
                raise UnexpectedEvent(f"{event.key} was never sent.")
            message["acknowledged_at"] = event.at
            return message
        case unknown:
            refuse_unknown(unknown)


def labels_of(message: Message) -> Iterator[Label]:
    yield labels.sent_by(message["sender"])
    if message["key"]:
        yield labels.retry_key(message["sender"], message["key"])
    if message["to"] == ROOM:
        yield labels.IN_ROOM
    elif not message["acknowledged_at"]:
        yield labels.unread_by(message["to"])
        if _is_person(message["to"]):
            yield labels.unread_by(HUMAN_NAME)


MESSAGE = Topic("message", apply, labels_of, seen_from=seen_from)
