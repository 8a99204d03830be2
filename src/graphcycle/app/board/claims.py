"""A loop's hold on a task or a duty. It is an OS lock, so a loop that dies leaves none behind."""

import os
import time
from contextlib import ExitStack

from graphcycle import locks
from graphcycle.app.project import Project

RETRY_SECONDS = 0.05


def claim(project: Project, name: str) -> ExitStack | None:
    """Held until it is closed. None if someone else holds it."""
    if (descriptor := locks.acquire(project.lock(f"board-{name}"))) is None:
        return None
    held = ExitStack()
    held.callback(os.close, descriptor)
    return held


def wait_for(project: Project, name: str) -> ExitStack:
    while (held := claim(project, name)) is None:
        time.sleep(RETRY_SECONDS)
    return held
