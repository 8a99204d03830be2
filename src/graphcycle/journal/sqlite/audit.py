"""Checking a journal in constant memory: first the chain, then the projections against the events."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any, Literal

from graphcycle.journal import anchor, chain, keyed_hash, projections, refold
from graphcycle.journal.damage import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import SealedEvent
from graphcycle.journal.sqlite import errors
from graphcycle.journal.sqlite.database import require_never_written
from graphcycle.journal.sqlite.file import DAMAGE_FILE, JournalFile
from graphcycle.journal.sqlite.salvage import Wreck, readable
from graphcycle.journal.sqlite.tables import PROJECTION_COLUMNS, SqliteTables
from graphcycle.journal.store import Audit
from graphcycle.journal.tables import Head, Projection
from graphcycle.rules.erasures import ERASURE
from graphcycle.rules.events import Event


@contextmanager
def snapshot(journal: JournalFile) -> Iterator[tuple[SqliteTables, Head | None] | None]:
    """The file as it is now, and its anchor; None if nothing was ever written. Writers carry on."""
    with errors.refusing(journal.folder):
        if not journal.path.exists():
            require_never_written(journal.folder, journal.home)
            yield None
            return
        with journal.unswapped():
            try:
                tables = journal.open()
            except Damaged:
                tables = SqliteTables(journal.path, journal.home, writable=False, lenient=True)
            anchored = anchor.read(journal.folder, tables.seal.key)
        with closing(tables):
            tables.rows("BEGIN")
            tables.read_format()
            yield tables, anchored


def require_sound_chain(tables: SqliteTables, anchored: Head | None) -> None:
    for _ in linked(tables, anchored):
        pass


def linked(tables: SqliteTables, anchored: Head | None) -> Iterator[SealedEvent]:
    """The events before the first damage; then Damaged, unless that was all of them."""
    previous, expected = tables.seal.origin, 1
    for stored in readable(tables, anchored.seq if anchored else 0):
        if stored[0] != expected:
            raise Damaged(f"event {expected} is missing or cannot be read", expected)
        if not chain.follows(tables.seal, previous, stored):
            raise Damaged(f"event {expected} was altered, moved, or taken from another journal", expected)
        yield stored
        previous, expected = stored[-1], expected + 1
    if tables.anchored_head(anchored).seq >= expected:
        raise Damaged(f"event {expected} cannot be read", expected)


def events(journal: JournalFile) -> Iterator[Event[Any]]:
    with snapshot(journal) as found:
        if found:
            sound = (stored for stored in Wreck(*found).events() if not chain.is_tombstone(stored))
            yield from map(found[0].seal.event, sound)
            require_sound_chain(*found)


def verify(journal: JournalFile, topics: Topics | None = None) -> Audit:
    audit = Audit(
        ok=True, events=0, damage=None, problem=None, position=None, streams=None, unknown_topics=[]
    )
    part: Literal["events", "projections"] = "events"
    try:
        with snapshot(journal) as found, ThreadPoolExecutor(1) as beside:
            if found is None:
                return {**audit, "streams": 0}
            tables = found[0]
            # SQLite does this part without Python's lock, so it costs no time where there is a second core.
            indexes = beside.submit(_check_indexes, journal)
            for _ in linked(*found):
                audit["events"] += 1
            part = "projections"
            if tables.lenient:
                raise Damaged("the file was cut short, or its schema is broken")
            sealed = _check_seals(tables)
            indexes.result()
            if topics is not None:
                audit["unknown_topics"] = _check_folds(tables, topics)
            audit["streams"] = sealed
    except Damaged as damage:
        audit["ok"], audit["damage"] = False, part
        audit["problem"], audit["position"] = damage.problem, damage.position
    _remember(journal, audit)
    return audit


def _remember(journal: JournalFile, audit: Audit) -> None:
    """A writer checks only the head, and would go on building on a stream that has lost an event."""
    with suppress(OSError):
        if audit["damage"] == "events":
            (journal.folder / DAMAGE_FILE).touch(0o600)
        else:
            (journal.folder / DAMAGE_FILE).unlink()


def _check_seals(tables: SqliteTables) -> int:
    checked, progress_of = 0, cache(tables.progress)
    for topic, *columns in tables.connection.execute(
        f"SELECT (SELECT topic FROM events WHERE seq = streams.stream), {PROJECTION_COLUMNS} FROM streams"
    ):
        projection, progress = Projection(*columns), progress_of(topic)
        stream, (_, version) = projection.stream, projections.unsealed(tables.seal, projection)
        awaits_refresh = version < progress.version and stream <= progress.stale_through
        if version != progress.version and not awaits_refresh:
            raise Damaged(f"the {topic} at event {stream} is listed under a wrong version", stream)
        checked += 1
    return checked


def _check_folds(tables: SqliteTables, topics: Topics) -> list[str]:
    """Returns the topics that could not be checked, since only a newer graphcycle can fold them."""
    topics = {**topics, ERASURE.name: ERASURE}
    known = {name for name, topic in topics.items() if tables.progress(name).version <= topic.version}
    unknown = {}
    for (stream, name), history in tables.histories():
        if name not in known:
            unknown[name] = True
        elif not refold.agrees(tables, refold.fold(tables.seal, topics[name], history)[1]):
            raise Damaged(
                f"the projection of the {name} at event {stream} is not what its events give", stream
            )
    return list(unknown)


def _check_indexes(journal: JournalFile) -> None:
    with errors.refusing(journal.folder), closing(journal.open()) as tables:
        tables.rows("BEGIN")
        if (complaint := tables.value("PRAGMA integrity_check(1)")) != "ok":
            raise Damaged(f"SQLite finds a fault outside the events ({' '.join(complaint.split())})")
        if bare := tables.value(
            "SELECT stream FROM events WHERE stream > 0 EXCEPT SELECT stream FROM streams ORDER BY 1 LIMIT 1"
        ):
            raise Damaged(f"the stream that begins at event {bare} has no projection", bare)
        _check_labels(tables)


def _check_labels(tables: SqliteTables) -> None:
    """A stream's seal covers its own list of labels. The index and the counts must say the same."""
    if stray := tables.rows(
        "SELECT stream FROM labels LEFT JOIN streams USING (stream) "
        f"WHERE typeof(label) != 'blob' OR length(label) != {keyed_hash.SIZE} "
        f"OR coalesce(instr(streams.labels, label), 0) % {keyed_hash.SIZE} != 1 LIMIT 1"
    ):
        position = stray[0][0] if isinstance(stray[0][0], int) else None
        raise Damaged(f"the index gives a wrong label to the stream at event {position}", position)
    indexed = tables.value("SELECT count(*) FROM labels")
    if indexed * keyed_hash.SIZE != tables.value("SELECT total(length(labels)) FROM streams"):
        raise Damaged("a label is missing from the index")
    if indexed != tables.value("SELECT total(streams) FROM counts") or tables.rows(
        "SELECT 1 FROM counts "
        "WHERE streams != (SELECT count(*) FROM labels WHERE label = counts.label) LIMIT 1"
    ):
        raise Damaged("a label's count is wrong")
