"""Getting back the untracked files that have changed or gone since the environment was captured."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from graphcycle.rules.path_kinds import folder_kind
from graphcycle.workspace.trial import files
from graphcycle.workspace.trial.environment import Entry, Environment
from graphcycle.workspace.trial.store import FileStore
from graphcycle.workspace.trial.survey import LARGEST_FILE

LARGEST_CHANGED = 1024**2
"""A larger file that is still there is taken for a database in use, which would be copied in every run."""


def remember(root: Path, store: Path, name: str, paths: Iterable[str]) -> None:
    """Capture files that are no part of the project's environment, as an environment of this name."""
    with files.refusing("copy the untracked files"), (kept := FileStore(store)).in_use():
        found = {path: (root / path).stat() for path in paths if (root / path).is_file()}
        stamps = {path: files.stamp(each) for path, each in found.items() if each.st_size <= LARGEST_FILE}
        if stamps:
            entries = {path: Entry("file", str(root / path)) for path in stamps}
            # Under another root, or the store would forget the digests of the environment itself.
            kept.save(name, kept.keep(root / ".git", Environment(entries, {}, [], {}), stamps))


def rescue(root: Path, store: Path, environment: str, folder: Path) -> list[str]:
    """Copy them into `folder` as they were, unless they are there already. What tools make is left out."""
    rescued = []
    with (
        files.refusing(f"keep the untracked files that changed in {folder}"),
        (kept := FileStore(store)).in_use(),
    ):
        captured = kept.load(environment)
        for name, entry in captured.entries.items() if captured else ():
            if _is_users(name, entry) and not (folder / name).exists() and _is_lost(root / name, entry):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(entry.source, folder / name)
                rescued.append(name)
    return rescued


def _is_users(name: str, entry: Entry) -> bool:
    is_tools = entry.packaged or any(map(folder_kind, name.split("/")[:-1]))
    return entry.kind in ("file", "template") and not is_tools


def _is_lost(file: Path, entry: Entry) -> bool:
    if not file.is_file():
        return True
    return os.path.getsize(entry.source) <= LARGEST_CHANGED and files.digest(str(file)) != entry.version
