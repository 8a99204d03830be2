"""What the server holds of one project, and the statements that read and change it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.journal import chain, keyed_hash, refold
from graphcycle.journal.postgres.connection import (
    LOCK_SECONDS,
    NO_TABLE,
    Connection,
    ServerRefused,
    literal,
    parsed,
)
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import UNSOUND, Seal, SealedEvent, decode, encode
from graphcycle.journal.sqlite import attachments
from graphcycle.journal.sqlite.database import ID_SIZE
from graphcycle.journal.tables import Head, Tables
from graphcycle.journal.transaction import Transaction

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
_PAGE = f"""
    SELECT seq, link, CASE WHEN seq > $2 THEN sealed END FROM {EVENTS}
    WHERE journal = $1 AND seq >= $2 ORDER BY seq LIMIT {PAGE}
"""
# Two statements, since each sees only what was committed before it began.
_TRY_TURN = "SELECT set_config('graphcycle.has_turn', pg_try_advisory_xact_lock($1)::text, true)"
_EXTEND = f"""
    WITH put AS (
        INSERT INTO {EVENTS} SELECT $1::bytea, * FROM (VALUES %s) AS added
        WHERE current_setting('graphcycle.has_turn')::bool
        AND $2 = (SELECT link FROM {EVENTS} WHERE journal = $1 ORDER BY seq DESC LIMIT 1) RETURNING seq)
    SELECT pg_notify($3, seq::text) FROM put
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
        self._turn = self.lock("write")
        self.begin = f"BEGIN; SELECT pg_advisory_xact_lock({self._turn})"

    def lock(self, name: str) -> int:
        return int.from_bytes(self.seal.name("lock", name)[:8]) >> 1

    def commit(self, head: int) -> str:
        return f"NOTIFY {self.channel}, '{head}'; COMMIT"

    def extend(self, server: Connection, last: Head, added: Sequence[ServerRow]) -> str:
        """Gives rows if they were added: no other writer had the turn, and the chain ended at `last`."""
        slots = ", ".join(
            f"(${n}::bigint, ${n + 1}::bytea, ${n + 2}::bytea)" for n in range(4, 4 + 3 * len(added), 3)
        )
        values = (value for row in added for value in (str(row.seq), literal(row.link), literal(row.sealed)))
        extending = server.call(
            _EXTEND % slots, self._journal, literal(last.mac), f"'{self.channel}'", *values
        )
        return f"{server.call(_TRY_TURN, str(self._turn))}; {extending}"

    def page(self, server: Connection, seq: int, *, to_write: bool = False) -> list[ServerRow]:
        """The link of event `seq`, and the events after it.

        With `to_write`, the connection is left in a transaction that holds the project's lock.
        """
        query = server.call(_PAGE, self._journal, str(seq))
        try:
            answer = server.ask(f"{self.begin}; {query}", LOCK_SECONDS) if to_write else server.ask(query)
        except ServerRefused as refusal:
            if refusal.code != NO_TABLE:
                raise
            return []
        return [ServerRow(int(seq), parsed(link), parsed(sealed)) for seq, link, sealed in answer]

    def after(self, server: Connection, seq: int) -> Iterator[ServerRow]:
        while page := [row for row in self.page(server, seq) if row.seq > seq]:
            yield from page
            seq = page[-1].seq

    def sealed(self, events: Iterable[SealedEvent], tables: Tables) -> list[ServerRow]:
        """`tables` says which folds the events were written for."""
        return [self._sealed(event, tables.progress(event[3]).version) for event in events]

    def put(self, events: Iterable[SealedEvent], tables: Tables) -> str:
        """They replace whatever is there."""
        values = ", ".join(
            f"({self._journal}, {row.seq}, {literal(row.link)}, {literal(row.sealed)})"
            for row in self.sealed(events, tables)
        )
        otherwise = " ON CONFLICT (journal, seq) DO UPDATE SET link = excluded.link, sealed = excluded.sealed"
        return f"INSERT INTO {EVENTS} VALUES {values}{otherwise}"

    def _sealed(self, stored: SealedEvent, version: int) -> ServerRow:
        seq, at, stream, topic, kind, payload, closes, link = stored
        fields = encode([FORMAT, version, at, stream, topic, kind, closes])
        return ServerRow(seq, link, self.seal.encrypt(b"%b\n%b" % (fields, payload), b"row %d" % seq))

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

    def erasures(self, tx: Transaction) -> list[str]:
        """The statements that take from the server what a transaction has erased."""
        names = (literal(attachments.name_of(self.seal, digest)) for digest in tx.unwanted)
        drops = [f"DELETE FROM {FILES} WHERE journal = {self._journal} AND name = {name}" for name in names]
        return [self.put(tx.tombstones, tx.tables), *drops] if tx.tombstones else drops

    def put_origin(self) -> str:
        values = f"({self._journal}, 0, {literal(self.seal.origin)}, '')"
        return f"INSERT INTO {EVENTS} VALUES {values} ON CONFLICT DO NOTHING"

    def start_afresh(self) -> str:
        """An empty chain. Files stay, since a restore can be undone."""
        return f"DELETE FROM {EVENTS} WHERE journal = {self._journal}; {self.put_origin()}"

    def put_file(self, name: bytes, sealed: bytes) -> str:
        values = f"({self._journal}, {literal(name)}, {literal(sealed)})"
        return f"INSERT INTO {FILES} VALUES {values} ON CONFLICT DO NOTHING"

    def file(self, server: Connection, name: bytes) -> bytes | None:
        query = f"SELECT sealed FROM {FILES} WHERE journal = {self._journal} AND name = {literal(name)}"
        return next((parsed(sealed) for (sealed,) in server.ask(query)), None)

    def file_names(self, server: Connection) -> set[bytes]:
        query = f"SELECT name FROM {FILES} WHERE journal = {self._journal}"
        return {parsed(name) for (name,) in server.ask(query)}


def make_tables(server: Connection) -> None:
    """Only if they are missing: a member need not have the right to."""
    if server.ask(f"SELECT to_regclass('{FILES}') IS NULL") == [[b"t"]]:
        server.ask(_CREATE)
