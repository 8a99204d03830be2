"""What a code host says of pull requests, and what that means for a task."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphcycle.rules.board import stops
from graphcycle.rules.board.events import (
    ChangesRequested,
    DeliveryFailed,
    MergedInside,
    PullRequestMerged,
    ReviewsHeard,
    TaskFact,
)
from graphcycle.rules.board.names import PullRequestState
from graphcycle.rules.board.state import Delivery, Task, is_merged, is_to_deliver, merge_commit
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import asked
from graphcycle.rules.shipping.shipments import Pushed

TITLE_LIMIT = 200
RECEIPT_LIMIT = 30_000
REVIEW_LIMIT = 20_000
BEGIN, END = "<!-- graphcycle receipt -->", "<!-- end of graphcycle receipt -->"


class Listing(NamedTuple):
    """A pull request as it is listed, made or changed."""

    number: int
    url: str
    state: PullRequestState
    base_branch: str
    head: str
    description: str


class ChangeRequest(NamedTuple):
    id: str
    author: str
    text: str


class PullRequest(NamedTuple):
    """A pull request as it is followed."""

    state: PullRequestState
    base_branch: str
    base: str
    head: str
    merge: str | None
    requests: list[ChangeRequest]
    """Its author's comments, and requests by people with write access who have not approved since."""
    description: str = ""
    """With its title."""


class FailedCheck(NamedTuple):
    name: str
    summary: str
    """What the host says of it without being asked for a log."""
    log: str | None
    """Where the host's API has its log."""


class Issue(NamedTuple):
    url: str
    author: str
    title: str
    text: str


class ReviewWanted(NamedTuple):
    """An open pull request that asks for the user's review."""

    number: int
    url: str
    title: str
    head: str


def is_for_the_writer(comment: str) -> bool:
    """Of the author's comments. One that begins with a name or a bot's command is for somebody else."""
    return bool(comment.strip()) and not re.match(r"\s*(@\w|/[\w-]+(\s|$))", comment)


def comment_in_words(text: str, path: str | None, line: int | None, replies_to: str | None = None) -> str:
    place = f"{path}:{line}: " if line else f"{path}: " if path else ""
    thread = f"\n(In reply to: {replies_to.strip()})" if replies_to else ""
    return f"{place}{text.strip()}{thread}"


def in_push_order(undelivered: Iterable[Task]) -> Iterator[Task]:
    """A stacked task's base is its prerequisite's branch, so that goes first."""
    due = {task["id"]: task for task in undelivered}
    while due:
        lowest = next(id for id, task in due.items() if not task["base"] or task["base"]["task"] not in due)
        yield due.pop(lowest)


def is_still_wanted(before: Task, now: Task) -> bool:
    """Hooks and the network are slow, and the human may have thought again."""
    return is_to_deliver(now) and now["approved"] == before["approved"]


def with_receipt(description: str, lines: list[str]) -> str:
    """What people wrote around the receipt stays. As a code block it mentions nobody and closes no issue."""
    block = "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())
    if len(block) > RECEIPT_LIMIT:
        block = f"{block[:RECEIPT_LIMIT]}\n    (cut; `graphcycle receipt` has the rest)"
    ours = f"{BEGIN}\n\n{block}\n\n{END}"
    if earlier := re.search(rf"(?ms)^{BEGIN}.*?^{END}", description):
        return description[: earlier.start()] + ours + description[earlier.end() :]
    return f"{description}\n\n{ours}".lstrip()


def to_reuse(listed: Sequence[Listing], commit: str, known: Delivery | None) -> Listing | None:
    """Of the pull requests from a task's branch, the one that this commit belongs in."""
    for pull in sorted(listed, key=lambda pull: pull.state != "open"):
        ours = known is not None and pull.number == known["number"]
        if ours and known and "inside" in known:
            continue
        if pull.state == "open" or (ours and pull.state == "closed") or pull.head == commit:
            return pull
    return None


def is_to_reopen(pull: Listing, known: Delivery | None) -> bool:
    """The human was asked about the closing, and has approved again."""
    if known is None or pull.number != known["number"]:
        return False
    return pull.state == "closed" and known["state"] == "closed"


def storable(text: str) -> str:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def heard(known: Pushed) -> list[str]:
    return known["reviews"] if "reviews" in known else []


def _checks_id(commit: str) -> str:
    return f"checks of {commit}"


def awaits_checks(known: Pushed, pull: PullRequest) -> bool:
    """A commit's failed checks are rework once, however often they are run again."""
    is_ours = pull.state == "open" and pull.head == known["commit"]
    return is_ours and _checks_id(pull.head) not in heard(known)


def _changes_requested(by: str, text: str, ids: list[str]) -> TaskFact:
    text = storable(text) or "(The review has no text.)"
    if len(text) > REVIEW_LIMIT:
        text = f"{text[:REVIEW_LIMIT]}\n(The rest is on the pull request.)"
    return ("changes_requested", ChangesRequested(by=by, text=text, fields=ReviewsHeard(reviews=ids)))


def rework(known: Pushed, pull: PullRequest, failed: Sequence[FailedCheck]) -> list[TaskFact]:
    """What an open pull request asks for that has not been heard."""
    new = [request for request in pull.requests if request.id not in heard(known)]
    ids = [*heard(known), *(request.id for request in new)]
    asked_for = [(f"reviewer {request.author}", request.text) for request in new]
    if failed:
        ids.append(_checks_id(pull.head))
        reports = (f"The check `{check.name}` failed.\n{check.summary}" for check in failed)
        asked_for.append(("CI", "\n\n".join(reports)))
    return [_changes_requested(by, text, ids) for by, text in asked_for]


def has_landed(carrier: Task) -> bool:
    return carrier["pull_request"] is not None and carrier["pull_request"]["state"] == "merged"


def _merged(known: Delivery, pull: PullRequest, carrier: Task | None, carried: bool) -> list[TaskFact]:
    """A merge into another task's branch ships nothing until that branch is merged, with this in it."""
    if carrier is None:
        return [("pull_request_merged", PullRequestMerged(merge_commit=pull.merge))]
    if carried:
        return [("pull_request_merged", PullRequestMerged(merge_commit=merge_commit(carrier)))]
    facts: list[TaskFact] = []
    if "inside" not in known:
        facts.append(("pull_request_seen", MergedInside(inside=carrier["id"])))
    if has_landed(carrier) or carrier["column"] == "abandoned":
        fate = "had been merged already" if has_landed(carrier) else "is abandoned"
        why = (
            f"It was merged into the branch of {carrier['id']}, which {fate}, so it has not shipped. "
            "Move it to in-review again for a new pull request."
        )
        facts += [("pull_request_closed", Nothing()), ("delivery_failed", DeliveryFailed(why=why))]
    return facts


def news(known: Delivery, pull: PullRequest, carrier: Task | None, carried: bool) -> list[TaskFact]:
    """`carrier` is the task whose branch is its base. `carried` says that it landed with this inside."""
    if pull.state == "merged":
        return _merged(known, pull, carrier, carried)
    if pull.state == "closed":
        return [("pull_request_closed", Nothing()), asked(stops.closed(known["url"]))]
    return rework(known, pull, [])


def new_base(task: Task, under: Task, pull: PullRequest) -> str | None:
    """Where an open pull request must point once the task `under` it is merged.

    A host may do this itself only if the merged branch is deleted. A merge into that branch ships nothing.
    """
    if not (task["base"] and under["base"] and is_merged(under)):
        return None
    stranded = pull.state == "open" and pull.base_branch == task["base"]["branch"]
    return under["base"]["branch"] if stranded else None
