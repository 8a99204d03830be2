"""The queries."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter

from graphcycle.journal import chain, projections
from graphcycle.journal.damage import Damaged
from graphcycle.journal.seal import TAG_SIZE, SealedEvent
from graphcycle.journal.sqlite.database import Database
from graphcycle.journal.tables import Progress, Projection

EVENT_COLUMNS = "seq, at, stream, topic, kind, payload, closes, mac"
ADD_EVENT = f"INSERT INTO events ({EVENT_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
PROJECTION_COLUMNS = (
    f"stream, name, labels, state, (SELECT substr(payload, -{TAG_SIZE}) FROM events "
    "WHERE events.stream = streams.stream ORDER BY seq DESC LIMIT 1)"
)
_LABELLED = f"SELECT {PROJECTION_COLUMNS} FROM labels JOIN streams USING (stream) WHERE label = ?"


class SqliteTables(Database):
    """`Tables`, on one connection."""

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self.connection.in_transaction:
            yield
            return
        self.rows("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()

    def history(self, stream: int) -> list[SealedEvent]:
        return self.rows(f"SELECT {EVENT_COLUMNS} FROM events WHERE stream = ? ORDER BY seq", (stream,))

    def histories(self) -> Iterator[tuple[tuple[int, str], Iterator[SealedEvent]]]:
        """Every stream with its topic, and its events, in constant memory."""
        events = self.connection.execute(
            f"SELECT {EVENT_COLUMNS} FROM events WHERE stream > 0 ORDER BY stream, seq"
        )
        return groupby(events, itemgetter(2, 3))

    def at(self, seq: int) -> list[SealedEvent]:
        return self.rows(f"SELECT {EVENT_COLUMNS} FROM events WHERE seq = ?", (seq,))

    def since(self, seq: int) -> Iterator[SealedEvent]:
        return self.connection.execute(
            f"SELECT {EVENT_COLUMNS} FROM events WHERE seq > ? ORDER BY seq", (seq,)
        )

    def has(self, name: bytes) -> bool:
        return bool(self.rows("SELECT 1 FROM streams WHERE name = ?", (name,)))

    def projection(self, name: bytes) -> Projection | None:
        rows = self.rows(f"SELECT {PROJECTION_COLUMNS} FROM streams WHERE name = ?", (name,))
        return Projection(*rows[0]) if rows else None

    def labelled(self, label: bytes, after: int, limit: int | None, newest_first: bool) -> list[Projection]:
        order = "DESC" if newest_first else "ASC"
        query = f"{_LABELLED} AND labels.stream > ? ORDER BY labels.stream {order} LIMIT ?"
        return [Projection(*row) for row in self.rows(query, (label, after, -1 if limit is None else limit))]

    def labelled_through(self, label: bytes, through: int, limit: int) -> list[Projection]:
        query = f"{_LABELLED} AND labels.stream <= ? ORDER BY labels.stream DESC LIMIT ?"
        return [Projection(*row) for row in self.rows(query, (label, through, limit))]

    def count(self, label: bytes) -> int:
        return self.value("SELECT streams FROM counts WHERE label = ?", (label,)) or 0

    def progress(self, topic: str) -> Progress:
        # A journal that cannot be written stays in format 1.
        if self.format == 1:
            return Progress()
        match self.rows("SELECT version, stale_through FROM folds WHERE topic = ?", (topic,)):
            case []:
                return Progress()
            case [(int(version), int(stale_through))]:
                return Progress(version, stale_through)
        raise Damaged(f"the version of the {topic} projections cannot be read")

    def add_event(self, event: SealedEvent) -> None:
        self.rows(ADD_EVENT, event)

    def replace_event(self, event: SealedEvent) -> None:
        self.rows(ADD_EVENT.replace("INSERT", "REPLACE"), event)

    def continue_after(self, seq: int, mac: bytes) -> None:
        self.rows("UPDATE events SET closes = 0, mac = ? WHERE seq = ?", (mac, seq))

    def save(self, projection: Projection, old: Projection | None) -> None:
        stream, name, labels, state, _ = projection
        if old is None:
            self.rows(
                "INSERT INTO streams (stream, name, labels, state) VALUES (?, ?, ?, ?)",
                (stream, name, labels, state),
            )
        else:
            self.rows("UPDATE streams SET labels = ?, state = ? WHERE stream = ?", (labels, state, stream))
        self._relabel(stream, projections.split(old.labels if old else b""), projections.split(labels))

    def _relabel(self, stream: int, had: set[bytes], has: set[bytes]) -> None:
        for label in has - had:
            self.rows("INSERT INTO labels VALUES (?, ?)", (label, stream))
            self.rows(
                "INSERT INTO counts VALUES (?, 1) ON CONFLICT (label) DO UPDATE SET streams = streams + 1",
                (label,),
            )
        for label in had - has:
            self.rows("DELETE FROM labels WHERE label = ? AND stream = ?", (label, stream))
            self.rows("UPDATE counts SET streams = streams - 1 WHERE label = ?", (label,))

    def erase(self, stream: int) -> list[SealedEvent]:
        tombstones = []
        for seq, *_, closes, mac in self.history(stream):
            if (previous := self.link_at(seq - 1)) is None:
                raise Damaged(f"event {seq - 1} is missing", seq - 1)
            tombstones.append(chain.tombstone(self.seal, previous, seq, closes, mac))
            self.replace_event(tombstones[-1])
        labels = self.value("SELECT labels FROM streams WHERE stream = ?", (stream,))
        self._relabel(stream, projections.split(labels or b""), set())
        self.rows("DELETE FROM streams WHERE stream = ?", (stream,))
        self.rows("DELETE FROM counts WHERE streams = 0")
        return tombstones

    def save_progress(self, topic: str, progress: Progress) -> None:
        self.rows("INSERT OR REPLACE INTO folds VALUES (?, ?, ?)", (topic, *progress))
