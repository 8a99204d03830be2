"""The journal as its callers see it: events and their projections, for any number of processes.

A store subclasses `Store`, and supplies the abstract methods.
"""

import time
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypedDict

from graphcycle.errors import Refused
from graphcycle.journal import projections, refold
from graphcycle.journal.refold import AnyTopic, Topics
from graphcycle.journal.seal import decode, encode, header
from graphcycle.journal.tables import Head, Tables
from graphcycle.rules.events import Event, State, Topic, TopicFact
from graphcycle.rules.labels import Label


class Reader(Protocol):
    @abstractmethod
    def _reading(self) -> AbstractContextManager[Tables | None]:
        """None if nothing was ever written."""

    @abstractmethod
    def _refresh(self, topic: AnyTopic) -> None:
        """Bring the topic's labels up to date with its fold, if that can be done."""

    def get(self, topic: Topic[State, TopicFact], key: str) -> State | None:
        with self._reading() as tables:
            if tables and (projection := tables.projection(tables.seal.name(topic.name, key))):
                return refold.state_of(tables, topic, projection)
            return None

    def find(
        self,
        topic: Topic[State, TopicFact],
        label: Label | None = None,
        *,
        after: int = 0,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[State]:
        """The streams with a label that began after event `after`, in the order in which they began."""
        with self._index(topic) as (tables, current):
            if tables is None:
                return []
            if current or label is None:
                hashed = tables.seal.label(topic.name, label)
                found = tables.labelled(hashed, after, limit, newest_first)
                return [refold.state_of(tables, topic, projection, hashed) for projection in found]
            hashed = tables.seal.label(topic.name, None)
            found = tables.labelled(hashed, after, None, newest_first)
            states = (refold.state_of(tables, topic, projection, hashed) for projection in found)
            return list(islice((state for state in states if label in topic.labels(state)), limit))

    def count(self, topic: AnyTopic, label: Label | None = None) -> int:
        if label is None:
            # No fold can change this number.
            with self._reading() as tables:
                return tables.count(tables.seal.label(topic.name, None)) if tables else 0
        with self._index(topic) as (tables, current):
            if tables and current:
                return tables.count(tables.seal.label(topic.name, label))
        return len(self.find(topic, label))

    def events(self, topic: Topic[State, TopicFact], key: str) -> list[Event[TopicFact]]:
        with self._reading() as tables:
            if tables and (projection := tables.projection(tables.seal.name(topic.name, key))):
                return [tables.seal.event(stored) for stored in tables.history(projection.stream)]
            return []

    def head(self) -> int:
        with self._reading() as tables:
            return tables.head().seq if tables else 0

    @contextmanager
    def _index(self, topic: AnyTopic) -> Iterator[tuple[Tables | None, bool]]:
        """One snapshot, and whether its labels are this fold's. They are refreshed first if need be."""
        for last_try in (False, True):
            with self._reading() as tables, tables.snapshot() if tables else nullcontext():
                current = tables is None or refold.is_current(tables, topic)
                if current or last_try:
                    yield tables, current
                    return
            self._refresh(topic)


class Transaction(Reader):
    def __init__(self, tables: Tables, head: Head) -> None:
        self._tables = tables
        self._issued: set[bytes] = set()
        self._last_link: tuple[bytes, bytes, bytes] | None = None
        self.last = head
        self.open = True
        self.refreshed = False
        """Whether there are projections to commit, even with no event."""

    def _reading(self) -> AbstractContextManager[Tables]:
        if not self.open:
            raise RuntimeError("This transaction has ended.")
        return nullcontext(self._tables)

    def _refresh(self, topic: AnyTopic) -> None:
        progress = refold.claim(self._tables, topic)
        while progress.stale_through:
            batch = refold.next_batch(self._tables, topic, progress)
            # A caller may catch a failure. Half a batch must not be committed.
            self.open = False
            progress = refold.save(self._tables, topic, batch)
            self.open = self.refreshed = True

    def append(self, topic: Topic[State, TopicFact], key: str, fact: TopicFact) -> State:
        """Record an event, and return its stream's new state."""
        kind, data = fact
        with self._reading() as tables:
            refold.claim(tables, topic)
            seal, seq, at = tables.seal, self.last.seq + 1, time.time()
            name, text = seal.name(topic.name, key), encode([key, data])
            old = tables.projection(name)
            stream = old.stream if old else seq
            event = Event[TopicFact](seq, at, topic.name, key, kind, decode(text)[1])
            state = topic.apply(refold.state_of(tables, topic, old) if old else None, event)
            bound_to = header(seq, at, stream, topic.name, kind)
            payload = seal.encrypt(text, bound_to)
            projection = projections.sealed(seal, topic, stream, name, state, payload)
            # A caller may catch a failure from here on. Half an append must not be committed.
            self.open = False
            previous = self._continue()
            mac = seal.link(previous, bound_to, payload, closes=1)
            tables.add_event((seq, at, stream, topic.name, kind, payload, 1, mac))
            tables.save(projection, old)
            self.open, self.last, self._last_link = True, Head(seq, mac), (previous, bound_to, payload)
            return state

    def _continue(self) -> bytes:
        """The link to chain on. Each event is written as its transaction's last, until another follows."""
        if self._last_link is None:
            return self.last.mac
        mac = self._tables.seal.link(*self._last_link, closes=0)
        self._tables.continue_after(self.last.seq, mac)
        return mac

    def next_key(self, topic: AnyTopic, prefix: str) -> str:
        """An unused key: "R1", "R2" and so on. Nothing is stored, so a rebuild has no counter to lose."""

        def name(number: int) -> bytes:
            return self._tables.seal.name(topic.name, f"{prefix}{number}")

        def free(number: int) -> bool:
            return name(number) not in self._issued and not self._tables.projection(name(number))

        number = self.count(topic)
        if not number or free(number):
            # The topic has other keys too, so its size is only an upper bound.
            number = bisect_left(range(number), True, lo=1, key=free)
        while not free(number):
            number += 1
        self._issued.add(name(number))
        return f"{prefix}{number}"


class Watcher(Protocol):
    """Tells when any process has committed. Open it before looking, so that nothing falls in between."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def drain(self) -> bool:
        """Whether anything was committed since the last call."""

    def wait(self, timeout: float | None = None) -> bool: ...

    def fileno(self) -> int:
        """For an event loop: readable after a commit, until `drain` is called."""


class Audit(TypedDict):
    ok: bool
    events: int
    """How many events, from the first on, are sound."""
    damage: Literal["events", "projections"] | None
    problem: str | None
    position: int | None
    """The first event that is not sound, or the first event of a stream with a wrong projection."""
    streams: int | None
    """How many projections were checked; None if that pass did not finish."""
    unknown_topics: list[str]


class Replaced(TypedDict):
    events: int
    kept: str | None
    """The folder that now holds what was replaced, if there was anything."""


class Store(Reader, Protocol):
    """One project's journal. Safe to share between threads."""

    address: str
    """Where the events are, to show to the user."""
    key_file: Path

    def __hash__(self) -> int:
        """A project is a key of caches."""
        return id(self)

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[Transaction]:
        """Keep other writers out; commit; then advance the anchor and wake the watchers."""

    @abstractmethod
    def _caching(self) -> AbstractContextManager[Tables]:
        """A transaction that changes only projections. Refused if this thread is in another."""

    def write(self, *searched: AnyTopic) -> AbstractContextManager[Transaction]:
        """All of the block's appends are committed, or none.

        Name the topics in which the block looks for a label. After an upgrade they are then refreshed
        first, while others can still write, and not inside the transaction.
        """
        for topic in searched:
            with self._index(topic):
                pass
        return self._transaction()

    def _refresh(self, topic: AnyTopic) -> None:
        # Where nothing can be written, as on a read-only disk or by an older fold, look-ups fold as they go.
        with suppress(Refused):
            with self._caching() as tables:
                progress = refold.claim(tables, topic)
            while progress.stale_through:
                with self._reading() as source:
                    if source is None:
                        return
                    batch = refold.next_batch(source, topic, progress)
                with self._caching() as tables:
                    progress = refold.save(tables, topic, batch)

    @abstractmethod
    def watch(self) -> Watcher: ...

    @abstractmethod
    def keep(self, content: bytes) -> str:
        """Seal a file too large for an event, and return its SHA-256 for an event to name."""

    @abstractmethod
    def kept(self, digest: str) -> bytes: ...

    @abstractmethod
    def obstacle(self) -> Refused | None:
        """Why a write would fail, as far as can be told without trying one."""

    @abstractmethod
    def close(self) -> None:
        """Close idle connections. The next call opens one again."""

    @abstractmethod
    def verify(self, topics: Topics | None = None) -> Audit:
        """Check the chain, and each projection's seal. Given the topics, also fold every event again."""

    @abstractmethod
    def export(self) -> Iterator[Event[Any]]:
        """Every sound event in order; then Damaged, unless that was all of them."""

    @abstractmethod
    def back_up(self, folder: Path) -> int:
        """Copy everything, still sealed, into a new folder, and return the number of events."""

    @abstractmethod
    def restore(self, folder: Path, topics: Topics) -> Replaced:
        """Go back to a backup."""

    @abstractmethod
    def rebuild(self, topics: Topics) -> Replaced:
        """Make the projections anew."""

    @abstractmethod
    def recover(self, topics: Topics) -> Replaced:
        """Carry on from the last whole transaction before the damage."""
