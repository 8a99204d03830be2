"""The record that a stream is gone. It holds none of the stream's words, and keeps its id from reuse."""

from typing import Literal, TypedDict

from graphcycle.rules.events import Event, Topic
from graphcycle.rules.labels import Label


class Erased(TypedDict):
    topic: str
    key: str
    why: Literal["forgotten", "damaged"]
    stream: int | None
    """Whoever replays this erases the stream that began at that event. None if it is gone already."""
    attachments: list[str]


ErasureFact = tuple[Literal["erased"], Erased]


def key_of(topic: str, key: str) -> str:
    return f"{topic} {key}"


def in_topic(topic: str) -> Label:
    return Label(f"topic:{topic}")


def apply(_: Erased | None, event: Event[ErasureFact]) -> Erased:
    return event.fact[1]


ERASURE = Topic("erasure", apply, lambda erased: [in_topic(erased["topic"])])
