"""Private temporary folders that do not pile up when their owner is killed."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcycle import locks
from graphcycle.errors import Refused


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """A `parent` must hold nothing but such folders."""
    try:
        yield from _locked_folder(parent or private_folder())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Refused("There is no room for temporary files. Free some, or set TMPDIR elsewhere.") from error


def _locked_folder(parent: Path) -> Iterator[Path]:
    # Under the parent's lock, no folder is seen between its making and its locking.
    with _opened(parent) as guard:
        locks.lock(guard)
        others = list(parent.iterdir())
        folder = Path(tempfile.mkdtemp(dir=parent))
        held = os.open(folder, os.O_RDONLY)
        locks.lock(held)
    try:
        for other in others:
            with suppress(OSError), _opened(other) as descriptor:
                if locks.try_lock(descriptor):
                    shutil.rmtree(other)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(held)


def private_folder() -> Path:
    parent = Path(tempfile.gettempdir()).resolve() / f"graphcycle-scratch-{os.getuid()}"
    with suppress(FileExistsError):
        parent.mkdir(mode=0o700)
    found = parent.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise Refused(f"{parent} is not a private folder of yours. Remove it, or set TMPDIR elsewhere.")
    return parent


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
