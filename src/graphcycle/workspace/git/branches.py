"""Branches and work trees."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    folders,
    git,
    line,
    lookup,
    records,
    resolve,
    setting,
    submodule,
    tree_of,
)
from graphcycle.workspace.git.head import current_branch, operation
from graphcycle.workspace.git.snapshot import snapshot

USUAL_DEFAULTS = ("main", "master", "trunk")


class Status(NamedTuple):
    branch: str | None
    """None when HEAD is detached."""
    head: str | None
    """None before the first commit."""
    default_branch: str | None
    operation: str | None
    """One that is under way: merge, rebase, cherry-pick, revert or bisect."""


def status(repo: Repo) -> Status:
    """Does not scan the work tree."""
    branch = current_branch(repo)
    return Status(branch, lookup(repo, "HEAD"), _default_branch(repo, branch), operation(repo))


def create_branch(repo: Repo, wanted: str) -> str:
    """Switch to a new branch at HEAD. Files and index stay as they are."""
    name = next(_free_names(repo, wanted))
    git(repo, "checkout", "--quiet", "--no-track", "-b", name)
    return name


def add_worktree(
    repo: Repo, wanted_branch: str, start: str, unrecorded: Callable[[Path], bool] = lambda root: False
) -> tuple[Path, str]:
    """A new work tree on a new branch, in the folder `<repository>.worktrees` beside the main one.

    A caller that was killed may have made one already. That is taken if it is `unrecorded` and untouched.
    """
    commit = resolve(repo, start)
    main = folders(repo).main_tree or repo.root.resolve()
    parent = main.with_name(f"{main.name}.worktrees")

    def folder_for(branch: str) -> Path:
        return parent / branch.rpartition("/")[2]

    left = folder_for(wanted_branch)
    if (left / ".git").is_file() and unrecorded(left) and _is_as_made(Repo(left), wanted_branch, commit):
        _copy_submodules(repo, Repo(left))
        return left, wanted_branch
    name = next(name for name in _free_names(repo, wanted_branch) if not os.path.lexists(folder_for(name)))
    root = folder_for(name)
    git(repo, "worktree", "add", "--quiet", "--no-track", "-b", name, str(root), commit)
    try:
        _copy_submodules(repo, Repo(root))
    except Refused:
        git(repo, "worktree", "remove", "--force", str(root))
        git(repo, "branch", "-D", name)
        raise
    return root, name


def _is_as_made(repo: Repo, branch: str, commit: str) -> bool:
    try:
        if (current_branch(repo), lookup(repo, "HEAD")) != (branch, commit):
            return False
        return snapshot(repo) == (tree_of(repo, commit), [])
    except Refused:
        return False


def _copy_submodules(source: Repo, target: Repo) -> None:
    """Clone those that the user has checked out from that checkout, which needs no network or login."""
    for entry in records(git(target, "ls-files", "-z", "--stage")):
        if not entry.startswith(GITLINK):
            continue
        path = entry.split(b"\t", 1)[1]
        if (original := submodule(source, path)) and not submodule(target, path):
            copy = Repo(target.root / os.fsdecode(path))
            folder = folders(target).own / "modules" / os.fsdecode(path)
            folder.parent.mkdir(parents=True, exist_ok=True)
            options = (
                "--quiet",
                "--no-checkout",
                "--config=submodule.active=.",
                f"--separate-git-dir={folder}",
            )
            git(target, "clone", *options, str(original.root), str(copy.root))
            if url := setting(original, "remote.origin.url"):
                git(copy, "config", "--", "remote.origin.url", url)
            git(copy, "checkout", "--quiet", "--detach", entry.split()[1].decode())
            _copy_submodules(original, copy)


def _default_branch(repo: Repo, current: str | None) -> str | None:
    if remote := line(git(repo, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", allow=[1])):
        return remote.removeprefix("refs/remotes/origin/")
    configured = setting(repo, "init.defaultBranch")
    existing = {*_branches(repo), current}
    return next((name for name in (configured, *USUAL_DEFAULTS) if name in existing), None)


def _branches(repo: Repo) -> list[str]:
    return os.fsdecode(git(repo, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads")).splitlines()


def _free_names(repo: Repo, wanted: str) -> Iterator[str]:
    check = ("check-ref-format", "--normalize", f"refs/heads/{wanted}")
    if wanted.startswith("-") or "\0" in wanted or line(git(repo, *check, allow=[1])) != check[-1]:
        raise Refused(f"{wanted!r} cannot be the name of a branch. Use letters, digits and dashes.")
    # Branches are files: letter case may not tell them apart, and `graph` rules out `graph/x`.
    taken = {name.casefold() for name in _branches(repo)}
    if any(wanted.casefold().startswith(f"{name}/") for name in taken):
        wanted = wanted.replace("/", "-")
    for number in itertools.count(1):
        name = wanted if number == 1 else f"{wanted}-{number}"
        if not any(f"{other}/".startswith(f"{name.casefold()}/") for other in taken):
            yield name
