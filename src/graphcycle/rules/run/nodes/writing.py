"""From preflight to a checkpoint: the nodes that make a tree worth reviewing."""

import hashlib
import json

from graphcycle.rules.checks import CheckResult, failed_check
from graphcycle.rules.events import Nothing
from graphcycle.rules.lengths import some_of
from graphcycle.rules.run import findings, human_word, plan_criteria, proof
from graphcycle.rules.run.facts import Baselined, Frozen, RunFact, Specified
from graphcycle.rules.run.jobs import NOTHING_GIVEN, BaseChecked, Checked
from graphcycle.rules.run.nodes import check_stops, ledger_entries, stops
from graphcycle.rules.run.nodes.decision import (
    EDITED_OUTSIDE,
    REVISIT,
    Decision,
    ask,
    do,
    engine_job,
    go,
    is_witnessed,
    seat_job,
    stay,
    witness_gate,
)
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.shapes import Checkpoint, Locked, Spec, Written
from graphcycle.rules.run.state import Run, just_locked, last_written
from graphcycle.rules.run.steps import STEPS


def _baselined(run: Run, found: BaseChecked) -> list[RunFact]:
    based = Baselined(
        base=found["base"],
        base_tree=found["base_tree"],
        tree=found["tree"],
        environment=found["environment"],
        in_place=found["in_place"],
    )
    facts: list[RunFact] = [
        ("baselined", based),
        witness_gate({**run, "tree": found["tree"]}, found["results"]),
    ]
    mended_by_hand = run["questions"] and found["tree"] != run["tree"]
    return [*facts, EDITED_OUTSIDE] if mended_by_hand else facts


def preflight(run: Run) -> Decision:
    if run["mode"] == "review":
        return go(run, "ready")
    for what, checks in run["checks"].items():
        if checks["commands"] is None:
            return ask(check_stops.which_checks(run, what))
    if not (found := run["results"]["baseline"]):
        return do(engine_job(run, "baseline"))
    if found["no_sandbox"]:
        return ask(check_stops.no_sandbox(found["no_sandbox"]))
    if broken := [result for result in found["setup"] if result["outcome"] != "passed"]:
        return ask(check_stops.broken_setup(run, broken[0]))
    if found["need"]:
        return ask(check_stops.needs_more(found["need"]))
    if not is_witnessed(run, "gate"):
        return stay(*_baselined(run, found))
    if found["changed"]:
        return ask(check_stops.gate_writes(run, found["changed"]))
    if stuck := proof.unproven(run, found["base_gate"]):
        return ask(check_stops.broken_gate(run, stuck[0]))
    if unfinished := _base_tests(run, found):
        return unfinished
    if proof.unproven(run, found["results"]):
        # The base passes, so the fault is in the work that this run builds on. That is the writer's to mend.
        return go(run, "red")
    if findings.still_open(run["findings"]) and run["mode"] == "fix":
        return go(run, "findings")
    # A full run's first gate will take in whatever was mended meanwhile; a refactor may never write.
    if run["mode"] == "refactor" and run["tree"] != run["base_tree"]:
        return go(run, "tree changed")
    return go(run, "ready")


def _base_tests(run: Run, found: BaseChecked) -> Decision | None:
    """An agent writes the spec meanwhile, since it only reads. A session might go on to edit."""
    is_agents = run["mode"] == "full" and run["seats"][STEPS["spec"].seat]["agent"] != SESSION
    beside = _specifying(run) if is_agents and run["spec"] is None else None
    if not (tested := run["results"]["base_tests"]):
        return do(engine_job(run, "base_tests"), *(beside.jobs if beside else ()))
    if beside:
        return beside
    if tested["need"]:
        return ask(check_stops.needs_more(tested["need"]))
    if tested["in_place"] and tested["in_place"] != run["in_place"]:
        return stay(*_baselined(run, {**found, "in_place": tested["in_place"]}))
    return None


def spec_hash(spec: Spec) -> str:
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()


def awaits_approval(run: Run) -> bool:
    """A model wrote the criteria's commands, so the human reads them before they run without a sandbox."""
    settings = run["settings"]
    exposed = bool(proof.criteria_commands(run)) and not (
        settings["confined"] or settings["criteria_trusted"]
    )
    return run["spec"] is not None and (settings["approve_spec"] or exposed)


def _specifying(run: Run) -> Decision:
    if not (heard := run["results"]["spec"]):
        return do(seat_job(run, "spec"))
    reply = heard["reply"]
    written = Spec(goal=reply["goal"], criteria=reply["criteria"], scope=reply["scope"])
    if run["plan"]:
        written = plan_criteria.kept_in(written, run["plan"]["text"])
    return stay(("specified", Specified(spec=written)))


