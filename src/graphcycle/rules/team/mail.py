"""A message. Each is a stream of its own, so that no state grows with the traffic."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Nothing, Topic, UnexpectedEvent, refuse_unknown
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


def apply(message: Message | None, event: Event[MessageFact]) -> Message:
    match event.fact:
        case "sent", sent:
            if message is not None:
                raise UnexpectedEvent(f"{event.key} has already been sent.")
            return {**sent, "id": event.key, "seq": event.seq, "sent_at": event.at, "acknowledged_at": None}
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


MESSAGE = Topic("message", apply, labels_of)
