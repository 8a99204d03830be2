"""What a task's branch should rest on, and whether it still does."""

import os
from collections.abc import Sequence

from graphcycle.app import bundles, commit_task
from graphcycle.app.commit_run import record_task
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.board import labels, order
from graphcycle.rules.board.events import Base, BaseRenamed, TaskFact
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import BUILT, FINISHED
from graphcycle.rules.board.state import Task, inside, is_merged, merge_commit
from graphcycle.workspace.git import Repo, base_branch, contains, git, has_commit, remotes, resolve, tree_of
from graphcycle.workspace.git.head import current_branch


def at(repo: Repo, commit: str, branch: str, task: str | None = None) -> Base:
    return {"commit": commit, "tree": tree_of(repo, commit), "branch": branch, "task": task}


def _mainline(repo: Repo, onto: str | None, merged: list[Task], ask_remote: bool) -> Base:
    """The copy of the base branch that is furthest on, of those that have these tasks in them."""
    named = onto or base_branch.default_name(repo) or current_branch(repo)
    name, known = base_branch.find(repo, named, ask_remote=ask_remote)
    merges = [merge_commit(task) for task in merged]

    def has_merges(tip: str) -> bool:
        return all(has_commit(repo, merge) and contains(repo, tip, merge) for merge in merges if merge)

    # Where the code host named no merge commit, only the remote is sure to have the work.
    tips = [tip for tip in known if all(merges) and has_merges(tip)]
    if merged and not tips:
        latest = remotes.tip(repo, remotes.for_base(repo), name)
        tips = [latest] if latest and has_merges(latest) else []
    if not tips:
        lacks = ", ".join(task["id"] for task in merged)
        raise Refused(f"{name} does not have {lacks} in it, here or on the remote. Merge that into {name}.")
    return at(repo, base_branch.furthest(repo, tips), name)


def wanted(project: Project, task: Task) -> Base:
    repo, needed = Repo(project.root), order.nearest(task, commit_task.lookup(project.journal))
    under = needed[0] if len(needed) == 1 else None
    if under and under["branch"] and under["commit"] and not is_merged(under):
        bundles.bring_whole(project, under["id"])
        return at(repo, resolve(repo, f"refs/heads/{under['branch']}"), under["branch"], under["id"])
    # New work must start from what the board has shipped, which the user may never have pulled.
    ask_remote = not task["branch"] and project.journal.count(TASK, labels.column("complete")) > 0
    merged = list(filter(is_merged, needed))
    base = _mainline(repo, task["onto"], merged, ask_remote)
    if not (pinned := task["base"]):
        return base

    def is_in_base(commit: str) -> bool:
        return has_commit(repo, commit) and contains(repo, base["commit"], commit)

    conflicting = task["resolve"]
    if conflicting and is_in_base(conflicting) and not contains(repo, pinned["commit"], conflicting):
        return at(repo, conflicting, base["branch"])
    # What it rests on may be in the base as it was, or squashed. Later commits need no new review.
    forms = (
        pinned["commit"],
        *(under["commit"] for under in merged),
        *map(merge_commit, merged),
        base["commit"],
    )
    same = (form for form in forms if form and is_in_base(form) and tree_of(repo, form) == pinned["tree"])
    return at(repo, next(same, base["commit"]), base["branch"])


def keep_up(project: Project, task: Task) -> Task:
    """Follow a base that has another commit or name, but the same tree. Receipt and approval stand."""
    if task["column"] not in FINISHED or not task["base"] or not moved(project, [task]):
        return task
    if (base := wanted(project, task))["tree"] != task["base"]["tree"]:
        return task
    with project.journal.write(TASK) as tx:
        now = commit_task.named(tx, task["id"])
        facts: list[TaskFact] = [("base_renamed", BaseRenamed(base=base))]
        return record_task(project, tx, task["id"], facts) if now["base"] == task["base"] else now


def moved(project: Project, stacked: Sequence[Task]) -> list[Task]:
    """Those whose prerequisite was merged, or has come to rest at another commit. One call to git."""
    for under in (
        {task["base"]["task"] for task in stacked if task["base"]} if project.journal.machine else ()
    ):
        if under:
            bundles.bring(project, under)
    listing = git(
        Repo(project.root), "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
    )
    tips = dict(os.fsdecode(entry).split(" ") for entry in listing.splitlines())
    get = commit_task.lookup(project.journal)

    def has_moved(task: Task) -> bool:
        if not (base := task["base"]) or not base["task"] or inside(task):
            return False
        under = get(base["task"])
        elsewhere = under["column"] in BUILT and tips.get(base["branch"]) != base["commit"]
        return elsewhere or is_merged(under) or under["id"] not in task["after"]

    return list(filter(has_moved, stacked))
