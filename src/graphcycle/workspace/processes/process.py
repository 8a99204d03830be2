"""The one way to run a process."""

import os
import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from graphcycle.workspace.processes import descendants, memory

STDERR_KEPT = 256 * 1024
CHUNK = 64 * 1024
LOOK_SECONDS = 0.05
"""How soon the end of a child is noticed while something else holds its pipes open."""
LAST_CHUNKS = 32
"""More than a pipe holds. The bound matters when a writer that could not be found never stops."""

OnOutput = Callable[[bytes], bool | None]
_running: dict[int, str] = {}
_pauses: set[threading.Event] = set()


class Exited(NamedTuple):
    status: int
    """127 when the program is missing, as in a shell; minus the signal's number when one ended it."""
    stdout: bytes
    stderr: bytes
    """Its last `STDERR_KEPT` bytes."""
    timed_out: bool
    seconds: float


def run(
    argv: Sequence[str],
    cwd: Path,
    *,
    env: Mapping[str, str] | None = None,
    stdin: bytes | int = b"",
    timeout: float | None = None,
    until: Callable[[], bool] | None = None,
    on_output: OnOutput | None = None,
    pass_fds: Sequence[int] = (),
    trusted: bool = False,
) -> Exited:
    """Run to the end, and leave no descendant behind.

    `stdin` is all its input, or a descriptor from which it reads.
    `on_output` takes stdout in chunks instead, and stops the child by returning True.
    `until` does that too, and is asked even while the child is silent.
    A `trusted` program ends by itself and starts no daemon, which saves a search of all processes.
    """
    # On Linux and macOS this clock stands still while the machine sleeps, so sleep spends no deadline.
    started = time.monotonic()
    mark, older = descendants.new_mark(), () if trusted else descendants.running()
    with ExitStack() as stack:
        try:
            guard = None if trusted else stack.enter_context(_guard(mark))
            child = subprocess.Popen(
                argv,
                bufsize=0,
                cwd=cwd,
                env=descendants.marked(os.environ if env is None else env, mark),
                stdin=stdin if isinstance(stdin, int) else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return Exited(127, b"", str(error).encode(errors="backslashreplace"), False, 0.0)
        stack.enter_context(child)
        try:
            _running[child.pid] = mark
            if guard:
                with suppress(BrokenPipeError):
                    guard.write(b"%d\n" % child.pid)
            pipes = _Pipes(child, b"" if isinstance(stdin, int) else stdin, on_output)
            timed_out = _attend(child, pipes, None if timeout is None else started + timeout, until)
        finally:
            if not trusted or descendants.group_exists(child.pid):
                descendants.end([mark], [child.pid], older={*older} - {child.pid})
            _running.pop(child.pid, None)
            if not trusted:
                memory.forget(cwd)
        pipes.drain()
    seconds = time.monotonic() - started
    return Exited(child.returncode, b"".join(pipes.stdout), pipes.stderr, timed_out, seconds)


def pause(seconds: float) -> bool:
    """Wait. False if `stop_all` cut the wait short."""
    stopped = threading.Event()
    _pauses.add(stopped)
    try:
        return not stopped.wait(seconds)
    finally:
        _pauses.remove(stopped)


def stop_all() -> None:
    """End every child of this process now. Their `run` calls return, and so does any `pause`."""
    for stopped in _pauses.copy():
        stopped.set()
    if running := _running.copy():
        descendants.end(running.values(), running.keys())


@contextmanager
def _guard(mark: str) -> Iterator[IO[bytes] | None]:
    """A shell that is told the child's id, and ends the child's family if this process is killed first."""
    script = 'read -r session; read -r _; exec "$@" $session'
    with subprocess.Popen(
        ["/bin/sh", "-c", script, "guard", *descendants.python(descendants.__name__), mark],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            yield shell.stdin
        finally:
            shell.kill()


def _attend(
    child: "subprocess.Popen[bytes]",
    pipes: "_Pipes",
    deadline: float | None,
    until: Callable[[], bool] | None,
) -> bool:
    """Serve the pipes until the child ends or must be stopped. True if its time ran out."""
    nap = 0.00005
    while child.poll() is None and not pipes.enough and not (until and until()):
        if deadline is not None and time.monotonic() >= deadline:
            return True
        if pipes.open:
            pipes.serve(LOOK_SECONDS)
        else:
            time.sleep(nap)
            nap = min(nap * 1.5, LOOK_SECONDS)
    return False


class _Pipes:
    """Feeds and empties a child's pipes without ever blocking on one of them."""

    def __init__(self, child: "subprocess.Popen[bytes]", stdin: bytes, on_output: OnOutput | None) -> None:
        self.stdout: list[bytes] = []
        self.stderr = b""
        self.enough = False
        self.open = {pipe.fileno(): pipe for pipe in (child.stdin, child.stdout, child.stderr) if pipe}
        self._child = child
        self._unsent = memoryview(stdin)
        self._on_output = on_output or self.stdout.append
        self._poll = select.poll()
        for descriptor, pipe in self.open.items():
            os.set_blocking(descriptor, False)
            self._poll.register(descriptor, select.POLLOUT if pipe is child.stdin else select.POLLIN)

    def serve(self, seconds: float) -> bool:
        ready = self._poll.poll(seconds * 1000)
        for descriptor, _ in ready:
            pipe = self.open[descriptor]
            if not (self._send(pipe) if pipe is self._child.stdin else self._receive(pipe)):
                self._poll.unregister(descriptor)
                self.open.pop(descriptor).close()
        return bool(ready)

    def drain(self) -> None:
        for _ in range(LAST_CHUNKS):
            if not self.serve(0):
                return

    def _send(self, pipe: IO[bytes]) -> bool:
        try:
            self._unsent = self._unsent[pipe.write(self._unsent[:CHUNK]) or 0 :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _receive(self, pipe: IO[bytes]) -> bool:
        chunk = os.read(pipe.fileno(), CHUNK)
        if pipe is self._child.stderr:
            self.stderr = (self.stderr + chunk)[-STDERR_KEPT:]
        elif chunk and not self.enough:
            self.enough = bool(self._on_output(chunk))
        return bool(chunk)
