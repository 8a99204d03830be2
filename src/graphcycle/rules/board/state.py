"""A task's state, and what can be read off it. `fold` builds it, and `table` says what may happen to it."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules import questions
from graphcycle.rules.board.events import (
    Approval,
    Base,
    PullRequestOpened,
    Saved,
    Screenshots,
    Shot,
)
from graphcycle.rules.board.names import Column, Duty, Priority, PullRequestState, RunState
from graphcycle.rules.calls import Call, Cost, Failure
from graphcycle.rules.identity import far_path
from graphcycle.rules.questions import Question
from graphcycle.rules.run.facts import CarriedOver

Change = Literal["edited", "moved"]
"""The events that a writer with an old view of the task must not overwrite."""


class Said(TypedDict):
    by: str
    text: str
    at: float


class PastMove(TypedDict):
    to: Column
    by: str
    at: float
    on: NotRequired[str]
    """In a shared journal, the machine that made it."""


class Delivery(PullRequestOpened):
    """What is known of a task's pull request."""

    state: PullRequestState
    met: int
    """How much of the task's rework was in the push."""
    merge_commit: NotRequired[str | None]
    inside: NotRequired[str]
    """The task into whose branch it was merged. It counts as open until that branch is merged too."""


class Task(TypedDict):
    id: str
    title: str
    text: str
    priority: Priority
    after: list[str]
    by: str
    source: str | None
    """The deferred finding that it came from: `R3:F002`."""
    issue: str | None
    """The URL of the issue that it came from."""
    onto: str | None
    """The branch that it is for, if one was named."""
    column: Column
    back: Column | None
    """The column from which it was set aside."""
    history: list[PastMove]
    notes: list[Said]
    questions: list[Question]
    run_questions: list[Question]
    """Its run's open questions."""
    saved: dict[str, Saved]
    """By question id."""
    waits_for: list[str]
    brief: str | None
    wording: int
    """Counts what would make a brief in the writing out of date."""
    failures: list[Failure]
    """Failed tries at a brief."""
    calls: list[Call]
    run_costs: dict[str, Cost]
    branch: str | None
    worktree: str | None
    machine: str
    """In a shared journal, the one that has its worktree."""
    far: bool
    """Whether it is being read by another machine than that. It is stored as False."""
    base: Base | None
    touched: list[str]
    """The paths that its branch had already changed when the latest run began."""
    carried: CarriedOver | None
    resolve: str | None
    """The base whose conflicts the human has left to the writer."""
    run: str | None
    run_state: RunState | None
    rework: list[Said]
    given: int
    """How much of `rework` the latest run was told."""
    met: int
    """How much of it a finished run was told."""
    commit: str | None
    """Where its last finished run, or shipping that, left the branch."""
    evidence: Screenshots | None
    """The name is that of the public JSON."""
    approved: Approval | None
    pull_request: Delivery | None
    merged_locally: str | None
    """The commit with which the base branch here took it in."""
    problem: str | None
    """Why it could not be delivered."""
    tidied: str | None
    """What became of its worktree after the merge."""
    created_at: float
    updated_at: float
    version: int
    changed: dict[Change, int]
    """The version at which each last happened."""


def seen_from(task: Task, machine: str) -> Task:
    if not task["worktree"] or task["machine"] == machine:
        return task
    return {**task, "far": True, "worktree": far_path(task["machine"], task["worktree"])}


def approved_on(task: Task) -> str:
    moves = (move for move in reversed(task["history"]) if move["to"] == "in-review" and "on" in move)
    return next((move["on"] for move in moves), "")


def open_questions(task: Task) -> list[Question]:
    return [*questions.still_open(task["questions"]), *task["run_questions"]]


def pending(task: Task) -> list[Said]:
    return task["rework"][task["met"] :]


def answers(task: Task) -> list[str]:
    return questions.guidance(task["questions"])


def shots(task: Task) -> list[Shot]:
    taken = task["evidence"]
    return taken["shots"] if taken and "shots" in taken else []


def is_delivered(task: Task) -> bool:
    """Whether the code host has the commit that the human approved."""
    request, approved = task["pull_request"], task["approved"]
    return bool(
        request and approved and request["state"] != "closed" and request["commit"] == approved["commit"]
    )


def is_to_deliver(task: Task) -> bool:
    """An open pull request must also follow a base that has moved and kept its tree."""
    if task["column"] != "in-review":
        return False
    request = task["pull_request"]
    if not request or not is_delivered(task):
        return True
    return request["state"] == "open" and not inside(task) and request["base"] != task["base"]


def inside(task: Task) -> str | None:
    """The task whose pull request now carries this one's work."""
    request = task["pull_request"]
    return request["inside"] if request and request["state"] == "open" and "inside" in request else None


def merge_commit(task: Task) -> str | None:
    request = task["pull_request"]
    on_host = request["merge_commit"] if request and "merge_commit" in request else None
    return task["merged_locally"] or on_host


def is_merged(task: Task) -> bool:
    return task["column"] == "complete" or task["back"] == "complete"


def duty(task: Task) -> Duty | None:
    if task["column"] == "branched" or task["column"] == "checking":
        return "check"
    if task["column"] == "complete":
        return "tidy" if task["worktree"] and not task["tidied"] else None
    if task["column"] != "outstanding":
        return None
    if task["run_state"] == "live":
        return "follow"
    if task["brief"] is None:
        return "expand"
    return None if task["waits_for"] else "code"
