"""Commits as bytes, to take to another clone, and what they only point to."""

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    entry,
    git,
    has_commit,
    lfs,
    line,
    listing,
    lookup,
    path_bytes,
    path_text,
    read,
    records,
    setting,
    submodule,
)
from graphcycle.workspace.processes.scratch import scratch

LARGE_BYTES = 100 * 2**20
"""More LFS content than this does not go with one bundle."""
_MOST_NAMED = 500
"""A command line has room for this many paths."""
_BEYOND = ("--ignore-missing", "--stdin", "--not", "--remotes")


class Packed(NamedTuple):
    bundle: bytes = b""
    pointers: Sequence[str] = ()
    large: bytes = b""
    """An archive of LFS content."""


def pack(repo: Repo, commit: str, sent: Sequence[str]) -> Packed:
    """What `commit` has beyond the remotes and the commits `sent`."""
    known = "".join(f"^{earlier}\n" for earlier in sent).encode()
    if not (commits := git(repo, "rev-list", commit, *_BEYOND, stdin=known)):
        return Packed()
    # A bundle can only be made of a ref.
    ref = f"refs/graphcycle/bundling/{os.urandom(6).hex()}"
    git(repo, "update-ref", ref, commit)
    try:
        bundle = git(repo, "bundle", "create", "--quiet", "-", ref, *_BEYOND, stdin=known)
    finally:
        git(repo, "update-ref", "-d", ref)
    pointers = dict(_pointers(repo, commit, commits))
    return Packed(bundle, list(pointers), _archive(set(filter(None, pointers.values()))))


def _pointers(repo: Repo, tip: str, commits: bytes) -> Iterator[tuple[str, Path | None]]:
    """Those in `tip` that the commits have changed, each with its LFS content."""
    options = ("-r", "-m", "-z", "--root", "--no-commit-id", "--name-only", "--ignore-submodules=none")
    paths = set(records(git(repo, "diff-tree", "--stdin", *options, stdin=commits)))
    changed = {path: found for path, found in listing(repo, tip).items() if path in paths}
    yield from ((path_text(path), None) for path, found in changed.items() if found.mode == GITLINK)
    if changed and lfs.is_used(repo):
        among = map(os.fsdecode, changed) if len(changed) <= _MOST_NAMED else ()
        search = ("-z", "-l", "--no-recurse-submodules", "-e", lfs.FIRST_WORDS, tip, "--", *among)
        hits = {hit.partition(b":")[2] for hit in records(git(repo, "grep", *search, allow=[1]))}
        for path in hits & changed.keys():
            if file := lfs.stored(repo, git(repo, "cat-file", "blob", changed[path].oid)):
                yield path_text(path), file


def _archive(files: set[Path]) -> bytes:
    if not files or sum(file.stat().st_size for file in files) > LARGE_BYTES:
        return b""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        # Under names of their own, so that forgetting one task's archive leaves another's.
        for file in files:
            archive.writestr(os.urandom(8).hex(), file.read_bytes())
    return packed.getvalue()


def unpack(repo: Repo, bundle: bytes, large: bytes) -> None:
    """Only objects are added. Refused if the commits that it rests on are missing."""
    if large:
        with zipfile.ZipFile(io.BytesIO(large)) as archive:
            for name in archive.namelist():
                lfs.add(repo, archive.read(name))
    with scratch() as folder:
        (folder / "bundle").write_bytes(bundle)
        git(repo, "bundle", "unbundle", str(folder / "bundle"))


def lack(repo: Repo, commit: str, path: str) -> str | None:
    """What this clone lacks behind a pointer of that commit, and how to get it."""
    found = entry(repo, commit, path_bytes(path))
    if found is None or (lookup(repo, "HEAD") and found == entry(repo, "HEAD", path_bytes(path))):
        return None
    if found.mode == GITLINK:
        wanted = f"commit {found.oid[:12]} of the submodule {path}"
        if (inner := submodule(repo, path_bytes(path))) is None:
            return f"{wanted}, which is not checked out here. Run `git submodule update --init`"
        if not has_commit(inner, found.oid):
            git(inner, "fetch", "--quiet", "--all", "--no-tags", allow=[1, 128])
        return None if has_commit(inner, found.oid) else f"{wanted}. Have its author push that"
    if not lfs.is_pointer(content := read(repo, commit, path) or b""):
        return None
    if not setting(repo, "filter.lfs.smudge"):
        return f"Git LFS for {path}. Install it, and run `git lfs install`"
    if not lfs.stored(repo, content):
        return (
            f"the Git LFS content of {path}, as over {LARGE_BYTES >> 20} MiB at once do not travel. "
            f"Have its author `git lfs push` it, and run `git lfs fetch REMOTE {commit[:12]}`"
        )
    return None


def first_commit(repo: Repo) -> str | None:
    """None if there is none, or if a shallow clone cannot tell."""
    if not lookup(repo, "HEAD") or line(git(repo, "rev-parse", "--is-shallow-repository")) == "true":
        return None
    return line(git(repo, "rev-list", "--first-parent", "--max-parents=0", "HEAD"))
