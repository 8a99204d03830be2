"""Edits that went through a tracked symlink and out of the work tree, where no snapshot sees them."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from graphcycle.rules.path_kinds import folder_kind, is_source
from graphcycle.workspace.git import SYMLINK, Repo, git, path_text

LINK = re.compile(rb"\x00%s blob \w+\t([^\0]+)" % SYMLINK)
MOST_FILES = 50_000


def edited_outside(repo: Repo, tree: str, since: float) -> dict[str, float]:
    """When each file was changed, by its path in the tree. In a linked folder, only source counts."""
    edited = {}
    for name in LINK.findall(b"\0" + git(repo, "ls-tree", "-r", "-z", tree)):
        link = repo.root / os.fsdecode(name)
        if not Path(os.path.realpath(link)).is_relative_to(repo.root.resolve()):
            for file in _behind(link):
                if file.is_file() and (changed := file.stat().st_ctime) > since:
                    edited[path_text(bytes(file.relative_to(repo.root)))] = changed
    return edited


def _behind(link: Path) -> Iterator[Path]:
    yield link
    yield from (file for file in islice(_walk(link), MOST_FILES) if is_source(file.name))


def _walk(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if name != ".git" and not folder_kind(name)]
        yield from (Path(folder, name) for name in names)
