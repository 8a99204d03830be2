"""Shipping a run that is no task."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import bundles, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import given_work, repos
from graphcycle.app.shipping import commits, pull_requests
from graphcycle.app.shipping.commits import Change
from graphcycle.app.views import receipts
from graphcycle.errors import Refused
from graphcycle.rules.board.state import Delivery
from graphcycle.rules.lengths import some_of
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.shapes import Checkpoint
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.rules.shipping import shipments, wording
from graphcycle.rules.shipping.shipments import SHIPMENT, Manner, Pushed, Shipped
from graphcycle.rules.shipping.wording import Account
from graphcycle.workspace import git
from graphcycle.workspace.forge import routes
from graphcycle.workspace.forge.registry import NoCodeHost
from graphcycle.workspace.forge.routes import Route
from graphcycle.workspace.git import Repo, base_branch
from graphcycle.workspace.git.base_branch import BaseBranch
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.head import current_branch
from graphcycle.workspace.versions import branches, shipping

RECENT = 100


class Outcome(NamedTuple):
    """It has a `url` or, after a merge here, a `merge`."""

    run: str
    branch: str
    base: str
    commit: str
    url: str | None = None
    merge: str | None = None


def meant(project: Project, name: str | None) -> Run:
    """The named run; else the latest that worked on this branch, or on any."""
    if name:
        return lookup.named(project.journal, name)
    recent = project.journal.find(RUN, labels.HERE, limit=RECENT, newest_first=True)
    wrote, here = [run for run in recent if run["mode"] in WRITE_MODES], current_branch(Repo(project.root))
    on_this_branch = (run for run in wrote if (run["next_branch"] or run["branch"]) == here)
    if found := next(on_this_branch, None) or next((run for run in wrote if not run["task"]), None):
        return found
    raise Refused("No run has written anything here. Start one with `graphcycle run GOAL`, or name a task.")


def _require_fresh(run: Run, problems: list[str]) -> None:
    if problems:
        raise Refused(
            f"{run['id']} has no fresh receipt ({'; '.join(problems)}), so nothing was shipped. "
            "Let it finish, undo the later changes, or have them checked with `graphcycle review --fix`."
        )


def _committed(project: Project, run: Run) -> Run:
    """A `review --fix` that found nothing to fix has left the user's work as it was."""
    _require_fresh(run, receipts.receipt(project, run)["problems"])
    commit = given_work.commit(repos.repo_of(project, run), run)
    kept = Checkpoint(commit=commit, tree=run["tree"], round=run["round"])
    with project.journal.write() as tx:
        return record(project, tx, run["id"], [("checkpointed", kept)])


def _fresh_head(project: Project, run: Run) -> str:
    """The tip of its branch. Uncommitted edits there count too: the user may think them shipped."""
    repo, branch = Repo(project.root), str(run["branch"])
    brought = bundles.bring_whole(project, run["id"]) if run["far"] else None
    if brought and not git.lookup(repo, f"refs/heads/{branch}"):
        git.git(repo, "update-ref", f"refs/heads/{branch}", brought, "")
    if (head := git.lookup(repo, f"refs/heads/{branch}")) is None:
        raise Refused(f"The branch of {run['id']}, {branch}, has gone. There is nothing to ship.")
    _require_fresh(run, receipts.receipt(project, run, head)["problems"])
    if checkout := branches.checked_out_at(repo, branch):
        _require_fresh(run, receipts.receipt(project, {**run, "root": str(checkout.root)})["problems"])
    return head


def _in_words(repo: Repo, runs: list[Run], base: str, head: str) -> tuple[str, Account]:
    """The goal of `review --fix` says nothing of the change. The user's own commits do, if there are any."""
    if runs[0]["mode"] != "fix":
        return wording.title_of(runs[0]["goal"]), Account()
    if not (messages := list(shipping.users_messages(repo, base, head))):
        paths = changed_paths(repo, git.tree_of(repo, base), git.tree_of(repo, head))
        return f"Update {some_of(paths, 2)}", Account()
    title, *texts = (text for message in messages for text in (message.subject, message.body))
    trailers = dict.fromkeys(trailer for message in messages for trailer in message.trailers)
    return title, Account(own=list(filter(None, texts)), trailers=list(trailers))


