"""The queries."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter

from graphcycle.journal import projections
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
        events = self.connection.execute(f"SELECT {EVENT_COLUMNS} FROM events ORDER BY stream, seq")
        return groupby(events, itemgetter(2, 3))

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
        had, has = projections.split(old.labels if old else b""), projections.split(labels)
        for label in has - had:
            self.rows("INSERT INTO labels VALUES (?, ?)", (label, stream))
            self.rows(
                "INSERT INTO counts VALUES (?, 1) ON CONFLICT (label) DO UPDATE SET streams = streams + 1",
                (label,),
            )
        for label in had - has:
            self.rows("DELETE FROM labels WHERE label = ? AND stream = ?", (label, stream))
            self.rows("UPDATE counts SET streams = streams - 1 WHERE label = ?", (label,))

    def save_progress(self, topic: str, progress: Progress) -> None:
        self.rows("INSERT OR REPLACE INTO folds VALUES (?, ?, ?)", (topic, *progress))
