"""Old names, until their users have moved to `names`, `events`, `state` and `fold`."""

from typing import cast

from graphcycle.rules.board.events import TaskFact
from graphcycle.rules.board.fold import TASK, apply
from graphcycle.rules.board.names import AT_REST, COLUMNS, LOOP, SET_ASIDE
from graphcycle.rules.board.state import Task, answers, duty, open_questions
from graphcycle.rules.identity import HUMAN_NAME

HUMAN, step = HUMAN_NAME, duty
__all__ = [
    "AT_REST",
    "COLUMNS",
    "HUMAN",
    "LOOP",
    "SET_ASIDE",
    "TASK",
    "Task",
    "answers",
    "apply",
    "open_questions",
    "step",
]


def moved(to: str, by: str, **details: object) -> TaskFact:
    return cast(TaskFact, ("moved", {"to": to, "by": by, **details}))


def recorded(**fields: object) -> TaskFact:
    return cast(TaskFact, ("recorded", {"fields": fields}))
