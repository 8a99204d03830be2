"""Checking a journal in constant memory: first the chain, then the projections against the events."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import Any, Literal, TypedDict

from graphcycle.journal import anchor, files, folds, keyed_hash, places, projections, refold
from graphcycle.journal.anchor import Head
from graphcycle.journal.database import Database, require_never_written
from graphcycle.journal.files import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import EVENT_COLUMNS, UNSOUND, EventRow, fold_version, header
from graphcycle.journal.store import Journal
from graphcycle.rules.events import Event


class Report(TypedDict):
    ok: bool
    events: int
    """How many events, from the first on, are sound."""
    damage: Literal["events", "projections"] | None
    problem: str | None
    position: int | None
    """The first event that is not sound, or the first event of a stream with a wrong projection."""
    streams: int | None
    """How many projections were checked; None if that pass did not finish."""
    unknown_topics: list[str]


@contextmanager
def snapshot(journal: Journal) -> Iterator[tuple[Database, Head | None] | None]:
    """The file as it is now, and its anchor; None if nothing was ever written. Writers carry on."""
    with journal.refusing():
        if not journal.path.exists():
            require_never_written(journal.folder, journal.home)
            yield None
            return
        try:
            database = journal.open()
        except Damaged:
            database = Database(journal.path, journal.home, writable=False, lenient=True)
        with closing(database):
            anchored = anchor.read(journal.folder, database.seal.key)
            database.rows("BEGIN")
            database.version()
            yield database, anchored


def chain(database: Database, anchored: Head | None) -> Iterator[EventRow]:
    """Every sound event in order; then Damaged, unless that was all of them."""
    link, previous, expected = database.seal.link, database.seal.origin, 1
    for row in _readable(database):
        seq, at, stream, topic, kind, payload, closes, mac = row
        if seq != expected:
            raise Damaged(f"event {expected} is missing", expected)
        try:
            previous = link(previous, header(seq, at, stream, topic, kind), payload, closes)
        except UNSOUND:
            previous = b"unsound"
        if mac != previous:
            raise Damaged(f"event {seq} was altered, moved, or taken from another journal", seq)
        yield row
        expected += 1
    if database.anchored_head(anchored).seq >= expected:
        raise Damaged(f"event {expected} cannot be read", expected)


def _readable(database: Database) -> Iterator[EventRow]:
    seq = 0
    try:
        for row in database.connection.execute(f"SELECT {EVENT_COLUMNS} FROM events ORDER BY seq"):
            yield row
            seq += 1
    except files.SQLITE_ERRORS as error:
        if not isinstance(refusal := files.refusal(error, database.path.parent), Damaged):
            raise refusal from error
        # A cursor reads one row ahead, so the row before the bad one is still to be had.
        with suppress(Damaged):
            for row in database.rows(f"SELECT {EVENT_COLUMNS} FROM events WHERE seq = ?", (seq + 1,)):
                yield row
                seq += 1
        raise Damaged(f"event {seq + 1} cannot be read ({error})", seq + 1) from error


def events(journal: Journal) -> Iterator[Event[Any]]:
    with snapshot(journal) as found:
        if found:
            yield from map(found[0].seal.event, chain(*found))


def verify(journal: Journal, topics: Topics | None = None) -> Report:
    """Check the chain, and each projection's seal. Given the topics, also fold every event again."""
    report = Report(
        ok=True, events=0, damage=None, problem=None, position=None, streams=None, unknown_topics=[]
    )
    part: Literal["events", "projections"] = "events"
    try:
        with snapshot(journal) as found, ThreadPoolExecutor(1) as beside:
            if found is None:
                return {**report, "streams": 0}
            database = found[0]
            # SQLite does this part without Python's lock, so it costs no time where there is a second core.
            indexes = beside.submit(_check_indexes, journal)
            for _ in chain(*found):
                report["events"] += 1
            part = "projections"
            if database.lenient:
                raise Damaged("the file was cut short, or its schema is broken")
            sealed = _check_seals(database)
            indexes.result()
            if topics is not None:
                report["unknown_topics"] = refold.check(database, topics)
            report["streams"] = sealed
    except Damaged as damage:
        report["ok"], report["damage"] = False, part
        report["problem"], report["position"] = damage.problem, damage.position
    _remember(journal, report)
    return report


def _remember(journal: Journal, report: Report) -> None:
    """A writer checks only the head, and recovery would drop whatever it added after damage further back."""
    with suppress(OSError):
        if report["damage"] == "events":
            (journal.folder / places.DAMAGE).touch(0o600)
        else:
            (journal.folder / places.DAMAGE).unlink()


def _check_seals(database: Database) -> int:
    checked, progress_of = 0, cache(partial(folds.read, database))
    for topic, *columns in database.connection.execute(
        f"SELECT (SELECT topic FROM events WHERE seq = streams.stream), {projections.COLUMNS} FROM streams"
    ):
        row, progress = projections.Row(*columns), progress_of(topic)
        version = fold_version(projections.unsealed(database.seal, row))
        if version > progress.version or (version < progress.version and row.stream > progress.stale_through):
            raise Damaged(f"the {topic} at event {row.stream} is listed under a wrong version", row.stream)
        checked += 1
    return checked


def _check_indexes(journal: Journal) -> None:
    with journal.refusing(), closing(journal.open()) as database:
        database.rows("BEGIN")
        if (complaint := database.value("PRAGMA integrity_check(1)")) != "ok":
            raise Damaged(f"SQLite finds a fault outside the events ({' '.join(complaint.split())})")
        if bare := database.value(
            "SELECT stream FROM events EXCEPT SELECT stream FROM streams ORDER BY 1 LIMIT 1"
        ):
            raise Damaged(f"the stream that begins at event {bare} has no projection", bare)
        _check_labels(database)


def _check_labels(database: Database) -> None:
    """A stream's seal covers its own list of labels. The index and the counts must say the same."""
    if stray := database.rows(
        "SELECT stream FROM labels LEFT JOIN streams USING (stream) "
        f"WHERE typeof(label) != 'blob' OR length(label) != {keyed_hash.SIZE} "
        f"OR coalesce(instr(streams.labels, label), 0) % {keyed_hash.SIZE} != 1 LIMIT 1"
    ):
        position = stray[0][0] if isinstance(stray[0][0], int) else None
        raise Damaged(f"the index gives a wrong label to the stream at event {position}", position)
    indexed = database.value("SELECT count(*) FROM labels")
    if indexed * keyed_hash.SIZE != database.value("SELECT total(length(labels)) FROM streams"):
        raise Damaged("a label is missing from the index")
    if indexed != database.value("SELECT total(streams) FROM counts") or database.rows(
        "SELECT 1 FROM counts "
        "WHERE streams != (SELECT count(*) FROM labels WHERE label = counts.label) LIMIT 1"
    ):
        raise Damaged("a label's count is wrong")
