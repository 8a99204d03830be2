"""Pushing what the human has approved, and following its pull request."""

import re
from typing import NamedTuple

from graphcycle.app import commit_task, lookup
from graphcycle.app.board import tasks
from graphcycle.app.project import Project
from graphcycle.app.views import receipts
from graphcycle.errors import Refused
from graphcycle.rules.board import labels, stops
from graphcycle.rules.board.events import (
    ChangesRequested,
    DeliveryFailed,
    MergedInside,
    PullRequestMerged,
    PullRequestOpened,
    TaskFact,
)
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import SET_ASIDE
from graphcycle.rules.board.state import Task, is_delivered, is_merged
from graphcycle.rules.events import Json, Nothing
from graphcycle.workspace import git
from graphcycle.workspace.forge import github
from graphcycle.workspace.forge.github import PullRequest, Repository, Review
from graphcycle.workspace.git import Repo, remotes

TITLE_LIMIT = 200
RECEIPT_LIMIT = 30_000
REVIEW_LIMIT = 20_000
BEGIN, END = "<!-- graphcycle receipt -->", "<!-- end of graphcycle receipt -->"


class Route(NamedTuple):
    """The two remotes differ when the user works in a fork."""

    push_remote: str
    owner: str
    base_remote: str
    repository: Repository


def _route(repo: Repo) -> Route:
    push_remote, base_remote = remotes.for_branches(repo), remotes.for_pull_requests(repo)
    found = {name: github.current_name(github.repository(repo, name)) for name in {push_remote, base_remote}}
    return Route(push_remote, found[push_remote].name.partition("/")[0], base_remote, found[base_remote])


def obstacle(project: Project) -> str | None:
    """Why nothing can be delivered from here."""
    try:
        _route(Repo(project.root))
    except Refused as refusal:
        return str(refusal)
    return None


def tick(project: Project) -> None:
    """A failed delivery returns its task to ready. A failed look is raised once the others are done."""
    due = {task["id"]: task for task in project.journal.find(TASK, labels.undelivered())}
    while due:
        # A stacked task's base is its prerequisite's branch, so that goes first.
        id = next(id for id, task in due.items() if not task["base"] or task["base"]["task"] not in due)
        try:
            _deliver(project, due.pop(id))
        except Refused as refusal:
            tasks.report(project, id, ("delivery_failed", DeliveryFailed(why=str(refusal))))
    failures = []
    for task in project.journal.find(TASK, labels.open_pull_request()):
        try:
            if task["column"] not in SET_ASIDE:
                _follow(project, task)
        except Refused as refusal:
            failures.append(f"Could not look at the pull request of {task['id']}. {refusal}")
    if failures:
        raise Refused(failures[0])


def with_receipt(description: str, lines: list[str]) -> str:
    """What people wrote around the receipt stays. As a code block it mentions nobody and closes no issue."""
    block = "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())
    if len(block) > RECEIPT_LIMIT:
        block = f"{block[:RECEIPT_LIMIT]}\n    (cut; `graphcycle receipt` has the rest)"
    ours = f"{BEGIN}\n\n{block}\n\n{END}"
    if earlier := re.search(rf"(?ms)^{BEGIN}.*?^{END}", description):
        return description[: earlier.start()] + ours + description[earlier.end() :]
    return f"{description}\n\n{ours}".lstrip()