def _change(project: Project, run: Run, head: str, target: BaseBranch) -> Change:
    """Earlier runs that it goes on from are part of it, or their checkpoints would be shipped as they are."""
    repo, branch, runs, base = Repo(project.root), str(run["branch"]), [run], str(run["base"])
    for earlier in project.journal.find(RUN, labels.committed_to(branch), newest_first=True):
        is_below = earlier["checkpoints"][-1]["commit"] == base and earlier["id"] != run["id"]
        if is_below and not any(git.contains(repo, copy, base) for copy in target.copies):
            runs, base = [earlier, *runs], str(earlier["base"])
    title, told = _in_words(repo, runs, base, head)
    return Change(runs, title, branch, head, base, target.name, told)


def _leave(project: Project, change: Change) -> None:
    """Back to the branch that the run took the user away from. Their edits can stand in the way."""
    repo, is_ours = Repo(project.root), change.branch.startswith(base_branch.OUR_PREFIXES)
    if is_ours and Path(change.runs[-1]["origin"]) == project.root and current_branch(repo) == change.branch:
        with suppress(Refused):
            git.git(repo, "switch", "--quiet", "--no-overwrite-ignore", change.base_branch)


def _route(repo: Repo, target: str) -> Route:
    try:
        return routes.find(repo)
    except NoCodeHost as refusal:
        raise Refused(f"{refusal} To merge into {target} here, run `graphcycle ship --local`.") from None


def _as_it_is(pushed: Pushed) -> Delivery:
    """Its comments so far count as heard: the user answers them with what is shipped now."""
    pull = pull_requests.look(pushed)
    heard = [request.id for request in pull.requests]
    number, url, commit = pushed["number"], pushed["url"], pushed["commit"]
    return Delivery(number=number, url=url, commit=commit, state=pull.state, met=0, reviews=heard)


def _open_pull_request(project: Project, way: Route, change: Change, manner: Manner) -> Outcome:
    repo, run_id, target = Repo(project.root), change.runs[-1]["id"], change.base_branch
    shipped = project.journal.find(SHIPMENT, shipments.of_branch(change.branch), limit=1, newest_first=True)
    known = _as_it_is(shipped[0]["pull_request"]) if shipped else None
    if known and shipped[0]["run"] == run_id and known["state"] != "closed":
        return Outcome(run_id, change.branch, target, known["commit"], url=known["url"])
    fork_point = base_branch.fork_point(repo, change.base, target)
    pull_requests.require_on_remote(repo, way.base_remote, target, fork_point, f"Push {target} first")
    commit = pull_requests.prepare(project, way, change, manner, known)
    pushed = pull_requests.publish(project, way, change, manner, known, commit)
    with project.journal.write(SHIPMENT) as tx:
        tx.append(SHIPMENT, pushed["url"], ("shipped", Shipped(run=run_id, pull_request=pushed)))
    return Outcome(run_id, change.branch, target, pushed["commit"], url=pushed["url"])


def ship(project: Project, run: Run, manner: Manner) -> Outcome:
    if run["mode"] not in WRITE_MODES:
        raise Refused(
            f"{run['id']} ran no checks, so it has no receipt. `graphcycle review --fix` earns one."
        )
    repo = Repo(project.root)
    target = base_branch.find(repo, run["target"]["base"])
    way = None if "local" in manner else _route(repo, target.name)
    if run["next_branch"]:
        run = _committed(project, run)
    if target.name == run["branch"]:
        raise Refused(f"{run['id']} worked on {target.name} itself, so there is no branch to ship it to.")
    change = _change(project, run, _fresh_head(project, run), target)
    if change.runs[0]["base_tree"] == run["tree"]:
        raise Refused(f"{run['id']} changed no file, so there is nothing to ship.")
    if way:
        return _open_pull_request(project, way, change, manner)
    merged = commits.prepare_merge(project, change, manner)
    commits.merge(project, change, merged)
    _leave(project, change)
    return Outcome(run["id"], change.branch, target.name, merged.commit, merge=merged.merge)
