"""A call costs money from its start, and is recorded only at its end. A note covers the time between."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from graphcycle.agents.exchange import Outcome
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.stash import Note
from graphcycle.rules.calls import Call, failure, unmeasured
from graphcycle.rules.run.facts import Finished, RunFact
from graphcycle.rules.run.jobs import Job, with_seats
from graphcycle.rules.run.state import Run, driver_jobs


class CallNote(TypedDict):
    id: str
    occasion: str
    cut_short: int
    outcome: Outcome | None


class Tab(NamedTuple):
    note: Note
    occasion: str
    """A reply is used again only for the same occasion."""
    recorded: Sequence[Call]


def for_job(project: Project, run: Run, job: Job) -> Tab:
    occasion = [job, run["seats"].get(job["seat"]), len(run["failures"].get(job["name"], ()))]
    return Tab(project.journal.note(run["id"], job["name"]), json.dumps(occasion), run["calls"])


def _unrecorded(tab: Tab) -> CallNote | None:
    noted: CallNote | None = json.loads(tab.note.read() or b"null")
    return (
        noted
        if noted and not any("id" in call and call["id"] == noted["id"] for call in tab.recorded)
        else None
    )


def given_up(project: Project, run: Run) -> list[RunFact]:
    """The calls that died with the driver of a run that nobody will resume."""
    facts: list[RunFact] = []
    for job in with_seats(driver_jobs(run)):
        if noted := _unrecorded(for_job(project, run, job)):
            agent = run["seats"][job["seat"]]["agent"]
            call: Call = {**unmeasured(agent, agent), "id": noted["id"], "cut_short": noted["cut_short"]}
            facts.append(
                ("finished", Finished(job=job, call=call, failure=failure("error", "Its driver died.")))
            )
    return facts


def once(tab: Tab, make_call: Callable[[], Outcome]) -> tuple[Outcome, CallNote]:
    """The reply that a killed process had got, or else a new one, which carries the count of the lost."""
    earlier = _unrecorded(tab)
    if earlier and earlier["outcome"] and earlier["occasion"] == tab.occasion:
        return earlier["outcome"], earlier
    cut_short = earlier["cut_short"] + 1 if earlier else 0
    noted = CallNote(id=os.urandom(6).hex(), occasion=tab.occasion, cut_short=cut_short, outcome=None)
    tab.note.write(json.dumps(noted).encode())
    outcome = make_call()
    if not outcome["failure"]:
        # A reply in hand is worth more than its spare copy.
        with suppress(OSError, Refused, RecursionError):
            tab.note.write(json.dumps({**noted, "outcome": outcome}).encode())
    return outcome, noted
