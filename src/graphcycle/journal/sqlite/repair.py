"""Backing up, and putting a fresh file in the journal's place.

The fresh file is made in a folder of its own while writers carry on. They wait only for the swap.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.journal import anchor, files
from graphcycle.journal.chain import SAME_NAMES, Renamed
from graphcycle.journal.damage import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import Seal, load_key
from graphcycle.journal.sqlite import attachments, audit, errors
from graphcycle.journal.sqlite.connect import JOURNAL_FILE, connect
from graphcycle.journal.sqlite.database import new_seal, with_log
from graphcycle.journal.sqlite.file import DAMAGE_FILE, STAGING, UNPURGED_FILE, JournalFile
from graphcycle.journal.sqlite.remake import remake, settle
from graphcycle.journal.sqlite.salvage import Wreck
from graphcycle.journal.sqlite.tables import SqliteTables
from graphcycle.journal.store import Copied, Replaced
from graphcycle.journal.transaction import Transaction

KEPT = "kept-"
FEW_EVENTS = 100
"""Once a round of catching up finds no more than this, the rest is done with writers waiting."""
MOST_ROUNDS = 20


@contextmanager
def new_folder(target: Path) -> Iterator[None]:
    """It is removed again if the block fails."""
    try:
        target.mkdir(0o700, parents=True)
    except FileExistsError:
        raise Refused(f"{target} exists already. Name a new folder for the backup.") from None
    except OSError as error:
        raise errors.refusal(error, target) from error
    try:
        with errors.refusing(target):
            yield
    except BaseException:
        shutil.rmtree(target)
        raise


def back_up(journal: JournalFile, target: Path, topics: Topics) -> Copied:
    """A damaged journal's backup is what `recover` would make of it, so every backup is sound."""
    with audit.snapshot(journal) as found:
        if found is None:
            raise Refused("This project has no journal yet, so there is nothing to back up.")
        tables = found[0]
        with new_folder(target):
            try:
                audit.require_sound_chain(*found)
                _copy_file(tables, target)
                return Copied(events=tables.head().seq, lost=[])
            except Damaged:
                _empty(target)
                return copy(Wreck(*found), target, tables.seal, topics)


def _copy_file(tables: SqliteTables, target: Path) -> None:
    path = target / JOURNAL_FILE
    path.touch(0o600)
    with errors.refusing(target), closing(connect(str(path), writable=True)) as duplicate:
        tables.connection.backup(duplicate)
    anchor.create(target, tables.seal.key, tables.head())
    attachments.copy_all(tables.path.parent, tables.seal, target, tables.seal)


def copy(
    wreck: Wreck | None, target: Path, seal: Seal, topics: Topics, renamed: Renamed = SAME_NAMES
) -> Copied:
    lost = remake(wreck, target, seal, topics, renamed)
    head = anchor.read(target, seal.key)
    assert head
    return Copied(events=head.seq, lost=lost)


def reseal(source: JournalFile, target: Path, seal: Seal, renamed: Renamed, topics: Topics) -> Copied:
    """Copy a journal under another key."""
    with wreck_of(source) as wreck:
        with suppress(Damaged):
            audit.require_sound_chain(wreck.tables, wreck.anchored)
            return copy(wreck, target, seal, topics, renamed)
        # Damage is judged by the stored projections, which hold the old name.
        with tempfile.TemporaryDirectory(dir=target) as mended:
            lost = remake(wreck, Path(mended), wreck.seal, topics)
            return {
                **reseal(JournalFile(Path(mended), source.home), target, seal, renamed, topics),
                "lost": lost,
            }


@contextmanager
def wreck_of(journal: JournalFile) -> Iterator[Wreck]:
    with audit.snapshot(journal) as found:
        if found is None:
            raise Refused(f"There is no journal in {journal.folder}.")
        yield Wreck(*found)


def backup_in(folder: Path, home: Path) -> JournalFile:
    if not (folder / JOURNAL_FILE).is_file():
        raise Refused(f"{folder} holds no journal. Name a folder that `graphcycle journal backup` made.")
    return JournalFile(folder, home)


def restore(journal: JournalFile, source: JournalFile, topics: Topics) -> Replaced:
    with staging(journal) as folder:
        with wreck_of(source) as wreck:
            copied = copy(wreck, folder, wreck.seal, topics)
        return Replaced(**copied, kept=swap(journal, folder))


def recover(journal: JournalFile, topics: Topics) -> Replaced:
    with staging(journal) as folder:
        # What was appended from now on would not be in the fresh file.
        with journal.writers_kept_out():
            (journal.folder / DAMAGE_FILE).touch(0o600)
        with ExitStack() as stack:
            try:
                wreck = stack.enter_context(wreck_of(journal))
            except Damaged:
                wreck = None
            copied = copy(wreck, folder, wreck.seal if wreck else new_seal(load_key(journal.home)), topics)
        return Replaced(**copied, kept=swap(journal, folder))


