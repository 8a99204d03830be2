"""A live session in a seat: claiming a step, and submitting its reply."""

import json

from graphcycle.app import lookup
from graphcycle.app.commit_run import record
from graphcycle.app.inputs import digest
from graphcycle.app.paid_call import require_fit
from graphcycle.app.project import Project
from graphcycle.app.runs import agent_jobs, repos, safekeeping, session_files
from graphcycle.app.runs.shapes import Handout
from graphcycle.errors import Refused
from graphcycle.rules.calls import unmeasured
from graphcycle.rules.events import Json
from graphcycle.rules.identity import Caller
from graphcycle.rules.run import labels, proof
from graphcycle.rules.run.facts import Finished, Salvaged
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.jobs import SeatJob, SeatStep
from graphcycle.rules.run.replies import Heard, WritersAnswer
from graphcycle.rules.run.requests.steering import is_unclaimed, require_job
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.shapes import Claim
from graphcycle.rules.run.state import Run, awaits_live_critic, job_for
from graphcycle.rules.run.steps import STEPS, reading
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import private
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets.masking import masked
from graphcycle.workspace.versions.snapshot import snapshot


def find_step(project: Project, caller: Caller, name: str | None) -> Run | None:
    """A run in which a step waits that this session may take."""
    journal = project.journal
    runs = (
        [lookup.named(journal, name)]
        if name
        else journal.find(RUN, labels.step_for(caller.id)) + journal.find(RUN, labels.AWAITS_LIVE_CRITIC)
    )
    return next((run for run in runs if job_for(run, caller.id)), None)


def worth_waiting(project: Project, caller: Caller, name: str | None) -> Run | None:
    """The run in which this session expects a step, if any. Refused if the step there is another's."""
    run = (
        lookup.named(project.journal, name)
        if name
        else lookup.latest(project.journal, labels.of_session(caller.id))
    )
    if run is None or find_step(project, caller, name):
        return run
    if awaits_live_critic(run):
        require_job(run, caller)
    return run if name or not proof.is_over(run) else None


def step_or_end(project: Project, caller: Caller, name: str | None, followed: Run | None) -> Run | None:
    now = followed and lookup.named(project.journal, followed["id"])
    return find_step(project, caller, name) or (now if now and proof.is_over(now) else None)


@memory.for_one_job()
def claim(project: Project, caller: Caller, run_id: str) -> Handout:
    """Claiming again gives the same step, so a crash loses nothing."""
    with project.journal.write() as tx:
        run = lookup.named(tx, run_id)
        job = require_job(run, caller)
        if is_unclaimed(run, job):
            run = record(project, tx, run["id"], [("claimed", Claim(session=caller.id, job=job["name"]))])
    repo = repos.repo_of(project, run)
    text = masked(agent_jobs.prompt_for(repo, run, job, agent_jobs.material_for(repo, run, job)), repo.root)
    return {
        "step": STEPS[job["step"]].known_as,
        "prompt": session_files.fitted(project, run, text),
        "schema": dict(STEPS[job["step"]].schema),
        "cwd": str(session_files.lay_out(project, repo, run, job)),
        "open_findings": job["ids"],
    }


def _salvage(project: Project, run: Run, job: SeatJob, heard: Heard[object]) -> None:
    with project.journal.write() as tx:
        now = lookup.named(tx, run["id"])
        if job in now["jobs"] and (kept := agent_jobs.salvaged(now, job, heard)):
            record(project, tx, run["id"], [("salvaged", Salvaged(job=job, reply=kept))])


def _last_scheduled(project: Project, run: Run) -> float:
    return max(event.at for event in project.journal.events(RUN, run["id"]) if event.kind == "scheduled")


@memory.for_one_job()
def submit(project: Project, caller: Caller, run: Run, step: SeatStep | None, reply: Json) -> Run:
    """`step` is the one that the reply must be for, if the tool implies one."""
    sent = digest(json.dumps(reply, sort_keys=True))
    repeated = run["submitted"].get(caller.id) == sent
    try:
        job = require_job(run, caller, step)
        if is_unclaimed(run, job):
            raise Refused("Claim this step first: call `step` with no reply, and read what it gives you.")
        repo = repos.repo_of(project, run)
        cwd = session_files.folder(project, repo, run, job)
        schema = STEPS[job["step"]].schema
        read = reading.read(json.dumps(reply), schema)
        heard = Heard(agent=SESSION, reply=read, read=[], blind=False)
        began = _last_scheduled(project, run)
        try:
            require_fit(schema, read)
            result = agent_jobs.judge(
                repo, run, job, agent_jobs.material_for(repo, run, job), began, heard, cwd
            )
        except Refused as fault:
            if not repeated:
                _salvage(project, run, job, heard)
            raise Refused(f"Not accepted: {fault}. Put that right, and send it again.") from None
    except Refused:
        if repeated:
            return run
        raise
    is_blocked = isinstance(read, dict) and read.get("blocked")
    unchanged = safekeeping.tree_in(result) == run["tree"] and not is_blocked
    if repeated and unchanged and (job["ids"] or proof.failed_checks(run, "gate")):
        return run
    call = unmeasured(SESSION, f"{caller.host} session")
    finished = Finished(job=job, result=result, call=call, by=caller.id, digest=sent)
    if run["mode"] in WRITE_MODES and job["step"] in ("write", "triage"):
        private.note_made(repo, int(began * 1e9))
    finished["kept"] = safekeeping.after(repo, run, finished)
    with project.journal.write() as tx:
        now = lookup.named(tx, run["id"])
        if now["submitted"].get(caller.id) == sent and job not in now["jobs"]:
            return now
        if require_job(now, caller, step) != job:
            raise Refused(f"{run['id']} has moved on meanwhile. `run_status` says what is next.")
        run = record(project, tx, run["id"], [("finished", finished)])
    session_files.forget(project, run)
    return run


def writing(project: Project, caller: Caller, name: str | None) -> Run | None:
    """The named run if it writes code; else such a run in which this session is the writer.

    One that has ended says nothing about later edits.
    """
    if not name:
        own = (
            run
            for run in project.journal.find(RUN, labels.live_of_session(caller.id))
            if run["mode"] in WRITE_MODES
        )
        return next((run for run in own if run["seats"]["writer"]["agent"] == SESSION), None)
    run = lookup.named(project.journal, name)
    if run["mode"] not in WRITE_MODES:
        return None
    return None if run["ended"] and snapshot(repos.seen_by(project, run)).tree != run["tree"] else run


def finish_writing(
    project: Project, caller: Caller, run: Run, answers: list[WritersAnswer] | None, blocked: str | None
) -> Run:
    """With no answers, the session claims to have fixed every finding."""
    job = job_for(run, caller.id)
    if answers is None:
        answers = [{"id": id, "action": "fixed", "note": ""} for id in (job["ids"] if job else ())]
    return submit(project, caller, run, "write", {"summary": "", "answers": answers, "blocked": blocked})
