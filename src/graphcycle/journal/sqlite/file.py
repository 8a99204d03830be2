"""A journal's file, and the connections to it that a process keeps."""

import os
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle import locks
from graphcycle.journal import anchor, locate
from graphcycle.journal.sqlite import errors
from graphcycle.journal.sqlite.connect import JOURNAL_FILE
from graphcycle.journal.sqlite.database import require_never_written
from graphcycle.journal.sqlite.tables import SqliteTables

DAMAGE_FILE = "damaged"
"""Beside the journal, from when a check finds a damaged event until that is mended."""
UNPURGED_FILE = "unpurged"
"""From when a stream is erased until no copy of it is left."""
STAGING = "staging"
"""The folder in which a repair makes the fresh file. It is locked for the swap."""


class _Pooled(NamedTuple):
    identity: tuple[int, int]
    """Inode and pid: a restore puts another file in this one's place, and no connection survives a fork."""
    tables: SqliteTables


def _close(idle: list[_Pooled]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().tables.close()


class Loan:
    """A borrowed connection. Every read takes one, and a class is cheaper than a generator."""

    def __init__(self, idle: list[_Pooled], borrowed: _Pooled | None) -> None:
        self._idle, self._borrowed = idle, borrowed

    def __enter__(self) -> SqliteTables | None:
        return self._borrowed.tables if self._borrowed else None

    def __exit__(self, *_: object) -> None:
        if self._borrowed and self._borrowed.tables.writable:
            self._idle.append(self._borrowed)
        elif self._borrowed:
            # It may not see later commits, and while it is open no other in this process can write.
            self._borrowed.tables.close()


class JournalFile:
    """Safe to share between threads: each call borrows a connection of its own."""

    def __init__(self, folder: Path, home: Path | None = None) -> None:
        self.folder, self.home = folder, home or Path(locate.home())
        self.path = folder / JOURNAL_FILE
        self._idle: list[_Pooled] = []
        # At exit too, with no garbage collection: the last to close folds the log into the file.
        weakref.finalize(self, _close, self._idle)

    def open(self) -> SqliteTables:
        """A connection of the caller's own, not yet checked against the anchor."""
        with self.unswapped():
            return self._open()

    def _open(self) -> SqliteTables:
        writable = os.access(self.folder, os.W_OK) and os.access(self.path, os.W_OK)
        return SqliteTables(self.path, self.home, writable=writable)

    @contextmanager
    def unswapped(self) -> Iterator[None]:
        """Open the file in this block, or it might be paired with another file's log or anchor."""
        try:
            gate = os.open(f"{self.folder}/{STAGING}", os.O_RDONLY)
        except FileNotFoundError:
            yield
            return
        try:
            locks.lock(gate, shared=True)
            yield
        finally:
            locks.unlock(gate)
            os.close(gate)

    def writers_kept_out(self) -> AbstractContextManager[None]:
        """SQLite's lock ends at the commit. This one also covers the anchor, and a swap."""
        return locks.locked(self.folder, f"{self.folder}/turnstile")

    def close(self) -> None:
        _close(self._idle)

    def _reading(self) -> Loan:
        try:
            return Loan(self._idle, self._borrow())
        except errors.DISK_ERRORS as error:
            raise errors.refusal(error, self.folder) from error

    def _borrow(self) -> _Pooled | None:
        try:
            identity = os.stat(self.path).st_ino, os.getpid()
        except FileNotFoundError:
            require_never_written(self.folder, self.home)
            return None
        with suppress(IndexError):
            while True:
                pooled = self._idle.pop()
                if pooled.identity == identity:
                    return pooled
                pooled.tables.close()
        with self.unswapped():
            tables = self._open()
            tables.anchored_head(anchor.read(self.folder, tables.seal.key))
        tables.migrate()
        return _Pooled(identity, tables)
