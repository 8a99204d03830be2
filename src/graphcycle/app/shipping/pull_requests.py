"""Pushing a change, seeing that it has one pull request, and hearing what its checks say."""

from collections.abc import Sequence

from graphcycle.app.project import Project
from graphcycle.app.shipping import commits
from graphcycle.app.shipping.commits import Change
from graphcycle.app.views import receipts
from graphcycle.errors import Refused
from graphcycle.rules.board import delivery
from graphcycle.rules.board.delivery import FailedCheck, Listing, PullRequest
from graphcycle.rules.board.state import Delivery
from graphcycle.rules.shipping import wording
from graphcycle.rules.shipping.shipments import Manner, Pushed
from graphcycle.workspace.checks.output import Output, excerpt
from graphcycle.workspace.forge import registry
from graphcycle.workspace.forge.protocol import Source
from graphcycle.workspace.forge.registry import Hosted
from graphcycle.workspace.forge.routes import Route
from graphcycle.workspace.git import Repo, contains, remotes, tree_of
from graphcycle.workspace.git.remotes import Remote
from graphcycle.workspace.secrets.masking import masked

MOST_LOGS = 5


def require_on_remote(repo: Repo, remote: Remote, branch: str, commit: str, advice: str) -> None:
    """Or the push would also publish commits that the receipt does not cover."""
    tip = remotes.tip(repo, remote, branch)
    if not tip or not contains(repo, tip, commit):
        raise Refused(
            f"It is built on {commit[:12]}, which {branch} on {remote.name} does not have. "
            f"{advice}, then try again."
        )


def _published(repo: Repo, remote: Remote, change: Change, known: Delivery | None) -> str | None:
    name = _name_on_remote(change, known)
    tip = remotes.tip(repo, remote, name)
    ours = known["commit"] if known else None
    if tip is None:
        return ours if ours == change.head else None
    if tip == ours or contains(repo, change.head, tip):
        return tip
    if tree_of(repo, tip) == tree_of(repo, change.head):
        return tip  # A crash came between the push and the move of the branch here.
    raise Refused(
        f"{name} on {remote.name} has commits that this work lacks, and they are never overwritten. "
        f"Run `git pull --no-rebase {remote.name} {name}` in its work tree, then have the result checked: "
        "for a task, by sending it back with feedback."
    )


def _receipt(project: Project, change: Change, commit: str) -> list[str]:
    """Earlier runs on a task's branch are judged again by its last. Those of no task are not."""
    *earlier, last = change.runs
    lines = [*receipts.lines(receipts.receipt(project, last, commit)), f"Commit: {commit}"]
    for run in reversed(earlier):
        if not run["task"]:
            lines += ["", *receipts.lines(receipts.receipt(project, run, run["checkpoints"][-1]["commit"]))]
    return masked("\n".join(lines), project.root).splitlines()


def _existing(way: Route, source: Source, commit: str, known: Delivery | None) -> Listing | None:
    """The host is asked, since a crash can come between creating a pull request and recording it."""
    forge, where = way.target.forge, way.target.repository
    pull = delivery.to_reuse(forge.pulls_from(where, source), commit, known)
    return forge.reopen(where, pull.number) if pull and delivery.is_to_reopen(pull, known) else pull


def _name_on_remote(change: Change, known: Delivery | None) -> str:
    return known["branch"] if known and "branch" in known else change.branch


def prepare(project: Project, way: Route, change: Change, manner: Manner, known: Delivery | None) -> str:
    """The commit to push. `known` is the pull request that the work has had."""
    return commits.make(
        project, change, manner, _published(Repo(project.root), way.push_remote, change, known)
    )


def publish(
    project: Project, way: Route, change: Change, manner: Manner, known: Delivery | None, commit: str
) -> Pushed:
    """Safe to repeat."""
    repo, forge, where = Repo(project.root), way.target.forge, way.target.repository
    name = _name_on_remote(change, known)
    receipt, source = _receipt(project, change, commit), Source(way.pushed_to, name)
    remotes.push(repo, way.push_remote, name, commit)
    commits.put_on_branch(project, change, commit)
    pull = _existing(way, source, commit, known)
    if pull is None:
        title = commits.subject(project, change, manner)[: delivery.TITLE_LIMIT]
        told = wording.description(commits.account(project, change))
        pull = forge.create(where, source, change.base_branch, title, delivery.with_receipt(told, receipt))
    elif pull.state == "open":
        base = change.base_branch if pull.base_branch != change.base_branch else None
        forge.update(
            where, pull.number, base=base, description=delivery.with_receipt(pull.description, receipt)
        )
    return Pushed(
        number=pull.number,
        url=pull.url,
        commit=commit,
        forge=way.target.forge_name,
        repository=list(where),
        reviews=delivery.heard(known) if known else [],
        branch=name,
    )


def look(known: Pushed) -> PullRequest:
    hosted = registry.of_delivery(known)
    return hosted.forge.look(hosted.repository, known["number"])


def _with_log(project: Project, hosted: Hosted, check: FailedCheck) -> FailedCheck:
    output = Output()
    try:
        output.add(hosted.forge.log(hosted.repository, check.log) if check.log else b"")
    except Refused as refusal:
        output.add(f"(Its log could not be read. {refusal})".encode(errors="replace"))
    # Masked before it is cut, which could leave half a secret.
    log = excerpt(masked("\n".join(output.lines()), project.root).split("\n"))
    return check._replace(summary=f"{masked(check.summary, project.root)}\n{log}".strip())


def failed_checks(project: Project, known: Pushed, pull: PullRequest) -> Sequence[FailedCheck]:
    """Of the commit that was pushed, unless they have been heard. The first few have their logs."""
    if not delivery.awaits_checks(known, pull):
        return []
    hosted = registry.of_delivery(known)
    failed = hosted.forge.failed_checks(hosted.repository, known["number"], pull.head)
    return [
        _with_log(project, hosted, check if index < MOST_LOGS else check._replace(log=None))
        for index, check in enumerate(failed)
    ]