def spec(run: Run) -> Decision:
    if run["spec"] is None:
        return _specifying(run)
    if awaits_approval(run):
        return ask(stops.approve_spec(run))
    return go(run, "frozen", ("frozen", Frozen(spec_hash=spec_hash(run["spec"]))))


def write(run: Run) -> Decision:
    if run["next_branch"]:
        # The user's own work is committed first, so that it stays apart from the fixes.
        if not (made := run["results"]["checkpoint"]):
            return do(engine_job(run, "checkpoint"))
        assert made["commit"] is not None
        return stay(_checkpointed(run, made["commit"]))
    if not (wrote := run["results"]["write"]):
        return do(seat_job(run, "write", findings.at(run["findings"], "fix")))
    if wrote["reply"]["blocked"]:
        return ask(stops.writer_blocked(wrote["reply"]["blocked"]))
    only_words = wrote["tree"] == run["tree"] and proof.reviewed(run)
    left = Written(tree=wrote["tree"], secrets=wrote["secrets"], visit=run["visit"])
    answers = ledger_entries.answers(run, wrote["reply"]["answers"])
    if undoing := human_word.undoing(run["findings"], wrote["reply"]["answers"]):
        return stay(("written", left), *answers, *undoing, REVISIT)
    return go(run, "disputed" if only_words else "written", ("written", left), *answers)


def _with_rewrites(ran: Checked) -> list[CheckResult]:
    """A gate that rewrites files has passed another tree than the one that would be committed."""
    if not ran["changed"]:
        return ran["results"]
    output = f"The gate rewrites {some_of(ran['changed'], 20)}. Run it, so that the files are as it wants."
    return [*ran["results"], failed_check("(the files as the gate leaves them)", output)]


def _locked(run: Run, locked: Locked) -> RunFact:
    """The engine finishes the writer's work, so the lock files are no edit from outside."""
    paths = [*just_locked(run), *locked["paths"]]
    return ("written", Written(tree=locked["tree"], secrets=run["secrets"], visit=run["visit"], locked=paths))


def gate(run: Run) -> Decision:
    if not (seen := run["results"]["inspect"]):
        written = run["written"]
        just_written = written if written and written["visit"] == run["visit"] - 1 else None
        return do(engine_job(run, "inspect", given={**NOTHING_GIVEN, "known": just_written}))
    if run["inspection"] != seen or run["tree"] != seen["tree"]:
        if seen["tree"] != last_written(run) and not run["edited"]:
            return stay(EDITED_OUTSIDE)
        return stay(("inspected", seen))
    if altered := [change for change in seen["redefined"] if change["key"] not in run["waivers"]]:
        return ask(check_stops.redefined(run, altered))
    if not (ran := run["results"]["gate"]):
        return do(engine_job(run, "gate"))
    if "locked" in ran:
        return stay(_locked(run, ran["locked"]), REVISIT)
    results = _with_rewrites(ran)
    red = proof.unproven(run, results)
    # A gate that could not run is not the writer's doing, so it costs no try.
    broken = [result for result in red if result["outcome"] != "failed"]
    if not is_witnessed(run, "gate"):
        facts = [witness_gate(run, results)]
        if red and not broken:
            facts.append(("gate_try_failed", Nothing()))
        elif not red and run["gate_failures"]:
            facts.append(("gate_tries_reset", Nothing()))
        return stay(*facts)
    if broken:
        return ask(check_stops.broken_gate(run, broken[0]))
    if old := [
        result for result in red if "failing_on_base" in ran and result["command"] in ran["failing_on_base"]
    ]:
        return ask(check_stops.broken_gate(run, old[0], on_base=True))
    if red and run["gate_failures"] >= run["settings"]["gate_failures"]:
        return ask(check_stops.gate_cap(run, red[0]))
    return go(run, "failed" if red else "passed")


def _checkpointed(run: Run, commit: str) -> RunFact:
    return ("checkpointed", Checkpoint(commit=commit, tree=run["tree"], round=run["round"]))


def checkpoint(run: Run) -> Decision:
    if run["next_branch"]:
        return go(run, "committed")
    if not (made := run["results"]["checkpoint"]):
        return do(engine_job(run, "checkpoint", findings.at(run["findings"], "review")))
    if made["commit"] is None:
        return go(run, "tree changed")
    return go(run, "committed", _checkpointed(run, made["commit"]))
