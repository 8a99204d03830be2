"""The `Store` of a shared journal."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from graphcycle.errors import Conflict, Refused
from graphcycle.journal import locate
from graphcycle.journal.postgres import rows, upkeep
from graphcycle.journal.postgres.connection import LOCK_SECONDS, Connection
from graphcycle.journal.postgres.copy import Copy
from graphcycle.journal.postgres.follower import Follower
from graphcycle.journal.reach import Unreachable
from graphcycle.journal.refold import AnyTopic, Topics
from graphcycle.journal.sqlite import attachments
from graphcycle.journal.sqlite.file import UNPURGED_FILE
from graphcycle.journal.stash import Note
from graphcycle.journal.store import Audit, Copied, Reader, Replaced, Result, Store, Transaction, Watcher
from graphcycle.journal.tables import Head, Tables
from graphcycle.rules.events import Event

SETTLE_SECONDS = 10.0
"""How long a commit whose answer was lost keeps asking what became of it."""
RETRY_SECONDS = 0.2


class PostgresStore(Store):
    def __init__(self, folder: Path, topics: Callable[[], Topics]) -> None:
        self.copy = Copy(folder, topics)
        self._local, self._link, self._rows = self.copy.journal, self.copy.link, self.copy.rows
        self.address, self.machine = self.copy.membership
        self.key_file = Path(locate.home(), locate.KEY_FILE)
        self._writers: set[int] = set()

    def current(self) -> Reader:
        # A thread that holds the project's lock has seen everything.
        if threading.get_ident() not in self._writers:
            with self._link.borrowed() as server:
                self.copy.catch_up(server)
            if (self.copy.folder / UNPURGED_FILE).exists():
                with suppress(Refused):
                    self._local.purge(self.copy.topics())
        return self._local

    def _reading(self) -> AbstractContextManager[Tables | None]:
        return self.current()._reading()

    def _refresh(self, topic: AnyTopic) -> None:
        self._local._refresh(topic)

    def _caching(self) -> AbstractContextManager[Tables]:
        return self._local._caching()

    def write(self, *searched: AnyTopic) -> AbstractContextManager[Transaction]:
        self._local.prepare(searched)
        return self._transaction()

    def change(self, work: Callable[[Transaction], Result], *searched: AnyTopic) -> Result:
        """In one round trip, if the copy proves to have been up to date."""
        try:
            with self._transaction(on_trust=True) as tx:
                return work(tx)
        except Unreachable:
            raise
        except Refused:
            pass
        return super().change(work, *searched)

    @contextmanager
    def _transaction(self, *, on_trust: bool = False) -> Iterator[Transaction]:
        if (thread := threading.get_ident()) in self._writers:
            raise RuntimeError("This thread is already in a transaction; pass that one along.")
        self._writers.add(thread)
        committed = False
        try:
            with self._link.borrowed() as server:
                if not on_trust:
                    self.copy.catch_up(server, to_write=True)
                with self._local.write() as tx:
                    start, tx.mask = tx.last, self.mask
                    yield tx
                    if on_trust and (tx.last == start or tx.tombstones or tx.unwanted):
                        raise Conflict("Only an append can show that the copy was up to date.")
                    if tx.open and tx.last != start:
                        self._commit(server, tx, start)
                        committed = True
        except Refused:
            # The server has it, so a copy that cannot be written now gets it back later.
            if not committed:
                raise
        finally:
            self._writers.remove(thread)

    def _commit(self, server: Connection, tx: Transaction, start: Head) -> None:
        project = self._rows
        statements = [project.extend(server, start, project.sealed(tx.tables.since(start.seq), tx.tables))]
        statements += project.erasures(tx)
        try:
            is_added = bool(server.ask("; ".join(statements + ["COMMIT"] * server.in_transaction)))
        except Unreachable as failure:
            if not (is_added := self._has_arrived(server, tx.last, failure)):
                raise Unreachable(f"{failure} Nothing was recorded.") from None
        if not is_added:
            raise Conflict("The journal's server has changed meanwhile. Nothing was recorded. Try again.")

    def _has_arrived(self, lost: Connection, last: Head, failure: Unreachable) -> bool:
        deadline = time.monotonic() + SETTLE_SECONDS
        while time.monotonic() < deadline:
            with suppress(Unreachable), closing(self._link.connect()) as server:
                server.outwait(lost)
                page = self._rows.page(server, last.seq)
                return bool(page) and page[0].link == last.mac
            time.sleep(RETRY_SECONDS)
        raise Unreachable(f"{failure} The change may have been recorded, so look before you repeat it.")

    def watch(self, present_as: str | None = None) -> Watcher:
        self.current()
        return Follower(self.copy, self._rows.lock(present_as) if present_as else None)

    def is_present(self, name: str) -> bool:
        return self._link.is_locked(self._rows.lock(name))

    def claim(self, name: str) -> AbstractContextManager[object] | None:
        return self._link.claim(self._rows.lock(name))

    def keep(self, content: bytes) -> str:
        digest = sha256(content).hexdigest()
        name = attachments.name_of(self._rows.seal, digest)
        with self._link.borrowed() as server:
            server.ask(self._rows.put_file(name, self._rows.seal.encrypt(content, name)))
        return self._local.keep(content)

    def kept(self, digest: str) -> bytes:
        with suppress(Refused):
            return self._local.kept(digest)
        with self._link.borrowed() as server:
            upkeep.fetch_file(self.copy, server, attachments.name_of(self._rows.seal, digest))
        return self._local.kept(digest)

    def note(self, owner: str, name: str) -> Note:
        return Note(self.copy.folder.parent, lambda: self._rows.seal, owner, name)

    def obstacle(self) -> Refused | None:
        return self._local.obstacle()

    def close(self) -> None:
        self._link.close()
        self._local.close()

    def verify(self, topics: Topics | None = None) -> Audit:
        return upkeep.verify(self.copy, topics)

    def export(self) -> Iterator[Event[Any]]:
        try:
            self.current()
        finally:
            yield from self._local.export()

    def back_up(self, folder: Path, topics: Topics) -> Copied:
        return upkeep.back_up(self.copy, folder, topics)

    def restore(self, folder: Path, topics: Topics) -> Replaced:
        return upkeep.restore(self.copy, folder, topics)

    def rebuild(self, topics: Topics) -> Replaced:
        return self._local.rebuild(topics)

    def recover(self, topics: Topics) -> Replaced:
        return upkeep.recover(self.copy, topics)

    def purge(self, topics: Topics) -> list[str]:
        removed = self._local.purge(topics)
        # Only the tables' owner may, and the server does it by itself in time.
        with suppress(Refused), self._link.borrowed() as server:
            server.ask(f"VACUUM {rows.EVENTS}, {rows.FILES}", LOCK_SECONDS)
        return removed


def open_store(folder: Path, topics: Callable[[], Topics]) -> Store:
    return PostgresStore(folder, topics)
