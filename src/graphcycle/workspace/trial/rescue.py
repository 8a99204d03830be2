"""Getting back the untracked files that have changed or gone since the environment was captured."""

import math
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from graphcycle.rules.path_kinds import folder_kind
from graphcycle.workspace.trial import files
from graphcycle.workspace.trial.environment import Entry, Environment
from graphcycle.workspace.trial.store import FileStore

LARGEST_CHANGED = 1024**2
"""In the environment, a larger file that is still there is taken for a database in use."""
MOST_BYTES = 1024**3


def remember(root: Path, store: Path, name: str, paths: Iterable[Path]) -> None:
    """Capture these files as an environment of this name. The smallest come first, while there is room."""
    with files.refusing("copy the untracked files"), (kept := FileStore(store)).in_use():
        found = {path: path.stat() for path in paths if path.is_file() and os.access(path, os.R_OK)}
        room, entries, stamps = min(MOST_BYTES, shutil.disk_usage(store).free // 4), {}, {}
        for path, status in sorted(found.items(), key=lambda pair: pair[1].st_size):
            if (room := room - status.st_size) >= 0:
                entries[key := str(path.relative_to(root))] = Entry(
                    "file", str(path), modified=status.st_mtime_ns
                )
                stamps[key] = files.stamp(status)
        if stamps:
            # Under another root, or the store would forget the digests of the environment itself.
            kept.save(name, kept.keep(root / ".git", Environment(entries, {}, [], {}), stamps))


def rescue(root: Path, store: Path, environment: str, folder: Path, largest: float = math.inf) -> list[str]:
    """Copy them into `folder` as they were, unless they are there already. What tools make is left out.

    One that is still there is copied only up to the `largest` size.
    """
    rescued = []
    with (
        files.refusing(f"keep the untracked files that changed in {folder}"),
        (kept := FileStore(store)).in_use(),
    ):
        captured = kept.load(environment)
        for name, entry in captured.entries.items() if captured else ():
            if (
                _is_users(name, entry)
                and not (folder / name).exists()
                and _is_lost(root / name, entry, largest)
            ):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(entry.source, folder / name)
                rescued.append(name)
    return rescued


def _is_users(name: str, entry: Entry) -> bool:
    is_tools = entry.packaged or any(map(folder_kind, name.split("/")[:-1]))
    return entry.kind in ("file", "template") and not is_tools


def _is_lost(file: Path, entry: Entry, largest: float) -> bool:
    if not file.is_file():
        return True
    size, now = os.path.getsize(entry.source), file.stat()
    is_untouched = (now.st_size, now.st_mtime_ns) == (size, entry.modified)
    return size <= largest and not is_untouched and files.digest(file) != entry.version
