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


def _reached(repo: Repo, names: Iterable[str]) -> set[str]:
    options = ("--objects", "--no-object-names", "--no-walk", "--ignore-missing", "--missing=allow-any")
    listed = "".join(f"{name}\n" for name in names).encode()
    return set(git(repo, "rev-list", *options, "--stdin", stdin=listed).decode().split())


def prune(repo: Repo, keep: Iterable[str], drop: Iterable[str], before: float) -> None:
    """Of what `keep` does not reach, drop what `drop` does, and what was last written before `before`.

    `git prune` would not do: it also keeps what the index names, and fails on a tree that has gone.
    """
    needed, unwanted = _reached(repo, keep), _reached(repo, drop)
    for path, status in _files(repo).items():
        name = path.parent.name + path.name
        if name not in needed and (name in unwanted or status.st_mtime < before):
            path.unlink(missing_ok=True)


def delete_refs(repo: Repo, ids: Iterable[str]) -> list[str]:
    """Those of ours that have one of these ids as a word of their name."""
    refs = os.fsdecode(git(repo, "for-each-ref", "--format=%(refname)", OUR_REFS)).splitlines()
    words = set(ids)
    doomed = [ref for ref in refs if words & set(re.split("[/-]", ref))]
    git(repo, "update-ref", "--stdin", stdin=os.fsencode("".join(f"delete {ref}\n" for ref in doomed)))
    return doomed


def set_refs_aside(repo: Repo, name: str) -> None:
    """Move all of ours under `refs/graphcycle-NAME/`, where nothing deletes them."""
    listed = os.fsdecode(git(repo, "for-each-ref", "--format=%(refname) %(objectname)", OUR_REFS))
    moves = ""
    for ref, commit in map(str.split, listed.splitlines()):
        moves += f"create refs/graphcycle-{name}/{ref.removeprefix(OUR_REFS)} {commit}\ndelete {ref}\n"
    git(repo, "update-ref", "--stdin", stdin=os.fsencode(moves))
