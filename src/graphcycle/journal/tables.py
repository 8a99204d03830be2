"""The rows of a journal, and the queries on them that each store supplies. All of it is sealed already."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from graphcycle.journal.seal import Seal, SealedEvent


class Head(NamedTuple):
    """The last event of the chain."""

    seq: int
    mac: bytes


class Projection(NamedTuple):
    stream: int
    """A stream is known by the seq of its first event."""
    name: bytes
    labels: bytes
    """Keyed hashes, end to end."""
    state: bytes
    last: bytes
    """The authentication tag of the stream's last event."""


class Progress(NamedTuple):
    """How far a topic's projections are up to date."""

    version: int = 1
    """The newest fold that has written to the topic."""
    stale_through: int = 0
    """Streams that began at or before this event may still have an older fold's state and labels."""


class Tables(Protocol):
    """One connection. The methods that change rows are called only inside a write transaction."""

    seal: Seal

    def snapshot(self) -> AbstractContextManager[None]:
        """Every query in the block sees the same commit."""

    def head(self) -> Head: ...

    def history(self, stream: int) -> list[SealedEvent]: ...

    def at(self, seq: int) -> list[SealedEvent]:
        """That event, if there is one."""

    def since(self, seq: int) -> Iterator[SealedEvent]: ...

    def projection(self, name: bytes) -> Projection | None: ...

    def has(self, name: bytes) -> bool: ...

    def labelled(self, label: bytes, after: int, limit: int | None, newest_first: bool) -> list[Projection]:
        """Of the streams that began after event `after`."""

    def labelled_through(self, label: bytes, through: int, limit: int) -> list[Projection]:
        """Of the streams that began at or before event `through`, newest first."""

    def count(self, label: bytes) -> int: ...

    def progress(self, topic: str) -> Progress: ...

    def add_event(self, event: SealedEvent) -> None: ...

    def continue_after(self, seq: int, mac: bytes) -> None:
        """Event `seq` no longer closes its transaction, and so has another link."""

    def save(self, projection: Projection, old: Projection | None) -> None:
        """Store a projection, and move its stream from the old labels to the new."""

    def erase(self, stream: int) -> list[SealedEvent]:
        """Drop a stream's projection, and put tombstones in its events' places. Returns those."""

    def save_progress(self, topic: str, progress: Progress) -> None: ...
