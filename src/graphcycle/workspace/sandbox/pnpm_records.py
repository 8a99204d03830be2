"""pnpm records which store its packages came from, and drops them all when it is given another.

The user, a fetch and a check each have their own store, and some packages may be in only one. With no
record, pnpm keeps what is installed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RECORD = ".modules.yaml"
ASIDE = ".modules.graphcycle"


@contextmanager
def unrecorded(root: Path) -> Iterator[None]:
    """Where pnpm installs in this block, it finds no record and leaves none. The others stay."""
    for folder in _package_folders(root):
        with suppress(OSError):
            (folder / RECORD).replace(folder / ASIDE)
    try:
        yield
    finally:
        for folder in _package_folders(root):
            with suppress(OSError):
                if (folder / RECORD).exists():
                    (folder / RECORD).unlink()
                    (folder / ASIDE).unlink()
                else:
                    (folder / ASIDE).replace(folder / RECORD)


def _package_folders(root: Path) -> Iterator[Path]:
    """No link is followed, since an install script can make one."""
    for folder, below, _ in os.walk(root):
        below[:] = (name for name in below if not name.startswith("."))
        if os.path.basename(folder) == "node_modules":
            below.clear()
            yield Path(folder)
