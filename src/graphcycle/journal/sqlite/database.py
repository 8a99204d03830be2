"""One connection to a journal file: its creation, format, key and head."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.journal import anchor, files, locate, registry
from graphcycle.journal.damage import Damaged
from graphcycle.journal.seal import Seal, load_key, load_or_make_key
from graphcycle.journal.sqlite import errors, schema
from graphcycle.journal.sqlite.connect import JOURNAL_FILE, connect
from graphcycle.journal.tables import Head

ID_SIZE = 16
_DRAFT = "draft"


class Database:
    def __init__(
        self, path: Path, key: bytes | Path, *, writable: bool = True, lenient: bool = False
    ) -> None:
        """`key` may be the folder that holds it.

        `lenient` has SQLite read what it can of a file that was cut short, or has a broken schema.
        """
        self.path, self.writable, self.lenient = path, writable, lenient
        # SQLite would take an empty file for a new one, and delete its log.
        if not path.stat().st_size:
            raise Damaged(f"{path} is empty", 1)
        self.connection = connect(str(path), writable=writable)
        if lenient:
            self.rows("PRAGMA writable_schema = ON")
        self.read_format()
        self.seal = self._unlock(key)
        self.rows("PRAGMA synchronous = FULL")
        self.rows("PRAGMA journal_size_limit = 16777216")

    def __del__(self) -> None:
        if hasattr(self, "connection"):
            self.close()

    def close(self) -> None:
        self.connection.close()

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return errors.patiently(lambda: self.connection.execute(sql, values).fetchall())
        except (sqlite3.ProgrammingError, sqlite3.InterfaceError):
            raise
        except errors.SQLITE_ERRORS as error:
            raise errors.refusal(error, self.path.parent) from error

    def value(self, sql: str, values: Sequence[object] = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    def read_format(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > len(schema.MIGRATIONS):
            raise Refused(
                f"The journal {self.path} is in format {version}, and this graphcycle reads formats up to "
                f"{len(schema.MIGRATIONS)}. Upgrade graphcycle. Nothing was changed."
            )
        if version < 1:
            raise Damaged(f"{self.path} is not a journal", 1)
        self.format = version
        return version

    def migrate(self) -> None:
        if self.writable and self.read_format() < len(schema.MIGRATIONS):
            _migrate(self.connection)
            self.read_format()

    def head(self) -> Head:
        rows = self.rows("SELECT seq, mac FROM events ORDER BY seq DESC LIMIT 1")
        seq, mac = rows[0] if rows else (0, self.seal.origin)
        if not (isinstance(seq, int) and isinstance(mac, bytes)):
            raise Damaged("its last event cannot be read")
        return Head(seq, mac)

    def link_at(self, seq: int) -> bytes | None:
        mac: bytes | None = self.value("SELECT mac FROM events WHERE seq = ?", (seq,))
        return mac if seq else self.seal.origin

    def anchored_head(self, anchored: Head | None) -> Head:
        """The head, provided that the chain passes through the anchor. Read the anchor first."""
        head = self.head()
        if head == anchored:
            return head
        if anchored is None:
            raise Damaged(f"the anchor is missing or altered, so events after {head.seq} may have been cut")
        if head.seq < anchored.seq:
            raise Damaged(
                f"it ends at event {head.seq}, but {anchored.seq} were recorded: "
                "its tail was cut, or an older copy took its place",
                head.seq + 1,
            )
        if anchored.mac != self.link_at(anchored.seq):
            raise Damaged(
                f"event {anchored.seq} is not the one recorded: it was altered, or the file was replaced",
                anchored.seq,
            )
        return head

    def _unlock(self, given: bytes | Path) -> Seal:
        key = load_key(given) if isinstance(given, Path) else given
        for journal_id, origin in self.rows("SELECT CAST(id AS BLOB), origin FROM journal"):
            seal = Seal(key, journal_id or b"")
            if seal.origin == origin:
                return seal
        if not isinstance(given, Path) or anchor.read(self.path.parent, key):
            raise Damaged(f"the identity of {self.path} was altered, or another file took its place", 1)
        raise _wrong_key(given, self.path.parent)


def _wrong_key(home: Path, folder: Path) -> Refused:
    return Refused(
        f"{home / locate.KEY_FILE} is not the key that sealed the journal in {folder}. Nothing was changed. "
        f"Put the right key back. If it is lost for good, move {folder} aside."
    )


def _migrate(connection: sqlite3.Connection) -> None:
    errors.patiently(lambda: connection.execute("BEGIN IMMEDIATE"))
    with connection:
        (done,) = connection.execute("PRAGMA user_version").fetchone()
        for version, statements in enumerate(schema.MIGRATIONS[done:], done + 1):
            for statement in statements:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version}")


def with_log(path: Path) -> list[Path]:
    """A database and the files that SQLite keeps beside it."""
    return [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]


def draft(folder: Path, seal: Seal) -> Path:
    """An empty journal under a temporary name. The caller holds the folder's lock."""
    path = folder / _DRAFT
    for leftover in with_log(path):
        leftover.unlink(missing_ok=True)
    path.touch(0o600)
    connection = connect(str(path), writable=True)
    try:
        _migrate(connection)
        connection.execute("INSERT INTO journal VALUES (?, ?)", (seal.journal_id, seal.origin))
        connection.execute("PRAGMA journal_mode = WAL")
    finally:
        connection.close()
    return path


def create(folder: Path, home: Path) -> None:
    """Make the journal, and the key too if it is the user's first. Several processes may try at once."""
    for private in (home, folder):
        private.mkdir(0o700, parents=True, exist_ok=True)
    key = load_or_make_key(home, JOURNAL_FILE)
    with locks.locked(folder):
        if (folder / JOURNAL_FILE).exists():
            return
        require_never_written(folder, home)
        # Under a wrong key, this journal would be lost on the day the right one came back.
        others = [path.parent for path in home.glob(f"{locate.PROJECTS}/*/{anchor.NAME}")]
        if others and not any(anchor.read(other, key) for other in others):
            raise _wrong_key(home, others[0])
        seal = new_seal(key)
        anchor.create(folder, key, Head(0, seal.origin))
        draft(folder, seal).rename(folder / JOURNAL_FILE)
        files.sync(folder)


def new_seal(key: bytes) -> Seal:
    return Seal(key, os.urandom(ID_SIZE))


def require_never_written(folder: Path, home: Path) -> None:
    """With no journal file, an anchor past the start means that the file was deleted."""
    if (folder / registry.CHOICE_FILE).exists():
        raise Refused("This project's journal has been shared since this process began. Start it again.")
    if (folder / anchor.NAME).exists():
        anchored = anchor.read(folder, load_key(home))
        if (anchored is None or anchored.seq) and not (folder / JOURNAL_FILE).exists():
            raise Damaged(f"{folder / JOURNAL_FILE} is missing, but events were recorded", 1)
