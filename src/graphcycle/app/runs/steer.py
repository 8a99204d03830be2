"""Steering a run: resume, cancel, take over, override, restore."""

import time
from typing import TYPE_CHECKING, cast

from graphcycle.app import inputs, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.errors import Refused
from graphcycle.journal.store import Transaction
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.run import labels
from graphcycle.rules.run.findings import Override
from graphcycle.rules.run.jobs import is_critic
from graphcycle.rules.run.replies import Severity
from graphcycle.rules.run.requests import steering
from graphcycle.rules.run.seats import SESSION, Seat, lens_agents
from graphcycle.rules.run.state import Run, awaits_live_critic, session_jobs
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import tree_of
from graphcycle.workspace.secrets import masking
from graphcycle.workspace.versions import checkpoints
from graphcycle.workspace.versions.snapshot import snapshot

if TYPE_CHECKING:
    from graphcycle.app.seating import Wishes

STOP_SECONDS = 10


def take_seat(project: Project, tx: Transaction, run_id: str, caller: Caller) -> Run:
    run = lookup.named(tx, run_id)
    return record(project, tx, run["id"], steering.take_seat(run, caller))


def take_over(project: Project, caller: Caller, run_id: str) -> Run:
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        return record(project, tx, run["id"], steering.take_over(run, caller))


def _new_seats(project: Project, run: Run, wishes: "Wishes", live: bool) -> dict[str, Seat]:
    from graphcycle.app import config, seating

    settings, named = config.load(project.root), wishes.agents()
    seating.require_seatable(run["id"], run["seats"], wishes)
    if "critic" in named:
        named |= lens_agents(named["critic"], named, ())
    needs_stand_in = not live and any(not is_critic(job) for job in session_jobs(run))
    changed = {}
    for name, seat in run["seats"].items():
        agent = named.get(name, seat["agent"])
        if agent == SESSION and name in ("writer", "arbiter") and needs_stand_in:
            agent = seating.stand_in(settings, name)
        if agent == seat["agent"]:
            new = cast(Seat, {**seat, **wishes.tuned(name)})
        else:
            new = seating.seat(settings, name, agent, wishes)
            seating.require_ready({name: new}, project.root)
        if new != seat:
            changed[name] = new
    return changed


def resume(
    project: Project, caller: Caller, run_id: str, wishes: "Wishes | None" = None, live: bool = False
) -> Run:
    """Restart the driver, and end a pause.

    With `wishes` and no `live` session, an agent stands in for a session that the run is waiting on.
    """
    if wishes and wishes.agents():
        require_human(caller, "give a seat to another agent")
    run = lookup.named(project.journal, run_id)
    if run["ended"] == "done":
        return run
    steering.require_live(run)
    if run["far"]:
        from graphcycle.app.runs import takeover

        return takeover.take_over(project, caller, run, wishes)
    new_seats = _new_seats(project, run, wishes, live) if wishes is not None else {}
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        return record(project, tx, run["id"], steering.resume(run, caller, new_seats, live))


def stand_in(project: Project, caller: Caller, run: Run) -> Run:
    """Give an agent whichever seat waits for a session."""
    from graphcycle.app import config, seating

    settings = config.load(project.root)
    critics = [seating.stand_in(settings, "critic")] if awaits_live_critic(run) else []
    return resume(project, caller, run["id"], seating.Wishes(critics=critics))


def cancel(project: Project, caller: Caller, run_id: str) -> Run:
    """Files and commits stay as they are. Returns once the run's processes have gone."""
    from graphcycle.app import call_notes
    from graphcycle.app.runs import session_files

    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        if facts := steering.cancel(run, caller):
            lost = [] if lookup.is_driven(project, run["id"]) else call_notes.given_up(project, run)
            run = record(project, tx, run["id"], [*facts, *lost])
    deadline = time.monotonic() + STOP_SECONDS
    while lookup.is_driven(project, run["id"]) and time.monotonic() < deadline:
        time.sleep(0.01)
    session_files.forget(project, run)
    return run


def override(
    project: Project,
    caller: Caller,
    run_id: str,
    finding_id: str,
    ruling: Override | Severity,
    reason: str,
    seen: int | None = None,
) -> Run:
    inputs.within_limit(reason, "The reason")
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        return record(
            project, tx, run["id"], [steering.override(run, caller, finding_id, ruling, reason, seen)]
        )


def restore(project: Project, caller: Caller, run: Run, number: int) -> str | None:
    """Bring back a checkpoint's files, as a new commit. None if they are already there."""
    require_human(caller, "restore a checkpoint")
    if run["mode"] not in WRITE_MODES or not 1 <= number <= len(run["checkpoints"]):
        raise Refused(
            f"{run['id']} has {len(run['checkpoints'])} checkpoints. "
            f"`graphcycle show {run['id']}` lists them."
        )
    writing = lookup.latest(project.journal, labels.writing_in(run["root"]))
    if writing and lookup.is_driven(project, writing["id"]):
        raise Refused(f"{writing['id']} is working in this tree. Wait until it stops, or cancel it.")
    repo = repos.repo_of(project, run)
    masking.require_none_typed(repo, tree_of(repo, "HEAD"), snapshot(repo).tree)
    return checkpoints.restore(repo, str(run["branch"]), run["checkpoints"][number - 1]["commit"])
