"""Moving a project's journal to a server, joining it from another clone, and leaving."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.journal import anchor, files, keyed_hash, locate, registry
from graphcycle.journal.postgres import rows, upkeep
from graphcycle.journal.postgres.connection import Connection, without_password
from graphcycle.journal.postgres.copy import MEMBERSHIP_FILE, Membership
from graphcycle.journal.postgres.hook_query import COPY
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import load_or_make_key
from graphcycle.journal.sqlite import attachments, repair
from graphcycle.journal.sqlite.database import with_log
from graphcycle.journal.sqlite.store import SqliteStore
from graphcycle.journal.store import Reader, Replaced

BEFORE_JOINING = "before-joining"


def share(folder: Path, url: str, key_file: Path, machine: str, topics: Topics) -> None:
    """All of the history so far is recorded as this machine's."""
    own, address, key = SqliteStore(folder), without_password(url), os.urandom(keyed_hash.KEY_SIZE)
    project = rows.Rows(rows.seal_for(key))
    with own.write():
        pass
    if not (audit := own.verify())["ok"]:
        raise Refused(f"The journal is damaged: {audit['problem']}. Run `graphcycle journal verify` first.")
    with closing(Connection(address)) as server, own.writers_kept_out():
        with _new_key_file(key_file, key), _new_copy(folder, key) as copy:
            repair.reseal(own, copy, project.seal, ("", machine), topics)
            upkeep.upload(project, server, copy)
            _enrol(folder, Membership(address, machine))
        own.close()
        # That is where `forget` will look for them.
        for kept in folder.glob(f"{repair.KEPT}*"):
            kept.rename(folder / COPY / kept.name)
        for path in _parts(own):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def joining(folder: Path, url: str, key_file: Path, topics: Topics) -> Iterator[tuple[Reader, str]]:
    """Gives the downloaded history to look at, and the address. The block ends with `join`, or fails."""
    address, key = without_password(url), _read_key(key_file)
    project = rows.Rows(rows.seal_for(key))
    with closing(Connection(address)) as server, _new_copy(folder, key) as copy:
        if not project.page(server, 0):
            raise Refused(
                f"That database has no journal that {key_file} opens. Check the address and the key."
            )
        upkeep.download(project, server, copy, topics)
        with closing(SqliteStore(copy, copy)) as history:
            yield history, address


def join(folder: Path, address: str, machine: str) -> Path | None:
    """Returns where this clone's own journal is kept, if it had one."""
    own = SqliteStore(folder)
    # Backups, and what else is this user's alone, are not sealed with the project's key.
    load_or_make_key(own.home, own.path.name)
    with own.writers_kept_out():
        _enrol(folder, Membership(address, machine))
        if not own.path.exists():
            return None
        kept = folder / f"{BEFORE_JOINING}-{os.urandom(3).hex()}"
        kept.mkdir(0o700)
        for path in _parts(own):
            path.rename(kept / path.name)
        return kept


def leave(folder: Path, backup: Path, topics: Topics) -> Replaced:
    """Go on alone from a backup. The server and the other members are not touched."""
    own = SqliteStore(folder)
    replaced = own.restore(backup, topics)
    (folder / registry.CHOICE_FILE).unlink()
    kept = (folder / COPY).rename(folder / f"{repair.KEPT}{COPY}-{os.urandom(3).hex()}")
    return {**replaced, "kept": str(kept)}


def _parts(own: SqliteStore) -> list[Path]:
    parts = [*with_log(own.path), own.folder / anchor.NAME, own.folder / attachments.FOLDER]
    return [path for path in parts if path.exists()]


def _enrol(folder: Path, membership: Membership) -> None:
    files.replace(folder / COPY / MEMBERSHIP_FILE, json.dumps(membership._asdict()).encode())
    files.replace(folder / registry.CHOICE_FILE, registry.SHARED.encode())


def _read_key(key_file: Path) -> bytes:
    try:
        return keyed_hash.read_key(str(key_file))
    except (OSError, ValueError):
        raise Refused(
            f"{key_file} holds no key. Name the file that `graphcycle journal share` wrote."
        ) from None


@contextmanager
def _new_key_file(path: Path, key: bytes) -> Iterator[None]:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f"{key.hex()}\n")
    except OSError as error:
        raise Refused(f"Cannot write the key to {path}: {error.strerror}. Name a new file.") from None
    try:
        yield
    except BaseException:
        path.unlink()
        raise


@contextmanager
def _new_copy(folder: Path, key: bytes) -> Iterator[Path]:
    copy = folder / COPY
    # An earlier attempt may have been killed.
    shutil.rmtree(copy, ignore_errors=True)
    with repair.new_folder(copy):
        files.replace(copy / locate.KEY_FILE, f"{key.hex()}\n".encode())
        yield copy
