"""Durable writes, and what to tell the user when the disk says no."""

import errno
import os
from pathlib import Path

from graphcycle import locks
from graphcycle.errors import Refused

LEAST_FREE_BYTES = 2 * 1024 * 1024
"""Room for the longest reply, and the projection that holds it."""


def refusal(error: OSError, folder: Path) -> Refused:
    if isinstance(error, BlockingIOError):
        return Refused(
            f"Another process has kept {folder} locked for {locks.PATIENCE_SECONDS:.0f} seconds. "
            "Resume or end that process, then try again."
        )
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        cause = "the disk is full. Free some space"
    elif error.errno == errno.EIO:
        cause = "the disk is full or failing. Free some space or check the disk"
    elif error.errno in (errno.EBADF, errno.ENOLCK, errno.EOPNOTSUPP):
        cause = "it cannot be locked, as on a network disk. Set GRAPHCYCLE_HOME to a folder on a local one"
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        cause = "it is read-only or closed to this process. Make it writable, or leave the sandbox"
    else:
        cause = f"{error}. Put that right"
    return Refused(f"Cannot use {folder}: {cause}, then try again. Nothing recorded was lost.")


def obstacle(folder: Path) -> Refused | None:
    """Why a write would fail, as far as can be told without trying one."""
    if not folder.exists():
        return None
    if not os.access(folder, os.W_OK):
        return refusal(OSError(errno.EROFS, ""), folder)
    disk = os.statvfs(folder)
    # Some file systems report no size at all.
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES:
        return refusal(OSError(errno.ENOSPC, ""), folder)
    return None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace(path: Path, content: bytes) -> None:
    """Write a private file whole or not at all. The caller holds the folder's lock."""
    draft = path.with_name(f"{path.name}.new")
    draft.touch(0o600)
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)
