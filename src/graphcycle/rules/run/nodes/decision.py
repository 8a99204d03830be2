"""What a node's rule can decide."""

from typing import NamedTuple

from graphcycle.rules.events import Fact
from graphcycle.rules.questions import Question
from graphcycle.rules.run import findings, table
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.state import Job, Run

REVISIT: Fact = ("revisited", {})
"""Start the node afresh, forgetting this visit's results."""


class Decision(NamedTuple):
    facts: tuple[Fact, ...] = ()
    question: Question | None = None
    jobs: tuple[Job, ...] = ()


def moved(run: Run, outcome: str) -> Fact:
    return table.move(run["mode"], run["node"], outcome)


def go(run: Run, outcome: str, *facts: Fact) -> Decision:
    return Decision(facts=(*facts, moved(run, outcome)))


def stay(*facts: Fact) -> Decision:
    return Decision(facts=facts)


def ask(question: Question) -> Decision:
    return Decision(question=question)


def do(*jobs: Job) -> Decision:
    return Decision(jobs=jobs)


def job(
    run: Run, step: str, seat: str = "", about: list[Finding] | None = None, name: str = "", **given: object
) -> Job:
    ids = findings.ids(about or ())
    return {
        "name": name or step,
        "step": step,
        "seat": seat,
        "visit": run["visit"],
        "ids": ids,
        "given": given,
    }


def record(**fields: object) -> Fact:
    return ("recorded", {"fields": fields})


def configure(**settings: object) -> Fact:
    return ("configured", {"settings": settings})


def witness(run: Run, what: str, **details: object) -> Fact:
    return ("witnessed", {"what": what, "tree": run["tree"], **details})
