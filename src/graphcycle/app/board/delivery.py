"""Shipping what the human has approved, and following its pull request."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from graphcycle.app import bundles, commit_task, lookup
from graphcycle.app.board import adoption, bases, claims, tasks
from graphcycle.app.project import Project
from graphcycle.app.shipping import commits, pull_requests
from graphcycle.app.shipping.commits import Change
from graphcycle.app.shipping.runs import Outcome
from graphcycle.app.views import receipts
from graphcycle.errors import Refused
from graphcycle.journal.reach import Unreachable
from graphcycle.rules.board import delivery, labels, stops
from graphcycle.rules.board.delivery import PullRequest
from graphcycle.rules.board.events import Approval, DeliveryFailed, MergedLocally, TaskFact, opened
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import LOOP, SET_ASIDE
from graphcycle.rules.board.state import Delivery, Task, approved_on, is_delivered, merge_commit
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run import labels as run_labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.shipping.shipments import FOLLOWED, SHIPMENT, Manner
from graphcycle.rules.shipping.wording import Account
from graphcycle.workspace import git
from graphcycle.workspace.forge import registry, routes
from graphcycle.workspace.git import Repo, remotes
from graphcycle.workspace.versions.shipping import Conflicting


def tick(project: Project) -> None:
    """A failed delivery returns its task to ready. A failed look is raised once the others are done."""
    _deliver_all(project, lambda task: _is_ours(project, task) and not is_delivered(task))
    if following := claims.claim(project, "following"):
        with following:
            _follow_all(project)


def _is_ours(project: Project, task: Task) -> bool:
    """It is pushed, or merged, by the machine on which it was approved, and so as that person."""
    return approved_on(task) == project.journal.machine


def _follow_all(project: Project) -> None:
    journal = project.journal
    looks: dict[str, Callable[[], None]] = {}
    for task in journal.find(TASK, labels.open_pull_request()):
        if task["column"] not in SET_ASIDE:
            looks[task["id"]] = partial(_follow, project, task)
    for shipment in journal.find(SHIPMENT, FOLLOWED):
        looks[shipment["run"]] = partial(adoption.follow, project, shipment)
    failures = {}
    for id, look in looks.items():
        try:
            look()
        except Refused as refusal:
            failures[id] = f"Could not look at the pull request of {id}. {refusal}"
    _keep_stacks_up(project)
    # Those whose base has another name or commit now. The look has shown that they are still open.
    still_open = looks.keys() - failures.keys()
    _deliver_all(project, lambda task: _is_ours(project, task) and task["id"] in still_open)
    if failures:
        raise Refused(next(iter(failures.values())))


def ship(project: Project, id: str, manner: Manner) -> Outcome:
    """Approve a ready task, and deliver it without waiting for the loop."""
    task = commit_task.named(project.journal, id)
    if manner and task["column"] not in ("ready", "complete"):
        # An approval that it has had already would ship it in another way than is asked for now.
        raise Refused(f"{task['id']} is {task['column']}. Only a ready task can be shipped with options.")
    if task["column"] != "complete":
        tasks.move(project, HUMAN, id, "in-review", manner=manner)
        with claims.wait_for(project, "delivery"):
            _deliver_all(
                project,
                lambda due: (due["id"] == task["id"] or _is_ours(project, due)) and not is_delivered(due),
            )
    task = commit_task.named(project.journal, id)
    if not task["base"] or (task["column"] != "complete" and not is_delivered(task)):
        why = task["problem"] or "It does not fit its base as that is now. `graphcycle loop` restacks it."
        raise Refused(f"{task['id']} was not shipped. {why}")
    url = task["pull_request"]["url"] if task["pull_request"] and not task["merged_locally"] else None
    names = (str(task["run"]), str(task["branch"]), task["base"]["branch"], str(task["commit"]))
    return Outcome(*names, url=url, merge=merge_commit(task))


def _keep_stacks_up(project: Project) -> None:
    for task in project.journal.find(TASK, labels.stacked()):
        with suppress(Refused):  # The loop meets the same trouble when it restacks, and asks about it.
            bases.keep_up(project, task)


def _deliver_all(project: Project, is_due: Callable[[Task], bool]) -> None:
    for listed in delivery.in_push_order(filter(is_due, project.journal.find(TASK, labels.undelivered()))):
        try:
            facts = _deliver(project, commit_task.named(project.journal, listed["id"]))
        except Conflicting as conflict:
            facts = stops.left_to_the_writer(conflict.tip, conflict.paths, LOOP)
        except Unreachable:
            raise
        except Refused as refusal:
            facts = [("delivery_failed", DeliveryFailed(why=str(refusal)))]
        if facts:
            if tip := git.lookup(Repo(project.root), f"refs/heads/{listed['branch']}"):
                bundles.send(project, listed["id"], str(listed["branch"]), tip)
            tasks.report(project, listed["id"], *facts)
            _keep_stacks_up(project)


def _change(project: Project, task: Task, approved: Approval) -> Change:
    """The human approved a tree. After a crash, the branch may have its one commit of that tree already."""
    repo, base, head = Repo(project.root), task["base"], approved["commit"]
    assert base is not None
    tip = git.lookup(repo, f"refs/heads/{task['branch']}")
    if tip and git.tree_of(repo, tip) == git.tree_of(repo, head):
        head = tip
    last = lookup.named(project.journal, approved["run"])
    if problems := receipts.receipt(project, last, head)["problems"]:
        raise Refused(f"Its receipt is stale ({'; '.join(problems)}). Send it back with feedback.")
    if task["pull_request"] and task["pull_request"]["state"] == "open":
        runs, title = [last], f'Rework "{task["title"]}"'
    else:
        runs, title = project.journal.find(RUN, run_labels.of_task(task["id"])), task["title"]
    return Change(
        runs, title, str(task["branch"]), head, base["commit"], base["branch"], Account(closes=task["issue"])
    )


def _is_still_wanted(project: Project, task: Task) -> bool:
    return delivery.is_still_wanted(task, commit_task.named(project.journal, task["id"]))


def _deliver(project: Project, task: Task) -> list[TaskFact]:
    bundles.bring_whole(project, task["id"])
    task = bases.keep_up(project, task)
    repo, approved, base = Repo(project.root), task["approved"], task["base"]
    if task["column"] != "in-review" or bases.moved(project, [task]):
        return []
    if not approved or not base:
        raise Refused("Nobody has approved a commit. Move it to in-review again.")
    change = _change(project, task, approved)
    manner = approved["manner"] if "manner" in approved else Manner()
    if "local" in manner:
        if base["task"]:
            raise Refused(f"It is built on {base['task']}, which is not merged. Ship that first.")
        merged = commits.prepare_merge(project, change, manner)
        if not _is_still_wanted(project, task):
            return []
        commits.merge(project, change, merged)
        return [("merged_locally", MergedLocally(commit=merged.commit, merge_commit=merged.merge))]
    way = routes.find(repo)
    advice = f"Wait until {base['task']} is there" if base["task"] else f"Push {base['branch']} first"
    pull_requests.require_on_remote(repo, way.base_remote, base["branch"], base["commit"], advice)
    known = task["pull_request"]
    commit = pull_requests.prepare(project, way, change, manner, known)
    if not _is_still_wanted(project, task):
        return []
    pushed = pull_requests.publish(project, way, change, manner, known, commit)
    return [opened(pushed, approved["commit"], base)]


def _landed_with(repo: Repo, carrier: Task, commit: str | None) -> bool:
    """Whether this task's pull request was merged with the commit in it."""
    if not carrier["pull_request"] or not delivery.has_landed(carrier):
        return False
    head = pull_requests.look(carrier["pull_request"]).head
    remotes.fetch(repo, remotes.for_base(repo), head)
    return bool(commit and git.has_commit(repo, commit) and git.contains(repo, head, commit))


