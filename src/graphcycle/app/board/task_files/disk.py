"""A project's folder of task files, changed in such a way that nothing a person saves is overwritten."""

import errno
import hashlib
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal import locate
from graphcycle.rules.board.names import COLUMNS
from graphcycle.workspace.git import Repo, folders

FOLDERS = {column: f"{number}-{column}" for number, column in enumerate(COLUMNS, 1)}
KEPT, PRIVATE = "not-imported", ".graphcycle"
SUFFIXES = (".md", ".markdown", ".txt")
READ_LIMIT = 1_000_000
HELD_SECONDS = 10
"""A replaced file is watched for this long, as a program that had it open may still write to it."""

Stamp = tuple[int, int, int]
"""Modification time, size and inode."""


class Mirrored(NamedTuple):
    """A file as we last wrote or read it. A blank one has no task."""

    id: str | None
    version: str | None
    digest: str
    stamp: Stamp


class Index(NamedTuple):
    head: int
    """The journal's last event that the files show."""
    entries: dict[str, Mirrored]


def _require_outside_work_trees(path: Path) -> None:
    try:
        tree = locate.repository(str(next(filter(Path.exists, (path, *path.parents)))))[0]
    except Refused:
        return
    raise Refused(
        f"{path} is inside the git work tree {tree}, where agents write, and an edit to a task file counts "
        "as yours. Set `[board] folder` to a place outside every repository."
    )


def index_of(project: Project, root: Path) -> Path:
    return root / PRIVATE / f"{project.folder.name}.json"


def root_of(project: Project, folder: Path | str) -> Path:
    """Each project has a folder of its own in the configured one."""
    if not (top := Path(os.path.expanduser(folder))).is_absolute():
        raise Refused(f"`[board] folder` is {str(folder)!r}. Give a full path, or one that begins with `~/`.")
    top, git = top.resolve(), folders(Repo(project.root))
    if git.common.is_relative_to(top) or project.root.is_relative_to(top):
        raise Refused(f"{top} holds the repository. Set `[board] folder` to a place of its own.")
    _require_outside_work_trees(top)
    name = (git.main_tree or git.common).name
    existing = top.iterdir() if top.exists() else ()
    own = (path for path in existing if os.path.exists(index_of(project, path)))
    free = (path for path in _names(top / name, "") if not any(path.glob(f"{PRIVATE}/*.json")))
    root = next(itertools.chain(own, free))
    for path in (root, *(root / name for name in (*FOLDERS.values(), KEPT, PRIVATE))):
        if path.is_symlink():
            raise Refused(f"{path} is a link, which could lead to where agents write. Make it a folder.")
    _require_outside_work_trees(root)
    return root


def _names(stem: Path, suffix: str) -> Iterator[Path]:
    yield Path(f"{stem}{suffix}")
    yield from (Path(f"{stem} {number}{suffix}") for number in itertools.count(2))


def _like(path: Path) -> Iterator[Path]:
    # Room for a number and a further suffix within the 255 bytes that a name may have.
    stem = os.fsencode(path.stem)[:220].decode(errors="ignore") or "task"
    return _names(path.with_name(os.fsdecode(stem.encode())), path.suffix)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(READ_LIMIT)


def scan(root: Path) -> dict[str, Stamp]:
    """Every task file, by `column folder/name`. Links and editors' temporary files are not task files."""
    found = {}
    for name in FOLDERS.values():
        os.makedirs(f"{root}/{name}", 0o700, exist_ok=True)
        for entry in os.scandir(f"{root}/{name}"):
            wanted = entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith((".", "~"))
            if wanted and entry.is_file(follow_symlinks=False):
                try:
                    status = entry.stat()
                except FileNotFoundError:
                    continue
                found[f"{name}/{entry.name}"] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return found


def _rename_if_free(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except FileExistsError:
        return False
    except OSError as error:
        # Some shared and removable drives have no hard links.
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        if os.path.lexists(target):
            return False
        source.rename(target)
    else:
        source.unlink()
    return True


def keep(root: Path, path: Path, why: str, name: str | None = None) -> Path:
    """Set a file aside as it is, with the reason beside it."""
    (root / KEPT).mkdir(0o700, exist_ok=True)
    kept = next(like for like in _like(root / KEPT / (name or path.name)) if not os.path.lexists(like))
    quoted = "".join(f"    {line}\n" for line in why.splitlines())
    advice = (
        "The file is unchanged. Copy what you need into the task's own file, or correct it and move it back."
    )
    text = f"# Why this file was set aside\n\n{quoted}\n{advice}\n"
    kept.with_name(f"{kept.stem}.why.md").write_text(text, "utf-8", "replace")
    return path.rename(kept)


def write(root: Path, path: Path, content: bytes, old: tuple[Path, str] | None) -> tuple[Path, Stamp] | None:
    """Write under this name or a like one, in place of the `old` file with that digest.

    None if the old file has changed or gone: that is an edit, to be taken in first.
    """
    draft = root / PRIVATE / "draft"
    draft.unlink(missing_ok=True)
    draft.write_bytes(content)
    status = draft.stat()
    if old:
        # Comparing first and replacing after would lose a save made in between.
        held = root / PRIVATE / f"{old[1]}.{os.urandom(4).hex()}.held"
        try:
            old[0].rename(held)
        except FileNotFoundError:
            return None
        if digest(read(held)) != old[1]:
            _rename_if_free(held, old[0])
            return None
        if old[0] == path:
            done = _rename_if_free(draft, path)
            return (path, (status.st_mtime_ns, status.st_size, status.st_ino)) if done else None
    target = next(like for like in itertools.chain([path], _like(path)) if _rename_if_free(draft, like))
    return target, (status.st_mtime_ns, status.st_size, status.st_ino)


def late_edits(root: Path, held_seconds: float = HELD_SECONDS) -> Iterator[Path]:
    """Keep each replaced file that has changed since, and drop the others in time."""
    for held in (root / PRIVATE).glob("*.held"):
        with suppress(FileNotFoundError):
            if not held.name.startswith(digest(read(held))):
                yield keep(root, held, "It was saved just as graphcycle replaced it.", "late edit.md")
            elif time.time() - held.stat().st_ctime > held_seconds:
                held.unlink()
