"""A task's state, and the fold that builds it. What may happen is in `table`; this only records."""

from collections.abc import Iterator
from typing import Any, TypedDict, cast

from graphcycle.rules import questions
from graphcycle.rules.events import Event, Fact, Json, Topic
from graphcycle.rules.questions import Question

BUILT = ("branched", "checking", "ready", "in-review")
LIVE = ("outstanding", *BUILT)
SET_ASIDE = ("paused", "abandoned")
AT_REST = (*SET_ASIDE, "complete")
COLUMNS = (*LIVE, "complete", "blocked", *SET_ASIDE)
PRIORITIES = ("urgent", "high", "normal", "low")
HUMAN, LOOP, AGENT = "human", "loop", "agent"


class Base(TypedDict):
    commit: str
    tree: str
    branch: str
    """What a pull request is opened against."""
    task: str | None
    """The unmerged prerequisite on whose branch it is stacked."""


class Said(TypedDict):
    by: str
    text: str
    at: float


class Task(TypedDict):
    id: str
    title: str
    text: str
    priority: str
    after: list[str]
    by: str
    source: str | None
    """The deferred finding that it came from: `R3:F002`."""
    column: str
    back: str | None
    """The column from which it was set aside."""
    history: list[Json]
    """Each move: `to`, `by`, `at`."""
    notes: list[Said]
    questions: list[Question]
    run_questions: list[Question]
    """Its run's open questions."""
    saved: dict[str, Json]
    """Answers that are kept but not given yet, by question id: `option`, `text`."""
    waits_for: list[str]
    brief: str | None
    wording: int
    """Counts what would make a brief in the writing out of date."""
    failures: list[Json]
    """Failed tries at a brief."""
    calls: list[Json]
    run_costs: dict[str, Json]
    branch: str | None
    worktree: str | None
    base: Base | None
    baseline: Json | None
    """The `results` of the checks on the base, and its `house_rules`."""
    touched: list[str]
    """The paths that its branch had already changed when the latest run began."""
    carried: Json | None
    """Fields that its next run takes from the last, because the branch has changed what defines them."""
    resolve: str | None
    """The base whose conflicts the human has left to the writer."""
    run: str | None
    run_state: str | None
    """`live`, `done` or `cancelled`."""
    rework: list[Said]
    given: int
    """How much of `rework` the latest run was told."""
    met: int
    """How much of it a finished run was told."""
    commit: str | None
    """Where its last finished run left the branch."""
    evidence: Json | None
    """`tree`, and either `shots` (`name`, `sha256`, `type`, `bytes`) or `no_ui`, the reason for none."""
    approved: Json | None
    """What the human allowed to be pushed: `commit`, `run`."""
    pull_request: Json | None
    """`number`, `url`, `commit` (as pushed), `state` (open, closed, merged), `merge_commit`, `met`.

    One that was merged `inside` another task's branch counts as open until that branch is merged too.
    """
    problem: str | None
    """Why it could not be delivered."""
    tidied: str | None
    """What became of its worktree after the merge."""
    created_at: float
    updated_at: float
    version: int
    changed: dict[str, int]
    """The version at which it was last `edited`, `moved`, or had an answer `saved`."""


def moved(to: str, by: str, **details: object) -> Fact:
    return ("moved", {"to": to, "by": by, **details})


def reworked(text: str, by: str) -> Fact:
    """Something for the next run on its branch to do. An option with no `text` takes the typed words."""
    return ("reworked", {"asks": text, "by": by})


def recorded(**fields: object) -> Fact:
    return ("recorded", {"fields": fields})


def _begin(event: Event[Fact]) -> Task:
    lists = "after history notes questions run_questions waits_for failures calls rework touched"
    unset = "source back brief branch worktree base baseline run run_state commit evidence approved"
    state: dict[str, Any] = {name: [] for name in lists.split()} | {"saved": {}, "run_costs": {}}
    state |= dict.fromkeys((*unset.split(), "carried", "resolve", "pull_request", "problem", "tidied"))
    state |= dict.fromkeys(("wording", "given", "met", "version"), 0) | {"changed": {}}
    state |= {"text": "", "priority": "normal", "column": "outstanding"}
    return cast(Task, state | event.data | {"id": event.key, "created_at": event.at})


def _mover(data: Json) -> str:
    """What an answer sets off is signed with its door too: `human (form)`."""
    return str(data["by"]).partition(" ")[0]


def _moved(task: Task, data: Json, at: float) -> None:
    if data["to"] == task["column"]:
        return
    if data["to"] not in SET_ASIDE:
        task["back"] = None
    elif task["column"] not in SET_ASIDE:
        task["back"] = task["column"]
    if "approved" in data:
        task["approved"], task["problem"] = data["approved"], None
    elif data["to"] in ("outstanding", "ready"):
        task["approved"] = None
    task["column"] = data["to"]
    task["history"].append({"to": data["to"], "by": _mover(data), "at": at})


def _rework(task: Task, text: str, by: str, at: float) -> None:
    task["rework"].append({"by": by, "text": text, "at": at})


