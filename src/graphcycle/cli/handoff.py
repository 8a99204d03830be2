"""`handoff`: offers between sessions, for the human."""

import click

from graphcycle.app.team import handoffs
from graphcycle.app.team.shapes import HandoffView
from graphcycle.cli.caller import caller, human
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here
from graphcycle.cli.team import key_option, say_quoted


def _say(shown: HandoffView) -> None:
    run = f"  {shown['run']}" if "run" in shown else ""
    status = shown["status"].replace("_", " ") + (f" by {shown['receiver']}" if "receiver" in shown else "")
    say(f"{shown['id']}  {shown['at']}  {shown['sender']} → {shown['to']}{run}  {status}")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def handoff(context: click.Context, as_json: bool) -> None:
    """Show the latest handoffs between sessions."""
    if context.invoked_subcommand:
        return
    shown = handoffs.overview(here().journal, caller())
    if as_json:
        emit({"handoffs": shown})
    elif not shown:
        say("No handoffs yet. To make one: graphcycle handoff offer codex NOTE")
    else:
        for entry in shown:
            _say(entry)
            if "note" in entry:
                say_quoted(entry["note"])


@handoff.command()
@click.argument("to")
@click.argument("note")
@click.option("--run", envvar="GRAPHCYCLE_RUN", help="The run to pass on; the latest live one by default.")
@key_option
@json_option
def offer(to: str, note: str, run: str | None, key: str | None, as_json: bool) -> None:
    """Offer work to another session.

    TO is a member, a session as HOST:ID, or a host such as codex, for its next session.
    """
    sender = human("make an offer as the human (an agent has `handoff_offer`)")
    (emit if as_json else _say)(handoffs.view(handoffs.offer(here(), sender, to, note, key, run)))


@handoff.command()
@click.argument("id")
@json_option
def withdraw(id: str, as_json: bool) -> None:
    """Take back an offer that nobody has received, whoever made it."""
    sender = human("withdraw an offer from a shell (an agent has `handoff_offer`)")
    (emit if as_json else _say)(handoffs.view(handoffs.withdraw(here(), sender, id)))
