"""What a node's rule can decide."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import Question
from graphcycle.rules.run import findings, table
from graphcycle.rules.run.facts import Configured, RunFact
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.jobs import NOTHING_GIVEN, EngineJob, EngineStep, Given, Job, SeatJob, SeatStep
from graphcycle.rules.run.shapes import ChecksEvidence, SettingsChange
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.steps import STEPS
from graphcycle.rules.run.table import Outcome

REVISIT: RunFact = ("revisited", Nothing())
"""Start the node afresh, forgetting this visit's results."""
EDITED_OUTSIDE: RunFact = ("edited_outside", Nothing())


class Decision(NamedTuple):
    facts: tuple[RunFact, ...] = ()
    question: Question | None = None
    jobs: tuple[Job, ...] = ()


def moved(run: Run, outcome: Outcome) -> RunFact:
    return table.move(run["mode"], run["node"], outcome)


def go(run: Run, outcome: Outcome, *facts: RunFact) -> Decision:
    return Decision(facts=(*facts, moved(run, outcome)))


def stay(*facts: RunFact) -> Decision:
    return Decision(facts=facts)


def ask(question: Question) -> Decision:
    return Decision(question=question)


def do(*jobs: Job) -> Decision:
    return Decision(jobs=jobs)


def seat_job(
    run: Run, step: SeatStep, about: Sequence[Finding] = (), given: Given = NOTHING_GIVEN
) -> SeatJob:
    seat = STEPS[step].seat
    return SeatJob(name=step, step=step, seat=seat, visit=run["visit"], ids=findings.ids(about), given=given)


def engine_job(
    run: Run, step: EngineStep, about: Sequence[Finding] = (), given: Given = NOTHING_GIVEN
) -> EngineJob:
    return EngineJob(name=step, step=step, seat="", visit=run["visit"], ids=findings.ids(about), given=given)


def configure(**settings: Unpack[SettingsChange]) -> RunFact:
    return ("configured", Configured(settings=settings))


def witness_checks(run: Run, what: Literal["gate", "tests"], results: list[CheckResult]) -> RunFact:
    return ("witnessed", ChecksEvidence(what=what, tree=run["tree"], visit=run["visit"], results=results))
