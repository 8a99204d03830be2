"""The parent of a detached process. It waits for its end, ends what it left, and only then frees the lock."""

import json
import os
import signal
import sys
from contextlib import suppress

from graphcycle.workspace.processes import descendants, detached

PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def keep(lock: int, argv: list[str], cwd: str, env: dict[str, str]) -> None:
    if os.fork():
        # The host waits only for this, and is left with no child to reap or to kill.
        os._exit(0)
    if earlier := detached.recorded_mark(lock):
        # The last keeper was killed before it could clear up.
        descendants.end([earlier])
    mark = descendants.new_mark()
    os.pwrite(lock, mark.encode(), 0)
    _adopt_orphans()
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *STOP_SIGNALS})
    child = os.fork()
    if not child:
        _become(argv, cwd, {**env, mark: "1", detached.LOCK_VARIABLE: f"{os.getpid()} {lock} {mark}"})
    os.chdir("/")
    _let_go_of_host()
    while signal.sigwait({signal.SIGCHLD, *STOP_SIGNALS}) == signal.SIGCHLD and child not in _reap():
        pass
    descendants.end([mark], [child], below=os.getpid())
    _reap()
    detached.forget(lock, mark)


def _adopt_orphans() -> None:
    """On Linux, even a descendant that drops its session and its environment stays below us."""
    if sys.platform == "linux":
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _become(argv: list[str], cwd: str, env: dict[str, str]) -> None:
    host = os.dup(2)
    try:
        os.setsid()
        os.chdir(cwd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, *STOP_SIGNALS):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        _let_go_of_host()
        os.write(host, detached.STARTING)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(host, str(error).encode(errors="replace"))
    finally:
        os._exit(127)


def _let_go_of_host() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)


def _reap() -> list[int]:
    ended = []
    with suppress(ChildProcessError):
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            ended.append(pid)
    return ended


if __name__ == "__main__":
    keep(int(sys.argv[1]), **json.load(sys.stdin))
