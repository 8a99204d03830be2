"""The questions on which a run stops."""

from graphcycle.rules.events import Fact, Json
from graphcycle.rules.questions import Option, Question, option, question
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.nodes.decision import REVISIT, configure, moved, record
from graphcycle.rules.run.state import PAUSE, Job, Run

CANCEL = option("cancel", "Cancel the run, keeping its work", ("cancelled", {}))
ELEVATE = "elevate"
WAITS = "The run waits. Nothing is spent, and its work stays as it is."
CHECK_NAMES = {"gate": "gate (lint, types, build)", "test": "tests"}


def stop(cause: str, text: str, context: str, *options: Option, on_text: str | None = None) -> Question:
    """Without `on_text`, words alone decide nothing: the agents will read them, and it is asked again."""
    return question(cause, text, context, WAITS, *options, CANCEL, on_text=on_text)


def argument(finding: Finding) -> str:
    """A finding with what each side has said."""
    where = f" ({finding['path']}:{finding['line'] or 1})" if finding["path"] else ""
    said = (f"  {note['by']}, {note['act']}: {note['note']}" for note in finding["history"])
    return "\n".join(
        (
            f"{finding['id']} {finding['severity']}: {finding['title']}{where}",
            f"  {finding['problem']}",
            *said,
        )
    )


def _choose(run: Run, what: str, commands: list[str] | None) -> tuple[Fact, ...]:
    return (
        "checks_chosen",
        {"what": what, "commands": commands, "sources": run["checks"][what]["sources"]},
    ), REVISIT


def _other_checks(run: Run, what: str) -> tuple[Option, Option]:
    return (
        option("command", "Use the command that I type", *_choose(run, what, None), needs="a command"),
        option("none", f"Go on with no {CHECK_NAMES[what]}", *_choose(run, what, [])),
    )


def which_checks(run: Run, what: str) -> Question:
    found = run["checks"][what]["candidates"]
    offers = [
        option(f"use-{n}", " && ".join(each["commands"]), *_choose(run, what, each["commands"]))
        for n, each in enumerate(found, 1)
    ]
    reasons = "\n".join(f"{' && '.join(each['commands'])}: {each['why']}" for each in found)
    context = (
        f"{reasons or 'Nothing safe was found in this project.'}\nThe choice is remembered until the "
        "project's definitions change."
    )
    return stop(
        f"choose {what}",
        f"Which command is this project's {CHECK_NAMES[what]}?",
        context,
        *offers,
        *_other_checks(run, what),
    )


def _unconfined() -> Option:
    return option("unconfined", "Run this project's checks without a sandbox", ("unconfined", {}), REVISIT)


def no_sandbox() -> Question:
    context = (
        "Checks run code that an agent wrote. Without a sandbox it has all your rights. "
        "Installing bubblewrap or Codex gives one."
    )
    look = option("retry", "I have installed one; look again", REVISIT)
    return stop(
        "no sandbox", "No sandbox works here. May checks run without one?", context, look, _unconfined()
    )


def _output(result: Json) -> str:
    return f"$ {result['command']}\n{result['output']}".strip()


_TROUBLE = {
    "failed": "fails",
    "missing": "cannot run: a command is missing",
    "timeout": "timed out",
    "denied": "needs more than the sandbox allows",
    "flaky": "passed only on a retry, so it is flaky and proves nothing",
}


def _remedies(run: Run, result: Json, *again: Fact) -> list[Option]:
    offers = [option("retry", "I have dealt with it; run it again", *again, REVISIT)]
    if result["outcome"] == "timeout":
        longer = 2 * run["settings"]["check_timeout"]
        offers.append(
            option("longer", f"Allow {longer} seconds", configure(check_timeout=longer), *again, REVISIT)
        )
    if result["outcome"] == "denied" and run["settings"]["confined"]:
        offers.append({**_unconfined(), "then": [*again, *_unconfined()["then"]]})
    return offers


def broken_setup(run: Run, result: Json) -> Question:
    skip = option("skip", "Go on without it", record(setup=[]), REVISIT)
    return stop(
        "setup",
        f"The setup command {_TROUBLE[result['outcome']]}. What now?",
        _output(result),
        *_remedies(run, result),
        skip,
    )


