"""`show`: a run's whole story."""

from collections.abc import Iterator
from textwrap import indent

import click

from graphcycle.app import lookup
from graphcycle.app.views import reports, sarif
from graphcycle.cli.output import emit, json_option, say
from graphcycle.cli.runs import here, place, run_argument
from graphcycle.rules.events import Json
from graphcycle.rules.run import proof


def _spec(shown: Json) -> Iterator[str]:
    yield shown["goal"]
    if spec := shown["spec"]:
        yield from (
            f"- {each['text']}" + f"  [{each['check']}]" * bool(each["check"]) for each in spec["criteria"]
        )
        yield f"Scope: {', '.join(spec['scope']) or 'anywhere'}"
    if shown["spec_hash"]:
        yield f"Frozen as {shown['spec_hash'][:12]}"


def _findings(shown: Json) -> Iterator[str]:
    for each in shown["findings"]:
        yield f"{each['id']} {each['severity']}, {each['status']}: {each['title']}{place(each)}"
        yield from (indent(each[name], "    ") for name in ("problem", "evidence") if each[name])
        yield from (f"    {note['by']}, {note['act']}: {note['note']}" for note in each["history"])


def _reviews(shown: Json) -> Iterator[str]:
    for each in shown["reviews"]:
        yield (
            f"Round {each['round']} "
            f"{each['what']}{' of tree ' * bool(each['tree'])}{each['tree'][:12]}: {each['summary']}"
        )
        yield f"    files delivered: {len(each['delivered'])}; read by the critic: {len(each['read'])}"
        yield from (f"    left out: {path} ({why})" for path, why in each["left_out"].items())


def _checks(shown: Json) -> Iterator[str]:
    for each in shown["checks"]:
        yield f"{each['what']} on {each['tree'][:12]}: {each['command']}: {each['outcome']}"
        if each["outcome"] != "passed":
            yield indent(each["output"], "    ")


def _calls(shown: Json) -> Iterator[str]:
    for each in shown["calls"]:
        details = filter(
            None,
            (
                each["model"],
                each["version"],
                each["seconds"] and f"{each['seconds']:.1f} s",
                "unusable" * (not each["ok"]),
            ),
        )
        yield f"{each['step']}: {each['name']} {', '.join(details)}"
    yield f"In all: {proof.cost_in_words(shown['cost'])}"
    yield f"Independence: {shown['independence']}"


def say_report(shown: Json) -> None:
    at = f" at {shown['node']}" * (shown["state"] != "done")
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
            f"{n}. {each['commit'][:12]} round {each['round']}"
            for n, each in enumerate(shown["checkpoints"], 1)
        ),
        "Questions": (
            *shown["answers"],
            *(f"{each['id']} (open): {each['text']}" for each in shown["questions"]),
        ),
        "Unusable replies": (
            f"{each['step']}: {each['detail']}\n{indent(each['raw'][:500], '    ')}".strip()
            for each in shown["unusable"]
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
