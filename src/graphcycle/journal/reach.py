"""Whether a shared journal's server has lately been out of reach. Hooks load this, so it stays light."""

import os
import time

from graphcycle.errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Result = TypeVar("Result")

PATIENCE_SECONDS = 3600
DOUBT_SECONDS = 30
"""For this long after a failure, and no longer than until a success, hooks do not try."""
_FILE = "unreachable"


class Unreachable(Refused):
    """Whoever can wait should try again."""


def is_doubtful(folder: "str | os.PathLike[str]") -> bool:
    try:
        return time.time() - os.stat(f"{folder}/{_FILE}").st_mtime < DOUBT_SECONDS
    except OSError:
        return False


def note(folder: "str | os.PathLike[str]", *, reached: bool) -> None:
    try:
        if reached:
            os.unlink(f"{folder}/{_FILE}")
        else:
            os.close(os.open(f"{folder}/{_FILE}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
    except OSError:
        return


def patiently(attempt: "Callable[[], Result]") -> "Result":
    """For those whom nobody is waiting for."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except Unreachable:
            if time.monotonic() > deadline:
                raise
        time.sleep(1)
