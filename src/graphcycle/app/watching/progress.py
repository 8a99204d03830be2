"""One line on a run under way: what is being done, how long it has taken and what it has cost."""

import time

from graphcycle.app.project import Project
from graphcycle.app.watching.log import Entry, Log
from graphcycle.rules.lengths import clipped, counted
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import Job
from graphcycle.rules.run.state import Run

TICK_SECONDS = 30
"""While nothing happens, the line changes this often."""
_NAMES = {
    "baseline": "gate, on the untouched tree",
    "base_tests": "tests, on the untouched tree",
    "inspect": "scope",
    "look": "verify",
    "probe": "probes",
}


def name_of(job: Job) -> str:
    return _NAMES.get(job["step"], job["step"])


def who_does(run: Run, job: Job) -> str:
    return run["seats"][job["seat"]]["agent"] if job["seat"] else ""


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _latest(project: Project, run: Run) -> list[tuple[Job, Entry | None]]:
    recent = Log(project, run["id"]).recent() if run["jobs"] else []
    entries = {(entry.visit, entry.job): entry for entry in recent}
    return [(job, entries.get((job["visit"], job["name"]))) for job in run["jobs"]]


def is_waiting_for_a_provider(project: Project, run: Run) -> bool:
    return any(entry and entry.kind == "waits" for _, entry in _latest(project, run))


def _doing(run: Run, job: Job, entry: Entry | None) -> str:
    words = entry.words.strip().partition("\n")[0] if entry and entry.kind in ("does", "waits") else ""
    details = ", ".join(filter(None, (who_does(run, job), clipped(words, 100))))
    return f"{name_of(job)} ({details})" if details else name_of(job)


def line(project: Project, run: Run) -> str:
    latest, cost = _latest(project, run), proof.cost(run)
    news = max([run["updated_at"], *(entry.at for _, entry in latest if entry)])
    quiet = max(0, time.time() - news) // TICK_SECONDS * TICK_SECONDS
    spent = [duration(news + quiet - run["started_at"]), counted(cost["calls"], "call")]
    spent += [f"{cost['tokens']:,} tokens"] if cost["tokens"] else []
    spent += [f"${cost['usd']:.2f}"] if cost["usd"] else []
    now = ", ".join(_doing(run, job, entry) for job, entry in latest) or run["node"]
    return f"{run['id']}: {now} · {', '.join(spent)}"
