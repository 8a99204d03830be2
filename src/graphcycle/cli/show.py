"""`show`: a run's whole story."""

from collections.abc import Iterator
from textwrap import indent

import click

from graphcycle.app import lookup
from graphcycle.app.views import reports, sarif
from graphcycle.cli.options import json_option, run_argument
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here, place
from graphcycle.rules.calls import cost_in_words
from graphcycle.rules.events import Json
from graphcycle.rules.run.findings import signature


def _spec(shown: Json) -> Iterator[str]:
    yield shown["goal"]
    if spec := shown["spec"]:
        for criterion in spec["criteria"]:
            check = f"  [{criterion['check']}]" if criterion["check"] else ""
            yield f"- {criterion['text']}{check}"
        yield f"Scope: {', '.join(spec['scope']) or 'anywhere'}"
    if shown["spec_hash"]:
        yield f"Frozen as {shown['spec_hash'][:12]}"


def _findings(shown: Json) -> Iterator[str]:
    for finding in shown["findings"]:
        named = f"{finding['title']}{place(finding)}"
        yield f"{finding['id']} {finding['severity']}, {finding['status']}: {named}"
        yield from (indent(finding[name], "    ") for name in ("problem", "evidence") if finding[name])
        yield from (f"    {signature(note)}, {note['act']}: {note['note']}" for note in finding["history"])


def _reviews(shown: Json) -> Iterator[str]:
    for review in shown["reviews"]:
        tree = f" of tree {review['tree'][:12]}" if review["tree"] else ""
        yield f"Round {review['round']} {review['what']}{tree}: {review['summary']}"
        yield f"    files delivered: {len(review['delivered'])}; read by the critic: {len(review['read'])}"
        yield from (f"    left out: {path} ({why})" for path, why in review["left_out"].items())


def _checks(shown: Json) -> Iterator[str]:
    for check in shown["checks"]:
        yield f"{check['what']} on {check['tree'][:12]}: {check['command']}: {check['outcome']}"
        if check["outcome"] != "passed":
            yield indent(check["output"], "    ")


def _calls(shown: Json) -> Iterator[str]:
    for call in shown["calls"]:
        details = filter(
            None,
            (
                call["model"],
                call["version"],
                call["seconds"] and f"{call['seconds']:.1f} s",
                None if call["ok"] else "unusable",
            ),
        )
        yield f"{call['step']}: {call['name']} {', '.join(details)}"
    yield f"In all: {cost_in_words(shown['cost'])}"
    yield f"Independence: {shown['independence']}"


def say_report(shown: Json) -> None:
    at = "" if shown["state"] == "done" else f" at {shown['node']}"
    say(
        f"{shown['run']} ({shown['mode']}): {shown['state']}{at}, {shown['verdict'] or 'no verdict'}",
        bold=True,
    )
    sections = {
        "Spec": _spec(shown),
        "Plan": [shown["plan"]] if shown["plan"] else [],
        "Findings": _findings(shown),
        "Reviews": _reviews(shown),
        "Changed since, and unreviewed": shown.get("unreviewed", ()),
        "Checks": _checks(shown),
        "Checkpoints": (
            f"{n}. {checkpoint['commit'][:12]} round {checkpoint['round']}"
            for n, checkpoint in enumerate(shown["checkpoints"], 1)
        ),
        "Questions": (
            *shown["answers"],
            *(f"{asked['id']} (open): {asked['text']}" for asked in shown["questions"]),
        ),
        "Unusable replies": (
            f"{reply['step']}: {reply['detail']}\n{indent(reply['raw'][:500], '    ')}".strip()
            for reply in shown["unusable"]
        ),
        "Cost": _calls(shown),
    }
    for title, lines in sections.items():
        if text := "\n".join(lines).strip():
            say(f"\n{title}", colour="cyan", bold=True)
            say(indent(text, "  "))
    say(f"\n{shown['next']}")


@click.command()
@run_argument
@click.option("--round", "number", type=int, help="Only this round: its plan, review and findings.")
@click.option("--diff", nargs=2, type=int, metavar="A B", help="What changed between two rounds.")
@click.option("--sarif", "as_sarif", is_flag=True, help="Print the findings as SARIF 2.1.0.")
@json_option
def show(
    run: str | None, number: int | None, diff: tuple[int, int] | None, as_sarif: bool, as_json: bool
) -> None:
    """Report on the latest run, or RUN: spec, findings, rulings, checks and cost."""
    project = here()
    found = lookup.meant(project, run)
    if as_sarif:
        emit(sarif.log(found))
    elif diff and as_json:
        emit({"run": found["id"], "diff": reports.between(project, found, *diff)})
    elif diff:
        say(reports.between(project, found, *diff) or "Nothing changed.")
    else:
        (emit if as_json else say_report)(reports.report(project, found, number))
