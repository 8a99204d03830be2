"""The questions about a project's checks on which a run stops."""

import re

from graphcycle.rules.checks import CheckKind, CheckResult, failed_check
from graphcycle.rules.events import Nothing
from graphcycle.rules.experiments import Need
from graphcycle.rules.lengths import clipped, some_of
from graphcycle.rules.questions import Option, Question, Signed
from graphcycle.rules.run import proof
from graphcycle.rules.run.facts import (
    ChecksChosen,
    EvidenceDropped,
    RunFact,
    Waived,
)
from graphcycle.rules.run.nodes.decision import REVISIT, configure, moved, witness_gate
from graphcycle.rules.run.nodes.stops import option, stop
from graphcycle.rules.run.proof import Standing
from graphcycle.rules.run.shapes import Redefinition
from graphcycle.rules.run.state import Run

MENDED: RunFact = ("environment_mended", Nothing())
"""The human may have installed or set something, which the checks must now get."""
_NAMES_A_CAUSE = re.compile(r"(?i)(error|exception)(\[\w+\])?:|^E  |not found|denied|refused|no such|:\d+:")
CHECK_NAMES: dict[CheckKind, str] = {"gate": "gate (lint, types, build)", "test": "tests"}


def _choose(run: Run, what: CheckKind, commands: list[str] | None) -> tuple[RunFact, ...]:
    choice = ChecksChosen(what=what, commands=commands, sources=run["checks"][what]["sources"])
    return ("checks_chosen", choice), REVISIT


def _other_checks(run: Run, what: CheckKind) -> tuple[Option, Option]:
    return (
        option("command", "Use the command that I type", *_choose(run, what, None), needs="a command"),
        option("none", f"Go on with no {CHECK_NAMES[what]}", *_choose(run, what, [])),
    )


def _both_checks(run: Run) -> list[Option]:
    """While both are open, the likeliest of each, so that one answer is enough."""
    gate, test = run["checks"]["gate"], run["checks"]["test"]
    if not all(checks["commands"] is None and checks["candidates"] for checks in (gate, test)):
        return []
    gates, tests = gate["candidates"][0]["commands"], test["candidates"][0]["commands"]
    label = f"{' && '.join(gates)}; and as the tests: {' && '.join(tests)}"
    return [option("use-both", label, *_choose(run, "gate", gates), *_choose(run, "test", tests))]


def which_checks(run: Run, what: CheckKind) -> Question:
    found = run["checks"][what]["candidates"]
    offers = [
        option(f"use-{n}", " && ".join(candidate["commands"]), *_choose(run, what, candidate["commands"]))
        for n, candidate in enumerate(found, 1)
    ]
    reasons = "\n".join(f"{' && '.join(candidate['commands'])}: {candidate['why']}" for candidate in found)
    context = (
        f"{reasons or 'Nothing safe was found in this project.'}\nThe choice is remembered until the "
        "project's definitions change."
    )
    return stop(
        f"choose {what}",
        f"Which command is this project's {CHECK_NAMES[what]}?",
        context,
        *_both_checks(run),
        *offers,
        *_other_checks(run, what),
    )


def _unconfined() -> Option:
    return option(
        "unconfined", "Run this project's checks without a sandbox", ("unconfined", Signed()), REVISIT
    )


def no_sandbox(cure: str) -> Question:
    context = f"{cure}\nChecks run code that an agent wrote. Without a sandbox it has all your rights."
    look = option("retry", "I have mended it; look again", REVISIT)
    return stop(
        "no sandbox", "No sandbox works here. May checks run without one?", context, look, _unconfined()
    )


def needs_more(need: Need) -> Question:
    internet = option("internet", "Let them reach the internet", ("internet_allowed", Signed()), REVISIT)
    keep = option("keep", "Keep the sandbox as it is", ("kept_confined", Signed()), REVISIT)
    # Whoever can use Docker can do anything, so no sandbox around it would be worth the name.
    ways = [_unconfined()] if need["what"] == "Docker" else [internet, _unconfined()]
    offers: list[Option] = [{**each, "then": [MENDED, *each["then"]]} for each in (*ways, keep)]
    context = (
        f"On the base, these pass only with {need['what']}: {some_of(need['tests'], 5)}\n"
        "Code that an agent writes would get the same, before any review. The answer holds for this project, "
        f"as does [sandbox] in config.toml.\n{_output(need['result'])}"
    )
    return stop("needs more", f"This project's checks need {need['what']}. Allow that?", context, *offers)


def _output(result: CheckResult) -> str:
    """A form has room for only a few lines, so the one that names the cause comes first."""
    lines = [line.strip() for line in result["output"].splitlines() if line.strip()]
    cause = next(filter(_NAMES_A_CAUSE.search, lines), lines[-1] if lines else "")
    lead = f"{clipped(cause, 200)}\n" if len(lines) > 1 else ""
    return f"{lead}$ {result['command']}\n{result['output']}".strip()


def _recommending(option_id: str, asked: Question) -> Question:
    return {**asked, "recommended": option_id}


