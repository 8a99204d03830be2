"""A task's worktree: making it, moving its branch onto a new base, and removing it. No work is ever lost."""

import os
from pathlib import Path

from graphcycle.app import bundles, commit_task, inputs
from graphcycle.app.board import bases, claims, tasks
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.board import stops
from graphcycle.rules.board.events import Base, BaseRenamed, Restacked, Tidied, WorktreeMade, reworked
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.board.state import Task
from graphcycle.rules.questions import asked
from graphcycle.workspace.git import Repo, contains, git, resolve, tree_of
from graphcycle.workspace.git.head import current_branch
from graphcycle.workspace.versions import branches, checkpoints, leftovers, shipping
from graphcycle.workspace.versions.snapshot import snapshot

RESTACKED = "The base has moved, and this branch was restacked on it. Change only what that has broken."


def prepare(project: Project, task: Task) -> Task:
    """Leave it with a clean worktree, on the base that it should have, or with a question."""
    if not task["branch"]:
        base = bases.wanted(project, task)
        name = f"graph/{task['id'].lower()}-{inputs.slug(task['title'])}"
        # Git fails if it reads the list of worktrees while another is half made.
        # The name holds the task's id, so a worktree that has it already was left by a killed loop.
        with claims.wait_for(project, "worktrees"):
            root, branch = branches.add_worktree(Repo(project.root), name, base["commit"], lambda _: True)
        made = WorktreeMade(branch=branch, worktree=str(root), base=base)
        return tasks.report(project, task["id"], ("worktree_made", made))
    repo = present(project, task)
    checkpoints.checkpoint(repo, task["branch"], snapshot(repo).tree, "Save uncommitted work", {})
    if task["base"] and (task["base"]["task"] or task["resolve"]):
        return _restack(project, task, repo, bases.wanted(project, task))
    return task


def present(project: Project, task: Task) -> Repo:
    """Its worktree, brought back from its branch if it was deleted."""
    root = Path(str(task["worktree"]))
    if not root.exists() or os.listdir(root) == [".git"]:
        with claims.wait_for(project, "worktrees"):
            if root.exists():  # A kill came before its files were written. That is no edit to commit.
                git(Repo(project.root), "worktree", "remove", "--force", str(root))
            # Not by force: if the user has the branch checked out, its commits would move under their files.
            git(Repo(project.root), "worktree", "remove", str(root), allow=[128])
            branches.check_out(Repo(project.root), root, str(task["branch"]))
    return Repo(root)


def notice(project: Project, task: Task) -> None:
    """Send a finished task whose base has changed back to be restacked, since it needs a new receipt."""
    if bases.moved(project, [bases.keep_up(project, task)]):
        tasks.report(project, task["id"], reworked(RESTACKED, LOOP))


def _merged(repo: Repo, old: Base, head: str, new: Base) -> tuple[str, list[str]]:
    """The task's own changes on the new base, and the paths in conflict. It touches no file.

    Git is shown both sides as children of the pinned base, which a squash has taken out of the history.
    """
    sides = [
        checkpoints.commit_tree(repo, tree, "Side\n", [old["commit"]])
        for tree in (tree_of(repo, head), new["tree"])
    ]
    return shipping.merge(repo, *sides)


def _was_withdrawn(project: Project, task: Task, repo: Repo, old: Base, new: Base) -> bool:
    """Whether the old base was dropped or rewritten unpublished. A push must then not carry it along."""
    under = commit_task.named(project.journal, old["task"]) if old["task"] else task
    published = task["pull_request"] or under["pull_request"]
    return not published and not contains(repo, new["commit"], old["commit"])


def _restack(project: Project, task: Task, repo: Repo, new: Base) -> Task:
    """By a merge commit, so that every earlier commit stays on the branch and no push needs force."""
    old, branch = task["base"], str(task["branch"])
    assert old is not None
    if new["tree"] == old["tree"]:
        return (
            task if new == old else tasks.report(project, task["id"], ("base_renamed", BaseRenamed(base=new)))
        )
    head = resolve(repo, "HEAD")
    if not contains(repo, head, new["commit"]) or contains(repo, old["commit"], new["commit"]):
        tree, conflicts = _merged(repo, old, head, new)
        if conflicts and task["resolve"] != new["commit"]:
            question = stops.conflict(new["commit"], conflicts, str(repo.root))
            return tasks.report(project, task["id"], asked(question))
        parents = [head, new["commit"]]
        if _was_withdrawn(project, task, repo, old, new):
            git(repo, "update-ref", f"refs/graphcycle/before-restack/{task['id']}-{head[:12]}", head)
            parents.remove(head)
        merge = checkpoints.commit_tree(repo, tree, f"Restack on {new['branch']}\n", parents)
        restored = checkpoints.restore(repo, branch, merge) or head
        if resolve(repo, f"{restored}^" if restored != head else "HEAD") == head:
            git(repo, "update-ref", "-m", "graphcycle: restack", f"refs/heads/{branch}", merge, restored)
        else:
            raise Refused(f"{repo.root} was edited during the restack. The edits are committed on {branch}.")
    return tasks.report(project, task["id"], ("restacked", Restacked(base=new)))


def _would_lose(project: Project, repo: Repo, task: Task) -> str | None:
    pushed = task["pull_request"]["commit"] if task["pull_request"] else None
    merged = task["commit"] if task["merged_locally"] else pushed
    if current_branch(repo) != task["branch"] or resolve(repo, "HEAD") != merged:
        return "it is no longer at the commit that was merged"
    return leftovers.would_lose(repo, project.root)


def tidy(project: Project, task: Task) -> None:
    """Remove a merged task's worktree. Its branch stays."""
    root = Path(str(task["worktree"]))
    try:
        # Another machine may have made the commit that was merged.
        bundles.bring(project, task["id"])
        why = _would_lose(project, Repo(root), task) if root.exists() else None
        if not why and root.exists():
            with claims.wait_for(project, "worktrees"):
                git(Repo(project.root), "worktree", "remove", str(root))
    except Refused as refusal:
        why = str(refusal)
    outcome = f"kept {root}: {why}" if why else "worktree removed"
    tasks.report(project, task["id"], ("tidied", Tidied(outcome=outcome)))
