"""`gate`."""

import sys
from textwrap import indent

import click

from graphcycle.app.runs import standalone_gate as use_case
from graphcycle.app.runs.shapes import GateExplained, GateReport
from graphcycle.cli.caller import caller, human
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here
from graphcycle.rules.checks import CHECK_KINDS


def _say_choice(shown: GateExplained) -> None:
    for what in CHECK_KINDS:
        say(f"{what}: {' && '.join(shown[what]) or 'none'}", bold=True)
        say(f"  {shown['why'][what] or 'not sure'}")
    if shown["question"]:
        say(f"A run would ask: {shown['question']['text']}")
        for option in shown["question"]["options"]:
            say(f"  {option['for']}: {' && '.join(option['commands'])} ({option['why']})")


def _say_results(shown: GateReport) -> None:
    for result in shown["results"]:
        say(
            f"{result['outcome']}: {result['command']}",
            colour="green" if result["outcome"] == "passed" else "red",
        )
        if result["output"]:
            say(indent(result["output"], "  "))
    if shown["changed"]:
        say(f"The gate changed the tree, so it did not pass: {', '.join(shown['changed'])}", colour="red")


@click.command()
@click.option("--explain", is_flag=True, help="Run nothing; say which commands would run, and why.")
@click.option("--gate", "commands", multiple=True, metavar="COMMAND", help="Run this instead.")
@click.option(
    "--forget", is_flag=True, help="Forget your answers about checks and the sandbox, then explain."
)
@json_option
def gate(explain: bool, forget: bool, commands: tuple[str, ...], as_json: bool) -> None:
    """Run the project's lint, type and build checks, confined, on the current tree."""
    if forget:
        use_case.forget(here(), caller())
    if explain or forget:
        (emit if as_json else _say_choice)(use_case.explain(here()))
        return
    if commands:
        human("choose the gate")
    shown = use_case.run_gate(here(), list(commands))
    (emit if as_json else _say_results)(shown)
    sys.exit(not shown["passed"])
