"""What lies behind the tracked symlinks that leave the work tree, where no snapshot sees an edit."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from graphcycle.rules.path_kinds import folder_kind, is_source
from graphcycle.workspace.git import SYMLINK, Repo, listing

MOST_FILES = 50_000
LARGEST_READ = 1024**2
"""A larger file is known by its size and time."""


def targets_outside(repo: Repo, tree: str) -> set[str]:
    names = [name for name, entry in listing(repo, tree).items() if entry.mode == SYMLINK]
    targets = {os.path.realpath(repo.root / os.fsdecode(name)) for name in names}
    return {target for target in targets if not Path(target).is_relative_to(repo.root.resolve())}


def digest(target: str) -> str:
    """Of a file, or of the source in a folder. Logs and data there change by themselves."""
    sources = (file for file in islice(_walk(target), MOST_FILES) if is_source(file.name))
    whole = hashlib.sha256()
    for file in filter(os.path.isfile, (Path(target), *sorted(sources))):
        with suppress(OSError):
            status = file.stat()
            stamp = b"%d %d" % (status.st_size, status.st_mtime_ns)
            whole.update(bytes(file) + (file.read_bytes() if status.st_size <= LARGEST_READ else stamp))
    return whole.hexdigest()


def _walk(top: str) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if name != ".git" and not folder_kind(name)]
        yield from (Path(folder, name) for name in names)
