"""Small things done to files. Paths are text here, as there can be a hundred thousand of them."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphcycle.errors import Refused


def stamp(found: os.stat_result) -> str:
    """Changes with every write. No program can set the change time back."""
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def digest(file: str | Path) -> str:
    with open(file, "rb", buffering=0) as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def fingerprint(path: str) -> str:
    """What git would see there: the kind, the content and the right to run."""
    if not os.path.lexists(path):
        return "missing"
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        return f"link {os.readlink(path)}"
    if stat.S_ISREG(mode) and os.access(path, os.R_OK):
        return f"{mode & stat.S_IXUSR} {digest(path)}"
    return "other"


def parents(name: str) -> Iterator[str]:
    """The folders above a relative name, nearest first."""
    while name := name.rpartition("/")[0]:
        yield name


def remove(path: str | Path) -> None:
    """Follows no link, and is not stopped by a folder that was left read-only."""
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    os.chmod(path, stat.S_IRWXU)
    for folder, inner, _ in os.walk(path):
        for name in inner:
            if not os.path.islink(f"{folder}/{name}"):
                os.chmod(f"{folder}/{name}", stat.S_IRWXU)
    shutil.rmtree(path)


def write_whole(file: Path, text: str) -> None:
    """A kill leaves the old text or the new."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent, suffix=".draft")
    with open(descriptor, "w", encoding="utf-8") as opened:
        opened.write(text)
    os.replace(draft, file)


@contextmanager
def refusing(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"Could not {action}: {error}. Check the disk's free space and that file, then try again."
        ) from error
