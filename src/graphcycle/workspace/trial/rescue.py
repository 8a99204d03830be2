"""Getting back the ignored files that have changed or gone since the environment was captured."""

import os
import shutil
from pathlib import Path

from graphcycle.rules.path_kinds import folder_kind
from graphcycle.workspace.trial import files
from graphcycle.workspace.trial.environment import Entry
from graphcycle.workspace.trial.store import Store

LARGEST_CHANGED = 1024**2
"""A larger file that is still there is taken for a database in use, which would be copied in every run."""


def rescue(root: Path, store: Path, environment: str, folder: Path) -> list[str]:
    """Copy them into `folder` as they were, unless they are there already. What tools make is left out."""
    rescued = []
    with files.refusing(f"keep the ignored files that changed in {folder}"), (kept := Store(store)).in_use():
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
