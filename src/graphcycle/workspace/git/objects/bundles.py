"""Commits as bytes, to take to another clone."""

import os
from collections.abc import Sequence

from graphcycle.workspace.git import Repo, git, line, lookup
from graphcycle.workspace.processes.scratch import scratch


def pack(repo: Repo, commit: str, sent: Sequence[str]) -> bytes:
    """What `commit` has beyond the remotes and the commits `sent`. Empty if that is nothing."""
    known = "".join(f"^{earlier}\n" for earlier in sent).encode()
    beyond = ("--ignore-missing", "--stdin", "--not", "--remotes")
    if not git(repo, "rev-list", "--max-count=1", commit, *beyond, stdin=known):
        return b""
    # A bundle can only be made of a ref.
    ref = f"refs/graphcycle/bundling/{os.urandom(6).hex()}"
    git(repo, "update-ref", ref, commit)
    try:
        return git(repo, "bundle", "create", "--quiet", "-", ref, *beyond, stdin=known)
    finally:
        git(repo, "update-ref", "-d", ref)


def unpack(repo: Repo, bundle: bytes) -> None:
    """Only objects are added. Refused if the commits that it rests on are missing."""
    with scratch() as folder:
        (folder / "bundle").write_bytes(bundle)
        git(repo, "bundle", "unbundle", str(folder / "bundle"))


def first_commit(repo: Repo) -> str | None:
    """None if there is none, or if a shallow clone cannot tell."""
    if not lookup(repo, "HEAD") or line(git(repo, "rev-parse", "--is-shallow-repository")) == "true":
        return None
    return line(git(repo, "rev-list", "--first-parent", "--max-parents=0", "HEAD"))
