"""Each stream's sealed state, and the blinded labels under which it is found.

A state is sealed to the last event of its stream, so one that was once right does not open.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from graphcycle.journal import keyed_hash
from graphcycle.journal.database import Database
from graphcycle.journal.files import Damaged
from graphcycle.journal.seal import TAG_SIZE, UNSOUND, Seal, encode_state
from graphcycle.rules.events import Topic

COLUMNS = (
    f"stream, name, labels, state, (SELECT substr(payload, -{TAG_SIZE}) FROM events "
    "WHERE events.stream = streams.stream ORDER BY seq DESC LIMIT 1)"
)
_BINDING = b"state %d %b%b%b"


class Row(NamedTuple):
    stream: int
    name: bytes
    labels: bytes
    state: bytes
    last: bytes
    """The authentication tag of the stream's last event."""


def lookup(database: Database, name: bytes) -> Row | None:
    rows = database.rows(f"SELECT {COLUMNS} FROM streams WHERE name = ?", (name,))
    return Row(*rows[0]) if rows else None


def labelled(
    database: Database, label: bytes, after: int = 0, limit: int | None = None, newest_first: bool = False
) -> list[Row]:
    rows = database.rows(
        f"SELECT {COLUMNS} FROM labels JOIN streams USING (stream) WHERE label = ? AND labels.stream > ? "
        f"ORDER BY labels.stream {'DESC' if newest_first else 'ASC'} LIMIT ?",
        (label, after, -1 if limit is None else limit),
    )
    return [Row(*row) for row in rows]


def count(database: Database, label: bytes) -> int:
    return database.value("SELECT streams FROM counts WHERE label = ?", (label,)) or 0


def unsealed(seal: Seal, row: Row, label: bytes = b"") -> bytes:
    """The state in a row, as JSON. The row must have `label` if it was found by one."""
    stream, name, labels, state, last = row
    try:
        if label in labels:
            return seal.decrypt(state, _BINDING % (stream, name, last, labels))
    except UNSOUND:
        pass
    raise Damaged(f"the projection of the stream at event {stream} was altered or is out of date", stream)


# Most events leave the labels as they were, and most messages have those of an earlier one.
@lru_cache(maxsize=256)
def _blinded(seal: Seal, topic: str, *labels: str) -> bytes:
    return b"".join(sorted({seal.label(topic, label) for label in (None, *labels)}))


def split(labels: bytes) -> set[bytes]:
    return {labels[start : start + keyed_hash.SIZE] for start in range(0, len(labels), keyed_hash.SIZE)}


def sealed(
    seal: Seal, topic: Topic[Any, Any], stream: int, name: bytes, state: object, payload: bytes
) -> Row:
    """`payload` is that of the last event folded into the state."""
    labels, last = _blinded(seal, topic.name, *topic.labels(state)), payload[-TAG_SIZE:]
    content = encode_state(state, topic.version)
    return Row(stream, name, labels, seal.encrypt(content, _BINDING % (stream, name, last, labels)), last)


def save(database: Database, row: Row, old: Row | None) -> None:
    if old is None:
        database.rows("INSERT INTO streams (stream, name, labels, state) VALUES (?, ?, ?, ?)", row[:4])
    else:
        database.rows(
            "UPDATE streams SET labels = ?, state = ? WHERE stream = ?", (row.labels, row.state, row.stream)
        )
    had, has = split(old.labels if old else b""), split(row.labels)
    for label in has - had:
        database.rows("INSERT INTO labels VALUES (?, ?)", (label, row.stream))
        database.rows(
            "INSERT INTO counts VALUES (?, 1) ON CONFLICT (label) DO UPDATE SET streams = streams + 1",
            (label,),
        )
    for label in had - has:
        database.rows("DELETE FROM labels WHERE label = ? AND stream = ?", (label, row.stream))
        database.rows("UPDATE counts SET streams = streams - 1 WHERE label = ?", (label,))
