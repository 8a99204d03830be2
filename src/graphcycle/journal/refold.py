"""Folding stored events again: in place of another fold's projection, to refresh it, or to check it."""

import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from graphcycle.errors import Refused
from graphcycle.journal import folds, projections
from graphcycle.journal.database import Database
from graphcycle.journal.files import Damaged
from graphcycle.journal.folds import Progress
from graphcycle.journal.projections import Row
from graphcycle.journal.seal import EVENT_COLUMNS, EventRow, Seal, decode, encode, fold_version
from graphcycle.rules.events import State, Topic, UnexpectedEvent

Topics = Mapping[str, Topic[Any, Any]]
BATCH_STREAMS = 200
BATCH_SECONDS = 0.1
"""A batch is folded with no lock held. These bound what it then writes under the lock."""


def _fold(seal: Seal, topic: Topic[State, Any], history: Iterable[EventRow]) -> tuple[State, Row]:
    state: Any = None
    for stored in history:
        event = seal.event(stored)
        try:
            # As appends made it: stored as JSON between one event and the next.
            state = decode(encode(topic.apply(state, event)))
        except UnexpectedEvent as error:
            raise Refused(
                f"This graphcycle cannot read event {event.seq}. {error} Upgrade graphcycle, and restart any "
                "session or console that began before the upgrade. Nothing was changed."
            ) from error
    _, _, stream, _, _, payload, _, _ = stored
    return state, projections.sealed(seal, topic, stream, seal.name(topic.name, event.key), state, payload)


def _history(database: Database, stream: int) -> list[EventRow]:
    return database.rows(f"SELECT {EVENT_COLUMNS} FROM events WHERE stream = ? ORDER BY seq", (stream,))


def state_of(database: Database, topic: Topic[State, Any], row: Row, label: bytes = b"") -> State:
    """The state that this fold gives. The row must have `label` if it was found by one."""
    projection = projections.unsealed(database.seal, row, label)
    if fold_version(projection) != topic.version:
        return _fold(database.seal, topic, _history(database, row.stream))[0]
    state: State = decode(projection)
    return state


class Batch(NamedTuple):
    """Fresh projections, which take a topic from one `Progress` to the next."""

    before: Progress
    after: Progress
    rows: list[Row]


def next_batch(database: Database, topic: Topic[Any, Any], progress: Progress) -> Batch:
    stale = database.rows(
        "SELECT stream FROM labels WHERE label = ? AND stream <= ? ORDER BY stream DESC LIMIT ?",
        (database.seal.label(topic.name, None), progress.stale_through, BATCH_STREAMS),
    )
    rows, deadline = [], time.monotonic() + BATCH_SECONDS
    for (stream,) in stale:
        if not (history := _history(database, stream)):
            raise Damaged(f"the stream that begins at event {stream} has no events", stream)
        rows.append(_fold(database.seal, topic, history)[1])
        if time.monotonic() > deadline:
            break
    return Batch(progress, Progress(topic.version, rows[-1].stream - 1 if rows else 0), rows)


def save(database: Database, topic: Topic[Any, Any], batch: Batch) -> Progress:
    """Store a batch, unless another process has moved the topic on meanwhile."""
    if (progress := folds.claim(database, topic)) != batch.before:
        return progress
    for row in batch.rows:
        stored = projections.lookup(database, row.name)
        # A stream that has had an event since was refolded by that append.
        if stored and stored.last == row.last:
            projections.save(database, row, stored)
    folds.write(database, topic.name, batch.after)
    return batch.after


class Folded(NamedTuple):
    stream: int
    topic: str
    row: Row | None
    """None if the topic is unknown."""


def streams(database: Database, topics: Topics) -> Iterator[Folded]:
    rows = database.connection.execute(f"SELECT {EVENT_COLUMNS} FROM events ORDER BY stream, seq")
    for (stream, name), history in groupby(rows, itemgetter(2, 3)):
        topic = topics.get(name)
        yield Folded(stream, name, _fold(database.seal, topic, history)[1] if topic else None)


def check(database: Database, topics: Topics) -> list[str]:
    """Returns the topics that could not be checked: those that only a newer graphcycle can fold."""
    known = {
        name: topic for name, topic in topics.items() if folds.read(database, name).version <= topic.version
    }
    unknown = {}
    for stream, topic, fresh in streams(database, known):
        if fresh is None:
            unknown[topic] = True
        elif not _agrees(database, fresh):
            raise Damaged(
                f"the projection of the {topic} at event {stream} is not what its events give", stream
            )
    return list(unknown)


def _agrees(database: Database, fresh: Row) -> bool:
    if (stored := projections.lookup(database, fresh.name)) is None:
        return False
    before, now = (projections.unsealed(database.seal, row) for row in (stored, fresh))
    # Nobody reads what an older fold made.
    if fold_version(before) < fold_version(now):
        return True
    return (stored.labels, decode(before)) == (fresh.labels, decode(now))
