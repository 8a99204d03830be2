"""From findings to a verdict: classify, triage, rebut and verify."""

from graphcycle.rules.run import findings, proof, repros
from graphcycle.rules.run.facts import Classified
from graphcycle.rules.run.nodes import check_stops, ledger_entries, stops
from graphcycle.rules.run.nodes.decision import (
    EDITED_OUTSIDE,
    REVISIT,
    Decision,
    ask,
    do,
    engine_job,
    go,
    probe_job,
    seat_job,
    stay,
    witness_tests,
)
from graphcycle.rules.run.nodes.reviewing import unclassified
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.state import Run


def classify(run: Run) -> Decision:
    if not (heard := run["results"]["classify"]):
        return do(seat_job(run, "classify"))
    cause, reason, failures = heard["reply"]["cause"], heard["reply"]["reason"], unclassified(run)
    # The writer cannot mend the environment; verify puts those failures to the human.
    mendable = [] if cause == "environment" else failures
    raised = (ledger_entries.test_finding(result, f"{cause}: {reason}", "triage") for result in mendable)
    pairs = [[run["tree"], result["command"]] for result in failures]
    return go(
        run, "classified", ("classified", Classified(failures=pairs, cause=cause, reason=reason)), *raised
    )


def _own_work(run: Run, arbiter: str) -> bool:
    if arbiter != SESSION:
        return arbiter in proof.writers(run)
    a_session_wrote = any(name.endswith(f" {SESSION}") for name in proof.writers(run))
    return a_session_wrote or run["edited"] or run["mode"] == "review"


def triage(run: Run) -> Decision:
    ledger = run["findings"]
    if runnable := repros.untried(run):
        return do(engine_job(run, "reproduce", runnable))
    if unruled := findings.at(ledger, "triage"):
        if not (triaged := run["results"]["triage"]):
            return do(seat_job(run, "triage", unruled))
        if triaged["changed"] and not run["edited"]:
            return stay(EDITED_OUTSIDE)
        rulings = {ruling["id"]: ruling for ruling in triaged["reply"]["rulings"]}
        own_work = _own_work(run, triaged["agent"])
        facts = (
            findings.ruled(finding, ruling["ruling"], ruling["reason"], own_work)
            for finding in unruled
            if (ruling := rulings.get(finding["id"]))
        )
        return stay(*facts, REVISIT)
    if findings.at(ledger, "rebut", "review"):
        return go(run, "debatable")
    if stuck := findings.at(ledger, "human"):
        return ask(stops.deadlock(stuck[0]))
    valid = findings.at(ledger, "fix")
    if not valid or run["mode"] == "review":
        return go(run, "settled")
    if run["round"] >= run["settings"]["passes"]:
        return ask(stops.pass_cap(run, valid))
    return go(run, "valid")


def rebut(run: Run) -> Decision:
    debated = findings.at(run["findings"], "rebut", "review")
    if heard := run["results"]["rebut"]:
        return go(run, "answered", *ledger_entries.rebuttal(run, heard["reply"], debated))
    return do(seat_job(run, "rebut", debated)) if debated else go(run, "answered")


def verify(run: Run) -> Decision:
    if probes := probe_job(run):
        # The receipt names what they find. Files may change meanwhile, so the look comes after.
        return do(probes)
    if not (looked := run["results"]["look"]):
        return do(engine_job(run, "look"))
    is_committed = looked["committed"] == run["tree"] or run["next_branch"]
    if looked["tree"] != run["tree"] or not is_committed:
        return go(run, "tree changed")
    if findings.still_open(run["findings"]):
        return go(run, "findings")
    if proof.is_empty(run):
        return ask(stops.empty_change(run))
    if not (tests := proof.experiments(run)):
        if not (ran := run["results"]["tests"]):
            return do(engine_job(run, "tests"))
        return stay(witness_tests(run, ran), *ledger_entries.of_engine(run, ran), REVISIT)
    if unclassified(run):
        return go(run, "tests failed")
    if left := proof.unproven(run, tests["results"]):
        problem = f"Its outcome is {proof.standing(run, left[0])}."
        return ask(
            check_stops.unproven_test(run, left[0], ledger_entries.test_finding(left[0], problem, "fix"))
        )
    if run["settings"]["elevated"] == "on" and not proof.reviewed(run, "challenge"):
        return go(run, "elevated")
    return go(run, "tree changed" if proof.gaps(run) else "proven")
