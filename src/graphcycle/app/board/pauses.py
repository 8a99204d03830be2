"""Going on with the tasks that a usage limit stopped, once it has ended."""

import time

from graphcycle.app.project import Project
from graphcycle.rules import questions
from graphcycle.rules.board import labels, stops
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.board.state import Task
from graphcycle.rules.calls import limit_end
from graphcycle.rules.identity import Caller
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import PAUSE, limit_ends_at


def _is_past(moment: float | None) -> bool:
    return moment is not None and moment <= time.time()


def _end_if_due(project: Project, task: Task) -> None:
    """The imports wait, so that an idle tick stays light."""
    if task["run"] and any(asked["cause"] == PAUSE for asked in task["run_questions"]):
        run = project.journal.get(RUN, task["run"])
        if run and not run["far"] and _is_past(limit_ends_at(run)):
            from graphcycle.app.runs import steer

            steer.resume(project, Caller(LOOP, ""), run["id"])
    for asked in questions.still_open(task["questions"]):
        if asked["cause"] == stops.NO_BRIEF and _is_past(limit_end(task["failures"][-1:], asked["asked_at"])):
            from graphcycle.app.commit_run import record_task

            with project.journal.write() as tx:
                record_task(project, tx, task["id"], stops.answer(asked, "retry", "", LOOP), answered=True)


def end_those_due(project: Project) -> None:
    for task in project.journal.find(TASK, labels.column("blocked")):
        _end_if_due(project, task)
