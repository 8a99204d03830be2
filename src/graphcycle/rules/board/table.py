"""Who may move a task where, and when. Tools, commands, the loop and the console all ask this table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphcycle.rules.board.events import TaskFact, moved
from graphcycle.rules.board.names import BUILT, COLUMNS, LIVE, LOOP, SET_ASIDE, Column, Mover
from graphcycle.rules.board.state import Task, is_delivered, is_merged, open_questions, pending, shots


class Known(NamedTuple):
    """What a guard needs from outside the task."""

    feedback: bool = False
    receipt_problems: Sequence[str] = ()
    checking: str | None = None
    """The task that is being checked."""
    prerequisite: Task | None = None
    """The task on whose branch it is stacked."""
    base_moved: bool = False


NOTHING = Known()
Guard = Callable[[Task, Known], str | None]
"""Gives the reason to refuse, or None."""


def run_is_done(task: Task, known: Known) -> str | None:
    return None if task["run_state"] == "done" and not pending(task) else "its run is not done"


def one_at_a_time(task: Task, known: Known) -> str | None:
    return f"{known.checking} is being checked" if known.checking else None


def has_screenshots(task: Task, known: Known) -> str | None:
    if task["evidence"] and "no_ui" in task["evidence"]:
        return None
    if not shots(task):
        return "there is no screenshot"
    names: dict[str, str] = {}
    for shot in shots(task):
        if (twin := names.setdefault(shot["sha256"], shot["name"])) != shot["name"]:
            return f"{twin} and {shot['name']} are the same picture"
    return None


def fit_to_push(task: Task, known: Known) -> str | None:
    if known.receipt_problems:
        problems = "; ".join(known.receipt_problems)
        return f"its receipt is stale ({problems}). Undo that, or send it back with feedback"
    under = known.prerequisite
    if under and (known.base_moved or is_merged(under)):
        return f"its base, {under['id']}, has moved. `graphcycle loop` restacks it"
    if under and under["column"] != "in-review":
        return f"pushing it would push {under['id']} too, which is {under['column']}. Approve that first"
    return None


def has_feedback(task: Task, known: Known) -> str | None:
    return None if known.feedback else "rework needs feedback. Say what should change"


def rework_is_due(task: Task, known: Known) -> str | None:
    return None if pending(task) else "no changes were requested, and its base has not moved"


def not_delivered(task: Task, known: Known) -> str | None:
    return None if task["problem"] else "its delivery has not failed"


def has_been_merged(task: Task, known: Known) -> str | None:
    """A merge makes a restack pointless. Changes that a person asked for since the push are still made."""
    if task["merged_locally"]:
        return None
    request = task["pull_request"]
    if not request or request["state"] != "merged":
        return "the code host has not said that it is merged"
    asked = any(rework["by"] != LOOP for rework in task["rework"][request["met"] :])
    return "it has rework that was not merged" if asked and not is_delivered(task) else None


def some_question(task: Task, known: Known) -> str | None:
    return None if open_questions(task) else "it has no open question"


def no_question(task: Task, known: Known) -> str | None:
    return "it has an open question" if open_questions(task) else None


def all_answered(task: Task, known: Known) -> str | None:
    left = ", ".join(asked["id"] for asked in open_questions(task) if asked["id"] not in task["saved"])
    return f"{left} must be answered first" if left else None


def always(task: Task, known: Known) -> str | None:
    return None


def way_back(task: Task) -> Column:
    """A check is claimed anew, and open questions block the task again by themselves."""
    back = task["back"] or "outstanding"
    if back == "checking":
        return "branched"
    return "outstanding" if back == "blocked" else back


def _back_to(column: Column) -> Guard:
    def came_from_there(task: Task, known: Known) -> str | None:
        if column == way_back(task) or (column == "outstanding" and not is_merged(task)):
            return None
        return f"it can only go back to {way_back(task)}"

    return came_from_there


class Move(NamedTuple):
    sources: tuple[Column, ...]
    target: Column
    who: Mover
    guard: Guard
    at_once: bool = False
    """It is taken in the very transaction in which its guard comes to hold. The first that holds wins."""


_WAYS_BACK: tuple[Column, ...] = ("outstanding", "branched", "ready", "in-review", "complete")
TABLE = (
    Move((*LIVE, "blocked"), "complete", "loop", has_been_merged, at_once=True),
    Move(LIVE, "blocked", "loop", some_question, at_once=True),
    Move(("outstanding",), "branched", "loop", run_is_done, at_once=True),
    Move(("branched",), "checking", "loop", one_at_a_time),
    Move(("checking",), "ready", "loop", has_screenshots),
    Move(("ready",), "in-review", "human", fit_to_push),
    Move(("ready", "in-review"), "outstanding", "human", has_feedback),
    Move(BUILT, "outstanding", "loop", rework_is_due, at_once=True),
    Move(("in-review",), "ready", "loop", not_delivered, at_once=True),
    Move(("blocked",), "outstanding", "human", all_answered),
    # The last question was withdrawn, as its cause had gone.
    Move(("blocked",), "outstanding", "loop", no_question, at_once=True),
    *(Move(tuple(set(COLUMNS) - {column}), column, "human", always) for column in SET_ASIDE),
    *(Move(SET_ASIDE, column, "human", _back_to(column)) for column in _WAYS_BACK),
)

_FROM = {column: [move for move in TABLE if column in move.sources] for column in COLUMNS}


def refusal(task: Task, to: Column, who: Mover, known: Known = NOTHING) -> str | None:
    """Why this move is not allowed, or None if it is."""
    source = task["column"]
    moves = [move for move in _FROM[source] if move.target == to]
    if own := next((move for move in moves if move.who == who), None):
        why = own.guard(task, known)
    elif not moves:
        why = f"no move leads there from {source}"
        if source in LIVE and to in LIVE and LIVE.index(source) < min(LIVE.index(to), LIVE.index("ready")):
            why += ". `graphcycle loop` takes it as far as ready"
    elif who == "agent" and any(move.who == "human" for move in moves):
        why = "only a human makes that move, in their own terminal or in `graphcycle console`"
    else:
        why = f"only the {moves[0].who} makes that move"
    return f"{task['id']} cannot move to {to}: {why}." if why else None


def is_approval(task: Task, to: Column) -> bool:
    """The move that allows a push."""
    return task["column"] == "ready" and to == "in-review"


def is_unblocking(task: Task, to: Column) -> bool:
    """The move that gives the saved answers."""
    return task["column"] == "blocked" and to == "outstanding"


def needs_feedback(task: Task, to: Column) -> bool:
    return any(move.target == to and move.guard is has_feedback for move in _FROM[task["column"]])


def consequence(task: Task, answered: bool) -> TaskFact | None:
    """The move that must follow now. After the human's last answer, unblocking is their move."""
    for move in _FROM[task["column"]]:
        if move.at_once and not move.guard(task, NOTHING):
            return moved(move.target, "human" if answered and task["column"] == "blocked" else "loop")
    return None
