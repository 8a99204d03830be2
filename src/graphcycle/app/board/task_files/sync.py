"""Keeping a folder of Markdown files in step with the board. The journal stays the truth."""

import json
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from graphcycle.app.board.task_files import disk
from graphcycle.app.board.task_files.disk import Index, Mirrored
from graphcycle.app.project import Project
from graphcycle.errors import Refused

QUIET_SECONDS = 3
"""Note apps save while one types, so an edit counts once the file has been left alone for this long."""


@cache
def _first_look(root: Path) -> int:
    """What was saved before the loop was started is finished."""
    return time.time_ns()


def _load(path: Path) -> Index:
    try:
        head, entries = json.loads(path.read_bytes())
        return Index(
            head,
            {
                name: Mirrored(id, version, digest, tuple(stamp))
                for name, (id, version, digest, stamp) in entries.items()
            },
        )
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        # Each file names its task and version, so the index can be made again.
        return Index(0, {})


def _sync(project: Project, root: Path) -> Iterator[str]:
    began, index_file = _first_look(root), disk.index_of(project, root)
    root.mkdir(0o700, parents=True, exist_ok=True)
    index_file.parent.mkdir(0o700, exist_ok=True)
    yield from (f"A late edit is kept as {kept}." for kept in disk.late_edits(root))
    index, found = _load(index_file), disk.scan(root)
    known = {name: entry.stamp for name, entry in index.entries.items()}
    if found == known and project.journal.head() == index.head and index_file.exists():
        return
    changed = [name for name, stamp in found.items() if stamp != known.get(name)]
    saved = (found[name][0] for name in changed)
    if any(at > began and abs(time.time() - at / 1e9) < QUIET_SECONDS for at in saved):
        return
    # A file that is moved during a scan is seen twice, or not at all.
    if found != known and found != disk.scan(root):
        return

    from graphcycle.app.board.task_files.reconcile import Mirror

    mirror = Mirror(project, root, index, found)
    yield from mirror.take_in(changed)
    draft = index_file.with_suffix(".new")
    draft.write_text(json.dumps(mirror.write_out()))
    draft.replace(index_file)


def sync(project: Project, folder: Path | str) -> list[str]:
    """Take in edits, then write what has changed on the board. Returns what to tell the user."""
    try:
        return list(_sync(project, disk.root_of(project, folder)))
    except OSError as error:
        raise Refused(f"Cannot use the task folder: {error}. Put that right; no edit was lost.") from None


def drop_forgotten(project: Project, folder: Path | str) -> None:
    """Remove the files of forgotten tasks, and the earlier versions that are held for a moment."""
    sync(project, folder)
    list(disk.late_edits(disk.root_of(project, folder), held_seconds=-1))
