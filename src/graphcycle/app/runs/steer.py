"""Steering a run: resume, cancel, take over, override, restore."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from graphcycle import locks
from graphcycle.app import inputs, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.errors import Conflict, Refused
from graphcycle.journal.store import Transaction
from graphcycle.rules.events import Fact
from graphcycle.rules.identity import Caller
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.seats import SESSION, Seat, lens_agents
from graphcycle.rules.run.state import Run, is_critic, session_jobs
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import checkpoints

if TYPE_CHECKING:
    from graphcycle.app.seating import Wishes

STOP_SECONDS = 10


def _require_live(run: Run) -> None:
    if run["ended"]:
        raise Refused(f"{run['id']} is already {run['ended']}. Start a new run.")


def take_seat(project: Project, tx: Transaction, run_id: str, caller: Caller) -> Run:
    """Give this session the seats that a session fills. Whoever held them is refused from now on."""
    run = lookup.named(tx, run_id)
    if caller.id in run["critics"]:
        raise Refused(f"You have reviewed {run['id']}, so you cannot take its author's seats.")
    return record(
        project, tx, run["id"], [("held", {"session": caller.id})] if run["holder"] != caller.id else []
    )


def take_over(project: Project, caller: Caller, run_id: str) -> Run:
    """A claimed review round if there is one and the caller is no author; otherwise the author's seats."""
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        _require_live(run)
        if run["claim"] and caller.id not in run["holders"]:
            return record(project, tx, run["id"], [("claimed", {"session": caller.id})])
        return take_seat(project, tx, run_id, caller)


def _reseated(project: Project, run: Run, wishes: "Wishes", live: bool) -> Iterator[Fact]:
    from graphcycle.app import config, seating

    settings, named = config.load(project.root), wishes.agents()
    seating.require_seatable(run["id"], run["seats"], wishes)
    if "critic" in named:
        named |= lens_agents(named["critic"], named, ())
    waits = any(not is_critic(job) for job in session_jobs(run))
    for name, seat in run["seats"].items():
        agent = named.get(name, seat["agent"])
        if agent == SESSION and name in ("writer", "arbiter") and waits and not live:
            agent = seating.stand_in(settings, name)
        if agent == seat["agent"]:
            new = cast(Seat, {**seat, **wishes.tuned(name)})
        else:
            new = seating.seat(settings, name, agent, wishes)
            seating.require_ready({name: new}, project.root)
        if new != seat:
            yield "seated", {"seat": name, "as": new}


def resume(
    project: Project, caller: Caller, run_id: str, wishes: "Wishes | None" = None, live: bool = False
) -> Run:
    """Restart the driver, and end a pause.

    A `live` session takes the session's seats, unless it has had them and lost them. With `wishes` and
    no live session, an agent stands in for one that the run is waiting on.
    """
    run = lookup.named(project.journal, run_id)
    if run["ended"] == "done":
        return run
    _require_live(run)
    seated = list(_reseated(project, run, wishes, live)) if wishes is not None else []
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        moved = {data["seat"] for _, data in seated}
        retried = [
            name
            for name, failures in run["failures"].items()
            if failures[-1]["kind"] == "limit" or failures[-1]["seat"] in moved
        ]
        facts = [*seated, *([("retried", {"jobs": retried})] if retried else [])]
        awaits_critic = any(map(is_critic, session_jobs(run)))
        if live and caller.id not in (*run["holders"], *run["critics"]) and not awaits_critic:
            facts.append(("held", {"session": caller.id}))
        return record(project, tx, run["id"], facts)


def cancel(project: Project, caller: Caller, run_id: str) -> Run:
    """Files and commits stay as they are. Returns once the run's processes have gone."""
    from graphcycle.app.runs import session_files

    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        if run["ended"] == "done" and proof.is_over(run):
            _require_live(run)
        if run["ended"] != "cancelled":
            run = record(project, tx, run["id"], [("cancelled", {"by": caller.id})])
    deadline = time.monotonic() + STOP_SECONDS
    while locks.is_held(lookup.driver_lock(project, run["id"])) and time.monotonic() < deadline:
        time.sleep(0.01)
    session_files.forget(project, run)
    return run


def override(
    project: Project,
    caller: Caller,
    run_id: str,
    finding_id: str,
    ruling: str,
    reason: str,
    seen: int | None = None,
) -> Run:
    """`ruling` is `withdrawn`, `valid`, `deferred` or a severity. The caller has `seen` that many notes."""
    if not caller.human:
        raise Refused("Only a human can override a finding.")
    if not inputs.within_limit(reason, "The reason").strip():
        raise Refused("An override needs a reason.")
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        if not proof.takes_overrides(run):
            raise Refused(f"{run['id']} is already {proof.verdict(run) or run['ended']}. Start a new run.")
        finding = next((each for each in run["findings"] if each["id"] == finding_id.upper()), None)
        if finding is None:
            raise Refused(
                f"{run['id']} has no finding {finding_id}. It has: "
                f"{', '.join(findings.ids(run['findings'])) or 'none'}."
            )
        if seen not in (None, len(finding["history"])):
            raise Conflict(f"{finding['id']} has changed in the meantime. Read it again, then retry.")
        return record(project, tx, run["id"], [findings.overridden(finding, ruling, reason.strip())])


def restore(project: Project, run: Run, number: int) -> str | None:
    """Bring back a checkpoint's files, as a new commit. None if they are already there."""
    if run["mode"] not in WRITE_MODES or not 1 <= number <= len(run["checkpoints"]):
        raise Refused(
            f"{run['id']} has {len(run['checkpoints'])} checkpoints. "
            f"`graphcycle show {run['id']}` lists them."
        )
    writing = lookup.latest(project.journal, f"writing:{run['root']}")
    if writing and locks.is_held(lookup.driver_lock(project, writing["id"])):
        raise Refused(f"{writing['id']} is working in this tree. Wait until it stops, or cancel it.")
    return checkpoints.restore(
        repos.repo_of(project, run), str(run["branch"]), run["checkpoints"][number - 1]["commit"]
    )
