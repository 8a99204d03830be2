"""Carrying on a task that another machine began.

Its run stays that machine's, and is cancelled. So whatever the machine still reports, should it come back,
changes nothing, and the new run is held to this machine's own agents, sandbox and environment.
"""

from itertools import chain, count
from pathlib import Path

from graphcycle.app import bundles, commit_run, commit_task
from graphcycle.app.board import bases, claims
from graphcycle.app.project import Project
from graphcycle.rules.board.events import WorktreeMade
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.board.state import Task
from graphcycle.rules.run.requests import steering
from graphcycle.workspace.git import Repo, contains, git, lookup
from graphcycle.workspace.versions import branches


def _worktree(repo: Repo, branch: str, commit: str) -> tuple[Path, str]:
    """The branch keeps its name, as a pull request may have it, unless it holds other work here."""
    tip = lookup(repo, f"refs/heads/{branch}")
    if tip is None or not contains(repo, tip, commit):
        return branches.add_worktree(repo, branch, commit)
    if checkout := branches.checked_out_at(repo, branch):
        is_ours = checkout.root.parent == branches.worktrees_folder(repo)
        return (checkout.root, branch) if is_ours else branches.add_worktree(repo, branch, commit)
    names = chain([branch], (f"{branch}-{number}" for number in count(2)))
    folders = (branches.folder_for(repo, name) for name in names)
    root = next(folder for folder in folders if not folder.exists())
    git(repo, "worktree", "remove", str(root), allow=[128])
    branches.check_out(repo, root, branch)
    return root, branch


def take_over(project: Project, task: Task) -> None:
    """Give it a worktree here, at its last checkpoint."""
    repo, branch, base = Repo(project.root), str(task["branch"]), task["base"]
    assert base is not None
    if (commit := bundles.bring_whole(project, task["id"])) is None:
        # Nothing was built, and its base may be a commit that only that machine has.
        base = bases.wanted(project, {**task, "base": None, "branch": None})
    with claims.wait_for(project, "worktrees"):
        root, branch = _worktree(repo, branch, commit or base["commit"])
    made = WorktreeMade(branch=branch, worktree=str(root), base=base)
    with project.journal.write() as tx:
        was_live = commit_task.named(tx, task["id"])["run_state"] == "live"
        commit_task.append(tx, task["id"], [("taken_over", made)])
        if was_live:
            cancelled = steering.cancelled(LOOP, f"Taken over by {tx.machine}.")
            commit_run.append(tx, str(task["run"]), [cancelled])
