"""What the server holds of one project, and the statements that read and change it."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.journal import chain, keyed_hash, refold
from graphcycle.journal.postgres.connection import Connection, Row, literal, parsed
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import UNSOUND, Seal, SealedEvent, decode, encode
from graphcycle.journal.sqlite.database import ID_SIZE
from graphcycle.journal.tables import Tables

FORMAT = 1
PAGE = 200
EVENTS, FILES = "graphcycle_events", "graphcycle_files"
# Row 0 of a journal holds its origin. Sealed bytes do not compress, so the server is told not to try.
_CREATE = f"""
    SELECT pg_advisory_xact_lock(hashtext('{EVENTS}'));
    CREATE TABLE IF NOT EXISTS {EVENTS} (
        journal bytea, seq bigint, link bytea NOT NULL, sealed bytea NOT NULL, PRIMARY KEY (journal, seq));
    CREATE TABLE IF NOT EXISTS {FILES} (
        journal bytea, name bytea, sealed bytea NOT NULL, PRIMARY KEY (journal, name));
    ALTER TABLE {EVENTS} ALTER sealed SET STORAGE EXTERNAL;
    ALTER TABLE {FILES} ALTER sealed SET STORAGE EXTERNAL
"""


class ServerRow(NamedTuple):
    seq: int
    link: bytes
    sealed: bytes


def seal_for(key: bytes) -> Seal:
    """The key alone finds its project in the database."""
    return Seal(key, keyed_hash.derive(key, b"identity", b"")[:ID_SIZE])


class Rows:
    def __init__(self, seal: Seal) -> None:
        self.seal = seal
        self._journal = literal(seal.journal_id)
        self.channel = f"graphcycle_{seal.journal_id.hex()}"
        self.begin = f"BEGIN; SELECT pg_advisory_xact_lock({self.lock('write')})"

    def lock(self, name: str) -> int:
        return int.from_bytes(self.seal.name("lock", name)[:8]) >> 1

    def commit(self, head: int) -> str:
        return f"NOTIFY {self.channel}, '{head}'; COMMIT"

    def page(self, seq: int) -> str:
        """The link of event `seq`, and the events after it."""
        return (
            f"SELECT seq, link, CASE WHEN seq > {seq} THEN sealed END FROM {EVENTS} "
            f"WHERE journal = {self._journal} AND seq >= {seq} ORDER BY seq LIMIT {PAGE}"
        )

    def after(self, server: Connection, seq: int) -> Iterator[ServerRow]:
        while page := [row for row in map(read, server.ask(self.page(seq))) if row.seq > seq]:
            yield from page
            seq = page[-1].seq

    def put(self, events: Iterable[SealedEvent], tables: Tables, *, over: bool = False) -> str:
        """`tables` says which folds the events were written for. With `over`, they replace what is there."""
        version = cache(lambda topic: tables.progress(topic).version)
        sealed = (ServerRow(event[0], event[-1], self._sealed(event, version(event[3]))) for event in events)
        values = ", ".join(
            f"({self._journal}, {row.seq}, {literal(row.link)}, {literal(row.sealed)})" for row in sealed
        )
        otherwise = " ON CONFLICT (journal, seq) DO UPDATE SET link = excluded.link, sealed = excluded.sealed"
        return f"INSERT INTO {EVENTS} VALUES {values}{otherwise if over else ''}"

    def _sealed(self, stored: SealedEvent, version: int) -> bytes:
        seq, at, stream, topic, kind, payload, closes, _ = stored
        fields = encode([FORMAT, version, at, stream, topic, kind, closes])
        return self.seal.encrypt(b"%b\n%b" % (fields, payload), b"row %d" % seq)

    def opened(self, row: ServerRow, topics: Topics) -> SealedEvent | None:
        """None if it is damaged. Refused if only a newer graphcycle can fold it rightly."""
        try:
            fields, _, payload = self.seal.decrypt(row.sealed, b"row %d" % row.seq).partition(b"\n")
        except UNSOUND:
            return None
        written_in, version, *header = decode(fields)
        if written_in <= FORMAT:
            at, stream, topic, kind, closes = header
            if stream == chain.NO_STREAM or version <= refold.topic_of(topics, topic, row.seq).version:
                return row.seq, at, stream, topic, kind, payload, closes, row.link
        raise Refused(f"A member with a newer graphcycle has written to this journal. {refold.UPGRADE}")

    def end(self, server: Connection) -> int:
        [[seq]] = server.ask(f"SELECT coalesce(max(seq), 0) FROM {EVENTS} WHERE journal = {self._journal}")
        return int(seq)

    def put_origin(self) -> str:
        values = f"({self._journal}, 0, {literal(self.seal.origin)}, '')"
        return f"INSERT INTO {EVENTS} VALUES {values} ON CONFLICT DO NOTHING"

    def start_afresh(self) -> str:
        """An empty chain. Files stay, since a restore can be undone."""
        return f"DELETE FROM {EVENTS} WHERE journal = {self._journal}; {self.put_origin()}"

    def put_file(self, name: bytes, sealed: bytes) -> str:
        values = f"({self._journal}, {literal(name)}, {literal(sealed)})"
        return f"INSERT INTO {FILES} VALUES {values} ON CONFLICT DO NOTHING"

    def drop_file(self, name: bytes) -> str:
        return f"DELETE FROM {FILES} WHERE journal = {self._journal} AND name = {literal(name)}"

    def file(self, server: Connection, name: bytes) -> bytes | None:
        query = f"SELECT sealed FROM {FILES} WHERE journal = {self._journal} AND name = {literal(name)}"
        return next((parsed(sealed) for (sealed,) in server.ask(query)), None)

    def file_names(self, server: Connection) -> set[bytes]:
        query = f"SELECT name FROM {FILES} WHERE journal = {self._journal}"
        return {parsed(name) for (name,) in server.ask(query)}


def read(row: Row) -> ServerRow:
    return ServerRow(int(row[0]), parsed(row[1]), parsed(row[2]))


def make_tables(server: Connection) -> None:
    """Only if they are missing: a member need not have the right to."""
    if server.ask(f"SELECT to_regclass('{FILES}') IS NULL") == [[b"t"]]:
        server.ask(_CREATE)