def _edited(task: Task, data: Json, at: float) -> None:
    fields = data["fields"]
    task.update(fields)
    if {"title", "text"} & set(fields) and not task["branch"]:
        task["brief"], task["wording"] = None, task["wording"] + 1
    elif "text" in fields and task["run_state"] != "done":
        _rework(task, "The task's text has changed. Follow it as it is now.", HUMAN, at)


def _answered(task: Task, data: Json, at: float) -> None:
    asked = questions.named(task["questions"], data["question"])
    if questions.guides(asked):
        task["wording"] += 1
        # A live run hears the answer itself, and the board's own options say what they set off.
        if asked["cause"] == questions.FROM_AGENT and task["branch"] and task["run_state"] != "live":
            _rework(task, questions.in_words(asked), HUMAN, at)


def _expanded(task: Task, data: Json, at: float) -> None:
    task["calls"].append(data["call"])
    if "failure" in data:
        task["failures"].append(data["failure"])
    else:
        task["brief"], task["failures"] = data["brief"], []


def _run_seen(task: Task, data: Json, at: float) -> None:
    task["run"], task["run_state"], task["run_questions"] = data["run"], data["state"], data["questions"]
    task["run_costs"][data["run"]] = data["cost"]
    if data["state"] == "done":
        task["met"], task["commit"], task["problem"] = task["given"], data["commit"], None


def _pull_request(task: Task, **fields: object) -> None:
    task["pull_request"] = {**(task["pull_request"] or {}), **fields}


def _opened(task: Task, data: Json, at: float) -> None:
    task["pull_request"] = {**data, "state": "open", "met": task["met"]}


def _changes_requested(task: Task, data: Json, at: float) -> None:
    _pull_request(task, **data.get("fields", {}))
    # Anyone can call themselves "human" there.
    _rework(task, data["text"], f"{data['by']} on the code host", at)


_FOLD: dict[str, Any] = {
    "moved": _moved,
    "edited": _edited,
    "answered": _answered,
    "expanded": _expanded,
    "run_seen": _run_seen,
    "recorded": lambda task, data, at: task.update(data["fields"]),
    "noted": lambda task, data, at: task["notes"].append({**data, "at": at}),
    "saved": lambda task, data, at: task["saved"].update({data["question"]: data}),
    "reworked": lambda task, data, at: _rework(task, data["asks"] or data["text"], _mover(data), at),
    "freed": lambda task, data, at: task.update(after=[id for id in task["after"] if id != data["task"]]),
    "pull_request_opened": _opened,
    "pull_request_seen": lambda task, data, at: _pull_request(task, **data),
    "pull_request_merged": lambda task, data, at: _pull_request(task, **data, state="merged"),
    "pull_request_closed": lambda task, data, at: _pull_request(task, state="closed"),
    "changes_requested": _changes_requested,
    "delivery_failed": lambda task, data, at: task.update(problem=data["why"]),
}


def apply(task: Task | None, event: Event[Fact]) -> Task:
    if task is None:
        task = _begin(event)
    else:
        questions.apply(task["questions"], cast(questions.QuestionFact, event.fact), event.key, event.at)
        if event.kind in _FOLD:
            _FOLD[event.kind](task, event.data, event.at)
    task["updated_at"], task["version"] = event.at, task["version"] + 1
    if event.kind in ("edited", "moved", "saved"):
        task["changed"][event.kind] = task["version"]
    return task


def open_questions(task: Task) -> list[Question]:
    return [*questions.still_open(task["questions"]), *task["run_questions"]]


def pending(task: Task) -> list[Said]:
    return task["rework"][task["met"] :]


def answers(task: Task) -> list[str]:
    return questions.guidance(task["questions"])


def is_delivered(task: Task) -> bool:
    """Whether the code host has the commit that the human approved."""
    request, approved = task["pull_request"], task["approved"]
    return bool(
        request and approved and request["state"] != "closed" and request["commit"] == approved["commit"]
    )


def inside(task: Task) -> str | None:
    """The task whose pull request now carries this one's work."""
    request = task["pull_request"]
    return request.get("inside") if request and request["state"] == "open" else None


def is_merged(task: Task) -> bool:
    return "complete" in (task["column"], task["back"])


def step(task: Task) -> str | None:
    """What the loop has to do for it next."""
    if task["column"] in ("branched", "checking"):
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


def labels(task: Task) -> Iterator[str]:
    yield f"column:{task['column']}"
    yield from (f"after:{id}" for id in task["after"])
    if task["branch"]:
        yield from (f"branch:{task['branch']}", f"worktree:{task['worktree']}")
    if task["source"]:
        yield f"from:{task['source']}"
    if (next_step := step(task)) in ("expand", "code"):
        yield f"due:{'rework' if task['branch'] else 'new'}:{task['priority']}"
    elif next_step:
        yield f"due:{next_step}"
    if task["column"] in ("ready", "in-review") and task["base"] and task["base"]["task"]:
        yield "stacked"
    if task["column"] == "in-review" and not is_delivered(task):
        yield "undelivered"
    if task["pull_request"] and task["pull_request"]["state"] == "open":
        yield "pull_request"
    yield from {f"asks:{each['cause']}" for each in questions.still_open(task["questions"])}


TASK = Topic("task", apply, labels)
