"""Shipping a run that is no task."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import given_work, repos
from graphcycle.app.shipping import commits, pull_requests
from graphcycle.app.shipping.commits import Change
from graphcycle.app.views import receipts
from graphcycle.errors import Refused
from graphcycle.rules.board.state import Delivery
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.shapes import Checkpoint
from graphcycle.rules.run.state import Run
from graphcycle.rules.shipping import shipments, wording
from graphcycle.rules.shipping.shipments import SHIPMENT, Manner, Shipped
from graphcycle.workspace import git
from graphcycle.workspace.forge import routes
from graphcycle.workspace.forge.registry import NoCodeHost
from graphcycle.workspace.git import Repo, base_branch, branches
from graphcycle.workspace.git.base_branch import BaseBranch
from graphcycle.workspace.git.head import current_branch


class Outcome(NamedTuple):
    """It has a `url` or, after a merge here, a `merge`."""

    run: str
    branch: str
    base: str
    commit: str
    url: str | None = None
    merge: str | None = None


def meant(project: Project, name: str | None) -> Run:
    """The named run; else the latest on this branch, or the latest that wrote anything."""
    journal = project.journal
    if name:
        return lookup.named(journal, name)
    latest = lookup.latest(journal, labels.wrote_in(project.root))
    if latest and latest["next_branch"] and latest["ended"] == "done":
        return latest
    branch = current_branch(Repo(project.root))
    if here := branch and lookup.latest(journal, labels.committed_to(branch)):
        return here
    for run in journal.find(RUN, limit=100, newest_first=True):
        if run["checkpoints"] and not run["task"]:
            return run
    raise Refused("No run has written anything here. Start one with `graphcycle run GOAL`, or name a task.")


def _fresh_head(project: Project, run: Run) -> str:
    """The tip of its branch. Uncommitted edits there count too: the user may think them shipped."""
    repo, ref = Repo(project.root), f"refs/heads/{run['branch']}"
    head = git.lookup(repo, ref)
    problems = receipts.receipt(project, run, head)["problems"]
    if head is None:
        raise Refused(f"The branch of {run['id']}, {run['branch']}, has gone. There is nothing to ship.")
    if not problems and (checkout := branches.checked_out_at(repo, str(run["branch"]))):
        problems = receipts.receipt(project, {**run, "root": str(checkout.root)})["problems"]
    if problems:
        raise Refused(
            f"{run['id']} has no fresh receipt ({'; '.join(problems)}), so nothing was shipped. "
            "Let it finish, undo the later changes, or have them checked in another run."
        )
    return head


def _change(project: Project, run: Run, head: str, target: BaseBranch) -> Change:
    """Earlier runs that it goes on from are part of it, or their checkpoints would be shipped as they are."""
    repo, branch, runs, base = Repo(project.root), str(run["branch"]), [run], str(run["base"])
    for earlier in project.journal.find(RUN, labels.committed_to(branch), newest_first=True):
        is_merged = any(git.contains(repo, copy, base) for copy in target.copies)
        if earlier["checkpoints"][-1]["commit"] == base and earlier["id"] != run["id"] and not is_merged:
            runs, base = [earlier, *runs], str(earlier["base"])
    return Change(runs, wording.title_of(runs[0]["goal"]), branch, head, base, target.name)


def _leave(project: Project, run: Run, target: str) -> None:
    """Back to the branch that the run took the user away from. Their edits can stand in the way."""
    repo = Repo(project.root)
    is_ours = str(run["branch"]).startswith(base_branch.OUR_PREFIXES)
    if is_ours and Path(run["origin"]) == project.root and current_branch(repo) == run["branch"]:
        with suppress(Refused):
            git.git(repo, "switch", "--quiet", "--no-overwrite-ignore", target)


def _open_pull_request(project: Project, change: Change, manner: Manner, fork_point: str) -> Outcome:
    repo, run_id, target = Repo(project.root), change.runs[-1]["id"], change.base_branch
    try:
        way = routes.find(repo)
    except NoCodeHost as refusal:
        raise Refused(f"{refusal} To merge into {target} here, run `graphcycle ship --local`.") from None
    known = None
    for earlier in project.journal.find(
        SHIPMENT, shipments.of_branch(change.branch), limit=1, newest_first=True
    ):
        pushed, pull = earlier["pull_request"], pull_requests.look(earlier["pull_request"])
        if earlier["run"] == run_id and pull.state != "closed":
            return Outcome(run_id, change.branch, target, pushed["commit"], url=pushed["url"])
        # The user has answered its comments so far with this run.
        heard = [request.id for request in pull.requests]
        known = Delivery(
            number=pushed["number"],
            url=pushed["url"],
            commit=pushed["commit"],
            state=pull.state,
            met=0,
            reviews=heard,
        )
    pull_requests.require_on_remote(repo, way.base_remote, target, fork_point, f"Push {target} first")
    commit = pull_requests.prepare(project, way, change, manner, known)
    pushed = pull_requests.publish(project, way, change, manner, known, commit)
    with project.journal.write(SHIPMENT) as tx:
        tx.append(SHIPMENT, pushed["url"], ("shipped", Shipped(run=run_id, pull_request=pushed)))
    return Outcome(run_id, change.branch, target, pushed["commit"], url=pushed["url"])


def _committed(project: Project, run: Run) -> Run:
    """A `review --fix` that found nothing to fix has left the user's work as it was."""
    if problems := receipts.receipt(project, run)["problems"]:
        raise Refused(f"{run['id']} has no fresh receipt ({'; '.join(problems)}), so nothing was shipped.")
    commit = given_work.commit(repos.repo_of(project, run), run)
    kept = Checkpoint(commit=commit, tree=run["tree"], round=run["round"])
    with project.journal.write() as tx:
        return record(project, tx, run["id"], [("checkpointed", kept)])


def ship(project: Project, run: Run, manner: Manner) -> Outcome:
    if run["next_branch"]:
        run = _committed(project, run)
    repo, head = Repo(project.root), _fresh_head(project, run)
    target = base_branch.find(repo, run["target"]["base"])
    if target.name == run["branch"]:
        raise Refused(f"{run['id']} worked on {target.name} itself, so there is no branch to ship it to.")
    change = _change(project, run, head, target)
    if "local" not in manner:
        return _open_pull_request(project, change, manner, base_branch.fork_point(repo, head, target.name))
    merged = commits.prepare_merge(project, change, manner)
    commits.merge(project, change, merged)
    _leave(project, run, target.name)
    return Outcome(run["id"], change.branch, target.name, merged.commit, merge=merged.merge)
