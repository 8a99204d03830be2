"""The `Store` of one file. Checks and repairs are imported when used, since `status` loads this."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from graphcycle.errors import Refused
from graphcycle.journal import anchor, crash, files, locate
from graphcycle.journal.damage import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import Seal
from graphcycle.journal.sqlite import attachments
from graphcycle.journal.sqlite.database import create
from graphcycle.journal.sqlite.errors import refusing
from graphcycle.journal.sqlite.file import DAMAGE_FILE, UNPURGED_FILE, JournalFile
from graphcycle.journal.sqlite.tables import SqliteTables
from graphcycle.journal.stash import Note
from graphcycle.journal.store import Audit, Copied, Replaced, Store, Transaction, Watcher
from graphcycle.rules.events import Event


class SqliteStore(JournalFile, Store):
    def __init__(self, folder: Path, home: Path | None = None, machine: str = "") -> None:
        super().__init__(folder, home)
        self.machine = machine
        self.address, self.key_file = str(self.path), self.home / locate.KEY_FILE
        self._writing_thread: int | None = None

    def _open(self) -> SqliteTables:
        tables = super()._open()
        if self.machine:
            # This is a copy of a shared journal. What a power cut takes from its end is fetched again, so it
            # is not flushed, and its anchor stays behind. Its own last link is what the server is held to.
            tables.rows("PRAGMA synchronous = NORMAL")
        return tables

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        if self._writing_thread == threading.get_ident():
            raise RuntimeError("This thread is already in a transaction; pass that one along.")
        with ExitStack() as stack:
            with refusing(self.folder):
                tables = self._begin(stack)
                if self.machine:
                    start = tables.head()
                else:
                    start = tables.anchored_head(anchor.read(self.folder, tables.seal.key))
                    anchor_file = os.open(f"{self.folder}/{anchor.NAME}", os.O_WRONLY)
                    stack.callback(os.close, anchor_file)
            transaction = Transaction(tables, start, self.machine, self.mask)
            try:
                yield transaction
                if not transaction.open:
                    raise RuntimeError("An append failed half way, so its transaction was rolled back.")
            finally:
                transaction.open = False
            if transaction.last == start:
                if transaction.refreshed:
                    tables.rows("COMMIT")
                return
            if transaction.tombstones or transaction.unwanted:
                self._note_erasure(transaction)
            crash.count(transaction.last.seq - start.seq)
            crash.point("before-commit", start.seq + 1)
            tables.rows("COMMIT")
            crash.point("after-commit", start.seq + 1)
            # The events are recorded whatever happens here, and an anchor that lags is sound.
            if not self.machine:
                with suppress(OSError):
                    anchor.advance(anchor_file, tables.seal.key, transaction.last)
            crash.point("after-anchor", start.seq + 1)
        from graphcycle.journal.sqlite.wake import notify

        notify(self.folder)

    def _note_erasure(self, transaction: Transaction) -> None:
        """Before the commit, so that no kill leaves a copy that nothing knows of."""
        with refusing(self.folder):
            (self.folder / UNPURGED_FILE).touch(0o600)
            for digest in transaction.unwanted:
                attachments.discard(self.folder, transaction.tables.seal, digest)

    @contextmanager
    def _caching(self) -> Iterator[SqliteTables]:
        if self._writing_thread == threading.get_ident():
            raise Refused("This thread is already in a transaction.")
        with refusing(self.folder), ExitStack() as stack:
            tables = self._begin(stack)
            yield tables
            tables.rows("COMMIT")

    def _begin(self, stack: ExitStack) -> SqliteTables:
        if not self.path.exists():
            create(self.folder, self.home)
        stack.enter_context(self.writers_kept_out())
        self._writing_thread = threading.get_ident()
        stack.callback(setattr, self, "_writing_thread", None)
        tables = stack.enter_context(self._reading())
        if tables is None:
            raise Damaged(f"{self.path} has just been deleted", 1)
        tables.rows("BEGIN IMMEDIATE")
        stack.callback(tables.connection.rollback)
        # A newer graphcycle may have migrated the file since this connection was opened.
        tables.read_format()
        if os.access(f"{self.folder}/{DAMAGE_FILE}", os.F_OK):
            raise Damaged("its last check found an event that is not sound")
        return tables

    def watch(self, present_as: str | None = None) -> Watcher:
        from graphcycle.journal.sqlite.wake import SocketWatcher

        return SocketWatcher(self.folder, self.head)

    def keep(self, content: bytes) -> str:
        with self.write(), refusing(self.folder), self._reading() as tables:
            assert tables
            return attachments.keep(self.folder, tables.seal, content)

    def kept(self, digest: str) -> bytes:
        with self._reading() as tables:
            content = attachments.read(self.folder, tables.seal, digest) if tables else None
        if content is None:
            where = self.folder / attachments.FOLDER
            raise Refused(f"A sealed file in {where} was deleted or altered, or the backup lacked it.")
        return content

    def note(self, owner: str, name: str) -> Note:
        return Note(self.folder, self.seal, owner, name)

    def seal(self) -> Seal:
        with self._reading() as tables:
            if tables is None:
                raise Refused("This project has no journal yet.")
            return tables.seal

    def obstacle(self) -> Refused | None:
        return files.obstacle(self.folder)

    def verify(self, topics: Topics | None = None) -> Audit:
        from graphcycle.journal.sqlite import audit

        return audit.verify(self, topics)

    def export(self) -> Iterator[Event[Any]]:
        from graphcycle.journal.sqlite import audit

        return audit.events(self)

    def back_up(self, folder: Path, topics: Topics) -> Copied:
        from graphcycle.journal.sqlite import repair

        return repair.back_up(self, folder, topics)

    def restore(self, folder: Path, topics: Topics) -> Replaced:
        from graphcycle.journal.sqlite import repair

        return repair.restore(self, repair.backup_in(folder, self.home), topics)

    def rebuild(self, topics: Topics) -> Replaced:
        from graphcycle.journal.sqlite import repair

        return repair.rebuild(self, topics)

    def recover(self, topics: Topics) -> Replaced:
        from graphcycle.journal.sqlite import repair

        return repair.recover(self, topics)

    def purge(self, topics: Topics) -> list[str]:
        from graphcycle.journal.sqlite import repair

        return repair.purge(self, topics)


def open_store(folder: Path, topics: Callable[[], Topics]) -> Store:
    return SqliteStore(folder)
