"""What happens next in a run: the node's rule, under the limits that hold at every node."""

from collections.abc import Callable

from graphcycle.rules import questions
from graphcycle.rules.events import Fact, Json
from graphcycle.rules.run import proof
from graphcycle.rules.run.nodes import judging, planning, reviewing, stops, writing
from graphcycle.rules.run.nodes.decision import Decision, ask
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.state import Run

RULES: dict[str, Callable[[Run], Decision]] = {
    rule.__name__: rule
    for rule in (
        *(writing.preflight, writing.spec, writing.write, writing.gate, writing.checkpoint),
        *(reviewing.critique, reviewing.merge, reviewing.challenge),
        *(judging.classify, judging.triage, judging.rebut, judging.verify),
        *(planning.freeze, planning.draft, planning.publish),
    )
}
# An invalid reply gets one repair, and these other failures one retry. The rest would only fail again.
_WORTH_A_RETRY = ("invalid", "transient", "timeout", "empty", "error")


def exhausted(failures: list[Json]) -> bool:
    return len(failures) > 1 or any(each["kind"] not in _WORTH_A_RETRY for each in failures)


def decide(run: Run) -> Decision:
    decision = RULES[run["node"]](run)
    # A refactor has no spec node, and the sandbox can be given up after it.
    if decision.jobs and run["node"] != "preflight" and writing.awaits_approval(run):
        return ask(stops.approve_spec(run))
    for job in decision.jobs:
        failures = run["failures"].get(job["name"], [])
        if exhausted(failures):
            return ask(stops.failed_job(run, job, failures))
    paid = sum(run["seats"][job["seat"]]["agent"] != SESSION for job in decision.jobs if job["seat"])
    cost, settings = proof.cost(run), run["settings"]
    if paid and (cost["calls"] + paid > settings["calls"] or cost["usd"] >= settings["spend"]):
        return ask(stops.budget(run, paid))
    return decision


def next_facts(run: Run) -> list[Fact]:
    """What to append now. Empty once the run has ended or is waiting on its jobs or a human."""
    waiting = questions.still_open(run["questions"])
    from_agents = [each for each in waiting if each["cause"] == questions.FROM_AGENT and not run["ended"]]
    decision = Decision() if run["ended"] or from_agents else decide(run)
    cause = decision.question and decision.question["cause"]
    stale = [each for each in waiting if each["cause"] != cause and not from_agents]
    facts: list[Fact] = [("unasked", {"question": each["id"]}) for each in stale]
    if decision.facts:
        return [*facts, *decision.facts]
    if list(decision.jobs) != run["jobs"]:
        facts.append(("scheduled", {"jobs": list(decision.jobs)}))
    if decision.question and all(each["cause"] != cause for each in waiting):
        facts.append(("asked", {"question": decision.question}))
    return facts
