"""A run's state, and whose turn it is."""

from typing import Literal

from graphcycle.rules.calls import Call, Failure, Thread, limit_end
from graphcycle.rules.checks import Waiver
from graphcycle.rules.experiments import Reproduction
from graphcycle.rules.identity import far_path
from graphcycle.rules.questions import Question, still_open
from graphcycle.rules.run.facts import Opening
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.jobs import EngineStep, Job, Results, SeatJob, SeatStep, is_critic, with_seats
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.shapes import Checkpoint, Claim, Evidence, Kept, Probing, Published, Written
from graphcycle.rules.run.table import Node

RunState = Literal["running", "waiting", "needs_human", "paused", "interrupted", "done", "cancelled"]
"""As users are told it. `waiting` is for a session, and `interrupted` means that the driver has died."""

PAUSE = "usage limit"
"""The cause of the one question that shows as `paused`."""


class SeatCall(Call):
    step: SeatStep | EngineStep
    seat: str
    ok: bool
    edited: bool
    """Whether it changed the tree."""


class JobFailure(Failure):
    seat: str


class Run(Opening):
    id: str
    machine: str
    """Where it runs, in a shared journal."""
    far: bool
    """Whether it is being read by another machine. It is stored as False."""
    node: Node
    visit: int
    jobs: list[Job]
    results: Results
    failures: dict[str, list[JobFailure]]
    """Of this visit, by the job's name."""
    not_before: int | None
    """No agent is called until this Unix time, at which a usage limit ends."""
    claim: Claim | None
    critics: list[str]
    """Every session that has claimed a round."""
    submitted: dict[str, str]
    """The hash of each session's last reply."""
    threads: dict[str, Thread | None]
    spec_hash: str | None
    intent: dict[str, str]
    """What the author says that the change is for, by where it was said."""
    focus: str
    """What the author's side wants a write run's critic to look at most."""
    written: Written | None
    summaries: list[str]
    """What the writer said of each of its turns."""
    in_place: str | None
    """Why checks run in the work tree itself, if they cannot in a trial tree."""
    evidence: Evidence
    probing: Probing | None
    reproductions: dict[str, list[Reproduction]]
    """By the finding's id, oldest first."""
    failed: list[list[str]]
    """Each tree and command that has failed, by which a later pass is known to be flaky."""
    classified: list[list[str]]
    waivers: dict[str, Waiver]
    gate_failures: int
    """How many of the writer's tries in a row have failed the gate."""
    round: int
    voided: int
    """How many reviews in a row were of a tree that changed under them."""
    lensed: bool
    checkpoints: list[Checkpoint]
    kept: list[Kept]
    findings: list[Finding]
    questions: list[Question]
    calls: list[SeatCall]
    published: Published | None
    ended: Literal["done", "cancelled"] | None
    started_at: float
    updated_at: float
    seq: int


def limit_ends_at(run: Run) -> float | None:
    """For a paused run."""
    waiting = still_open(run["questions"])
    if not waiting or any(question["cause"] != PAUSE for question in waiting):
        return None
    return limit_end([failures[-1] for failures in run["failures"].values()], waiting[0]["asked_at"])


def last_written(run: Run) -> str | None:
    return run["written"]["tree"] if run["written"] else None


def users_files(run: Run) -> list[str]:
    """Those that were edited outside a writer's call."""
    return sorted({path for kept in run["kept"] if kept["what"] == "edits" for path in kept["paths"]})


def just_locked(run: Run) -> list[str]:
    """The lock files that the engine has updated, if no one has written since."""
    written = run["written"]
    return written["locked"] if written and "locked" in written and written["tree"] == run["tree"] else []


def session_jobs(run: Run) -> list[SeatJob]:
    return [job for job in with_seats(run["jobs"]) if run["seats"][job["seat"]]["agent"] == SESSION]


def driver_jobs(run: Run) -> list[Job]:
    sessions = session_jobs(run)
    return [job for job in run["jobs"] if job not in sessions]


def awaits_live_critic(run: Run) -> bool:
    return any(is_critic(job) for job in session_jobs(run))


def job_for(run: Run, session: str) -> SeatJob | None:
    """The step that this session may take. A session that has held the author's seats is never the critic."""
    claimant = run["claim"]["session"] if run["claim"] else session
    may_review = session == claimant and session not in run["holders"]
    may_author = session == run["holder"]
    return next((job for job in session_jobs(run) if (may_review if is_critic(job) else may_author)), None)


def seen_from(run: Run, machine: str) -> Run:
    if run["machine"] == machine:
        return run
    root, origin = (far_path(run["machine"], path) for path in (run["root"], run["origin"]))
    return {**run, "far": True, "root": root, "origin": origin, "environment": None}
