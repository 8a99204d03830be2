"""The journal: events and their projections, read and written by any number of processes."""

import os
import time
import weakref
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING, Any

from graphcycle.errors import Refused
from graphcycle.journal import anchor, attachments, crash, files, folds, location, places, projections, refold
from graphcycle.journal.anchor import Head
from graphcycle.journal.database import Database, create, require_never_written
from graphcycle.journal.seal import EVENT_COLUMNS, decode, encode, header
from graphcycle.rules.events import Event, State, Topic, TopicFact

if TYPE_CHECKING:
    from graphcycle.journal.wake import Watcher

_DISK_ERRORS = (OSError, *files.SQLITE_ERRORS)


class Reader:
    def _reading(self) -> AbstractContextManager[Database | None]:
        raise NotImplementedError

    def _refresh(self, topic: Topic[Any, Any]) -> None:
        """Bring the topic's labels up to date with its fold, if that can be done."""
        raise NotImplementedError

    def get(self, topic: Topic[State, TopicFact], key: str) -> State | None:
        with self._reading() as database:
            if database and (row := projections.lookup(database, database.seal.name(topic.name, key))):
                return refold.state_of(database, topic, row)
            return None

    def find(
        self,
        topic: Topic[State, TopicFact],
        label: str | None = None,
        *,
        after: int = 0,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[State]:
        """The streams with a label that began after event `after`, in the order in which they began."""
        with self._looking_up(topic, label) as (database, indexed):
            if database is None:
                return []
            blinded = database.seal.label(topic.name, label if indexed else None)
            rows = projections.labelled(database, blinded, after, limit if indexed else None, newest_first)
            states = (refold.state_of(database, topic, row, blinded) for row in rows)
            if label is not None and not indexed:
                states = (state for state in states if label in topic.labels(state))
            return list(islice(states, limit))

    def count(self, topic: Topic[Any, Any], label: str | None = None) -> int:
        with self._looking_up(topic, label) as (database, indexed):
            if database and indexed:
                return projections.count(database, database.seal.label(topic.name, label))
        return len(self.find(topic, label))

    @contextmanager
    def _looking_up(
        self, topic: Topic[Any, Any], label: str | None
    ) -> Iterator[tuple[Database | None, bool]]:
        """One snapshot, and whether its index can be trusted for this label."""
        for refreshed in (False, True):
            with self._reading() as database, database.snapshot() if database else nullcontext():
                current = database is None or folds.is_current(database, topic)
                if current or refreshed:
                    yield database, current or label is None
                    return
            self._refresh(topic)

    def events(self, topic: Topic[State, TopicFact], key: str) -> list[Event[TopicFact]]:
        with self._reading() as database:
            if database is None:
                return []
            rows = database.rows(
                f"SELECT {EVENT_COLUMNS} FROM events "
                "WHERE stream = (SELECT stream FROM streams WHERE name = ?) ORDER BY seq",
                (database.seal.name(topic.name, key),),
            )
            return [database.seal.event(row) for row in rows]

    def head(self) -> int:
        with self._reading() as database:
            return database.head().seq if database else 0


class Transaction(Reader):
    def __init__(self, database: Database, head: Head) -> None:
        self._database = database
        self._issued: set[bytes] = set()
        self._last_link: tuple[bytes, bytes, bytes] | None = None
        self.last = head
        self.open = True
        self.refreshed = False

    def _reading(self) -> AbstractContextManager[Database]:
        if not self.open:
            raise RuntimeError("This transaction has ended.")
        return nullcontext(self._database)

    def _refresh(self, topic: Topic[Any, Any]) -> None:
        progress = folds.claim(self._database, topic)
        # A caller may catch a failure. Half a batch must not be committed.
        self.open = False
        while progress.stale_through:
            progress = refold.save(self._database, topic, refold.next_batch(self._database, topic, progress))
        self.open = self.refreshed = True

    def append(self, topic: Topic[State, TopicFact], key: str, fact: TopicFact) -> State:
        """Record an event, and return its stream's new state."""
        kind, data = fact
        with self._reading() as database:
            folds.claim(database, topic)
            seal, seq, at = database.seal, self.last.seq + 1, time.time()
            name, text = seal.name(topic.name, key), encode([key, data])
            old = projections.lookup(database, name)
            stream = old.stream if old else seq
            event = Event[TopicFact](seq, at, topic.name, key, kind, decode(text)[1])
            state = topic.apply(refold.state_of(database, topic, old) if old else None, event)
            bound_to = header(seq, at, stream, topic.name, kind)
            payload = seal.encrypt(text, bound_to)
            row = projections.sealed(seal, topic, stream, name, state, payload)
            # A caller may catch a failure from here on. Half an append must not be committed.
            self.open = False
            previous = self._continue()
            mac = seal.link(previous, bound_to, payload, closes=1)
            database.rows(
                f"INSERT INTO events ({EVENT_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, 1, ?)",
                (seq, at, stream, topic.name, kind, payload, mac),
            )
            projections.save(database, row, old)
            self.open, self.last, self._last_link = True, Head(seq, mac), (previous, bound_to, payload)
            return state

    def _continue(self) -> bytes:
        """The link to chain on. Each event is written as its transaction's last, until another follows."""
        if self._last_link is None:
            return self.last.mac
        mac = self._database.seal.link(*self._last_link, closes=0)
        self._database.rows("UPDATE events SET closes = 0, mac = ? WHERE seq = ?", (mac, self.last.seq))
        return mac

    def next_key(self, topic: Topic[Any, Any], prefix: str) -> str:
        """An unused key: "R1", "R2" and so on. Nothing is stored, so a rebuild has no counter to lose."""

        def name(number: int) -> bytes:
            return self._database.seal.name(topic.name, f"{prefix}{number}")

        def free(number: int) -> bool:
            return name(number) not in self._issued and not projections.lookup(self._database, name(number))

        number = projections.count(self._database, self._database.seal.label(topic.name, None))
        if not number or free(number):
            # The topic has other keys too, so its size is only an upper bound.
            number = bisect_left(range(number), True, lo=1, key=free)
        while not free(number):
            number += 1
        self._issued.add(name(number))
        return f"{prefix}{number}"


def _close(idle: list[tuple[object, Database]]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop()[1].close()


class _Loan:
    """A borrowed connection. Every read takes one, and a class is cheaper than a generator."""

    def __init__(self, idle: list[tuple[object, Database]], borrowed: tuple[object, Database] | None) -> None:
        self._idle, self._borrowed = idle, borrowed

    def __enter__(self) -> Database | None:
        return self._borrowed[1] if self._borrowed else None

    def __exit__(self, *_: object) -> None:
        if self._borrowed and self._borrowed[1].writable:
            self._idle.append(self._borrowed)
        elif self._borrowed:
            # It may not see later commits, and while it is open no other in this process can write.
            self._borrowed[1].close()


class Journal(Reader):
    """Safe to share between threads: each call borrows a connection of its own."""

    def __init__(self, folder: Path, home: Path | None = None) -> None:
        self.folder, self.home = folder, home or location.home()
        self.path = folder / places.JOURNAL
        self._idle: list[tuple[object, Database]] = []
        self._writer: int | None = None
        # At exit too, with no garbage collection: the last to close folds the log into the file.
        weakref.finalize(self, _close, self._idle)

    def watch(self) -> "Watcher":
        from graphcycle.journal.wake import Watcher

        return Watcher(self.folder, self.head)

    def keep(self, content: bytes) -> str:
        """Seal a file beside the journal, and return its SHA-256 for an event to name."""
        with self.write(), self.refusing(), self._reading() as database:
            assert database
            return attachments.keep(self.folder, database.seal, content)

    def kept(self, digest: str) -> bytes:
        with self._reading() as database:
            if database and (content := attachments.read(self.folder, database.seal, digest)) is not None:
                return content
        raise Refused(f"A sealed file in {self.folder / places.ATTACHMENTS} was deleted or altered.")

    def close(self) -> None:
        """Close idle connections. The next call opens one again."""
        _close(self._idle)

    @contextmanager
    def write(self, *searched: Topic[Any, Any]) -> Iterator[Transaction]:
        """All of the block's appends are committed, or none.

        Name the topics in which the block will `find` or `count`. After an upgrade their labels are then
        refreshed first, while others can still write.
        """
        if self._writer == get_ident():
            raise RuntimeError("This thread is already in a transaction; pass that one along.")
        for topic in searched:
            self.count(topic)
        with ExitStack() as stack:
            with self.refusing():
                database = self._begin(stack)
                start = database.anchored_head(anchor.read(self.folder, database.seal.key))
                if os.access(f"{self.folder}/{places.DAMAGE}", os.F_OK):
                    raise files.Damaged("its last check found an event that is not sound")
                anchor_file = os.open(f"{self.folder}/{anchor.NAME}", os.O_WRONLY)
                stack.callback(os.close, anchor_file)
            transaction = Transaction(database, start)
            try:
                yield transaction
                if not transaction.open:
                    raise RuntimeError("An append failed half way, so its transaction was rolled back.")
            finally:
                transaction.open = False
            if transaction.last == start:
                if transaction.refreshed:
                    database.rows("COMMIT")
                return
            crash.count(transaction.last.seq - start.seq)
            crash.point("before-commit", start.seq + 1)
            database.rows("COMMIT")
            crash.point("after-commit", start.seq + 1)
            # The events are recorded whatever happens here, and an anchor that lags is sound.
            with suppress(OSError):
                anchor.advance(anchor_file, database.seal.key, transaction.last)
            crash.point("after-anchor", start.seq + 1)
        from graphcycle.journal.wake import notify

        notify(self.folder)

    def _refresh(self, topic: Topic[Any, Any]) -> None:
        if self._writer == get_ident():
            return
        # Where nothing can be written, as on a full disk or by an older fold, look-ups fold as they go.
        with suppress(Refused):
            with self._caching() as database:
                progress = folds.claim(database, topic)
            while progress.stale_through:
                with self._reading() as source:
                    if source is None:
                        return
                    batch = refold.next_batch(source, topic, progress)
                with self._caching() as database:
                    progress = refold.save(database, topic, batch)

    @contextmanager
    def _caching(self) -> Iterator[Database]:
        """A transaction that changes only projections."""
        with self.refusing(), ExitStack() as stack:
            database = self._begin(stack)
            yield database
            database.rows("COMMIT")

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except _DISK_ERRORS as error:
            raise files.refusal(error, self.folder) from error

    def _begin(self, stack: ExitStack) -> Database:
        if not self.path.exists():
            create(self.folder, self.home)
        # SQLite's lock ends at the commit. This one also covers the anchor, and a restore.
        stack.enter_context(files.locked(self.folder, f"{self.folder}/turnstile"))
        self._writer = get_ident()
        stack.callback(setattr, self, "_writer", None)
        database = stack.enter_context(self._reading())
        if database is None:
            raise files.Damaged(f"{self.path} has just been deleted", 1)
        database.rows("BEGIN IMMEDIATE")
        stack.callback(database.connection.rollback)
        # A newer graphcycle may have migrated the file since this connection was opened.
        database.version()
        return database

    def _reading(self) -> _Loan:
        try:
            return _Loan(self._idle, self._borrow())
        except _DISK_ERRORS as error:
            raise files.refusal(error, self.folder) from error

    def _borrow(self) -> tuple[object, Database] | None:
        try:
            # A restore puts another file in this one's place, and connections do not survive a fork.
            identity = os.stat(self.path).st_ino, os.getpid()
        except FileNotFoundError:
            require_never_written(self.folder, self.home)
            return None
        with suppress(IndexError):
            while True:
                if (idle := self._idle.pop())[0] == identity:
                    return idle
                idle[1].close()
        database = self.open()
        database.anchored_head(anchor.read(self.folder, database.seal.key))
        database.migrate()
        return identity, database

    def open(self) -> Database:
        """A connection of the caller's own, not yet checked against the anchor."""
        writable = os.access(self.folder, os.W_OK) and os.access(self.path, os.W_OK)
        return Database(self.path, self.home, writable=writable)
