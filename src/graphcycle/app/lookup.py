"""Which run is meant, and where it stands. `graphcycle status` imports this, so it stays light."""

import time
from pathlib import Path

from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader
from graphcycle.locks import is_held
from graphcycle.rules import questions
from graphcycle.rules.identity import Caller
from graphcycle.rules.labels import Label
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import PAUSE, Run, RunState, driver_jobs, session_jobs

NO_RUN = "This project has no run yet. Start one with `graphcycle run GOAL` or `run_start`."
DRIVER_PROBE_SECONDS = 0.5
"""A driver can die without a commit, so those who wait on one look this often."""
STARTING_SECONDS = 5
"""Other machines see a driver only once it has connected."""


def driver_lock(project: Project, run_id: str) -> Path:
    return project.lock(run_id)


def is_driven(project: Project, run_id: str) -> bool:
    return is_held(driver_lock(project, run_id))


def loop_on(machine: str) -> str:
    """The name under which a machine's loop is present."""
    return f"loop {machine}"


def _has_driver(project: Project, run: Run) -> bool:
    if not run["far"]:
        return is_driven(project, run["id"])
    names = (run["id"], loop_on(run["machine"])) if run["task"] else (run["id"],)
    return time.time() - run["updated_at"] < STARTING_SECONDS or any(map(project.journal.is_present, names))


def latest(reader: Reader, label: Label | None = None) -> Run | None:
    return next(iter(reader.find(RUN, label, limit=1, newest_first=True)), None)


def named(reader: Reader, name: str) -> Run:
    """By id, or by a plan's name."""
    name = name.strip()
    if run := reader.get(RUN, name.upper()) or latest(reader, labels.plan_named(name.lower())):
        return run
    recent = ", ".join(other["id"] for other in reader.find(RUN, limit=5, newest_first=True))
    raise Refused(f"There is no run {name[:80]!r} in this project. The latest are: {recent or 'none'}.")


def successor(reader: Reader, run: Run) -> Run | None:
    """The later review of a plan, which voids this one's approval."""
    newest = latest(reader, labels.plan_named(run["name"])) if run["published"] else None
    return newest if newest and newest["id"] != run["id"] else None


def meant(
    project: Project, name: str | None, caller: Caller | None = None, *, to_change: bool = False
) -> Run:
    """The named run; else a session's own, or the latest. To change one, the choice must be clear."""
    journal = project.journal
    if name:
        return named(journal, name)
    own = journal.find(RUN, labels.live_of_session(caller.id)) if caller else []
    live = own or (journal.find(RUN, labels.LIVE_HERE) if to_change else [])
    if len(live) > 1 and to_change:
        raise Refused(f"Several runs are under way: {', '.join(other['id'] for other in live)}. Name one.")
    if live:
        return live[-1]
    if run := (caller and latest(journal, labels.of_session(caller.id))) or latest(journal, labels.HERE):
        return run
    if far := latest(journal):
        if to_change:
            raise Refused(f"This machine has no run. To act on another's, name it, such as {far['id']}.")
        return far
    raise Refused(NO_RUN)


def state(project: Project, run: Run) -> RunState:
    if run["ended"]:
        return run["ended"]
    if waiting := questions.still_open(run["questions"]):
        return "paused" if all(question["cause"] == PAUSE for question in waiting) else "needs_human"
    if session_jobs(run):
        return "waiting"
    if not driver_jobs(run) or _has_driver(project, run):
        return "running"
    # The driver may have finished its work, and left, since this state was read.
    return "interrupted" if named(project.journal, run["id"])["seq"] == run["seq"] else "running"
