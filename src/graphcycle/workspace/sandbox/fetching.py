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

GIT_SETTINGS = ("config", ".git/config")


def for_fetch(root: Path, hidden: Sequence[Path], readable: Sequence[Path], values: Iterable[str]) -> Policy:
    """A check's, less the user's own files, where other projects keep their secrets."""
    ordinary, personal = for_check(root, hidden, readable), _personal(root)
    needed = [
        path
        for path in existing([*_dependencies_beside(root), *_programs(), *_named_in_settings(values)])
        if access(ordinary, path) == "read" and not personal.isdisjoint([path, *path.parents])
    ]
    secret = [*hidden, *personal, *expand(places().shell_files)]
    secret += _git_settings_with_login([root, *readable, *needed])
    secret += (file for tree in (root, *needed) for file in within_reach(tree))
    return for_check(root, secret, [*readable, *needed], "internet")


def _personal(root: Path) -> set[Path]:
    """What the home and settings folders show, but for what holds a tool's caches or settings."""
    tools = [*expand([*places().tools, *places().settings, *places().git_settings]), *dict(writable(root))]
    kept = {folder for path in existing(tools) for folder in (path, *path.parents)}
    # A container's user may have `/` for a home.
    folders = [folder for folder in existing([Path.home(), *expand(["$CONFIG"])]) if folder != folder.parent]
    return {path for folder in folders for path in folder.glob("[!.]*") if not path.is_symlink()} - kept


def _programs() -> list[Path]:
    """A program's libraries lie beside its `bin`."""
    folders = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    return [*folders, *(folder.parent for folder in folders if folder.name == "bin"), Path(sys.base_prefix)]


def _named_in_settings(values: Iterable[str]) -> list[Path]:
    """Such as a folder of wheels, or a certificate."""
    text = " ".join([*values, *map(read_text, expand(places().settings))])
    return list(map(Path, re.findall(rf"{re.escape(str(Path.home()))}/[^:\s\"']+", text)))


def _git_settings_with_login(reachable: Sequence[Path]) -> list[Path]:
    """Such as a token in a remote's address. `reachable` holds work trees and git folders."""
    files = [*expand(places().git_settings), *(place / name for place in reachable for name in GIT_SETTINGS)]
    return [file for file in files if re.search(places().login_in_git_settings, read_text(file))]


def _dependencies_beside(root: Path) -> list[Path]:
    """Such as `../library` in a manifest."""
    manifests = " ".join(read_text(root / name) for name in places().manifests)
    return [root.parent / name for name in set(re.findall(r"\.\./(\w[\w.-]*)", manifests))]
