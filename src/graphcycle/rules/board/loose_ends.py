"""What becomes of a task when a task or a run that it names is forgotten, or lost to damage."""

from collections.abc import Callable

from graphcycle.rules.board import stops
from graphcycle.rules.board.events import BaseRenamed, Freed, MergedInside, TaskFact, WaitsChanged
from graphcycle.rules.board.names import AT_REST
from graphcycle.rules.board.state import Task, inside
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import asked

IsGone = Callable[[str], bool]


def cuts(task: Task, is_gone: IsGone) -> list[TaskFact]:
    facts: list[TaskFact] = [("freed", Freed(task=id)) for id in task["after"] if is_gone(id)]
    if any(map(is_gone, task["waits_for"])):
        others = [id for id in task["waits_for"] if not is_gone(id)]
        facts.append(("waits_changed", WaitsChanged(waits_for=others)))
    if (base := task["base"]) and base["task"] and is_gone(base["task"]):
        facts.append(("base_renamed", BaseRenamed(base={**base, "task": None})))
    if (carrier := inside(task)) and is_gone(carrier):
        facts.append(("pull_request_seen", MergedInside(inside="")))
    if task["run"] and is_gone(task["run"]):
        facts.append(("run_lost", Nothing()))
    return facts


def question(task: Task, is_gone: IsGone) -> list[TaskFact]:
    """Nothing is paid for or pushed on the strength of what is gone, until the human says so."""
    gone = [id for id in (*task["after"], task["run"]) if id and is_gone(id)]
    return [asked(stops.gone(gone))] if gone and task["column"] not in AT_REST else []
