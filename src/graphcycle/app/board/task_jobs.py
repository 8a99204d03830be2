"""Carrying one claimed task as far as it can go. Each duty is safe to repeat after a crash."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from graphcycle.app import commit_task, config, lookup
from graphcycle.app.board import bases, briefs, claims, screenshots, takeover, tasks, worktrees
from graphcycle.app.commit_run import record, record_task
from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.project import Project
from graphcycle.app.runs import checks
from graphcycle.app.runs.start import Starter, Work, start_work
from graphcycle.app.watching import notices
from graphcycle.errors import Refused, described
from graphcycle.journal.reach import Unreachable
from graphcycle.journal.store import Reader
from graphcycle.rules.board import labels, stops, table
from graphcycle.rules.board.events import RunPrepared, Screenshots, TaskFact, Tidied, moved
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import FINISHED, LOOP, PAID_DUTIES, Column, Duty
from graphcycle.rules.board.state import Task, duty, pending
from graphcycle.rules.identity import Caller
from graphcycle.rules.questions import asked
from graphcycle.rules.run import proof
from graphcycle.rules.run.facts import CarriedOver
from graphcycle.rules.run.state import Run
from graphcycle.workspace.checks import discovery
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.trial import equip

STARTER = Starter(Caller(LOOP, ""))
RESTARTS = 2
Job = Callable[[Project, Task], None]


def _carried(repo: Repo, base_tree: str, touched: list[str], earlier: Run) -> CarriedOver | None:
    checks = earlier["checks"]
    commands = proof.chosen_commands(earlier)
    redefined = discovery.redefined(repo, base_tree, tree_of(repo, "HEAD"), touched, commands)
    if config.PROJECT_FILE in redefined and earlier["far"]:
        # Its seats name another machine's programs.
        return {"checks": checks, "setup": earlier["setup"]}
    if config.PROJECT_FILE in redefined:
        return {"checks": checks, "seats": earlier["seats"], "setup": earlier["setup"]}
    return {"checks": checks} if redefined else None


def _equip(project: Project, root: Path) -> None:
    equip(root, project.root, confined=checks.confined(project, for_task=True), hidden=hidden_from_checks())


def code(project: Project, task: Task) -> None:
    earlier = lookup.named(project.journal, task["run"]) if task["run"] else None
    while earlier and lookup.is_driven(project, earlier["id"]):
        time.sleep(claims.RETRY_SECONDS)
    task = worktrees.prepare(project, task)
    if duty(task) != "code":
        return
    work = Work(briefs.goal(project, task), task=task["id"], setup=True)
    if earlier and earlier["spec"] and {rework["by"] for rework in pending(task)} == {LOOP}:
        # Only the base has changed, so the criteria stand.
        work = work._replace(criteria=proof.criteria(earlier), scope=earlier["spec"]["scope"])
    repo, base = worktrees.present(project, task), task["base"]
    assert base is not None
    touched = changed_paths(repo, base["tree"], tree_of(repo, "HEAD"))
    carried = _carried(repo, base["tree"], touched, earlier) if earlier else None
    prepared = RunPrepared(given=len(task["rework"]), touched=touched, carried=carried)
    tasks.report(project, task["id"], ("run_prepared", prepared))
    _equip(project, repo.root)
    work = work._replace(base=base["commit"], environment=earlier["environment"] if earlier else None)
    start_work(project._replace(root=repo.root), STARTER, work)


def follow(project: Project, task: Task) -> None:
    """The run's driver does the work and moves the task. This sees that there is a driver."""
    journal, run_id = project.journal, str(task["run"])
    with journal.watch() as watcher:
        for _ in range(1 + RESTARTS):
            with journal.write() as tx:
                record(project, tx, run_id, [])
            while lookup.state(project, lookup.named(journal, run_id)) != "interrupted":
                if duty(commit_task.named(journal, task["id"])) != "follow":
                    return
                watcher.wait(lookup.DRIVER_PROBE_SECONDS)
    raise Refused(f"The driver of {run_id} keeps stopping. Run `graphcycle doctor`.")


def _checking(reader: Reader) -> list[Task]:
    return [task for task in reader.find(TASK, labels.column("checking")) if not task["far"]]


def _advance(project: Project, id: str, to: Column, *facts: TaskFact) -> None:
    """The human may have moved it meanwhile, and then it stays where they put it."""
    with project.journal.write() as tx:
        task = commit_task.append(tx, id, facts)
        checking = next((other["id"] for other in _checking(tx)), None)
        if not table.refusal(task, to, LOOP, table.Known(checking=checking)):
            record_task(project, tx, id, [moved(to, LOOP)])


def _examine(project: Project, task: Task) -> None:
    run, root = lookup.named(project.journal, str(task["run"])), worktrees.present(project, task).root
    if run["far"]:
        _equip(project, root)
        run = {**run, "root": str(root), "settings": {**run["settings"], "confined": True}}
    screenshots.sweep(root)
    found, why = task["evidence"] or Screenshots(tree=""), None
    problems = tasks.receipt_check(project, task)[1]
    if not problems and found["tree"] != run["tree"]:
        try:
            found = screenshots.collect(project, run)
            why = table.has_screenshots({**task, "evidence": found}, table.NOTHING)
        except Refused as refusal:
            why = str(refusal)
        problems = [] if "no_ui" in found else tasks.receipt_check(project, task)[1]
    if problems:
        tasks.report(project, task["id"], asked(stops.stale(problems, str(root))))
    elif why:
        tasks.report(project, task["id"], asked(stops.no_screenshots(why, run["tree"])))
    else:
        _advance(project, task["id"], "ready", ("screenshots_taken", found))


def check(project: Project, task: Task) -> None:
    """One task at a time, since an evidence command may need a port or a browser to itself."""
    with claims.wait_for(project, "checking"):
        _advance(project, task["id"], "checking")
        # It may be another task, whose loop was killed.
        for claimed in _checking(project.journal):
            _attempt(project, claimed, "check", _examine)


def _attempt(project: Project, task: Task, name: Duty | Literal["restack", "take over"], act: Job) -> None:
    try:
        act(project, task)
    except Unreachable:
        raise
    except Exception as error:
        # One task's trouble must not stop the others, so even our own fault becomes a question.
        detail = described(error)
        if name == "tidy":
            tasks.report(project, task["id"], ("tidied", Tidied(outcome=f"kept: {detail}")))
        else:
            tasks.report(project, task["id"], asked(stops.failed(name, detail)))


JOBS: dict[Duty, Job] = {
    "expand": briefs.expand,
    "code": code,
    "follow": follow,
    "check": check,
    "tidy": worktrees.tidy,
}


def carry(project: Project, id: str, may_spend: bool) -> None:
    task = commit_task.named(project.journal, id)
    if task["column"] in FINISHED and bases.moved(project, [task]):
        _attempt(project, task, "restack", worktrees.notice)
    while True:
        task = commit_task.named(project.journal, id)
        due = duty(task)
        if due is None or (due in PAID_DUTIES and not may_spend):
            notices.about_task(project, task)
            return
        if not task["far"]:
            _attempt(project, task, due, JOBS[due])
        elif claims.may_take(project, task):
            _attempt(project, task, "take over", takeover.take_over)
        else:
            return
