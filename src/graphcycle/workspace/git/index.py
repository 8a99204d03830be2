"""Working on a copy of the index, and replacing the real one so that a kill leaves nothing in the way."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, folders, git, line
from graphcycle.workspace.processes.scratch import scratch

LOCK_SECONDS = 5.0
"""Editors run git in the background, and hold the index for a moment each time."""


class Writing(NamedTuple):
    env: dict[str, str]
    """Points git at the index that will replace the real one."""
    guard: int
    """A git command that inherits this keeps the next writer waiting, even if we are killed."""


def copy_index(repo: Repo, target: Path) -> dict[str, str]:
    """The environment that points git at the copy."""
    with suppress(FileNotFoundError), open(folders(repo).own / "index", "rb") as original:
        with open(target, "wb") as copy:
            shutil.copyfileobj(original, copy)
        # With the time of the original, git still distrusts files that were written in that same second.
        os.utime(target, ns=(os.fstat(original.fileno()).st_mtime_ns,) * 2)
    return {"GIT_INDEX_FILE": str(target)}


@contextmanager
def writing(repo: Repo, branch: str) -> Iterator[Writing]:
    """Hold git's index lock while the branch moves, and put the new index in place at the end.

    The lock is a hard link to a file of ours. That tells one that we left when killed from one
    that belongs to the user's own git, which is never removed.
    """
    own, common = folders(repo)
    folder, lock = own / "graphcycle", own / "index.lock"
    try:
        folder.mkdir(exist_ok=True)
        with open(folder / "guard", "wb") as guard:
            locks.lock(guard.fileno())
            if lock.exists() and lock.samefile(guard.name):
                (own / "HEAD.lock").unlink(missing_ok=True)
                (common / f"refs/heads/{branch}.lock").unlink(missing_ok=True)
            else:
                _link_when_free(guard.name, lock)
            try:
                draft = Path(tempfile.mkdtemp(dir=folder)) / "index"
                yield Writing(copy_index(repo, draft), guard.fileno())
                draft.replace(own / "index")
            finally:
                lock.unlink(missing_ok=True)
                for leftover in folder.glob("tmp*"):
                    shutil.rmtree(leftover, ignore_errors=True)
    except OSError as error:
        raise Refused(f"Could not write to {own}: {error.strerror}. Fix that, then try again.") from error


def _link_when_free(guard: str, lock: Path) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            return os.link(guard, lock)
        time.sleep(0.02)
    raise Refused(
        f"Another git command holds {lock}. Let it finish or, if none is running, delete that file."
    )


def with_entries(repo: Repo, tree: str, entries: bytes) -> str:
    """The tree with these changes, which are in the form of `git update-index -z --index-info`."""
    with scratch() as folder:
        env = {"GIT_INDEX_FILE": str(folder / "index")}
        git(repo, "read-tree", tree, env=env)
        git(repo, "update-index", "--replace", "-z", "--index-info", stdin=entries, env=env)
        return line(git(repo, "write-tree", "--missing-ok", env=env))
