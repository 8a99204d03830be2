"""From findings to a verdict: classify, triage, rebut and verify."""

from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.nodes import reading, stops
from graphcycle.rules.run.nodes.decision import REVISIT, Decision, ask, do, go, job, record, stay, witness
from graphcycle.rules.run.nodes.reviewing import unclassified
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.state import Run


def classify(run: Run) -> Decision:
    if not (classified := run["results"].get("classify")):
        return do(job(run, "classify", "critic"))
    reply, failures = classified["reply"], unclassified(run)
    # The writer cannot mend the environment; verify puts those failures to the human.
    mendable = [] if reply["cause"] == "environment" else failures
    raised = (
        reading.test_finding(each, f"{reply['cause']}: {reply['reason']}", "triage") for each in mendable
    )
    return go(
        run,
        "classified",
        ("classified", {"failures": [[run["tree"], each["command"]] for each in failures], **reply}),
        *raised,
    )


def _own_work(run: Run, arbiter: str) -> bool:
    if arbiter != SESSION:
        return arbiter in proof.writers(run)
    a_session_wrote = any(name.endswith(f" {SESSION}") for name in proof.writers(run))
    return a_session_wrote or run["edited"] or run["mode"] == "review"


def triage(run: Run) -> Decision:
    ledger = run["findings"]
    if unruled := findings.at(ledger, "triage"):
        if not (ruled := run["results"].get("triage")):
            return do(job(run, "triage", "arbiter", unruled))
        if ruled.get("changed") and not run["edited"]:
            return stay(record(edited=True))
        rulings, own_work = (
            {each["id"]: each for each in ruled["reply"]["rulings"]},
            _own_work(run, ruled["agent"]),
        )
        facts = (
            findings.ruled(each, ruling["ruling"], ruling["reason"], own_work)
            for each in unruled
            if (ruling := rulings.get(each["id"]))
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
    if not (answered := run["results"].get("rebut")):
        return do(job(run, "rebut", "critic", debated)) if debated else go(run, "answered")
    return go(run, "answered", *reading.rebuttal(run, answered, debated))


def verify(run: Run) -> Decision:
    if not (looked := run["results"].get("look")):
        return do(job(run, "look"))
    if not looked["tree"] == looked["committed"] == run["tree"]:
        return go(run, "tree changed")
    if any(map(findings.is_open, run["findings"])):
        return go(run, "findings")
    if not (tests := proof.evidence(run, "tests")):
        if not (ran := run["results"].get("tests")):
            return do(job(run, "tests"))
        if ran["changed"]:
            return ask(stops.tree_changed(run, ran["changed"]))
        return stay(witness(run, "tests", results=ran["results"]))
    if unclassified(run):
        return go(run, "tests failed")
    if left := proof.unproven(run, tests["results"]):
        finding = reading.test_finding(left[0], f"Its outcome is {proof.standing(run, left[0])}.", "fix")
        return ask(stops.unproven_test(run, left[0], finding))
    if run["settings"]["elevated"] == "on" and not proof.evidence(run, "challenge"):
        return go(run, "elevated")
    return go(run, "tree changed" if proof.gaps(run) else "proven")
