"""What a command may do with each path while it fetches packages, and so has the internet."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from graphcycle.workspace.sandbox.policy import (
    Policy,
    access,
    existing,
    expand,
    for_check,
    places,
    read_text,
    writable,
)
from graphcycle.workspace.secrets.sources import within_reach


def for_fetch(root: Path, hidden: Sequence[Path], readable: Sequence[Path], values: Iterable[str]) -> Policy:
    """A check's, less the user's own files, where other projects keep their secrets."""
    ordinary = for_check(root, hidden, readable)
    beside = [folder for folder in _dependencies_beside(root) if access(ordinary, folder) != "deny"]
    secret = [*hidden, *_personal(root, values), *expand(places().shell_files)]
    secret += (file for tree in (root, *beside) for file in within_reach(tree))
    return for_check(root, secret, [*readable, *beside], "internet")


def _personal(root: Path, values: Iterable[str]) -> set[Path]:
    """What the home folder shows, but for what holds programs, caches, or packages that a setting names."""
    home = Path.home()
    naming = " ".join([*values, *map(read_text, expand(places().settings))])
    needed = [
        *map(Path, re.findall(rf"{re.escape(str(home))}/[^/:\s\"']+", naming)),
        *expand(places().tools),
    ]
    needed += [*map(Path, os.get_exec_path()), Path(sys.base_prefix), *dict(writable(root))]
    kept = {folder for path in existing(needed) for folder in (path, *path.parents)}
    # A container's user may have `/` for a home.
    shown = home.resolve().glob("[!.]*") if home != home.parent else ()
    return {path for path in shown if not path.is_symlink()} - kept


def _dependencies_beside(root: Path) -> list[Path]:
    """Such as `../library` in a manifest."""
    manifests = " ".join(read_text(root / name) for name in places().manifests)
    return existing({root.parent / name for name in re.findall(r"\.\./(\w[\w.-]*)", manifests)})