def _require_base_is_there(repo: Repo, remote: str, task: Task) -> None:
    """Or the push would also publish commits that the receipt does not cover."""
    base = task["base"]
    assert base is not None
    tip = remotes.tip(repo, remote, base["branch"])
    if not tip or not git.contains(repo, tip, base["commit"]):
        advice = f"Wait until {base['task']} is there" if base["task"] else f"Push {base['branch']} first"
        raise Refused(
            f"It is built on {base['commit'][:12]}, which {base['branch']} on {remote} does not have. "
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
    route = _route(repo)
    _require_base_is_there(repo, route.base_remote, task)
    # The network is slow, and the human may have thought again.
    now = commit_task.named(project.journal, task["id"])
    if (now["column"], now["approved"]) != ("in-review", approved) or is_delivered(now):
        return
    remotes.push(repo, route.push_remote, str(task["branch"]), commit)
    pull = _one_pull_request(route, task, commit, [*receipts.lines(receipt), f"Commit: {commit}"])
    heard = task["pull_request"]["reviews"] if task["pull_request"] else []
    fields = PullRequestOpened(
        number=pull["number"],
        url=pull["html_url"],
        commit=commit,
        repository=list(route.repository),
        reviews=heard,
    )
    tasks.report(project, task["id"], ("pull_request_opened", fields))


def _existing(where: Repository, head: str, commit: str, recorded: Json) -> Json | None:
    """GitHub is asked, since a crash can come between creating a pull request and recording it."""
    pulls = github.pulls_from(where, head)
    for pull in sorted(pulls, key=lambda each: each["state"] != "open"):
        if pull["number"] == recorded.get("number") and recorded.get("inside"):
            continue
        ours_unmerged = pull["number"] == recorded.get("number") and not pull["merged_at"]
        if pull["state"] == "closed" and ours_unmerged and recorded["state"] == "closed":
            # The human was asked about the closing, and has approved again.
            try:
                return github.update(where, pull["number"], state="open")
            except github.Invalid:
                return None
        if pull["state"] == "open" or ours_unmerged or pull["head"]["sha"] == commit:
            return pull
    return None


def _one_pull_request(route: Route, task: Task, commit: str, receipt: list[str]) -> Json:
    assert task["base"] is not None
    where, head, base = route.repository, f"{route.owner}:{task['branch']}", task["base"]["branch"]
    if (pull := _existing(where, head, commit, dict(task["pull_request"] or {}))) is None:
        title = task["title"][:TITLE_LIMIT]
        return github.create(where, head=head, base=base, title=title, body=with_receipt("", receipt))
    if pull["state"] != "open":
        return pull
    moved = {"base": base} if pull["base"]["ref"] != base else {}
    return github.update(where, pull["number"], body=with_receipt(pull["body"] or "", receipt), **moved)


def _rework(review: Review, heard: list[str]) -> TaskFact:
    text = re.sub("[\0\ud800-\udfff]", "\ufffd", review.text) or "(The review has no text.)"
    if len(text) > REVIEW_LIMIT:
        text = f"{text[:REVIEW_LIMIT]}\n(The rest is on the pull request.)"
    by = f"reviewer {review.author}"
    return ("changes_requested", ChangesRequested(by=by, text=text, fields={"reviews": heard}))


def _holds(repo: Repo, request: Json, commit: str | None) -> bool:
    """Whether a pull request had this commit in it when it was merged."""
    head = github.look(Repository(*request["repository"]), request["number"]).head
    remotes.fetch(repo, remotes.for_pull_requests(repo), head)
    return bool(commit and git.has_commit(repo, commit) and git.contains(repo, head, commit))


def _merged(project: Project, recorded: Json, pull: PullRequest) -> list[TaskFact]:
    """A merge into another task's branch ships nothing until that branch is merged, with this in it."""
    carrier = next(iter(project.journal.find(TASK, labels.branch(pull.base_branch), newest_first=True)), None)
    if carrier is None:
        return [("pull_request_merged", PullRequestMerged(merge_commit=pull.merge))]
    theirs: Json = dict(carrier["pull_request"] or {})
    landed = theirs.get("state") == "merged"
    if landed and _holds(Repo(project.root), theirs, pull.merge):
        return [("pull_request_merged", PullRequestMerged(merge_commit=theirs["merge_commit"]))]
    facts: list[TaskFact] = (
        [] if recorded.get("inside") else [("pull_request_seen", MergedInside(inside=carrier["id"]))]
    )
    if landed or carrier["column"] == "abandoned":
        why = (
            f"It was merged into the branch of {carrier['id']}, which "
            f"{'had been merged already' if landed else 'is abandoned'}, so it has not shipped. "
            "Move it to in-review again for a new pull request."
        )
        facts += [("pull_request_closed", Nothing()), ("delivery_failed", DeliveryFailed(why=why))]
    return facts


def _news(project: Project, recorded: Json, pull: PullRequest) -> list[TaskFact]:
    if pull.state == "merged":
        return _merged(project, recorded, pull)
    if pull.state == "closed":
        return [("pull_request_closed", Nothing()), stops.asked(stops.closed(recorded["url"]))]
    new = [each for each in pull.requests if each.id not in recorded["reviews"]]
    return [_rework(each, [*recorded["reviews"], *(each.id for each in new)]) for each in new]


def _follow(project: Project, task: Task) -> None:
    recorded, base = task["pull_request"], task["base"]
    assert recorded is not None and base is not None
    where = Repository(*recorded["repository"])
    pull = github.look(where, recorded["number"])
    if facts := _news(project, dict(recorded), pull):
        tasks.report(project, task["id"], *facts)
    under = commit_task.named(project.journal, base["task"]) if base["task"] else None
    # GitHub does this itself only if the merged branch is deleted. A merge into that branch ships nothing.
    if (
        under
        and under["base"]
        and is_merged(under)
        and (pull.state, pull.base_branch) == ("open", base["branch"])
    ):
        github.update(where, recorded["number"], base=under["base"]["branch"])
