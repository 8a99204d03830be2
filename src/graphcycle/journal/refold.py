"""Folding stored events again, to check the projections or to make them anew."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from graphcycle.journal import projections
from graphcycle.journal.database import Database
from graphcycle.journal.files import Damaged
from graphcycle.journal.seal import EVENT_COLUMNS, decode, encode
from graphcycle.rules.events import Topic

Topics = Mapping[str, Topic[Any, Any]]


class Folded(NamedTuple):
    stream: int
    topic: str
    row: projections.Row | None
    """None if the topic is unknown."""


def streams(database: Database, topics: Topics) -> Iterator[Folded]:
    seal = database.seal
    rows = database.connection.execute(f"SELECT {EVENT_COLUMNS} FROM events ORDER BY stream, seq")
    for (stream, name), history in groupby(rows, itemgetter(2, 3)):
        if (topic := topics.get(name)) is None:
            yield Folded(stream, name, None)
            continue
        state = None
        for row in history:
            event = seal.event(row)
            # As appends made it: stored as JSON between one event and the next.
            state = topic.apply(state if state is None else decode(encode(state)), event)
        yield Folded(
            stream, name, projections.sealed(seal, topic, stream, seal.name(name, event.key), state, row[5])
        )


def check(database: Database, topics: Topics) -> list[str]:
    """Returns the topics that could not be checked."""
    unknown = {}
    for stream, topic, fresh in streams(database, topics):
        if fresh is None:
            unknown[topic] = True
        elif not _is_stored(database, fresh):
            raise Damaged(
                f"the projection of the {topic} at event {stream} is not what its events give", stream
            )
    return list(unknown)


def _is_stored(database: Database, fresh: projections.Row) -> bool:
    if (stored := projections.lookup(database, fresh.name)) is None:
        return False
    before, now = (projections.state_of(database.seal, row) for row in (stored, fresh))
    return (stored.labels, before) == (fresh.labels, now)
