"""The journal as its callers see it: events and their projections, for any number of processes.

A store subclasses `Store`, and supplies the abstract methods.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypedDict, TypeVar

from graphcycle.errors import Refused
from graphcycle.journal import refold
from graphcycle.journal.reader import Reader as Reader
from graphcycle.journal.refold import AnyTopic, Topics
from graphcycle.journal.stash import Note
from graphcycle.journal.tables import Tables
from graphcycle.journal.transaction import Transaction as Transaction
from graphcycle.rules.events import Event
from graphcycle.rules.words import Rewrite

Result = TypeVar("Result")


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


class Copied(TypedDict):
    events: int
    lost: list[str]
    """What damage has cost, in words."""


class Replaced(Copied):
    kept: str | None
    """The folder that now holds what was replaced, if there was anything."""


class Store(Reader, Protocol):
    """One project's journal. Safe to share between threads."""

    address: str
    """Where the events are, to show to the user."""
    key_file: Path
    """The key that opens a backup."""
    mask: Rewrite = str
    """Takes the secrets out of the words of each new event."""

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
        self.prepare(searched)
        return self._transaction()

    def change(self, work: Callable[[Transaction], Result], *searched: AnyTopic) -> Result:
        """As `write`, for work that touches only the journal. It may be tried twice, and is recorded once."""
        with self.write(*searched) as tx:
            return work(tx)

    def prepare(self, searched: Iterable[AnyTopic]) -> None:
        for topic in searched:
            with self._reading() as tables:
                is_stale = tables and not refold.is_current(tables, topic)
            if is_stale:
                self._refresh(topic)

    def current(self) -> Reader:
        """For several reads in a row: a shared journal asks its server once, and not for each."""
        return self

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
    def watch(self, present_as: str | None = None) -> Watcher:
        """While the watcher is open and connected, other machines find `present_as` present."""

    def is_present(self, name: str) -> bool:
        """Whether a watcher or a claim has this name on any machine. Only a shared journal knows."""
        return False

    def claim(self, name: str) -> AbstractContextManager[object] | None:
        """Keep other machines from a piece of work; None if one has it.

        Once a claim is lost, the thread that entered it can no longer use the journal.
        """
        return nullcontext()

    @abstractmethod
    def keep(self, content: bytes) -> str:
        """Seal a file too large for an event, and return its SHA-256 for an event to name."""

    @abstractmethod
    def kept(self, digest: str) -> bytes: ...

    @abstractmethod
    def note(self, owner: str, name: str) -> Note:
        """`owner` is the id of a run or a task."""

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
        """Every sound event in order, past any damage; then Damaged, unless that was all of them."""

    @abstractmethod
    def back_up(self, folder: Path, topics: Topics) -> Copied:
        """Copy all that is sound, still sealed, into a new folder."""

    @abstractmethod
    def restore(self, folder: Path, topics: Topics) -> Replaced:
        """Go back to a backup."""

    @abstractmethod
    def rebuild(self, topics: Topics) -> Replaced:
        """Make the projections anew."""

    @abstractmethod
    def recover(self, topics: Topics) -> Replaced:
        """Carry on without the streams that damage has touched."""

    @abstractmethod
    def purge(self, topics: Topics) -> list[str]:
        """Leave no copy of what was erased. Returns the folders, kept by repairs, that went with it."""
