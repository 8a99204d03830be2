"""Waking those who wait for a commit.

Each watcher binds a datagram socket in the project's folder, and a writer sends every one a byte.
A writer may die first, or a sandbox may forbid sockets, so watchers also look at the head now and then.
"""

import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from graphcycle.errors import Refused

POLL_SECONDS = 0.05
# macOS allows 104 bytes in a socket's address, and Linux 108.
_ADDRESS_LIMIT = 100


@contextmanager
def _address(path: str) -> Iterator[str]:
    if len(os.fsencode(path)) <= _ADDRESS_LIMIT:
        yield path
        return
    folder, name = os.path.split(path)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)


def _datagram_socket() -> socket.socket:
    made = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    made.setblocking(False)
    return made


def notify(folder: Path) -> None:
    """Never fails and never blocks: the commit has happened, and a full socket is already awake."""
    with suppress(OSError):
        for name in os.listdir(f"{folder}/wake"):
            path = f"{folder}/wake/{name}"
            with suppress(OSError), _datagram_socket() as sender, _address(path) as address:
                try:
                    sender.sendto(b"!", address)
                except ConnectionRefusedError:
                    os.unlink(path)


class SocketWatcher:
    """A `Watcher`."""

    def __init__(self, folder: Path, head: Callable[[], int]) -> None:
        self._head, self._seen = head, head()
        self._path = f"{folder}/wake/{os.urandom(6).hex()}"
        self._closed = threading.Event()
        self._lookout: threading.Thread | None = None
        self._receiver, self._alarm = _datagram_socket(), _datagram_socket()
        try:
            (folder / "wake").mkdir(0o700, exist_ok=True)
            with _address(self._path) as address:
                self._receiver.bind(address)
                self._alarm.connect(address)
        except OSError:
            self._receiver.close()
            self._alarm.close()
            self._receiver, self._alarm = socket.socketpair()
            self._receiver.setblocking(False)
            self._alarm.setblocking(False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        if self._lookout:
            self._lookout.join()
        self._receiver.close()
        self._alarm.close()
        with suppress(OSError):
            os.unlink(self._path)

    def drain(self) -> bool:
        with suppress(BlockingIOError):
            while self._receiver.recv(64):
                pass
        seen, self._seen = self._seen, self._head()
        return seen != self._seen

    def wait(self, timeout: float | None = None) -> bool:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        poller = select.poll()
        poller.register(self._receiver, select.POLLIN)
        while not self.drain():
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            poller.poll(1000 * min(left, POLL_SECONDS))
        return True

    def fileno(self) -> int:
        if self._lookout is None:
            self._lookout = threading.Thread(target=self._look_now_and_then, daemon=True)
            self._lookout.start()
        return self._receiver.fileno()

    def _look_now_and_then(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            # A refusal wakes the caller too, who then meets it in `drain`.
            with suppress(Refused):
                if self._head() == self._seen:
                    continue
            self.ring()

    def ring(self) -> None:
        with suppress(OSError):
            self._alarm.send(b"!")
