"""SQLite's errors: which are waited out, and what the user is told of the others."""

import errno
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.journal import files
from graphcycle.journal.damage import Damaged

Result = TypeVar("Result")
# SQLite's complaint about a damaged schema may quote bytes that Python cannot decode.
SQLITE_ERRORS = (sqlite3.DatabaseError, UnicodeDecodeError)
DISK_ERRORS = (OSError, *SQLITE_ERRORS)
_SYSTEM_ERRORS = {
    sqlite3.SQLITE_BUSY: errno.EAGAIN,
    sqlite3.SQLITE_PROTOCOL: errno.EAGAIN,
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EROFS,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EPERM,
}


def _errno(error: Exception) -> int | None:
    """The system's number for the same trouble. The low byte of SQLite's code is its kind."""
    return _SYSTEM_ERRORS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)


def refusal(error: Exception, folder: Path) -> Refused:
    if isinstance(error, OSError):
        return files.refusal(error, folder)
    if number := _errno(error):
        return files.refusal(OSError(number, str(error)), folder)
    return Damaged(f"SQLite cannot read the file in {folder} ({error})")


@contextmanager
def refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except DISK_ERRORS as error:
        raise refusal(error, folder) from error


def patiently(attempt: Callable[[], Result]) -> Result:
    """Retry while SQLite is busy. Pauses are random and do not grow: its own back-off starves waiters."""
    deadline = time.monotonic() + locks.PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            if _errno(error) != errno.EAGAIN or time.monotonic() > deadline:
                raise
        time.sleep(0.0005 + 0.0015 * os.urandom(1)[0] / 255)
