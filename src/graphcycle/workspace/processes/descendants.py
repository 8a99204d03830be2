"""Finding and ending everything that a process started.

A descendant is known by its session, by its parent, or by a mark: an environment variable that it
inherits, and still has after it has left both.
"""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

MARK_PREFIX = "GRAPHCYCLE_MARK_"
KEEPER = "graphcycle.workspace.processes.keeper"
GRACE_SECONDS = 3.0
"""From TERM to KILL: time for git to remove its locks, and for an agent to save its thread."""
KILL_SECONDS = 10.0
"""A process that outlasts KILL by this long is stuck in the kernel, and will run no more code."""
UNREADABLE = (OSError, SystemError)
"""On macOS, psutil lets these out for a process that is just starting or ending."""


def new_mark() -> str:
    return MARK_PREFIX + os.urandom(8).hex().upper()


def marked(env: Mapping[str, str], mark: str) -> dict[str, str]:
    """The environment with this mark, and with those that we carry ourselves."""
    return {**env, **{name: "1" for name in (mark, *os.environ) if name.startswith(MARK_PREFIX)}}


def group_exists(leader: int) -> bool:
    try:
        os.killpg(leader, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def running() -> set[int]:
    # Imported late: most children are git commands, which leave nothing to look for.
    import psutil

    return set(psutil.pids())


def end(
    marks: Collection[str],
    sessions: Collection[int] = (),
    *,
    below: int | None = None,
    older: Collection[int] = (),
) -> None:
    """End what carries a mark, is in one of the sessions or is a child of `below`, with its descendants.

    Returns once they are gone. Spares this process, and any detached process with all below it.
    `older` was `running` before the family began. Passing over those is most of the search.
    """
    import psutil

    kill_at = time.monotonic() + GRACE_SECONDS
    known: set[Process] = set()
    pause = 0.002
    while (
        alive := _find(_pids(older), marks, sessions, below, known)
    ) and time.monotonic() < kill_at + KILL_SECONDS:
        late = time.monotonic() >= kill_at
        for process in alive if late else alive - known:
            # psutil checks the start time first, so a reused pid gets no signal.
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if late else signal.SIGTERM)
                process.resume()
        known = alive
        time.sleep(pause)
        pause = min(pause * 2, 0.1)


def _find(
    pids: Iterator[int],
    marks: Collection[str],
    sessions: Collection[int],
    below: int | None,
    known: "set[Process]",
) -> "set[Process]":
    import psutil

    children: defaultdict[int, list[Process]] = defaultdict(list)
    waiting: list[Process] = []
    for pid in pids:
        with suppress(psutil.Error, *UNREADABLE):
            process = psutil.Process(pid)
            parent = process.ppid()
            children[parent].append(process)
            related = parent == below or process in known or os.getsid(pid) in sessions
            if related or not process.environ().keys().isdisjoint(marks):
                waiting.append(process)
    found: set[Process] = set()
    while waiting:
        process = waiting.pop()
        with suppress(psutil.Error):
            if process not in found and process.pid != os.getpid() and _is_ours_to_end(process):
                found.add(process)
                waiting += children[process.pid]
    return found


def _pids(older: Collection[int]) -> Iterator[int]:
    """Listed again at the end, for a daemon that forked and left while the first list was being read."""
    seen = set(older)
    for _ in range(3):
        fresh = running() - seen
        seen |= fresh
        yield from fresh


def python(module: str) -> list[str]:
    """The command that runs one of our modules, with no code from the current folder or PYTHONPATH."""
    return [sys.executable, "-EP", "-m", module]


def _is_ours_to_end(process: "Process") -> bool:
    import psutil

    if process.status() == "zombie":
        return False
    try:
        return process.cmdline()[1:4] != python(KEEPER)[1:]
    except (psutil.AccessDenied, *UNREADABLE):
        return True


if __name__ == "__main__":
    end(sys.argv[1:2], [int(session) for session in sys.argv[2:]])
