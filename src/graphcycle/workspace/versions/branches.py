"""Branches and work trees."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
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
from graphcycle.workspace.git.base_branch import default_name, is_branch_name, names_under
from graphcycle.workspace.git.head import current_branch, operation
from graphcycle.workspace.git.private import GIT_CRYPT
from graphcycle.workspace.versions.snapshot import snapshot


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
    return Status(current_branch(repo), lookup(repo, "HEAD"), default_name(repo), operation(repo))


def free_name(repo: Repo, wanted: str) -> str:
    return next(_free_names(repo, wanted))


def create_branch(repo: Repo, wanted: str) -> str:
    """Switch to a new branch at HEAD. Files and index stay as they are."""
    name = free_name(repo, wanted)
    git(repo, "checkout", "--quiet", "--no-track", "-b", name)
    return name


def folder_for(repo: Repo, branch: str) -> Path:
    return worktrees_folder(repo) / branch.rpartition("/")[2]


def worktrees_folder(repo: Repo) -> Path:
    main = folders(repo).main_tree or repo.root.resolve()
    return main.with_name(f"{main.name}.worktrees")


def add_worktree(
    repo: Repo, wanted_branch: str, start: str, unrecorded: Callable[[Path], bool] = lambda root: False
) -> tuple[Path, str]:
    """A new work tree on a new branch, in the folder `<repository>.worktrees` beside the main one.

    A caller that was killed may have made one already. That is taken if it is `unrecorded` and untouched.
    """
    commit = resolve(repo, start)
    left = folder_for(repo, wanted_branch)
    is_unused = lookup(repo, f"refs/heads/{wanted_branch}") == commit and unrecorded(left)
    if is_unused and _completed(repo, left, wanted_branch):
        return left, wanted_branch
    name = next(
        name for name in _free_names(repo, wanted_branch) if not os.path.lexists(folder_for(repo, name))
    )
    root = folder_for(repo, name)
    git(repo, "branch", "--no-track", name, commit)
    try:
        check_out(repo, root, name)
    except Refused:
        git(repo, "branch", "-D", name)
        raise
    return root, name


def _completed(repo: Repo, root: Path, branch: str) -> bool:
    """Finish a work tree whose making was cut short. False if anyone has used it or its branch since."""
    there = checked_out_at(repo, branch)
    if there is None and not os.path.lexists(root):
        check_out(repo, root, branch)
    elif there is None or there.root != root.resolve():
        return False
    elif os.listdir(root) == [".git"]:
        _fill(repo, there)
    elif _is_untouched(there):
        _copy_submodules(repo, there)
    else:
        return False
    return True


def check_out(repo: Repo, root: Path, branch: str) -> None:
    """A new work tree for a branch that is checked out nowhere. A failure leaves nothing behind."""
    try:
        git(repo, "worktree", "add", "--quiet", "--no-checkout", str(root), branch)
        try:
            _fill(repo, Repo(root))
        except Refused:
            git(repo, "worktree", "remove", "--force", str(root))
            raise
    finally:
        with suppress(OSError):
            root.parent.rmdir()  # Only if it is empty.


def _fill(source: Repo, target: Repo) -> None:
    if keys := [place / GIT_CRYPT for place in folders(source) if (place / GIT_CRYPT).is_dir()]:
        # git-crypt looks in a work tree's own git folder.
        # A link, so that locking the repository leaves no key behind.
        link = folders(target).own / GIT_CRYPT
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(keys[0].resolve(), link.parent))
    git(target, "reset", "--quiet", "--hard")
    _copy_submodules(source, target)


def checked_out_at(repo: Repo, branch: str) -> Repo | None:
    """The work tree that is on this branch, if any."""
    listed = line(git(repo, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}"))
    return Repo(Path(listed)) if listed and os.path.exists(f"{listed}/.git") else None


def _is_untouched(repo: Repo) -> bool:
    try:
        return snapshot(repo) == (tree_of(repo, "HEAD"), [])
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


def _free_names(repo: Repo, wanted: str) -> Iterator[str]:
    if not is_branch_name(repo, wanted):
        raise Refused(f"{wanted!r} cannot be the name of a branch. Use letters, digits and dashes.")
    # Branches are files: letter case may not tell them apart, and `graph` rules out `graph/x`.
    taken = {name.casefold() for name in names_under(repo, "refs/heads/")}
    if any(wanted.casefold().startswith(f"{name}/") for name in taken):
        wanted = wanted.replace("/", "-")
    for number in itertools.count(1):
        name = wanted if number == 1 else f"{wanted}-{number}"
        if not any(f"{other}/".startswith(f"{name.casefold()}/") for other in taken):
            yield name
