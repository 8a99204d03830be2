"""Backing up, and putting a fresh file in the journal's place. The file that is replaced is always kept."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.journal import anchor, files, refold
from graphcycle.journal.damage import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import SealedEvent, load_key
from graphcycle.journal.sqlite import attachments, audit, errors
from graphcycle.journal.sqlite.connect import JOURNAL_FILE, connect
from graphcycle.journal.sqlite.database import discard_draft, draft, new_seal, with_log
from graphcycle.journal.sqlite.file import DAMAGE_FILE, JournalFile
from graphcycle.journal.sqlite.tables import ADD_EVENT, SqliteTables
from graphcycle.journal.store import Replaced
from graphcycle.journal.tables import Progress


def back_up(journal: JournalFile, target: Path) -> int:
    """Copy the file, its anchor and its attachments into a new folder, and return the number of events."""
    with audit.snapshot(journal) as found:
        if found is None:
            raise Refused("This project has no journal yet, so there is nothing to back up.")
        # A damaged backup would be found out only when it is needed.
        for _ in audit.chain(*found):
            pass
        tables = found[0]
        try:
            target.mkdir(0o700, parents=True)
        except FileExistsError:
            raise Refused(f"{target} exists already. Name a new folder for the backup.") from None
        except OSError as error:
            raise errors.refusal(error, target) from error
        try:
            _copy_file(tables, target)
        except errors.DISK_ERRORS as error:
            shutil.rmtree(target)
            raise errors.refusal(error, target) from error
        return tables.head().seq


def _copy_file(tables: SqliteTables, target: Path) -> None:
    path = target / JOURNAL_FILE
    path.touch(0o600)
    with closing(connect(str(path), writable=True)) as copy:
        tables.connection.backup(copy)
    anchor.create(target, tables.seal.key, tables.head())
    _copy_attachments(tables.path.parent, target)


def _copy_attachments(source: Path, target: Path) -> None:
    """Those that `target` has already stay, since a restore can be undone."""
    if (source / attachments.FOLDER).exists() and not source.samefile(target):
        shutil.copytree(source / attachments.FOLDER, target / attachments.FOLDER, dirs_exist_ok=True)


def replace(journal: JournalFile, source: Path, topics: Topics, *, salvage: bool) -> Replaced:
    """Make the journal anew from the events in the folder `source`, which may be its own.

    With `salvage`, damage ends the copy at the last whole transaction before it.
    """
    with errors.refusing(journal.folder), locks.locked(journal.folder):
        try:
            path = _copy_events(journal, JournalFile(source, journal.home), salvage)
            with closing(SqliteTables(path, journal.home)) as fresh:
                if doubled := _project(fresh, topics):
                    if not salvage:
                        raise Refused(
                            f"Event {doubled} was appended while its projection was damaged. Nothing was "
                            "changed. `graphcycle journal recover` carries on from the events before it."
                        )
                    _cut(fresh, doubled)
                    _project(fresh, topics)
                head = fresh.head()
                # Closing checkpoints too, but says nothing if the disk is full.
                fresh.rows("PRAGMA wal_checkpoint(TRUNCATE)")
            _copy_attachments(source, journal.folder)
        except BaseException:
            discard_draft(journal.folder)
            raise
        journal.close()
        kept = _set_aside(journal)
        path.rename(journal.path)
        anchor.create(journal.folder, fresh.seal.key, head)
        (journal.folder / DAMAGE_FILE).unlink(missing_ok=True)
    return Replaced(events=head.seq, kept=str(kept) if kept else None)


def _copy_events(journal: JournalFile, source: JournalFile, salvage: bool) -> Path:
    path = None
    try:
        with audit.snapshot(source) as found:
            if found is None:
                raise Refused(f"There is no journal in {source.folder}.")
            path = draft(journal.folder, found[0].seal)
            with closing(SqliteTables(path, journal.home)) as fresh:
                fresh.rows("BEGIN")
                fresh.connection.executemany(
                    ADD_EVENT,
                    _until_damage(audit.chain(*found)) if salvage else audit.chain(*found),
                )
                _cut(fresh, fresh.head().seq + 1)
                fresh.rows("COMMIT")
    except Damaged:
        if path or not salvage:
            raise
    return path or draft(journal.folder, new_seal(load_key(journal.home)))


def _until_damage(rows: Iterator[SealedEvent]) -> Iterator[SealedEvent]:
    with suppress(Damaged):
        yield from rows


def _cut(tables: SqliteTables, position: int) -> None:
    """Drop the events from `position` on, with the rest of its transaction."""
    last = tables.value(
        "SELECT seq FROM events WHERE closes AND seq < ? ORDER BY seq DESC LIMIT 1", (position,)
    )
    tables.rows("DELETE FROM events WHERE seq > ?", (last or 0,))


def _project(tables: SqliteTables, topics: Topics) -> int | None:
    """Fill in the projections; or none, and return the event that began a stream for the second time."""
    tables.rows("BEGIN")
    for (stream, name), history in tables.histories():
        if name not in topics:
            raise Refused(
                f"Event {stream} is about {name}, which this graphcycle does not know. "
                "Upgrade graphcycle. Nothing was changed."
            )
        _, projection = refold.fold(tables.seal, topics[name], history)
        if tables.projection(projection.name):
            tables.rows("ROLLBACK")
            return stream
        tables.save(projection, None)
    for topic in topics.values():
        tables.save_progress(topic.name, Progress(topic.version))
    tables.rows("COMMIT")
    return None


def _set_aside(journal: JournalFile) -> Path | None:
    present = [path for path in with_log(journal.path) if path.exists()]
    if not present:
        return None
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("kept-%Y%m%d-%H%M%S-"), dir=journal.folder))
    # The anchor stays behind too: should this process die here, the missing file is then noticed.
    if (journal.folder / anchor.NAME).exists():
        shutil.copy(journal.folder / anchor.NAME, kept)
    for path in present:
        path.rename(kept / path.name)
    files.sync(kept)
    return kept
