"""Two things that hooks note in empty files, as opening the journal would double their time.

Every hook loads this, so it imports nothing heavy: not `typing`, `pathlib` or `contextlib`.
"""

import os
from hashlib import blake2b

from graphcycle.journal import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Turn = Literal["busy", "idle", "ended"]

BUSY: "Turn" = "busy"
IDLE: "Turn" = "idle"
ENDED: "Turn" = "ended"


def _fired(host: str) -> str:
    return f"{locate.home()}/hooks/{host}"


def expect_hooks(host: str) -> None:
    """Lay the file whose time `note_fired` sets, so that a hook need create nothing."""
    os.makedirs(locate.home(), 0o700, exist_ok=True)
    os.makedirs(os.path.dirname(_fired(host)), 0o700, exist_ok=True)
    if not os.path.exists(_fired(host)):
        open(_fired(host), "a").close()
        os.utime(_fired(host), (0, 0))


def note_fired(host: str) -> None:
    if os.access(_fired(host), os.W_OK):
        os.utime(_fired(host))


def last_fired(host: str) -> float:
    """0 if never."""
    return _time(_fired(host))


def _stem(folder: "str | os.PathLike[str]", session: str) -> str:
    return f"{folder}/turns/{blake2b(session.encode(), digest_size=16).hexdigest()}"


def turn(folder: str, session: str) -> "Turn | None":
    """Only a member has one."""
    path = _stem(folder, session)
    return next((state for state in (BUSY, IDLE, ENDED) if os.access(f"{path}.{state}", os.F_OK)), None)


def note_turn(folder: str, session: str, state: "Turn") -> None:
    path = _stem(folder, session)
    if old := turn(folder, session):
        try:
            os.utime(f"{path}.{old}")
            os.rename(f"{path}.{old}", f"{path}.{state}")
        except FileNotFoundError:
            # Another hook of the same event has just moved it.
            return
    else:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        open(f"{path}.{state}", "w").close()


def since(folder: "str | os.PathLike[str]", session: str, state: "Turn") -> float:
    """When the session entered that state. 0 if no hook says that it is in it."""
    return _time(f"{_stem(folder, session)}.{state}")


def watch_lock(folder: "str | os.PathLike[str]", session: str) -> str:
    return f"{_stem(folder, session)}.lock"


def _time(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0