def _news(project: Project, known: Delivery, pull: PullRequest) -> list[TaskFact]:
    owners = project.journal.find(TASK, labels.branch(pull.base_branch), limit=1, newest_first=True)
    if not owners or pull.state != "merged":
        return delivery.news(known, pull, carrier=None, carried=False)
    return delivery.news(known, pull, owners[0], _landed_with(Repo(project.root), owners[0], pull.merge))


def _follow(project: Project, task: Task) -> None:
    known, base = task["pull_request"], task["base"]
    assert known is not None and base is not None
    pull = pull_requests.look(known)
    if facts := _news(project, known, pull):
        tasks.report(project, task["id"], *facts)
    under = commit_task.named(project.journal, base["task"]) if base["task"] else None
    if under and (branch := delivery.new_base(task, under, pull)):
        hosted = registry.of_delivery(known)
        hosted.forge.update(hosted.repository, known["number"], base=branch)
    _hear_checks(project, task["id"], pull)


def _hear_checks(project: Project, id: str, pull: PullRequest) -> None:
    """Not those of a commit that finished rework has overtaken."""
    task = commit_task.named(project.journal, id)
    known = task["pull_request"]
    if not known or task["commit"] not in (None, known["commit"]):
        return
    if failed := pull_requests.failed_checks(project, known, pull):
        tasks.report(project, id, *delivery.rework(known, pull, failed))