def broken_gate(run: Run, result: Json) -> Question:
    offers = _remedies(run, result)
    untouched = run["node"] == "preflight"
    if untouched and result["outcome"] == "failed":
        offers.append(option("writer", "Go on; the writer must fix this too", moved(run, "red")))
    elif not untouched:
        offers.append(option("writer", "Send it back to the writer", moved(run, "failed")))
    text = (
        f"The gate {_TROUBLE[proof.standing(run, result)]}{' on the untouched tree' * untouched}. What now?"
    )
    return stop("broken gate", text, _output(result), *offers, *_other_checks(run, "gate"))


def gate_writes(run: Run, paths: list[str]) -> Question:
    context = (
        f"Changed: {', '.join(paths)}\nA gate may only check. "
        "Undo or git-ignore these, or choose a command that writes nothing."
    )
    again = option("retry", "I have dealt with it; run it again", REVISIT)
    return stop(
        "gate writes",
        "The tree changed while the gate ran. What now?",
        context,
        again,
        *_other_checks(run, "gate"),
    )


def gate_cap(run: Run, result: Json) -> Question:
    more = option(
        "more", "Give the writer another set of tries", record(gate_failures=0), moved(run, "failed")
    )
    fixed = option("retry", "I have fixed it; run the gate again", REVISIT)
    return stop(
        "gate cap",
        f"The gate has failed {run['gate_failures']} times. Keep trying?",
        _output(result),
        more,
        fixed,
    )


def redefined(run: Run, changes: list[Json]) -> Question:
    context = "\n".join(f"{each['path']}: {each['why']}" for each in changes)
    failure = {
        "command": "(the checks' definitions)",
        "outcome": "failed",
        "flaky": False,
        "output": f"The human refused these changes to the checks. Undo them:\n{context}",
    }
    undo = option(
        "undo",
        "Have the writer undo it",
        ("witnessed", {"what": "gate", "tree": run["tree"], "results": [failure]}),
        moved(run, "failed"),
    )
    accept = option(
        "accept", "Accept the change", *(("waived", {"what": each["key"]}) for each in changes), REVISIT
    )
    undone = option("retry", "I have undone it; look again", REVISIT)
    return stop(
        "redefined", "This change alters what the checks run. Allow it?", context, undo, accept, undone
    )


def approve_spec(run: Run) -> Question:
    spec = run["spec"] or {}
    lines = [
        spec["goal"],
        *(f"- {each['text']}" + f" (`{each['check']}`)" * bool(each["check"]) for each in spec["criteria"]),
    ]
    context = "\n".join((*lines, f"Scope: {', '.join(spec['scope']) or 'anywhere'}"))
    approve = option("approve", "Approve it", configure(approve_spec=False, criteria_trusted=True))
    if run["node"] != "spec":
        return stop("spec", "May the run go on with this spec and its commands?", context, approve)
    revise = option("revise", "Revise it", record(spec=None), REVISIT, needs="what to change")
    return stop("spec", "Is this the right spec?", context, approve, revise, on_text="revise")


def writer_blocked(reason: str) -> Question:
    again = option("retry", "Try again, with any guidance that I type", REVISIT)
    return stop(
        "blocked", "The writer says that it cannot meet the spec. What now?", reason, again, on_text="retry"
    )


def elevate(triggers: list[str], passes: int) -> Question:
    context = "\n".join(
        (*triggers, "Three independent lenses, a merge and an exit challenger: 5 review calls instead of 1.")
    )
    yes = option("elevate", "Use elevated assurance", configure(elevated="on", passes=passes))
    return stop(
        ELEVATE,
        "This change looks risky. Review it more deeply?",
        context,
        yes,
        option("standard", "Keep the standard review", configure(elevated="off")),
    )


def tree_changed(run: Run, paths: list[str]) -> Question:
    context = (
        f"Changed: {', '.join(paths)}\nThe verdict names the old tree; the new one is unreviewed. "
        "If the tests left these files, git-ignore them first."
    )
    again = option("review", "Gate and review the tree as it is now", moved(run, "tree changed"))
    return stop(
        "tree changed", "The tree changed during the review, which voids it. What now?", context, again
    )


