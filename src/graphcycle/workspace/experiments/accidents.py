"""Telling a run that the machine cut short from one that the code failed.

The first would pass for evidence on the base's code, and would leave the base with no tests to lose.
"""

import re
import signal
from collections.abc import Callable

from graphcycle.errors import Refused
from graphcycle.workspace.checks.results.model import TestRun

KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
INNER_KILL = re.compile(
    r"\b(Killed|Terminated|Hangup|SIG(KILL|TERM)|signal: (killed|terminated)|Error 1(37|43))\b"
)
"""What a shell, make or a package manager says when its own child is killed."""


def undisturbed(attempt: Callable[[], TestRun]) -> TestRun:
    """The run, or a second one if the first may have met with an accident."""
    run = attempt()
    if _may_be_accident(run):
        run = attempt()
    command = run.result["command"]
    if _ran_out_of_room(run):
        raise Refused(f"`{command}` ran out of disk space. Free some, then try again.")
    if was_killed(run):
        raise Refused(
            f"`{command}` was killed twice in mid-experiment. Check the free memory, then try again."
        )
    return run


def was_killed(run: TestRun) -> bool:
    return _is_unexplained(run) and any(run.result["status"] in (-kill, 128 + kill) for kill in KILLS)


def _ran_out_of_room(run: TestRun) -> bool:
    return _is_unexplained(run) and "No space left on device" in run.result["output"]


def _may_be_accident(run: TestRun) -> bool:
    has_sign = not run.finished or was_killed(run) or _ran_out_of_room(run)
    return _is_unexplained(run) and (has_sign or bool(INNER_KILL.search(run.result["output"])))


def _is_unexplained(run: TestRun) -> bool:
    return run.result["outcome"] not in ("passed", "timeout") and not run.explained