def rebuild(journal: JournalFile, topics: Topics) -> Replaced:
    with staging(journal) as folder:
        with audit.snapshot(journal) as found:
            if found is None:
                raise Refused(f"There is no journal in {journal.folder}.")
            audit.require_sound_chain(*found)
            if doubled := remake(Wreck(*found), folder, found[0].seal, topics):
                raise Refused(
                    f"The {doubled[0]} was begun again while its projection was damaged. Nothing was "
                    "changed. `graphcycle journal recover` keeps the first of the two."
                )
        return _catch_up_and_swap(journal, folder, topics)


def purge(journal: JournalFile, topics: Topics) -> list[str]:
    """Erased rows linger in free pages and in the log, so the file is written anew."""
    with staging(journal) as folder:
        marker = journal.folder / UNPURGED_FILE
        if not marker.exists():
            return []
        earlier, erased_at = sorted(journal.folder.glob(f"{KEPT}*")), marker.stat().st_mtime_ns
        with closing(journal.open()) as tables:
            (folder / JOURNAL_FILE).touch(0o600)
            tables.rows("VACUUM INTO ?", (str(folder / JOURNAL_FILE),))
        with closing(connect(str(folder / JOURNAL_FILE), writable=True)) as fresh:
            fresh.execute("PRAGMA journal_mode = WAL")
        files.sync(folder / JOURNAL_FILE)
        _catch_up_and_swap(journal, folder, topics)
        for kept in journal.folder.glob(f"{KEPT}*"):
            shutil.rmtree(kept)
        # An erasure that came meanwhile has left traces in the fresh file, and purges them in its turn.
        with journal.writers_kept_out():
            if marker.stat().st_mtime_ns == erased_at:
                marker.unlink()
        return list(map(str, earlier))


@contextmanager
def staging(journal: JournalFile) -> Iterator[Path]:
    """An empty folder, for one repair at a time."""
    folder = journal.folder / STAGING
    with errors.refusing(journal.folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with open(os.open(journal.folder / "repairing", os.O_RDWR | os.O_CREAT, 0o600)) as turn:
            locks.lock(turn.fileno())
            try:
                _empty(folder)
                yield folder
            finally:
                _empty(folder)


def _empty(folder: Path) -> None:
    for leftover in folder.iterdir():
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def _catch_up_and_swap(journal: JournalFile, folder: Path, topics: Topics) -> Replaced:
    with ExitStack() as stack, closing(journal.open()) as live:
        with closing(SqliteTables(folder / JOURNAL_FILE, live.seal.key)) as fresh:
            for _ in range(MOST_ROUNDS):
                if _catch_up(fresh, live, topics) <= FEW_EVENTS:
                    break
            stack.enter_context(journal.writers_kept_out())
            _catch_up(fresh, live, topics)
            settle(fresh)
            events = fresh.head().seq
        # With its log folded in, the old file is whole by itself should this process die in the swap.
        with suppress(Damaged):
            live.rows("PRAGMA wal_checkpoint(PASSIVE)")
        live.close()
        # Attachments stay where they are, and one that has been erased since must not come back.
        shutil.rmtree(folder / attachments.FOLDER, ignore_errors=True)
        return Replaced(events=events, lost=[], kept=_swap(journal, folder))


def _catch_up(fresh: SqliteTables, live: SqliteTables, topics: Topics) -> int:
    start = fresh.head()
    transaction = Transaction(fresh, start)
    fresh.rows("BEGIN")
    for stored in live.since(start.seq):
        transaction.replay(stored, topics)
    fresh.rows("COMMIT")
    return transaction.last.seq - start.seq


def swap(journal: JournalFile, folder: Path) -> str | None:
    """Put the journal in `folder` in this one's place. Returns where the old one is kept."""
    with journal.writers_kept_out():
        return _swap(journal, folder)


def _swap(journal: JournalFile, folder: Path) -> str | None:
    journal.close()
    # Those that the journal has already stay, since a restore can be undone.
    for attachment in folder.glob(f"{attachments.FOLDER}/*"):
        (journal.folder / attachments.FOLDER).mkdir(0o700, exist_ok=True)
        attachment.replace(journal.folder / attachments.FOLDER / attachment.name)
    with locks.locked(folder):
        kept = _set_aside(journal)
        (folder / JOURNAL_FILE).replace(journal.path)
        (folder / anchor.NAME).replace(journal.folder / anchor.NAME)
    (journal.folder / DAMAGE_FILE).unlink(missing_ok=True)
    files.sync(journal.folder)
    return str(kept) if kept else None


def _set_aside(journal: JournalFile) -> Path | None:
    present = [path for path in with_log(journal.path) if path.exists()]
    if not present:
        return None
    kept = Path(tempfile.mkdtemp(prefix=time.strftime(f"{KEPT}%Y%m%d-%H%M%S-"), dir=journal.folder))
    if (journal.folder / anchor.NAME).exists():
        shutil.copy(journal.folder / anchor.NAME, kept)
    for path in present:
        os.link(path, kept / path.name)
        # The file itself is replaced in one step, so that no reader finds it missing.
        if path != journal.path:
            path.unlink()
    files.sync(kept)
    return kept