_TROUBLE: dict[Standing, str] = {
    "failed": "fails",
    "missing": "cannot run: a command is missing",
    "timeout": "timed out",
    "denied": "needs more than the sandbox allows",
    "flaky": "passed only on a retry, so it is flaky and proves nothing",
}


def _remedies(run: Run, result: CheckResult, *again: RunFact) -> list[Option]:
    offers = [option("retry", "I have dealt with it; run it again", MENDED, *again, REVISIT)]
    if result["outcome"] == "timeout":
        longer = 2 * run["settings"]["check_timeout"]
        offers.append(
            option("longer", f"Allow {longer} seconds", configure(check_timeout=longer), *again, REVISIT)
        )
    # What fails before any writing may lack something that no experiment may give it, such as a login.
    on_base = result["outcome"] == "failed" and (
        run["node"] == "preflight" or proof.fails_on_base_too(run, result)
    )
    if (on_base or result["outcome"] == "denied") and run["settings"]["confined"]:
        offers.append({**_unconfined(), "then": [*again, *_unconfined()["then"]]})
    return offers


def broken_setup(run: Run, result: CheckResult) -> Question:
    skip = option("skip", "Go on without it", ("setup_skipped", Nothing()), REVISIT)
    return stop(
        "setup",
        f"The setup command {_TROUBLE[result['outcome']]}. What now?",
        _output(result),
        *_remedies(run, result),
        skip,
    )


def _waive_on_base(run: Run, result: CheckResult) -> Option:
    label = "Go on without this check, in every run on this base; receipts will say so"
    return option("excuse", label, _waive(proof.base_waiver_key(run, result["command"])))


def broken_gate(run: Run, result: CheckResult, on_base: bool = False) -> Question:
    offers = _remedies(run, result)
    untouched = run["node"] == "preflight"
    if untouched and result["outcome"] == "failed":
        offers.append(option("writer", "Go on; the writer must fix this too", moved(run, "red")))
        offers.append(_waive_on_base(run, result))
    elif not untouched:
        offers.append(option("writer", "Send it back to the writer", moved(run, "failed")))
        if on_base:
            offers.append(_waive_on_base(run, result))
    where = " on the untouched tree" if untouched or on_base else ""
    text = f"The gate{where} {_TROUBLE[proof.standing(run, result)]}. What now?"
    asked = stop("broken gate", text, _output(result), *offers, *_other_checks(run, "gate"))
    return _recommending({"failed": "writer", "timeout": "longer"}.get(result["outcome"], "retry"), asked)


def gate_writes(run: Run, paths: list[str]) -> Question:
    context = (
        f"Rewritten: {', '.join(paths)}\nA gate may only check. "
        "Commit them as it leaves them, or choose a command that writes nothing."
    )
    again = option("retry", "I have dealt with it; run it again", MENDED, REVISIT)
    return stop(
        "gate writes",
        "The gate rewrites tracked files. What now?",
        context,
        again,
        *_other_checks(run, "gate"),
    )


def gate_cap(run: Run, result: CheckResult) -> Question:
    more = option(
        "more", "Give the writer another set of tries", ("gate_tries_reset", Nothing()), moved(run, "failed")
    )
    fixed = option("retry", "I have fixed it; run the gate again", MENDED, REVISIT)
    return stop(
        "gate cap",
        f"The gate has failed {run['gate_failures']} times. Keep trying?",
        _output(result),
        more,
        fixed,
    )


def _waive(key: str) -> RunFact:
    return ("waived", Waived(what=key))


def redefined(run: Run, changes: list[Redefinition]) -> Question:
    context = "\n".join(f"{change['path']}: {change['why']}" for change in changes)
    refusal = f"The human refused these changes to the checks. Undo them:\n{context}"
    undo = option(
        "undo",
        "Have the writer undo it",
        witness_gate(run, [failed_check("(the checks' definitions)", refusal)]),
        moved(run, "failed"),
    )
    accept = option("accept", "Accept the change", *(_waive(change["key"]) for change in changes), REVISIT)
    undone = option("retry", "I have undone it; look again", REVISIT)
    return stop(
        "redefined", "This change alters what the checks run. Allow it?", context, undo, accept, undone
    )


def unproven_test(run: Run, result: CheckResult, finding: RunFact) -> Question:
    standing = proof.standing(run, result)
    rerun: RunFact = ("evidence_dropped", EvidenceDropped(kinds=["tests"]))
    fix = option("fix", "Have the writer fix it", finding, moved(run, "findings"))
    waive = option(
        "waive",
        "Finish anyway, and record why",
        _waive(proof.waiver_key(run, result["command"])),
        REVISIT,
        needs="a reason",
    )
    offers = [fix] if standing == "flaky" else [*_remedies(run, result, rerun), fix]
    if proof.fails_on_base_too(run, result):
        text = (
            f"`{result['command']}` fails on the base too. No result for a single test explains that, "
            "so a new failure could hide behind the old one. What now?"
        )
        asked = stop("unproven test", text, _output(result), *offers, _waive_on_base(run, result), waive)
        return _recommending("fix", asked)
    return stop(
        "unproven test",
        f"`{result['command']}` {_TROUBLE[standing]}. What now?",
        _output(result),
        *offers,
        waive,
    )
