"""A message. Each is a stream of its own, so that no state grows with the traffic."""

from collections.abc import Iterator
from typing import TypedDict, cast

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Fact, Topic
from graphcycle.rules.lengths import require_short
from graphcycle.rules.team.names import ROOM

MAX_TEXT = 16_000
MAX_KEY = 200


class Message(TypedDict):
    id: str
    seq: int
    sent_at: float
    sender: str
    """A session's id, or `human`."""
    sender_name: str
    to: str
    """A session's id, `human` or `room`."""
    to_name: str
    to_ended: bool
    """Whether the addressee's session had ended when this was sent."""
    text: str
    reply_to: str | None
    key: str | None
    acknowledged_at: float | None


def require_sendable(what: str, text: str, key: str | None) -> None:
    if not text.strip():
        raise Refused(f"The {what} is empty. Say what the reader needs to know.")
    require_short(what, text, MAX_TEXT)
    require_short("key", key, MAX_KEY)


def key_label(sender: str, key: str) -> str:
    return f"key:{sender}\0{key}"


def apply(message: Message | None, event: Event[Fact]) -> Message:
    if message is None:
        begun = {"id": event.key, "seq": event.seq, "sent_at": event.at, "acknowledged_at": None}
        return cast(Message, event.data | begun)
    message["acknowledged_at"] = event.at
    return message


def labels(message: Message) -> Iterator[str]:
    yield f"from:{message['sender']}"
    if message["key"]:
        yield key_label(message["sender"], message["key"])
    if message["to"] == ROOM:
        yield ROOM
    elif not message["acknowledged_at"]:
        yield f"unread:{message['to']}"


MESSAGE = Topic("message", apply, labels)
