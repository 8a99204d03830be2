"""The board as its readers see it."""

import time
from typing import Final

from graphcycle.app import commit_task
from graphcycle.app.board import tasks
from graphcycle.app.project import Project
from graphcycle.app.views.run_view import question_view
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader
from graphcycle.rules import questions
from graphcycle.rules.board import labels, table
from graphcycle.rules.board.figures import cost, figures
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import AT_REST, BUILT, COLUMNS, PRIORITIES, Column, Mover
from graphcycle.rules.board.state import Task, approved_on, inside, is_merged, open_questions, pending
from graphcycle.rules.events import Json
from graphcycle.rules.identity import Caller

TURNS: dict[Column, Mover] = {
    "outstanding": "loop",
    "branched": "loop",
    "checking": "loop",
    "ready": "human",
    "in-review": "human",
    "blocked": "human",
}
"""Whose turn it is in each column. In the others it is nobody's."""

_CARD: Final = (
    "id",
    "column",
    "title",
    "priority",
    "after",
    "waits_for",
    "branch",
    "run",
    "problem",
    "version",
)
_DETAIL: Final = (
    "text",
    "by",
    "source",
    "issue",
    "onto",
    "brief",
    "notes",
    "rework",
    "history",
    "worktree",
    "machine",
    "base",
    "commit",
    "evidence",
    "approved",
    "pull_request",
    "tidied",
    "created_at",
    "updated_at",
)


def listed(project: Project, column: str | None = None) -> list[Task]:
    """By column, and within one in the order in which the loop takes them."""
    found = project.journal.find(TASK, labels.column(tasks.column_named(column)) if column else None)
    return sorted(found, key=lambda task: (COLUMNS.index(task["column"]), PRIORITIES.index(task["priority"])))


def status(task: Task) -> str:
    """What it is waiting on, in a few words."""
    column, request = task["column"], task["pull_request"]
    if column == "blocked":
        return open_questions(task)[0]["text"]
    if column == "outstanding" and task["run_state"] == "live":
        return f"{task['run']} is working"
    if column == "outstanding" and task["waits_for"]:
        return f"waits for {', '.join(task['waits_for'])}"
    if column == "outstanding":
        return "rework" if pending(task) else ""
    if column == "in-review" and (carrier := inside(task)):
        return f"merged into the branch of {carrier}, and complete once that is merged"
    if column == "in-review":
        return request["url"] if request and request["state"] == "open" else "to be shipped by the loop"
    if column in BUILT:
        return task["problem"] or str(task["branch"])
    if task["tidied"]:
        return task["tidied"]
    return f"deferred from {task['source']}" if task["source"] and not task["back"] else ""


def waiting_questions(task: Task) -> list[Json]:
    """Its open questions, each with any answer that is `saved` for it."""
    return [
        {**question_view(asked), "saved": task["saved"].get(asked["id"])} for asked in open_questions(task)
    ]


def card(task: Task) -> Json:
    shown: Json = {name: task[name] for name in _CARD}
    return shown | {"status": status(task), "questions": waiting_questions(task)}


def moves(reader: Reader, caller: Caller, task: Task) -> dict[Column, str | None]:
    """For each other column, why the caller cannot move it there, or None if they can.

    It reads no file: feedback is taken as given, and the receipt as fresh.
    """
    known, who = tasks.known(reader, task, feedback=True), tasks.role(caller)
    return {to: table.refusal(task, to, who, known) for to in COLUMNS if to != task["column"]}


def lane(project: Project, name: Column, words: list[str], limit: int | None) -> Json:
    """One column for a human: the tasks that have all these words, each with its status."""
    turn, label = TURNS.get(name), labels.column(name)
    if turn:
        found = listed(project, name)
    else:
        # These columns only grow, so they are not read whole.
        latest = project.journal.find(TASK, label, limit=None if words else limit, newest_first=True)
        found = sorted(latest, key=lambda task: -task["updated_at"])
    found = [
        task for task in found if all(word in f"{task['id']} {task['title']}".casefold() for word in words)
    ]
    return {
        "name": name,
        "turn": turn,
        "count": len(found) if words else project.journal.count(TASK, label),
        "cards": [(task, status(task)) for task in found[:limit]],
    }


def detail(project: Project, caller: Caller, id: str) -> Json:
    """Its `moves` allow for the receipt as it is now."""
    task = commit_task.named(project.journal, id)
    allowed = moves(project.journal, caller, task)
    if task["column"] == "ready" and not allowed["in-review"]:
        try:
            allowed["in-review"] = table.refusal(
                task, "in-review", "human", tasks.inspected(project, task)[1]
            )
        except Refused as refusal:
            allowed["in-review"] = str(refusal)
    return {
        **card(task),
        **{name: task[name] for name in _DETAIL},
        "answers": questions.signed_answers(task["questions"]),
        "approved_by": approved_on(task) if task["approved"] else "",
        "runs": list(task["run_costs"]),
        "cost": cost(task),
        "moves": allowed,
    }


def counts(reader: Reader) -> dict[Column, int]:
    return {column: reader.count(TASK, labels.column(column)) for column in COLUMNS}


def stats(project: Project) -> Json:
    journal = project.journal
    resting = (task for column in AT_REST for task in journal.find(TASK, labels.column(column)))
    return {**figures(list(filter(is_merged, resting)), time.time()), "columns": counts(journal)}
