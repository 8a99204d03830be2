"""Locks that the system frees when their holder dies, so that liveness needs no pid."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcycle.errors import Refused

PATIENCE_SECONDS = 30.0
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EBADF)
"""NFS also gives EBADF for an exclusive lock on a file that is not open for writing."""


def _flock(descriptor: int, operation: int) -> None:
    try:
        fcntl.flock(descriptor, operation)
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        raise Refused(
            f"A file cannot be locked ({error.strerror}), as happens on a network drive. "
            "Set GRAPHCYCLE_HOME and XDG_CACHE_HOME to folders on a local disk."
        ) from error


def lock(descriptor: int, *, shared: bool = False) -> None:
    """Wait for as long as it takes."""
    _flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        _flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    """Free the lock for every copy of the descriptor, which closing one of them does not."""
    _flock(descriptor, fcntl.LOCK_UN)


def is_held(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not try_lock(descriptor, shared=True)
    finally:
        os.close(descriptor)


def acquire(path: Path) -> int | None:
    """A descriptor that holds the lock until its last copy is closed, or None if the lock is held."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    while not try_lock(descriptor):
        # Probes share the lock for an instant. Only a real holder keeps a probe out.
        if is_held(path):
            os.close(descriptor)
            return None
        time.sleep(0.0005)
    return descriptor


@contextmanager
def locked(path: Path | str, turnstile: str | None = None) -> Iterator[None]:
    """Lock a folder or file against other threads and processes, or raise BlockingIOError in the end.

    Those who name a `turnstile` hold that file while they wait, so a busy holder cannot take the lock
    again ahead of them.
    """
    queue = []
    try:
        if turnstile:
            queue.append(os.open(turnstile, os.O_RDWR | os.O_CREAT, 0o600))
        queue.append(os.open(path, os.O_RDONLY))
        try:
            _lock_in_order(queue, fcntl.LOCK_NB)
        except BlockingIOError:
            _wait_for_lock(queue)
        yield
    finally:
        for descriptor in reversed(queue):
            # A child, between fork and exec, may share the descriptor.
            with suppress(Refused):
                unlock(descriptor)
            os.close(descriptor)


def _lock_in_order(queue: list[int], flags: int = 0) -> None:
    """Only the last lock is kept."""
    for descriptor in queue:
        _flock(descriptor, fcntl.LOCK_EX | flags)
    for descriptor in queue[:-1]:
        unlock(descriptor)


def _wait_for_lock(queue: list[int]) -> None:
    """Sleep in the kernel: on a busy machine, waiters that poll take the CPU from the holder.

    `flock` has no timeout, so a thread waits. If it is given up on, its close frees the lock.
    """
    copies = [os.dup(descriptor) for descriptor in queue]

    def wait() -> None:
        with suppress(OSError, Refused):
            _lock_in_order(copies)
        for descriptor in copies:
            os.close(descriptor)

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    waiter.join(PATIENCE_SECONDS)
    _flock(queue[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
