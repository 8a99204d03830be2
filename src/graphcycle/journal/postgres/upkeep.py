"""Checking the server against this machine's copy, and moving a whole history between the two."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count, islice
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.journal import anchor, chain, files, locate
from graphcycle.journal.damage import Damaged
from graphcycle.journal.postgres import rows
from graphcycle.journal.postgres.connection import LOCK_SECONDS, Connection
from graphcycle.journal.postgres.copy import Copy
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import SealedEvent, load_or_make_key
from graphcycle.journal.sqlite import attachments, repair
from graphcycle.journal.sqlite.connect import JOURNAL_FILE
from graphcycle.journal.sqlite.database import new_seal
from graphcycle.journal.sqlite.remake import made_afresh
from graphcycle.journal.sqlite.tables import SqliteTables
from graphcycle.journal.store import Audit, Copied, Replaced, Transaction


def verify(copy: Copy, topics: Topics | None) -> Audit:
    damage = None
    try:
        with copy.link.borrowed() as server:
            copy.catch_up(server)
            _require_sound_rows(copy, server, topics or copy.topics())
    except Damaged as found:
        damage = found
    audit = copy.journal.verify(topics)
    if damage and audit["ok"]:
        return {
            **audit,
            "ok": False,
            "damage": "events",
            "problem": damage.problem,
            "position": damage.position,
        }
    return audit


def _require_sound_rows(copy: Copy, server: Connection, topics: Topics) -> None:
    previous = copy.rows.seal.origin
    for seq, row in enumerate(copy.rows.after(server, 0), 1):
        stored = copy.rows.opened(row, topics)
        if not (stored and row.seq == seq and chain.follows(copy.rows.seal, previous, stored)):
            raise Damaged(f"event {seq} was altered or removed on the server", seq)
        previous = row.link


def back_up(copy: Copy, target: Path, topics: Topics) -> Copied:
    """Under the user's own key, like any other backup. The copy will do if the server is lost."""
    behind = []
    try:
        with copy.link.borrowed() as server:
            copy.catch_up(server)
            for name in copy.rows.file_names(server) - set(_files(copy.folder)):
                fetch_file(copy, server, name)
    except Refused as refusal:
        behind = [f"whatever only the server has ({str(refusal).partition('. ')[0]})"]
    seal = new_seal(load_or_make_key(Path(locate.home()), JOURNAL_FILE))
    with repair.new_folder(target):
        copied = repair.reseal(copy.journal, target, seal, (copy.membership.machine, ""), topics)
    return {**copied, "lost": [*copied["lost"], *behind]}


def restore(copy: Copy, backup: Path, topics: Topics) -> Replaced:
    """The other machines then find the history forked, and take this one with `recover`."""
    # What a repair has kept is under the project's key.
    is_kept = anchor.read(backup, copy.rows.seal.key) is not None
    source = repair.backup_in(backup, copy.folder if is_kept else Path(locate.home()))
    with suppress(Damaged), copy.link.borrowed() as server:
        copy.catch_up(server)
    with repair.staging(copy.journal) as folder:
        copied = repair.reseal(source, folder, copy.rows.seal, ("", copy.membership.machine), topics)
        with copy.link.borrowed() as server:
            upload(copy.rows, server, folder)
        return Replaced(**copied, kept=repair.swap(copy.journal, folder))


def upload(project: rows.Rows, server: Connection, folder: Path) -> None:
    """Put the journal in `folder` in place of whatever the server has of the project, in one transaction."""
    rows.make_tables(server)
    _upload_files(project, server, folder)
    with closing(SqliteTables(folder / JOURNAL_FILE, project.seal.key)) as tables:
        server.ask(f"{project.begin}; {project.start_afresh()}", LOCK_SECONDS)
        events = tables.since(0)
        while page := list(islice(events, rows.PAGE)):
            server.ask(project.put(page, tables))
        server.ask(project.commit(tables.head().seq), LOCK_SECONDS)


def _files(folder: Path) -> dict[bytes, Path]:
    return {
        bytes.fromhex(path.name): path for path in folder.glob(f"{attachments.FOLDER}/*") if not path.suffix
    }


