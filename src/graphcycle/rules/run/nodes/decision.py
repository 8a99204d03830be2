"""What a node's rule can decide."""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.events import Nothing
from graphcycle.rules.experiments import Experiments
from graphcycle.rules.questions import Question
from graphcycle.rules.run import findings, proof, table
from graphcycle.rules.run.facts import Configured, RunFact
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.jobs import NOTHING_GIVEN, EngineJob, EngineStep, Given, Job, SeatJob, SeatStep
from graphcycle.rules.run.nodes.experiment_problems import is_shown
from graphcycle.rules.run.shapes import ChecksEvidence, EvidenceKind, SettingsChange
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


def probe_job(run: Run) -> EngineJob | None:
    """It belongs to the tests that it follows, and so goes on while the run moves from node to node."""
    tests, found = proof.checked(run, "tests"), proof.experiments(run)
    if not (tests and found and run["settings"]["probe_seconds"] and found["code_changed"]):
        return None
    if (run["probing"] and run["probing"]["visit"] == tests["visit"]) or not is_shown(found):
        return None
    return {**engine_job(run, "probe"), "visit": tests["visit"]}


def configure(**settings: Unpack[SettingsChange]) -> RunFact:
    return ("configured", Configured(settings=settings))


def witness_gate(run: Run, results: list[CheckResult]) -> RunFact:
    evidence = ChecksEvidence(
        what="gate", tree=run["tree"], visit=run["visit"], results=results, experiments=None
    )
    return ("witnessed", evidence)


def witness_tests(run: Run, found: Experiments) -> RunFact:
    evidence = ChecksEvidence(
        what="tests", tree=run["tree"], visit=run["visit"], results=found["results"], experiments=found
    )
    return ("witnessed", evidence)


def is_witnessed(run: Run, what: EvidenceKind) -> bool:
    """In this visit."""
    evidence = run["evidence"][what]
    return evidence is not None and evidence["visit"] == run["visit"]
