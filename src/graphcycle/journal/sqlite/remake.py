"""Making a sound journal from the events of another, which may be damaged or have another key."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.journal import anchor, chain, refold
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import Seal, SealedEvent
from graphcycle.journal.sqlite import attachments
from graphcycle.journal.sqlite.connect import JOURNAL_FILE
from graphcycle.journal.sqlite.database import draft
from graphcycle.journal.sqlite.salvage import Wreck
from graphcycle.journal.sqlite.tables import ADD_EVENT, EVENT_COLUMNS, SqliteTables
from graphcycle.journal.tables import Progress
from graphcycle.journal.transaction import Transaction
from graphcycle.rules import erasures
from graphcycle.rules.erasures import ERASURE, Erased

PAGE = 200
Named = tuple[str, str]
"""A stream's topic and key."""


def remake(
    wreck: Wreck | None, folder: Path, seal: Seal, topics: Topics, renamed: chain.Renamed = chain.SAME_NAMES
) -> list[str]:
    """Write a whole journal into a folder that has none, and return what was lost, in words."""
    with made_afresh(folder, seal) as fresh:
        lost = _fill(fresh, wreck, topics, renamed) if wreck else ["every event, as the file cannot be read"]
    if wreck:
        attachments.copy_all(wreck.tables.path.parent, wreck.seal, folder, seal)
    return lost


@contextmanager
def made_afresh(folder: Path, seal: Seal) -> Iterator[SqliteTables]:
    """An empty journal, for the block to fill."""
    with closing(SqliteTables(draft(folder, seal).rename(folder / JOURNAL_FILE), seal.key)) as fresh:
        fresh.rows("BEGIN")
        yield fresh
        fresh.rows("COMMIT")
        settle(fresh)


def settle(fresh: SqliteTables) -> None:
    """Leave everything in the file itself, with an anchor beside it."""
    # Closing checkpoints too, but says nothing if the disk is full.
    fresh.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    anchor.create(fresh.path.parent, fresh.seal.key, fresh.head())


def _fill(fresh: SqliteTables, wreck: Wreck, topics: Topics, renamed: chain.Renamed) -> list[str]:
    copies = (chain.resealed(wreck.seal, fresh.seal, stored, renamed) for stored in wreck.events())
    fresh.connection.executemany(ADD_EVENT, copies)
    fresh.connection.executemany(ADD_EVENT, map(_blank, wreck.holes))
    if wreck.end < wreck.recorded:
        # The tail was cut, perhaps in the middle of a transaction.
        whole = fresh.value("SELECT coalesce(max(seq), 0) FROM events WHERE closes")
        fresh.rows("DELETE FROM events WHERE seq > ?", (whole,))
    through = fresh.head().seq
    lost, shortened = _project(fresh, wreck, topics)
    lost += [named for named in wreck.vanished(through, topics) if named not in lost]
    _relink(fresh)
    transaction = Transaction(fresh, fresh.head())
    for topic, key in lost:
        erased = Erased(topic=topic, key=key, why="damaged", stream=None, attachments=[])
        transaction.append(ERASURE, erasures.key_of(topic, key), ("erased", erased))
    positions = _spans([*wreck.holes, *range(wreck.end + 1, wreck.recorded + 1)])
    return [
        *(f"{topic} {key}" for topic, key in lost),
        *(f"the latest events of {topic} {key}" for topic, key in shortened),
        *(f"event {first}" if first == last else f"events {first} to {last}" for first, last in positions),
    ]


def _blank(seq: int) -> SealedEvent:
    """`_relink` makes a tombstone of it."""
    return seq, 0.0, chain.NO_STREAM, "", "", b"", 1, b""


def _project(fresh: SqliteTables, wreck: Wreck, topics: Topics) -> tuple[list[Named], list[Named]]:
    """Fold each stream, and drop those that damage has touched. Returns the lost and the shortened."""
    lost: dict[int, Named] = {}
    shortened: list[Named] = []
    is_damaged = bool(wreck.holes) or wreck.end < wreck.recorded
    for (stream, name), events in fresh.histories():
        topic, history = refold.topic_of(topics, name, stream), list(events)
        named = name, fresh.seal.event(history[0]).key
        try:
            state, projection = refold.fold(fresh.seal, topic, history)
        except Exception:
            # A fold can fail in any way on a history with a hole in it.
            if not wreck.holes or wreck.fate(topic, stream, history[-1][0], None) == "newer":
                raise
            lost[stream] = named
            continue
        fate = wreck.fate(topic, stream, history[-1][0], state) if is_damaged else "whole"
        if fate == "newer":
            raise Refused(f"A newer graphcycle has written to this journal. {refold.UPGRADE}")
        # With its projection missing, a stream may have been begun a second time.
        if fate == "lost" or fresh.has(projection.name):
            lost[stream] = named
        else:
            fresh.save(projection, None)
            shortened += [named] if fate == "shortened" else []
    for stream in lost:
        fresh.rows("UPDATE events SET stream = ? WHERE stream = ?", (chain.NO_STREAM, stream))
    for topic in (*topics.values(), ERASURE):
        fresh.save_progress(topic.name, Progress(topic.version))
    return list(lost.values()), shortened


def _relink(fresh: SqliteTables) -> None:
    """Links change only from the first damage on."""
    seq, previous = 0, fresh.seal.origin
    query = f"SELECT {EVENT_COLUMNS} FROM events WHERE seq > ? ORDER BY seq LIMIT {PAGE}"
    while page := fresh.rows(query, (seq,)):
        for stored in page:
            if (linked := chain.relinked(fresh.seal, previous, stored)) is not stored:
                fresh.replace_event(linked)
            seq, previous = linked[0], linked[-1]


def _spans(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Runs of consecutive numbers."""
    present = set(numbers)
    firsts = sorted(number for number in present if number - 1 not in present)
    return zip(firsts, sorted(number for number in present if number + 1 not in present), strict=True)
