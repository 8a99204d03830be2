"""Git remotes: which one is meant, fetching without changing a ref, and pushing one commit."""

import os
import time

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, contains, folders, git, has_commit, line, setting

FETCH_PAUSES = (0.1, 0.5, 2, 8)
"""A fetch reads every worktree's HEAD, and fails while one is being made or removed."""


def names(repo: Repo) -> list[str]:
    return os.fsdecode(git(repo, "remote")).splitlines()


def for_branches(repo: Repo) -> str:
    """The remote that branches are pushed to."""
    known = names(repo)
    if not known:
        raise Refused("This repository has no remote. Add one with `git remote add origin URL`.")
    for name in (setting(repo, "remote.pushDefault"), "origin"):
        if name in known:
            return name
    if len(known) == 1:
        return known[0]
    raise Refused(f"Choose among the remotes {', '.join(known)} with `git config remote.pushDefault NAME`.")


def addresses(repo: Repo, remote: str) -> list[str]:
    """As git rewrites it with `insteadOf`, then as the user wrote it."""
    return [line(git(repo, "remote", "get-url", "--", remote)), setting(repo, f"remote.{remote}.url")]


def fetch(repo: Repo, remote: str, *commits: str) -> None:
    """Bring commits into the object store. No ref changes, nor FETCH_HEAD."""
    if missing := [commit for commit in commits if not has_commit(repo, commit)]:
        skipped = ("tags", "prune", "recurse-submodules", "write-fetch-head", "write-commit-graph")
        options = ("--quiet", "--refmap=", *(f"--no-{feature}" for feature in skipped))
        settings = [f"remote.{remote}.followRemoteHEAD=never"]
        for pause in (*FETCH_PAUSES, None):
            try:
                git(repo, "fetch", *options, "--", remote, *missing, settings=settings)
                return
            except Refused as refusal:
                if pause is None or "worktrees/" not in str(refusal):
                    raise
            time.sleep(pause)


def tip(repo: Repo, remote: str, branch: str) -> str | None:
    """Where a branch is on the remote now. The commit is fetched."""
    ref = f"refs/heads/{branch}"
    listed = os.fsdecode(git(repo, "ls-remote", "--heads", "--", remote, ref)).splitlines()
    commit = next((entry.split()[0] for entry in listed if entry.endswith(f"\t{ref}")), None)
    if commit:
        fetch(repo, remote, commit)
    return commit


def push(repo: Repo, remote: str, branch: str, commit: str) -> None:
    """Move the remote's branch forward to this commit. Never with force."""
    if (now := tip(repo, remote, branch)) == commit:
        return
    if now and not contains(repo, commit, now):
        raise Refused(
            f"{branch} on {remote} has commits that this task lacks, and they are never overwritten. "
            f"In the task's work tree run `git pull --no-rebase {remote} {branch}`, then send the "
            "task back with feedback, so that they are checked too."
        )
    # No hook runs here, and it is a hook that would upload large files.
    if any(folders(repo).common.glob("lfs/objects/*/*/*")):
        git(repo, "lfs", "push", remote, commit)
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    git(repo, "push", *options, "--", remote, f"{commit}:refs/heads/{branch}")
