"""Pushing what the human has approved, and following its pull request."""

from graphcycle.app import commit_task, lookup
from graphcycle.app.board import tasks
from graphcycle.app.project import Project
from graphcycle.app.views import receipts
from graphcycle.errors import Refused
from graphcycle.rules.board import delivery, labels
from graphcycle.rules.board.delivery import Listing, PullRequest
from graphcycle.rules.board.events import (
    DeliveryFailed,
    PullRequestOpened,
    TaskFact,
)
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import SET_ASIDE
from graphcycle.rules.board.state import Delivery, Task
from graphcycle.workspace import git
from graphcycle.workspace.forge import registry, routes
from graphcycle.workspace.forge.protocol import Source
from graphcycle.workspace.forge.routes import Route
from graphcycle.workspace.git import Repo, remotes


def tick(project: Project) -> None:
    """A failed delivery returns its task to ready. A failed look is raised once the others are done."""
    for task in delivery.in_push_order(project.journal.find(TASK, labels.undelivered())):
        try:
            _deliver(project, task)
        except Refused as refusal:
            tasks.report(project, task["id"], ("delivery_failed", DeliveryFailed(why=str(refusal))))
    failures = []
    for task in project.journal.find(TASK, labels.open_pull_request()):
        try:
            if task["column"] not in SET_ASIDE:
                _follow(project, task)
        except Refused as refusal:
            failures.append(f"Could not look at the pull request of {task['id']}. {refusal}")
    if failures:
        raise Refused(failures[0])


def _require_base_is_there(repo: Repo, remote: remotes.Remote, task: Task) -> None:
    """Or the push would also publish commits that the receipt does not cover."""
    base = task["base"]
    assert base is not None
    tip = remotes.tip(repo, remote, base["branch"])
    if not tip or not git.contains(repo, tip, base["commit"]):
        advice = f"Wait until {base['task']} is there" if base["task"] else f"Push {base['branch']} first"
        raise Refused(
            f"It is built on {base['commit'][:12]}, which {base['branch']} on {remote.name} does not have. "
            f"{advice}, then move it again."
        )


def _deliver(project: Project, task: Task) -> None:
    repo, approved = Repo(project.root), task["approved"]
    if not approved:
        raise Refused("Nobody has approved a commit. Move it to in-review again.")
    commit = approved["commit"]
    receipt = receipts.receipt(project, lookup.named(project.journal, approved["run"]), commit)
    if not receipt["fresh"]:
        raise Refused(f"Its receipt is stale ({'; '.join(receipt['problems'])}). Send it back with feedback.")
    route = routes.find(repo)
    _require_base_is_there(repo, route.base_remote, task)
    if not delivery.is_still_wanted(task, commit_task.named(project.journal, task["id"])):
        return
    remotes.push(repo, route.push_remote, str(task["branch"]), commit)
    pull = _one_pull_request(route, task, commit, [*receipts.lines(receipt), f"Commit: {commit}"])
    opened = PullRequestOpened(
        number=pull.number,
        url=pull.url,
        commit=commit,
        forge=route.target.forge_name,
        repository=list(route.target.repository),
        reviews=task["pull_request"]["reviews"] if task["pull_request"] else [],
    )
    tasks.report(project, task["id"], ("pull_request_opened", opened))


def _one_pull_request(route: Route, task: Task, commit: str, receipt: list[str]) -> Listing:
    """The host is asked first, since a crash can come between creating a pull request and recording it."""
    assert task["base"] is not None
    forge, where, base = route.target.forge, route.target.repository, task["base"]["branch"]
    source = Source(route.pushed_to, str(task["branch"]))
    pull = delivery.to_reuse(forge.pulls_from(where, source), commit, task["pull_request"])
    if pull and delivery.is_to_reopen(pull, task["pull_request"]):
        pull = forge.reopen(where, pull.number)
    if pull is None:
        title = task["title"][: delivery.TITLE_LIMIT]
        return forge.create(where, source, base, title, delivery.with_receipt("", receipt))
    if pull.state != "open":
        return pull
    description = delivery.with_receipt(pull.description, receipt)
    return forge.update(
        where, pull.number, base=base if pull.base_branch != base else None, description=description
    )


def _look(known: Delivery) -> PullRequest:
    hosted = registry.of_delivery(known)
    return hosted.forge.look(hosted.repository, known["number"])


def _landed_with(repo: Repo, carrier: Task, commit: str | None) -> bool:
    """Whether this task's pull request was merged with the commit in it."""
    if not carrier["pull_request"] or not delivery.has_landed(carrier):
        return False
    head = _look(carrier["pull_request"]).head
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
    pull = _look(known)
    if facts := _news(project, known, pull):
        tasks.report(project, task["id"], *facts)
    if not base["task"]:
        return
    if branch := delivery.new_base(task, commit_task.named(project.journal, base["task"]), pull):
        hosted = registry.of_delivery(known)
        hosted.forge.update(hosted.repository, known["number"], base=branch)
