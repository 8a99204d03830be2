"""Dropping objects from a separate store, and refs of our own."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from graphcycle.workspace.git import Repo, git

OUR_REFS = "refs/graphcycle/"


def _files(repo: Repo) -> dict[Path, os.stat_result]:
    assert repo.store
    found = {}
    for path in (*repo.store.glob("??/*"), *repo.store.glob("lfs/objects/*/*/*")):
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    return found


def size(repo: Repo) -> int:
    return sum(status.st_size for status in _files(repo).values())


def prune(repo: Repo, keep: Iterable[str], before: float) -> None:
    """Drop what `keep` does not reach, unless it was written since `before`. Git renews what it writes again.

    `git prune` would not do: it also keeps what the index names, and fails on a tree that has gone.
    """
    options = ("--objects", "--no-object-names", "--no-walk", "--ignore-missing", "--missing=allow-any")
    wanted = "".join(f"{name}\n" for name in keep).encode()
    needed = set(git(repo, "rev-list", *options, "--stdin", stdin=wanted).decode().split())
    for path, status in _files(repo).items():
        if status.st_mtime < before and path.parent.name + path.name not in needed:
            path.unlink(missing_ok=True)


def delete_refs(repo: Repo, ids: Iterable[str]) -> list[str]:
    """Those of ours that have one of these ids as a word of their name."""
    refs = os.fsdecode(git(repo, "for-each-ref", "--format=%(refname)", OUR_REFS)).splitlines()
    words = set(ids)
    doomed = [ref for ref in refs if words & set(re.split("[/-]", ref))]
    git(repo, "update-ref", "--stdin", stdin=os.fsencode("".join(f"delete {ref}\n" for ref in doomed)))
    return doomed
