"""An idle `graphcycle loop --once` over 1,000 tasks, against `graphcycle status` in the same project."""

from benchmarks.stage import BIN, at_most, command, medians, throwaway_home
from graphcycle.app import commit_task
from graphcycle.app.project import open_project
from graphcycle.rules.board import stops
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.questions import asked
from tests.board.boards import briefed
from tests.support.cast import FILES, Cast
from tests.support.repos import graphcycle, make_repo

BRIEF = "What is wanted, where in the code, and how to tell that it works. " * 20


def add_briefed_task(tx, after=()):
    id = commit_task.add(tx, {"title": "A task", "by": "human", "after": list(after)})["id"]
    return commit_task.append(tx, id, [briefed(BRIEF)])


def add_finished_task(tx):
    task = add_briefed_task(tx)
    tx.append(TASK, task["id"], ("moved", {"to": "complete", "by": "loop"}))


def add_idle_tasks(project, number):
    """A quarter each: complete, blocked, waiting for another task, and new but held back by a cap."""
    with project.journal.write() as tx:
        for _ in range(number // 4):
            add_finished_task(tx)
            blocked = add_briefed_task(tx)["id"]
            commit_task.append(tx, blocked, [asked(stops.failed("code", "No reason."))])
            add_briefed_task(tx, after=[blocked])
            commit_task.add(tx, {"title": "A task", "by": "human"})


def rows():
    with throwaway_home() as home:
        Cast(home).configure("[board]\nparallel = 4")
        project = open_project(make_repo(home / "project", FILES))
        graphcycle(project.root, "run", "Anything")
        add_idle_tasks(project, 1000)
        head = project.journal.head()
        tick, status = (
            command(BIN / "graphcycle", *words, cwd=project.root)
            for words in (["loop", "--once"], ["status"])
        )
        times = medians(tick, status)
        assert project.journal.head() == head, "the tick was not idle"
    return [at_most("Idle loop tick, 1,000 tasks / status", *times, 2)]