def _upload_files(project: rows.Rows, server: Connection, folder: Path) -> None:
    present = project.file_names(server)
    for name, path in _files(folder).items():
        if name not in present:
            server.ask(project.put_file(name, path.read_bytes()))


def fetch_file(copy: Copy, server: Connection, name: bytes) -> None:
    if (sealed := copy.rows.file(server, name)) is not None:
        with copy.journal.writers_kept_out():
            (copy.folder / attachments.FOLDER).mkdir(0o700, exist_ok=True)
            files.replace(copy.folder / attachments.FOLDER / name.hex(), sealed)


def recover(copy: Copy, topics: Topics) -> Replaced:
    """Make one chain of the server's events and this machine's, and give each side what it lacks.

    Where the two have forked the server wins, since the other machines have gone on from it.
    """
    with repair.staging(copy.journal) as folder, copy.link.borrowed() as server, ExitStack() as stack:
        rows.make_tables(server)
        end = copy.rows.end(server)
        try:
            own = stack.enter_context(repair.wreck_of(copy.journal)).tables
        except Damaged:
            own = None
        with made_afresh(folder, copy.rows.seal) as fresh:
            tx, lacking = _merge(copy.rows, server, own, fresh, topics)
            _give_back(copy, server, tx, lacking, end)
            lost = _forked_away(own, fresh) if own else []
        stack.close()
        kept = repair.swap(copy.journal, folder)
        return Replaced(events=tx.last.seq, lost=lost, kept=kept)


def download(project: rows.Rows, server: Connection, folder: Path, topics: Topics) -> None:
    with made_afresh(folder, project.seal) as fresh:
        _merge(project, server, None, fresh, topics)


def _merge(
    project: rows.Rows, server: Connection, own: SqliteTables | None, fresh: SqliteTables, topics: Topics
) -> tuple[Transaction, list[int]]:
    """Returns the positions that only this machine could fill, too."""
    tx, lacking = Transaction(fresh, fresh.head()), []
    theirs = project.after(server, 0)
    row = next(theirs, None)

    def follows(stored: SealedEvent | None) -> bool:
        return stored is not None and chain.follows(project.seal, tx.last.mac, stored)

    for seq in count(1):
        stored = project.opened(row, topics) if row and row.seq == seq else None
        if not follows(stored):
            stored = next(filter(follows, _own_event(own, seq)), None)
            lacking += [seq] if stored else []
        if stored is None:
            break
        tx.replay(stored, topics)
        if row and row.seq == seq:
            row = next(theirs, None)
    if row:
        raise Refused(
            f"Event {tx.last.seq + 1} is damaged on the server, and this machine has no copy of it. Run "
            "`graphcycle journal recover` on one that has, or `restore` a backup. Nothing was changed."
        )
    return tx, lacking


def _own_event(own: SqliteTables | None, seq: int) -> Iterator[SealedEvent]:
    with suppress(Damaged):
        yield from own.at(seq) if own else ()


def _give_back(copy: Copy, server: Connection, tx: Transaction, lacking: list[int], end: int) -> None:
    """`end` is where the server's rows ended when they were read."""
    project = copy.rows
    if not lacking:
        return
    server.ask(f"{project.begin}; {project.put_origin()}", LOCK_SECONDS)
    if project.end(server) != end:
        raise Refused("Another machine wrote to the journal meanwhile. Nothing was changed. Try again.")
    for seq in lacking:
        server.ask(project.put(tx.tables.at(seq), tx.tables))
    server.ask("; ".join([*project.erasures(tx), project.commit(tx.last.seq)]))
    _upload_files(project, server, copy.folder)


def _forked_away(own: SqliteTables, fresh: SqliteTables) -> list[str]:
    with suppress(Damaged):
        head = own.head()
        if fresh.link_at(head.seq) != head.mac:
            first = next(seq for seq in range(1, head.seq + 1) if own.link_at(seq) != fresh.link_at(seq))
            return [f"events {first} to {head.seq} as this machine had them"]
    return []
