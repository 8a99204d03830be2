"""Git remotes: which one is meant, fetching without changing a ref, and pushing one commit."""

import os
import re
import time
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, folders, git, has_commit, line, setting

FETCH_PAUSES = (0.1, 0.5, 2, 8)
"""A fetch reads every worktree's HEAD, and fails while one is being made or removed."""


CHOICE = re.compile(
    r"remote\.(?P<remote>.+)\.\w+-resolved(?:-base)? (?:base|(?:base:)?(?P<path>[\w.-]+/[\w./-]+))"
)
"""How `gh` and `glab` record the repository for pull requests: a remote, or a path on that remote's host."""
URL = re.compile(
    r"(?:(?P<web>https?://)|[a-z+]+://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d+/|:/?|/)"
    r"(?P<path>\w[\w.-]*(?:/[\w.-]+?)+?)(?:\.git)?/?",
    re.ASCII,
)


class Remote(NamedTuple):
    name: str
    """For messages, which must not show an address: it can hold a password."""
    address: str
    """For git: the name again, or the URL of a repository that has no remote here."""


def names(repo: Repo) -> list[str]:
    return os.fsdecode(git(repo, "remote")).splitlines()


def for_branches(repo: Repo) -> Remote:
    """The remote that branches are pushed to."""
    known = names(repo)
    if not known:
        raise Refused("This repository has no remote. Add one with `git remote add origin URL`.")
    for name in (setting(repo, "remote.pushDefault"), "origin"):
        if name in known:
            return Remote(name, name)
    if len(known) == 1:
        return Remote(known[0], known[0])
    raise Refused(f"Choose among the remotes {', '.join(known)} with `git config remote.pushDefault NAME`.")


def for_base(repo: Repo) -> Remote:
    """Where work is merged: the user's choice. A remote named upstream may be public, so it is no guess."""
    listed = os.fsdecode(git(repo, "config", "--get-regexp", r"^remote\..*-resolved", allow=[1]))
    for choice in filter(None, map(CHOICE.fullmatch, listed.splitlines())):
        remote = Remote(choice["remote"], choice["remote"])
        if not choice["path"]:
            return remote
        if url := url_of(repo, remote):
            start, end = url.span("path")
            return Remote(choice["path"], url.string[:start] + choice["path"] + url.string[end:])
    return for_branches(repo)


def url_of(repo: Repo, remote: Remote) -> re.Match[str] | None:
    """Its `host` and `path`, and whether it is a `web` address. None for a folder on this machine."""
    rewritten = line(git(repo, "ls-remote", "--get-url", "--", remote.address))
    written = setting(repo, f"remote.{remote.name}.url") or remote.address
    return next(filter(None, (URL.fullmatch(url) for url in (rewritten, written) if ":" in url)), None)


def fetch(repo: Repo, remote: Remote, *commits: str) -> None:
    """Bring commits into the object store. No ref changes, nor FETCH_HEAD."""
    if missing := [commit for commit in commits if not has_commit(repo, commit)]:
        skipped = ("tags", "prune", "recurse-submodules", "write-fetch-head", "write-commit-graph")
        options = ("--quiet", "--refmap=", *(f"--no-{feature}" for feature in skipped))
        settings = [f"remote.{remote.name}.followRemoteHEAD=never"]
        for pause in (*FETCH_PAUSES, None):
            try:
                git(repo, "fetch", *options, "--", remote.address, *missing, settings=settings)
                return
            except Refused as refusal:
                if pause is None or "worktrees/" not in str(refusal):
                    raise
            time.sleep(pause)


def tip(repo: Repo, remote: Remote, branch: str) -> str | None:
    """Where a branch is on the remote now. The commit is fetched."""
    ref = f"refs/heads/{branch}"
    listed = os.fsdecode(git(repo, "ls-remote", "--heads", "--", remote.address, ref)).splitlines()
    commit = next((entry.split()[0] for entry in listed if entry.endswith(f"\t{ref}")), None)
    if commit:
        fetch(repo, remote, commit)
    return commit


def push(repo: Repo, remote: Remote, branch: str, commit: str) -> None:
    """Move the remote's branch forward to this commit. Never with force."""
    # No hook runs here, and it is a hook that would upload large files.
    if any(folders(repo).common.glob("lfs/objects/*/*/*")):
        git(repo, "lfs", "push", remote.address, commit)
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    git(repo, "push", *options, "--", remote.address, f"{commit}:refs/heads/{branch}")
