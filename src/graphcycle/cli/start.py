"""`run`, and the options that it shares with `review` and `plan`."""

from pathlib import Path

import click

from graphcycle.app import inputs
from graphcycle.app.runs import start
from graphcycle.app.runs.start import Starter
from graphcycle.app.seating import Wishes
from graphcycle.cli.caller import caller
from graphcycle.cli.following import finish
from graphcycle.cli.options import json_option
from graphcycle.cli.runs import here
from graphcycle.cli.seats import seat_options
from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckKind
from graphcycle.rules.run.requests import starting
from graphcycle.rules.run.shapes import SettingsChange
from graphcycle.rules.run.table import Mode

elevated_option = click.option(
    "--elevated/--standard",
    default=None,
    help="Review through three lenses and an exit challenger, or never offer that.",
)
passes_option = click.option(
    "--passes", "--rounds", type=click.IntRange(1, 100), help="Review rounds before you are asked."
)


def starter(wishes: Wishes, elevated: bool | None, passes: int | None, approve_spec: bool = False) -> Starter:
    settings = SettingsChange()
    if elevated is not None:
        settings["elevated"] = "on" if elevated else "off"
    if passes:
        settings["passes"] = passes
    if approve_spec:
        settings["approve_spec"] = True
    starting.require_may_set(caller(), settings)
    return Starter(caller(), False, wishes, settings)


@click.command()
@click.argument("goal", default="")
@click.option(
    "--mode",
    type=click.Choice(["full", "refactor"], case_sensitive=False),
    default="full",
    help="refactor starts with a critique of the code in --scope.",
)
@click.option("--plan", metavar="NAME", help="Build this approved plan.")
@click.option("--name", help="The branch is graph/NAME.")
@click.option("--base", metavar="REF", help="The branch to start from, and to ship to.")
@click.option("--scope", multiple=True, metavar="PATH", help="A file or folder that may change.")
@click.option("--gate", multiple=True, metavar="COMMAND", help="A lint, type or build check.")
@click.option("--test", multiple=True, metavar="COMMAND", help="A test command.")
@click.option("--no-gate", is_flag=True, help="Record that you opt out of a gate.")
@click.option("--no-tests", is_flag=True, help="Record that you opt out of tests.")
@click.option("--worktree", is_flag=True, help="Work in a new worktree, and leave this one alone.")
@click.option("--approve-spec", is_flag=True, help="Ask you to approve the spec before any write.")
@seat_options
@elevated_option
@passes_option
@json_option
def run(
    goal: str,
    mode: Mode,
    plan: str | None,
    name: str | None,
    base: str | None,
    scope: tuple[str, ...],
    gate: tuple[str, ...],
    test: tuple[str, ...],
    no_gate: bool,
    no_tests: bool,
    worktree: bool,
    approve_spec: bool,
    wishes: Wishes,
    elevated: bool | None,
    passes: int | None,
    as_json: bool,
) -> None:
    """Write, check and review a change, on a branch of its own.

    \b
    graphcycle run "add rate limiting to the login route"
    graphcycle run --mode refactor --scope src/billing "remove the duplication"
    """
    if (gate and no_gate) or (test and no_tests):
        raise Refused("Give a check's command or opt out of it, but not both.")
    given: dict[CheckKind, list[str]] = {}
    if gate or no_gate:
        given["gate"] = [inputs.canonical(command, "--gate") for command in gate]
    if test or no_tests:
        given["test"] = [inputs.canonical(command, "--test") for command in test]
    project = here()
    paths = [inputs.relative(project.root, Path(path).absolute()) for path in scope]
    work = start.Work(
        goal, mode, scope=paths, checks=given, worktree=worktree, name=name, plan=plan, base_branch=base
    )
    finish(
        project,
        start.start_work(project, starter(wishes, elevated, passes, approve_spec=approve_spec), work),
        as_json,
    )
