"""From preflight to a checkpoint: the nodes that make a tree worth reviewing."""

import hashlib
import json

from graphcycle.rules.events import Fact, Json
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.nodes import stops
from graphcycle.rules.run.nodes.decision import Decision, ask, do, go, job, record, stay, witness
from graphcycle.rules.run.state import Run


def preflight(run: Run) -> Decision:
    if run["mode"] == "review":
        return go(run, "ready")
    for what, checks in run["checks"].items():
        if checks["commands"] is None:
            return ask(stops.which_checks(run, what))
    if not (found := run["results"].get("baseline")):
        return do(job(run, "baseline"))
    if found.get("no_sandbox"):
        return ask(stops.no_sandbox())
    if broken := [each for each in found["setup"] if each["outcome"] != "passed"]:
        return ask(stops.broken_setup(run, broken[0]))
    if run["evidence"].get("gate", {}).get("visit") != run["visit"]:
        based = record(
            **found["base"],
            tree=found["tree"],
            setup=[],
            baseline=found["results"] + found["tests"],
            edited=run["edited"] or (bool(run["questions"]) and found["tree"] != run["tree"]),
        )
        return stay(
            based,
            (
                "witnessed",
                {"what": "gate", "tree": found["tree"], "results": found["results"], "visit": run["visit"]},
            ),
        )
    if found["changed"]:
        return ask(stops.gate_writes(run, found["changed"]))
    if red := proof.unproven(run, found["results"]):
        return ask(stops.broken_gate(run, red[0]))
    # A full run's first gate will take in whatever was mended meanwhile; a refactor may never write.
    return go(
        run, "tree changed" if run["mode"] == "refactor" and run["tree"] != run["base_tree"] else "ready"
    )


def spec_hash(spec: Json) -> str:
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()


def awaits_approval(run: Run) -> bool:
    """A model wrote the criteria's commands, so the human reads them before they run without a sandbox."""
    settings = run["settings"]
    exposed = not settings["confined"] and any(each["check"] for each in proof.criteria(run))
    return bool(run["spec"]) and (settings["approve_spec"] or (exposed and not settings["criteria_trusted"]))


def spec(run: Run) -> Decision:
    if run["spec"] is None:
        written = run["results"].get("spec")
        return stay(record(spec=written["reply"])) if written else do(job(run, "spec", "arbiter"))
    if awaits_approval(run):
        return ask(stops.approve_spec(run))
    return go(run, "frozen", record(spec_hash=spec_hash(run["spec"])))


def answers(run: Run, reply: Json) -> list[Fact]:
    """A writer's answer closes nothing: the finding waits for the next review."""
    given = {each["id"]: each for each in reply["answers"]}
    return [
        findings.noted(each, "writer", given[each["id"]]["action"], given[each["id"]]["note"], "review")
        for each in findings.at(run["findings"], "fix")
        if each["id"] in given
    ]


def write(run: Run) -> Decision:
    to_fix = findings.at(run["findings"], "fix")
    if not (written := run["results"].get("write")):
        return do(job(run, "write", "writer", to_fix))
    if written["reply"]["blocked"]:
        return ask(stops.writer_blocked(written["reply"]["blocked"]))
    only_words = written["tree"] == run["tree"] and proof.evidence(run, "review")
    left = record(written={"visit": run["visit"], "tree": written["tree"], "secrets": written["secrets"]})
    return go(run, "disputed" if only_words else "written", left, *answers(run, written["reply"]))


def gate(run: Run) -> Decision:
    if not (seen := run["results"].get("inspect")):
        just_written = run["written"].get("visit") == run["visit"] - 1
        return do(job(run, "inspect", known=run["written"] if just_written else None))
    if run["inspection"] != seen or run["tree"] != seen["tree"]:
        edited = run["edited"] or seen["tree"] != run["written"].get("tree")
        return stay(record(inspection=seen, tree=seen["tree"], secrets=seen["secrets"], edited=edited))
    if altered := [each for each in seen["redefined"] if each["key"] not in run["waivers"]]:
        return ask(stops.redefined(run, altered))
    if not (ran := run["results"].get("gate")):
        return do(job(run, "gate"))
    if ran["changed"]:
        return ask(stops.gate_writes(run, ran["changed"]))
    red = proof.unproven(run, ran["results"])
    broken = [each for each in red if each["outcome"] != "failed"]
    if run["evidence"]["gate"].get("visit") != run["visit"]:
        failures = run["gate_failures"] + (not broken) if red else 0
        return stay(
            witness(run, "gate", results=ran["results"], visit=run["visit"]), record(gate_failures=failures)
        )
    if broken:
        return ask(stops.broken_gate(run, broken[0]))
    if red and run["gate_failures"] >= run["settings"]["gate_failures"]:
        return ask(stops.gate_cap(run, red[0]))
    return go(run, "failed" if red else "passed")


def checkpoint(run: Run) -> Decision:
    if not (made := run["results"].get("checkpoint")):
        return do(job(run, "checkpoint", about=findings.at(run["findings"], "review")))
    if made["commit"] is None:
        return go(run, "tree changed")
    return go(
        run,
        "committed",
        ("checkpointed", {"commit": made["commit"], "tree": run["tree"], "round": run["round"]}),
    )