def _dismiss(about: list[Finding]) -> Option:
    closings = (findings.overridden(each, "withdrawn", "") for each in about)
    return option("dismiss", f"Overrule {', '.join(findings.ids(about))}", *closings, needs="a reason")


def deadlock(finding: Finding) -> Question:
    fix = option("fix", "It must be fixed", findings.overridden(finding, "valid", ""))
    text = f"The agents cannot settle {finding['id']}: {finding['title']}. Must it be fixed?"
    return stop(f"deadlock {finding['id']}", text, argument(finding), fix, _dismiss([finding]))


def pass_cap(run: Run, about: list[Finding]) -> Question:
    """Also raised for a plan's finding that keeps surviving."""
    streak = max((run["settings"]["streak"], *(each["streak"] + 1 for each in about)))
    more = option(
        "more",
        "Allow one more round",
        configure(passes=max(run["round"] + 1, run["settings"]["passes"]), streak=streak),
    )
    left = f"{', '.join(findings.ids(about))} still open" if about else "the latest changes unreviewed"
    text = f"After {run['round']} review rounds, with {left}, go on?"
    return stop(
        f"pass cap {left}", text, "\n".join(map(argument, about)), more, *([_dismiss(about)] if about else [])
    )


def unproven_test(run: Run, result: Json, finding: Fact) -> Question:
    standing = proof.standing(run, result)
    rerun = record(evidence={what: found for what, found in run["evidence"].items() if what != "tests"})
    fix = option("fix", "Have the writer fix it", finding, moved(run, "findings"))
    waive = option(
        "waive",
        "Finish anyway, and record why",
        ("waived", {"what": proof.waiver_key(run, result["command"])}),
        REVISIT,
        needs="a reason",
    )
    offers = [fix] if standing == "flaky" else [*_remedies(run, result, rerun), fix]
    return stop(
        "unproven test",
        f"`{result['command']}` {_TROUBLE[standing]}. What now?",
        _output(result),
        *offers,
        waive,
    )


def budget(run: Run, needed: int) -> Question:
    cost, settings = proof.cost(run), run["settings"]
    calls, spend = (
        max(settings["calls"], cost["calls"] + needed + 10),
        max(settings["spend"], round(cost["usd"] * 1.5 + 1)),
    )
    more = option("more", f"Allow {calls} calls and ${spend:g} in all", configure(calls=calls, spend=spend))
    context = (
        f"So far: {cost['calls']} calls and ${cost['usd']:.2f}. "
        f"The caps are {settings['calls']} calls and ${settings['spend']:g}."
    )
    return stop("budget", "The run has reached its cap on calls or spend. Go on?", context, more)


def failed_job(run: Run, job: Job, failures: list[Json]) -> Question:
    again: Fact = ("retried", {"jobs": [job["name"]]})
    last, seat = failures[-1], run["seats"].get(job["seat"])
    offers = [option("retry", "Try again", again)]
    context = "\n".join(each["detail"] for each in failures)
    if seat is None or last["kind"] == "refused":
        return stop(
            f"failed {job['name']}", f"The {job['step']} step could not finish. What now?", context, *offers
        )
    for name, spare in run["spares"].items():
        if name != seat["agent"]:
            offers.append(
                option(
                    f"use-{name.lower()}",
                    f"Give the seat to {name}",
                    ("seated", {"seat": job["seat"], "as": spare}),
                    again,
                )
            )
    if last["kind"] == "limit":
        until = f" until {last['resets_at']}" if last["resets_at"] else ""
        return stop(PAUSE, f"{seat['agent']} has hit its usage limit{until}. What now?", context, *offers)
    verb = "review" if job["step"] in ("critique", "challenge", "merge", "rebut") else job["step"]
    return stop(
        f"failed {job['name']}",
        f"Could not {verb}: {seat['agent']} gave no usable reply. What now?",
        context,
        *offers,
    )
