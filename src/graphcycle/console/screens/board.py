"""The board, and moving a task on it."""

from graphcycle.app import commit_task, config
from graphcycle.app.board import claims, tasks, views
from graphcycle.app.project import Project
from graphcycle.console.pages import THROUGH, Fields, action, number, screen
from graphcycle.console.screens import needs
from graphcycle.rules.board import labels, schedule, table
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import COLUMNS, PRIORITIES
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN

CARDS = 50
"""In each column, until all are asked for."""


def board(project: Project, fields: Fields) -> Json:
    words, limit = fields["q"].casefold().split(), None if fields["all"] else CARDS
    columns = [views.lane(project, name, words, limit) for name in COLUMNS]
    return {"columns": columns, "query": fields["q"], "priorities": PRIORITIES, "work": _work(project)}


def _work(project: Project) -> Json:
    ready, blocked = (project.journal.count(TASK, labels.column(name)) for name in ("ready", "blocked"))
    held_back = schedule.held_back(config.load_board(), schedule.Load(ready, blocked, set(), set()))
    return {"has_loop": claims.is_a_loop_here(project), "held_back": held_back}


def moves(project: Project, fields: Fields) -> Json:
    """The move menu, from which a drag also takes its targets. With `to`, the form for that one move."""
    task = commit_task.named(project.journal, fields["task"])
    shown = views.detail(project, HUMAN, fields["task"])
    targets = [
        {
            "to": to,
            "why": why and why.removeprefix(f"{task['id']} cannot move to {to}: "),
            "feedback": table.needs_feedback(task, to),
            "pushes": table.is_approval(task, to),
        }
        for to, why in shown["moves"].items()
    ]
    chosen = next((target for target in targets if target["to"] == fields["to"]), None)
    return {"task": task, "targets": targets, "chosen": chosen, "seen": number(fields, "seen")}


def prerequisites(fields: Fields) -> list[str]:
    return fields["after"].replace(",", " ").split()


def add(project: Project, fields: Fields) -> str:
    after, priority = prerequisites(fields), fields["priority"] or "normal"
    task = tasks.add(project, HUMAN, fields["title"], fields["text"], after=after, priority=priority)
    return f"{task['id']} added"


def move(project: Project, fields: Fields) -> str:
    needs.save_shown(project, commit_task.named(project.journal, fields["task"])["id"], fields)
    task = tasks.move(
        project,
        HUMAN,
        fields["task"],
        fields["column"],
        feedback=fields["feedback"],
        version=number(fields, "seen"),
        through=THROUGH,
    )
    return f"{task['id']} moved to {task['column']}"


ROUTES = [
    screen("/board", "board.html", board),
    screen("/tasks/{task}/moves", "moves.html", moves),
    action("/tasks", add),
    action("/tasks/{task}/move", move),
]
