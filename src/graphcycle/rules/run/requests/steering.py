"""Cancelling, resuming, taking a seat, and overriding a finding."""

from collections.abc import Mapping
from typing import cast

from graphcycle.errors import Conflict, Refused
from graphcycle.rules import questions
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.questions import Question, Signed
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.facts import Held, Postponed, Retried, RunFact, Seated
from graphcycle.rules.run.findings import Override
from graphcycle.rules.run.jobs import SeatJob, SeatStep, is_critic
from graphcycle.rules.run.replies import Severity
from graphcycle.rules.run.seats import Seat
from graphcycle.rules.run.shapes import Claim
from graphcycle.rules.run.state import Run, awaits_live_critic, job_for, session_jobs


def require_live(run: Run) -> None:
    if run["ended"]:
        raise Refused(f"{run['id']} is already {run['ended']}. Start a new run.")


def answer(question: Question, choice: str | None, text: str, by: str) -> list[RunFact]:
    """A run's questions are made with `stops.option`, so they carry only a run's facts."""
    return cast(list[RunFact], questions.answer(question, choice, text, by))


def cancelled(by: str, why: str = "") -> RunFact:
    return ("cancelled", Signed(by=by, text=why) if why else Signed(by=by))


def cancel(run: Run, caller: Caller) -> list[RunFact]:
    if run["ended"] == "cancelled":
        return []
    if proof.is_over(run):
        require_live(run)
    return [cancelled(caller.id)]


def take_seat(run: Run, caller: Caller) -> list[RunFact]:
    """Give this session the seats that a session fills. Whoever held them is refused from now on."""
    if caller.id in run["critics"]:
        raise Refused(f"You have reviewed {run['id']}, so you cannot take its author's seats.")
    return [] if run["holder"] == caller.id else [("held", Held(session=caller.id))]


def take_over(run: Run, caller: Caller) -> list[RunFact]:
    """A claimed review round if there is one and the caller is no author; otherwise the author's seats."""
    require_live(run)
    if run["claim"] and caller.id not in run["holders"]:
        return [("claimed", Claim(session=caller.id, job=None))]
    return take_seat(run, caller)


def resume(run: Run, caller: Caller, new_seats: Mapping[str, Seat], live: bool) -> list[RunFact]:
    """End a pause. A `live` session takes the session's seats, unless it has had them and lost them."""
    facts: list[RunFact] = []
    for name, seat in new_seats.items():
        seated: Seated = {"seat": name, "as": seat}
        facts.append(("seated", seated))
    retried = [
        name
        for name, failures in run["failures"].items()
        if failures[-1]["kind"] == "limit" or failures[-1]["seat"] in new_seats
    ]
    if retried:
        facts.append(("retried", Retried(jobs=retried)))
    if run["not_before"] and new_seats:
        facts.append(("postponed", Postponed(until=None)))
    if live and caller.id not in (*run["holders"], *run["critics"]) and not awaits_live_critic(run):
        facts.append(("held", Held(session=caller.id)))
    return facts


def override(
    run: Run, caller: Caller, finding_id: str, ruling: Override | Severity, reason: str, seen: int | None
) -> RunFact:
    """The caller has `seen` that many notes on the finding."""
    require_human(caller, "override a finding")
    if not reason.strip():
        raise Refused("An override needs a reason.")
    if not proof.takes_overrides(run):
        raise Refused(f"{run['id']} is already {proof.verdict(run) or run['ended']}. Start a new run.")
    finding = next((finding for finding in run["findings"] if finding["id"] == finding_id.upper()), None)
    if finding is None:
        known = ", ".join(findings.ids(run["findings"])) or "none"
        raise Refused(f"{run['id']} has no finding {finding_id}. It has: {known}.")
    if seen not in (None, len(finding["history"])):
        raise Conflict(f"{finding['id']} has changed in the meantime. Read it again, then retry.")
    return findings.overridden(finding, ruling, reason.strip())


def require_job(run: Run, caller: Caller, step: SeatStep | None = None) -> SeatJob:
    """The step that waits for this session. Refused, with the reason, if none does."""
    job, waiting = job_for(run, caller.id), session_jobs(run)
    if job and step in (None, job["step"]):
        return job
    if job or not waiting:
        raise Refused(
            f"{run['id']} is at {run['node']}, with no {step or 'session'} step waiting. "
            "`run_status` says what is next."
        )
    if not is_critic(waiting[0]):
        raise Refused(f"Another session holds that seat in {run['id']}. `run_control` can take it over.")
    if caller.id in run["holders"]:
        raise Refused(f"The author of {run['id']} cannot be its critic. Another session must call `step`.")
    raise Refused(
        f"Another session has claimed this round of {run['id']}. If it is gone, `run_control` can take over."
    )


def is_unclaimed(run: Run, job: SeatJob) -> bool:
    """Each part of a large change is claimed anew, or a reply could approve a part never received."""
    return is_critic(job) and (run["claim"] is None or run["claim"]["job"] != job["name"])
