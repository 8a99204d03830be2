"""Locks that the system frees when their holder dies, so that liveness needs no pid."""

import fcntl
import os
import time
from pathlib import Path


def is_held(lock: Path) -> bool:
    try:
        descriptor = os.open(lock, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def acquire(lock: Path) -> int | None:
    """A descriptor that holds the lock until its last copy is closed, or None if the lock is held."""
    lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
    while not try_lock(descriptor, fcntl.LOCK_EX):
        # Probes share the lock for an instant. Only a real holder keeps a probe out.
        if is_held(lock):
            os.close(descriptor)
            return None
        time.sleep(0.0005)
    return descriptor


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
