"""A folder that shows what another holds, and whose changes stay its own.

It does an overlay's job with links, since macOS and bubblewrap before 0.11 have none to give. Confined code
writes to a mirror while we fill it, so every step goes through a descriptor and follows no link.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

VERSION = ".graphcycle-version"


class Rules(NamedTuple):
    """Patterns for the whole of a path from the top. Any other folder is made, and any other file linked."""

    skipped: str = ""
    whole: str = ""
    """Folders that the tool never writes to, and so are linked."""
    whole_with: str = ""
    """The name of a file that marks such a folder."""
    settled: str = ""
    """Folders that never change, and so are filled once."""
    copied: str = ""
    """Files that a tool changes in place."""
    swept: bool = False
    """Whether links go even from folders that the source has lost. That means a look into all of its own."""


def refresh(
    source: Path, top: Path, names: tuple[str, ...], rules: Rules, version: str, stamp: str = VERSION
) -> None:
    """Bring the folder at `names` below `top` up to date, unless it has this `version` already.

    A further source has a `stamp` of its own. Of a file that both have, the newer shows.
    """
    with suppress(OSError), _entered(None, os.path.realpath(top), *names) as mirror:
        with suppress(OSError):
            if os.readlink(stamp, dir_fd=mirror) == version:
                return
        with suppress(OSError):
            _fill(str(source), mirror, "", rules)
        _remove(stamp, mirror)
        os.symlink(version, stamp, dir_fd=mirror)


def make(top: Path, names: tuple[str, ...]) -> None:
    with suppress(OSError), _entered(None, os.path.realpath(top), *names):
        pass


@contextmanager
def _entered(parent: int | None, name: str, *further: str) -> Iterator[int]:
    with suppress(OSError):
        os.unlink(name, dir_fd=parent)  # Whatever is there, but for a folder.
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        if further:
            with _entered(folder, *further) as inner:
                yield inner
        else:
            yield folder
    finally:
        os.close(folder)


def _fill(source: str, mirror: int, prefix: str, rules: Rules) -> None:
    present = {entry.name: entry for entry in os.scandir(mirror)}
    for entry in list(os.scandir(source)) if os.path.isdir(source) else ():
        path, old = prefix + entry.name, present.pop(entry.name, None)
        if re.fullmatch(rules.skipped, path):
            continue
        with suppress(OSError):
            if entry.is_dir(follow_symlinks=False) and not _is_whole(entry, path, rules):
                filled = entry.stat().st_mtime_ns
                if not (old and re.fullmatch(rules.settled, path) and _status(old).st_mtime_ns == filled):
                    with _entered(mirror, entry.name) as inner:
                        _fill(entry.path, inner, f"{path}/", rules)
                        os.utime(inner, ns=(filled, filled))
            elif not old or _is_outdated(old, entry, mirror):
                if old:
                    _remove(entry.name, mirror)
                _place(entry, mirror, bool(re.fullmatch(rules.copied, path)))
    for name, left in present.items():
        with suppress(OSError):
            if left.is_symlink() and os.readlink(name, dir_fd=mirror) == f"{source}/{name}":
                _remove(name, mirror)
            elif (
                rules.swept
                and left.is_dir(follow_symlinks=False)
                and not re.fullmatch(rules.whole, prefix + name)
            ):
                with _entered(mirror, name) as inner:
                    _fill(f"{source}/{name}", inner, f"{prefix}{name}/", rules)


def _is_whole(folder: os.DirEntry[str], path: str, rules: Rules) -> bool:
    is_marked = rules.whole_with and os.path.exists(f"{folder.path}/{rules.whole_with}")
    return bool(is_marked or re.fullmatch(rules.whole, path))


def _status(entry: os.DirEntry[str]) -> os.stat_result:
    return entry.stat(follow_symlinks=False)


def _is_outdated(old: os.DirEntry[str], entry: os.DirEntry[str], mirror: int) -> bool:
    if not old.is_symlink():
        return old.is_file() and _status(old).st_ctime_ns < _status(entry).st_ctime_ns
    if not entry.is_file(follow_symlinks=False) or os.readlink(old.name, dir_fd=mirror) == entry.path:
        return False
    return not old.is_file() or old.stat().st_ctime_ns < _status(entry).st_ctime_ns


def _place(entry: os.DirEntry[str], mirror: int, copied: bool) -> None:
    if not (copied and entry.is_file(follow_symlinks=False)):
        os.symlink(entry.path, entry.name, dir_fd=mirror)
        return
    mode = stat.S_IMODE(entry.stat().st_mode) & 0o777
    with (
        open(os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as original,
        open(os.open(entry.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=mirror), "wb") as copy,
    ):
        shutil.copyfileobj(original, copy)


def _remove(name: str, folder: int) -> None:
    try:
        os.unlink(name, dir_fd=folder)
    except OSError:
        shutil.rmtree(name, dir_fd=folder, ignore_errors=True)
