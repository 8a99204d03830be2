"""The questions on which a run stops. Those about its checks are in `check_stops`."""

from collections.abc import Sequence

from graphcycle.rules import questions
from graphcycle.rules.calls import Failure, resets_unix
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import Option, Question, Signed, question
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.facts import (
    Postponed,
    Retried,
    RunFact,
    Seated,
)
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.jobs import Job, as_seat_job
from graphcycle.rules.run.nodes.decision import REVISIT, configure, moved
from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.state import PAUSE, Run
from graphcycle.rules.run.steps import STEPS, schemas


def option(id: str, label: str, *then: RunFact, needs: str = "") -> Option:
    """One that can append only a run's facts."""
    return questions.option(id, label, *then, needs=needs)


CANCEL = option("cancel", "Cancel the run, keeping its work", ("cancelled", Signed()))
ELEVATE = "elevate"
WAITS = "The run waits. Nothing is spent, and its work stays as it is."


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


def _bullet(criterion: Criterion) -> str:
    check = f" (`{criterion['check']}`)" if criterion["check"] else ""
    return f"- {criterion['text']}{check}"


def approve_spec(run: Run) -> Question:
    spec = run["spec"]
    assert spec is not None
    scope = f"Scope: {', '.join(spec['scope']) or 'anywhere'}"
    context = "\n".join((spec["goal"], *map(_bullet, spec["criteria"]), scope))
    approve = option("approve", "Approve it", configure(approve_spec=False, criteria_trusted=True))
    if run["node"] != "spec":
        return stop("spec", "May the run go on with this spec and its commands?", context, approve)
    revise = option("revise", "Revise it", ("spec_dropped", Nothing()), REVISIT, needs="what to change")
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
        f"Changed: {', '.join(paths)}\nEach change voids a review. "
        "If a program writes these files, stop it or git-ignore them."
    )
    again = option("review", "Gate and review the tree as it is now", moved(run, "tree changed"))
    return stop("tree changed", "The tree keeps changing while it is reviewed. What now?", context, again)


def _dismiss(about: list[Finding]) -> Option:
    closings = (findings.overridden(finding, "withdrawn", "") for finding in about)
    return option("dismiss", f"Overrule {', '.join(findings.ids(about))}", *closings, needs="a reason")


def deadlock(finding: Finding) -> Question:
    fix = option("fix", "It must be fixed", findings.overridden(finding, "valid", ""))
    text = f"The agents cannot settle {finding['id']}: {finding['title']}. Must it be fixed?"
    return stop(f"deadlock {finding['id']}", text, argument(finding), fix, _dismiss([finding]))


def pass_cap(run: Run, about: list[Finding]) -> Question:
    """Also raised for a plan's finding that keeps surviving."""
    streak = max((run["settings"]["streak"], *(finding["streak"] + 1 for finding in about)))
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


def empty_change(run: Run) -> Question:
    again = option("retry", "I have put the change back; look again", REVISIT)
    return stop("empty", "No file differs from the base any more, so nothing is done. What now?", "", again)


def budget(run: Run, needed: int) -> Question:
    cost, settings = proof.cost(run), run["settings"]
    calls = max(settings["calls"], cost["calls"] + needed + 10)
    spend = max(settings["spend"], round(cost["usd"] * 1.5 + 1))
    more = option("more", f"Allow {calls} calls and ${spend:g} in all", configure(calls=calls, spend=spend))
    context = (
        f"So far: {cost['calls']} calls and ${cost['usd']:.2f}. "
        f"The caps are {settings['calls']} calls and ${settings['spend']:g}."
    )
    return stop("budget", "The run has reached its cap on calls or spend. Go on?", context, more)


def failed_job(run: Run, job: Job, failures: Sequence[Failure]) -> Question:
    again: RunFact = ("retried", Retried(jobs=[job["name"]]))
    cause, last, call = f"failed {job['name']}", failures[-1], as_seat_job(job)
    offers = [option("retry", "Try again", again)]
    context = "\n".join(failure["detail"] for failure in failures)
    if call is None or last["kind"] == "refused":
        return stop(cause, f"The {job['step']} step could not finish. What now?", context, *offers)
    agent = run["seats"][call["seat"]]["agent"]
    for name, spare in run["spares"].items():
        if name != agent:
            seated: Seated = {"seat": call["seat"], "as": spare}
            offers.append(
                option(f"use-{name.lower()}", f"Give the seat to {name}", ("seated", seated), again)
            )
    if last["kind"] == "limit":
        until = f" until {last['resets_at']}" if last["resets_at"] else ""
        if (reset := resets_unix(last)) and not run["task"]:
            postponed: RunFact = ("postponed", Postponed(until=reset))
            offers.insert(
                0, option("wait", "Wait until then, and go on with no more asking", postponed, again)
            )
        return stop(PAUSE, f"{agent} has hit its usage limit{until}. What now?", context, *offers)
    verb = "review" if STEPS[call["step"]].schema is schemas.REVIEW else call["step"]
    return stop(cause, f"Could not {verb}: {agent} gave no usable reply. What now?", context, *offers)
