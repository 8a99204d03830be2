"""`ship`."""

import click

from graphcycle.app import commit_task, inputs
from graphcycle.app.board import delivery
from graphcycle.app.project import Project
from graphcycle.app.questions import is_task
from graphcycle.app.shipping import runs
from graphcycle.app.shipping.runs import Outcome
from graphcycle.cli.caller import human
from graphcycle.cli.options import json_option, run_argument
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here
from graphcycle.errors import Refused
from graphcycle.rules.shipping.shipments import Manner


def _shipped(project: Project, name: str | None, manner: Manner) -> Outcome:
    if name and is_task(name):
        return delivery.ship(project, name, manner)
    run = runs.meant(project, name)
    if not run["task"]:
        return runs.ship(project, run, manner)
    if (latest := commit_task.named(project.journal, run["task"])["run"]) != run["id"]:
        raise Refused(
            f"{run['task']} has gone on in {latest}. To ship that, run `graphcycle ship {run['task']}`."
        )
    return delivery.ship(project, run["task"], manner)


@click.command()
@run_argument
@click.option("--local", is_flag=True, help="Merge into the base branch here, and push nothing.")
@click.option("--message", "-m", help="The commit's message, in place of the one that is written for it.")
@click.option("--no-verify", is_flag=True, help="Do not run your commit hooks.")
@json_option
def ship(run: str | None, local: bool, message: str | None, no_verify: bool, as_json: bool) -> None:
    """Make one commit of a finished run or a ready task, and open a pull request. Humans only.

    \b
    graphcycle ship
    graphcycle ship R3 --local
    graphcycle ship T4 -m "feat: export invoices"
    """
    human("ship work")
    manner = Manner()
    if local:
        manner["local"] = True
    if message is not None:
        manner["message"] = inputs.canonical(message, "The message")
    if no_verify:
        manner["no_verify"] = True
    outcome = _shipped(here(), run, manner)
    if as_json:
        emit(outcome._asdict())
    elif outcome.url:
        say(f"{outcome.run} is {outcome.commit[:12]} on {outcome.branch}: {outcome.url}")
        say(
            "`graphcycle loop` turns failed checks and your comments there into rework.",
            colour="bright_black",
        )
    else:
        say(f"{outcome.run} is {outcome.commit[:12]}, merged into {outcome.base}. Nothing was pushed.")
        if outcome.merge != outcome.commit:
            say(
                f"{outcome.base} has other changes too. No check has run on the two together.",
                colour="yellow",
            )
