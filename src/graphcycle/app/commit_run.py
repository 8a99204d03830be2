"""The one way to change a run, and to change a task together with its run."""

from collections.abc import Iterable

from graphcycle.app import commit_task
from graphcycle.app.lookup import driver_lock
from graphcycle.app.project import Project
from graphcycle.journal.store import Transaction
from graphcycle.rules.board.task import Task
from graphcycle.rules.events import Fact
from graphcycle.rules.run import engine, project_choices
from graphcycle.rules.run.state import RUN, Run, driver_jobs
from graphcycle.workspace.processes import descendants, detached


def append(tx: Transaction, run_id: str, facts: Iterable[Fact]) -> Run:
    """Append the facts and all that follows from them, so that a stop and its question commit together."""
    run = tx.get(RUN, run_id)
    pending = list(facts)
    answered = any(kind == "answered" for kind, _ in pending)
    while pending or (run and (pending := commit_task.facts_for(tx, run) or engine.next_facts(run))):
        kind, data = pending.pop(0)
        run = tx.append(RUN, run_id, (kind, data))
        if kind in project_choices.KINDS:
            tx.append(project_choices.REMEMBERED, project_choices.KEY, (kind, data))
        if kind == "noted" and data["stage"] == "deferred":
            commit_task.defer(tx, run, str(data["id"]))
    assert run is not None
    commit_task.follow(tx, run, answered)
    return run


def record(project: Project, tx: Transaction, run_id: str, facts: Iterable[Fact]) -> Run:
    """Append, and see that a driver is there for any work.

    It is launched before the commit, and gives up its lock only inside a transaction, so work is
    never visible without its driver.
    """
    run = append(tx, run_id, facts)
    if driver_jobs(run):
        if obstacle := project.journal.obstacle():
            # A call would be paid for, and its result could not be kept.
            raise obstacle
        argv = [*descendants.python("graphcycle.app.driver"), str(project.folder), run_id]
        detached.launch(argv, project.root, driver_lock(project, run_id))
    return run


def record_task(
    project: Project, tx: Transaction, task_id: str, facts: Iterable[Fact], *, answered: bool = False
) -> Task:
    task = commit_task.append(tx, task_id, facts, answered=answered)
    if task["run"] and task["run_state"] == "live":
        record(project, tx, task["run"], [])
        return commit_task.named(tx, task_id)
    return task
