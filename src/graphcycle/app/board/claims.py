"""A loop's hold on a task or a duty. It is a lock, so a loop that dies leaves none behind."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import count

from graphcycle import locks
from graphcycle.app import lookup
from graphcycle.app.project import Project
from graphcycle.rules.board.state import Task

RETRY_SECONDS = 0.05
Held = AbstractContextManager[object]


def claim_here(project: Project, name: str) -> ExitStack | None:
    """Held until it is closed. None if another process of this machine holds it."""
    if (descriptor := locks.acquire(project.lock(f"board-{name}"))) is None:
        return None
    held = ExitStack()
    held.callback(os.close, descriptor)
    return held


def claim(project: Project, name: str) -> Held | None:
    """Against other machines too. Enter it in the thread that does the work."""
    if (here := claim_here(project, name)) is None:
        return None
    with here:
        everywhere = project.journal.claim(name)
        return None if everywhere is None else _both(here.pop_all(), everywhere)


@contextmanager
def _both(here: Held, everywhere: Held) -> Iterator[None]:
    with here, everywhere:
        yield


@contextmanager
def as_a_loop(project: Project) -> Iterator[None]:
    """Any number of loops can share a board, so each takes the first lock that is free."""
    with next(filter(None, (claim_here(project, f"loop-{number}") for number in count()))):
        yield


def is_a_loop_here(project: Project) -> bool:
    first = project.lock("board-loop-0")
    return any(map(locks.is_held, first.parent.glob(first.name.replace("0", "*"))))


def wait_for(project: Project, name: str) -> ExitStack:
    """For what is this machine's alone."""
    while (held := claim_here(project, name)) is None:
        time.sleep(RETRY_SECONDS)
    return held


def may_take(project: Project, task: Task) -> bool:
    """A task stays with its worktree for as long as a loop, or its run, is at work on that machine."""
    if not task["far"]:
        return True
    names = [lookup.loop_on(task["machine"]), *filter(None, [task["run"]])]
    return task["column"] != "complete" and not any(map(project.journal.is_present, names))
