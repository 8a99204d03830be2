"""The one way to change a run, and to change a task together with its run."""

from collections.abc import Sequence

from graphcycle.app import commit_task, driver_launch
from graphcycle.app.lookup import driver_lock
from graphcycle.app.project import Project
from graphcycle.journal.store import Transaction
from graphcycle.rules import questions
from graphcycle.rules.board.events import TaskFact
from graphcycle.rules.board.state import Task
from graphcycle.rules.run import engine, labels, project_choices
from graphcycle.rules.run.facts import ChecksChosen, RunFact
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.requests import from_afar
from graphcycle.rules.run.state import Run, driver_jobs


def append(tx: Transaction, run_id: str, facts: Sequence[RunFact]) -> Run:
    """Append the facts and all that follows from them, so that a stop and its question commit together."""
    answered = any(fact[0] == "answered" for fact in facts)
    if run := tx.get(RUN, run_id):
        from_afar.require_allowed(run, facts)
    for _ in range(engine.MOST_DERIVATIONS):
        for fact in facts:
            run = _append_one(tx, run_id, fact)
        assert run is not None
        facts = commit_task.facts_for(tx, run) or _next_facts(tx, run)
        if not facts:
            commit_task.follow(tx, run, answered)
            return run
    raise RuntimeError(f"The rules of {run_id} do not come to rest: they keep giving {facts[0][0]!r}.")


def _next_facts(tx: Transaction, run: Run) -> list[RunFact]:
    """Before the human is asked, see whether they have already answered for another run."""
    facts = engine.next_facts(run)
    is_asking = questions.still_open(run["questions"]) or any(fact[0] == "asked" for fact in facts)
    choices = (
        tx.get(project_choices.CHOICES, project_choices.key(run["machine"]))
        if is_asking and not run["ended"]
        else None
    )
    return (project_choices.for_run(choices, run) if choices else []) or facts


def _append_one(tx: Transaction, run_id: str, fact: RunFact) -> Run:
    run = tx.append(RUN, run_id, fact)
    if choice := project_choices.outlasting(fact):
        tx.append(project_choices.CHOICES, project_choices.key(run["machine"]), choice)
    if fact[0] == "noted":
        commit_task.follow_finding(tx, run, fact[1]["id"])
    return run


def record(project: Project, tx: Transaction, run_id: str, facts: Sequence[RunFact]) -> Run:
    """Append, and see that a driver is there for any work.

    It is launched before the commit, and gives up its lock only inside a transaction, so work is
    never visible without its driver.
    """
    run = append(tx, run_id, [_with_safe_commands(project, fact) for fact in facts])
    if any(fact[0] == "waived" and project_choices.outlasting(fact) for fact in facts):
        for waiting in tx.find(RUN, labels.NEEDS_HUMAN):
            record(project, tx, waiting["id"], [])
    if driver_jobs(run) and not run["far"]:
        if obstacle := project.journal.obstacle():
            # A call would be paid for, and its result could not be kept.
            raise obstacle
        driver_launch.launch(project.root, project.folder, run_id, driver_lock(project, run_id))
    return run


def _with_safe_commands(project: Project, fact: RunFact) -> RunFact:
    from graphcycle.workspace.secrets import masking

    if fact[0] == "checks_chosen" and fact[1]["commands"] is None:
        # The human's words are a command, and as words they could be masked.
        choice: ChecksChosen = {**fact[1], "commands": [fact[1]["text"]]}
        fact = ("checks_chosen", choice)
    masking.require_none_in_commands(project.root, fact[1])
    return fact


def record_task(
    project: Project, tx: Transaction, task_id: str, facts: Sequence[TaskFact], *, answered: bool = False
) -> Task:
    task = commit_task.append(tx, task_id, facts, answered=answered)
    if task["run"] and task["run_state"] == "live":
        record(project, tx, task["run"], [])
        return commit_task.named(tx, task_id)
    return task
