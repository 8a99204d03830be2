"""A task's stream in memory."""

import json

from graphcycle.rules import questions
from graphcycle.rules.board import format_1, rework
from graphcycle.rules.board.fold import apply
from graphcycle.rules.events import Event

NO_COST = {"calls": 0, "usd": 0, "unpriced": 0, "tokens": 0, "seconds": 0}
BRANCHED = ("worktree_made", {"branch": "graph/t1", "worktree": "/t1", "base": None})


def fold(task, *facts, id="T1"):
    """Exactly these events, as if they were read from a journal."""
    for kind, data in facts:
        task = apply(task, Event(1, 1.0, "task", id, kind, json.loads(json.dumps(data))))
    return task


def added(*facts, id="T1", **fields):
    return fold(None, ("added", {"title": "A task", "by": "human", **fields}), *facts, id=id)


def stored(task, *facts):
    """These facts, as they would be stored today."""
    for fact in facts:
        task = fold(task, rework.decided(task, format_1.renamed(fact)))
    return task


def run_seen(state):
    return ("run_seen", {"run": "R1", "state": state, "questions": [], "cost": NO_COST, "commit": "c1"})


def answer(task, choice, text=""):
    return questions.answer(task["questions"][-1], choice, text, "human (terminal)")
