"""What happens next in a run: the node's rule, under the limits that hold at every node."""

from collections.abc import Callable

from graphcycle.rules import questions
from graphcycle.rules.calls import exhausted
from graphcycle.rules.run import proof
from graphcycle.rules.run.facts import RunFact, Scheduled
from graphcycle.rules.run.jobs import EngineStep, with_seats
from graphcycle.rules.run.nodes import judging, planning, reviewing, stops, writing
from graphcycle.rules.run.nodes.decision import Decision, ask, do, engine_job, probe_job
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import Node

RULES: dict[Node, Callable[[Run], Decision]] = {
    "preflight": writing.preflight,
    "spec": writing.spec,
    "write": writing.write,
    "gate": writing.gate,
    "checkpoint": writing.checkpoint,
    "critique": reviewing.critique,
    "merge": reviewing.merge,
    "challenge": reviewing.challenge,
    "classify": judging.classify,
    "triage": judging.triage,
    "rebut": judging.rebut,
    "verify": judging.verify,
    "freeze": planning.freeze,
    "draft": planning.draft,
    "publish": planning.publish,
}
NEED_THE_ENVIRONMENT: tuple[EngineStep, ...] = ("gate", "tests", "reproduce")
MOST_DERIVATIONS = 200
"""How often the rules may be asked in one transaction. Sound rules come to rest within a few dozen."""


def decide(run: Run) -> Decision:
    decision = RULES[run["node"]](run)
    # A refactor has no spec node, and the sandbox can be given up after it.
    if decision.jobs and run["node"] != "preflight" and writing.awaits_approval(run):
        return ask(stops.approve_spec(run))
    if run["environment"] is None and any(job["step"] in NEED_THE_ENVIRONMENT for job in decision.jobs):
        decision = do(engine_job(run, "capture"))
    for job in decision.jobs:
        failures = run["failures"].get(job["name"], [])
        if exhausted(failures):
            return ask(stops.failed_job(run, job, failures))
    paid = [job for job in with_seats(decision.jobs) if run["seats"][job["seat"]]["agent"] != SESSION]
    if paid and run["not_before"]:
        return do(engine_job(run, "wait"))
    cost, settings = proof.cost(run), run["settings"]
    if paid and (cost["calls"] + len(paid) > settings["calls"] or cost["usd"] >= settings["spend"]):
        return ask(stops.budget(run, len(paid)))
    return decision


def next_facts(run: Run) -> list[RunFact]:
    """What to append now. Empty once the run has ended or is waiting on its jobs or a human."""
    waiting = questions.still_open(run["questions"])
    causes = [question["cause"] for question in waiting]
    held_by_agent = questions.FROM_AGENT in causes and not run["ended"]
    decision = Decision() if run["ended"] or held_by_agent else decide(run)
    cause = decision.question["cause"] if decision.question else None
    facts: list[RunFact] = []
    if not held_by_agent:
        facts += [questions.unasked(question) for question in waiting if question["cause"] != cause]
    if decision.facts:
        return [*facts, *decision.facts]
    jobs = list(decision.jobs)
    if not run["ended"] and (probes := probe_job(run)) and probes not in jobs:
        jobs.append(probes)
    if jobs != run["jobs"]:
        facts.append(("scheduled", Scheduled(jobs=jobs)))
    if decision.question and cause not in causes:
        facts.append(questions.asked(decision.question))
    return facts
