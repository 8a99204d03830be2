"""Processes that outlive their host, and take their descendants with them however they die.

Each runs under a keeper (see `keeper`). The two share one lock, whose file holds the mark of their
descendants for as long as any may be alive.
"""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.locks import is_held
from graphcycle.workspace.processes import descendants

__all__ = ["is_held", "launch", "release"]

LOCK_VARIABLE = "GRAPHCYCLE_LOCK"
STARTING = b"\0"
"""The keeper's last word before it starts the program. Anything that follows is an error."""


def launch(
    argv: Sequence[str],
    cwd: Path,
    lock: Path,
    *,
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> bool:
    """Start a process that holds the lock from before it starts. False if the lock is already held.

    Its output is thrown away, since a traceback could leave the user's text on disk unsealed.
    """
    # Imported late: the keeper and those who only probe the lock have no use for it.
    import subprocess

    descriptor = locks.acquire(lock)
    if descriptor is None:
        return False
    given = os.environ if env is None else env
    unmarked = {name: value for name, value in given.items() if not name.startswith(descendants.MARK_PREFIX)}
    # On stdin, so that whoever kills the process by its command line does not hit the keeper too.
    order = json.dumps({"argv": list(map(str, argv)), "cwd": str(cwd.absolute()), "env": unmarked})
    try:
        # Not `process.run`: this is the one child that must survive us and `stop_all`.
        started = subprocess.run(
            [*descendants.python(descendants.KEEPER), str(descriptor)],
            env=unmarked,
            input=order.encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=[descriptor, *pass_fds],
            start_new_session=True,
        )
    finally:
        os.close(descriptor)
    if not started.stderr.endswith(STARTING):
        cause = started.stderr.rpartition(STARTING)[2].decode(errors="replace").strip().rpartition("\n")[2]
        raise Refused(f"Could not start {argv[0]} in the background: {cause}. Run `graphcycle doctor`.")
    return True


def release() -> None:
    """End this process's descendants and give up its lock. Does nothing in a process that has none."""
    if LOCK_VARIABLE not in os.environ:
        return
    pid, descriptor, mark = os.environ.pop(LOCK_VARIABLE).split()
    if int(pid) == os.getpid():
        descendants.end([mark], below=os.getpid())
        forget(int(descriptor), mark)
        locks.unlock(int(descriptor))


def recorded_mark(descriptor: int) -> str:
    mark = os.pread(descriptor, 100, 0).decode(errors="replace")
    return mark if mark.startswith(descendants.MARK_PREFIX) else ""


def forget(descriptor: int, mark: str) -> None:
    if recorded_mark(descriptor) == mark:
        os.ftruncate(descriptor, 0)
