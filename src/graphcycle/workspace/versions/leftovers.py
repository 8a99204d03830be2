"""Whether a linked work tree can be deleted with nothing lost."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from graphcycle.workspace.git import Repo, path_bytes, private, tree_of
from graphcycle.workspace.versions.snapshot import snapshot

# Not `build`, `dist` or `coverage`: a writer can put source in a folder of such a name.
TOOLS_OWN = re.compile(
    r"node_modules|__pycache__|htmlcov|.*\.(egg-info|pyc|tsbuildinfo)|\..*_cache"
    r"|\.(coverage|DS_Store|tox|nox|next|nuxt|svelte-kit|gradle|turbo|hypothesis)"
)
TOOL_SIGNS = ("CACHEDIR.TAG", "pyvenv.cfg")
LARGEST_COMPARED = 64 * 1024**2


def would_lose(repo: Repo, original: Path) -> str | None:
    """Why not, if it cannot. `original` is the work tree from which its ignored files were copied."""
    tree, left_out = snapshot(repo)
    if tree != tree_of(repo, "HEAD"):
        return "it has uncommitted changes"
    names = [*private.local(repo, private.pins(repo)).private, *map(os.fsdecode, map(path_bytes, left_out))]
    for file in (file for name in names for file in _files(repo.root / name)):
        if not _is_copy(file, repo.root, original):
            return f"no commit holds {file.relative_to(repo.root)}"
    return None


def _files(path: Path) -> Iterator[Path]:
    if path.is_symlink() or TOOLS_OWN.fullmatch(path.name):
        return
    if path.is_file():
        yield path
    elif path.is_dir() and not any((path / sign).exists() for sign in TOOL_SIGNS):
        for inner in sorted(path.iterdir()):
            yield from _files(inner)


def _is_copy(file: Path, root: Path, original: Path) -> bool:
    """A copy names its own work tree where the original names the user's."""
    twin = original / file.relative_to(root)
    if not twin.is_file() or max(twin.stat().st_size, file.stat().st_size) > LARGEST_COMPARED:
        return False
    return file.read_bytes().replace(bytes(root), bytes(original)) == twin.read_bytes()
