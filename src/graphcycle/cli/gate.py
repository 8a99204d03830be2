"""`gate`."""

import sys
from textwrap import indent

import click

from graphcycle.app.runs import standalone_gate as use_case
from graphcycle.cli.caller import human
from graphcycle.cli.output import emit, json_option, say
from graphcycle.cli.runs import here
from graphcycle.rules.events import Json


def _say_choice(shown: Json) -> None:
    for what in ("gate", "test"):
        say(f"{what}: {' && '.join(shown[what]) or 'none'}", bold=True)
        say(f"  {shown['why'][what] or 'not sure'}")
    if shown["question"]:
        say(f"A run would ask: {shown['question']['text']}")
        for each in shown["question"]["options"]:
            say(f"  {each['for']}: {' && '.join(each['commands'])} ({each['why']})")


def _say_results(shown: Json) -> None:
    for each in shown["results"]:
        say(f"{each['outcome']}: {each['command']}", colour="green" if each["outcome"] == "passed" else "red")
        if each["output"]:
            say(indent(each["output"], "  "))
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
        human("forget these answers")
        use_case.forget(here())
    if explain or forget:
        (emit if as_json else _say_choice)(use_case.explain(here()))
        return
    if commands:
        human("choose the gate")
    shown = use_case.run_gate(here(), list(commands))
    (emit if as_json else _say_results)(shown)
    sys.exit(not shown["passed"])
