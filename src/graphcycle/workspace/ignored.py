"""Source and installed tools that git ignores. Checks run them, but no tree, review or commit holds them."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from graphcycle.rules.path_kinds import is_source
from graphcycle.workspace.git import Repo, git, path_text, records

# Tools fill these, also when a writer only runs the tests.
MADE_BY_TOOLS = re.compile(
    r"(?i)\.?v?env\d*|node_modules|vendor|deps|target|_?build|dist|out|obj|bin|tmp|coverage|htmlcov"
    r"|.*(cache_*|\.egg-info|-report)|\.(git|tox|nox|next|nuxt|gradle|yarn|turbo|svelte-kit|hypothesis|idea|claude|codex)"
)
INSTALLED = re.compile(r"(?:.*?/)??(?:\.?venv\d*|node_modules|vendor)(?=/|\Z)", re.DOTALL)
CACHE = re.compile(r"__pycache__|\.(cache|vite.*|tmp|lock)")
MOST_FILES = 50_000


def listed(repo: Repo) -> list[str]:
    """What git ignores. A whole folder is one name, which ends in a slash."""
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return list(map(os.fsdecode, records(git(repo, "ls-files", *options))))


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not MADE_BY_TOOLS.fullmatch(name)]
        yield from (Path(folder, name) for name in names)


def written_since(repo: Repo, ignored: list[str], moment: float, known: Collection[str]) -> list[str]:
    """Source files changed after `moment`, and those in `known` that are still there and still ignored."""
    kept = (name for name in ignored if not any(map(MADE_BY_TOOLS.fullmatch, name.split("/")[:-1])))
    files = islice((file for name in kept for file in _files(repo.root / name)), MOST_FILES)
    named = {path_text(bytes(file.relative_to(repo.root))): file for file in files if is_source(file.name)}
    return sorted(name for name, file in named.items() if name in known or file.lstat().st_ctime > moment)


def installed_since(repo: Repo, ignored: list[str], moment: float) -> dict[str, float]:
    """When each file was changed, if after `moment`, in the folders that hold tools and dependencies."""
    changed = {}
    # In a vendored folder that git tracks, only the ignored part is looked at.
    waiting = [(name.rstrip("/"), 0.0) for name in ignored if INSTALLED.match(name)]
    while waiting:
        name, folder_changed = waiting.pop()
        with suppress(OSError):
            if CACHE.fullmatch(name.rpartition("/")[2]):
                continue
            found = os.lstat(path := f"{repo.root}/{name}")
            if stat.S_ISDIR(found.st_mode):
                waiting += [(f"{name}/{each}", found.st_ctime) for each in os.listdir(path)]
            # uv and pnpm link files from a store, so an install elsewhere moves their change time.
            elif found.st_ctime > moment and (
                found.st_nlink == 1 or max(found.st_mtime, folder_changed) > moment
            ):
                changed[path_text(os.fsencode(name))] = found.st_ctime
    return changed
