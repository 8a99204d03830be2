"""`team`: the roster and the mail, for the human."""

from textwrap import indent

import click

from graphcycle.app.team import mail, roster
from graphcycle.app.team.shapes import MessageView
from graphcycle.cli.caller import caller, human
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here

key_option = click.option("--key", help="Makes a retry harmless.")


def say_quoted(text: str) -> None:
    """Every line is marked, so that nobody's text can pass for another entry."""
    if text:
        say(indent(text, "  | ", lambda _: True))


def _say_messages(title: str, messages: list[MessageView]) -> None:
    if messages:
        say(f"\n{title}", bold=True)
    for message in messages:
        line = f"{message['id']}  {message['at']}  {message['sender']} → {message['to']}"
        if "reply_to" in message:
            line += f", replying to {message['reply_to']}"
        if "acknowledged" in message:
            line += "  acknowledged" if message["acknowledged"] else "  not acknowledged"
        say(line)
        if "text" in message:
            say_quoted(message["text"])


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def team(context: click.Context, as_json: bool) -> None:
    """Show the sessions that have joined, and their latest messages."""
    if context.invoked_subcommand:
        return
    journal = here().journal
    members, post = roster.roster(journal), mail.overview(journal, caller())
    if as_json:
        emit({**members, **post})
        return
    if not members["members"]:
        say("No session has joined. In one, type /graph:team ($graph:team in Codex).")
    for who in members["members"]:
        say(f"{who['name']}  {who['status']}  last active {who['last_active']}  {who['session']}")
        say_quoted(": ".join(filter(None, (who["task"], who["activity"]))))
    if members["more"]:
        say("Earlier members are not shown.")
    for_you = {message["id"] for message in post["inbox"]}
    _say_messages(
        "Latest messages", [message for message in post["messages"] if message["id"] not in for_you]
    )
    _say_messages("For you (clear with `graphcycle team acknowledge ID`)", post["inbox"])


@team.command()
@click.argument("text")
@click.option("--to", metavar="MEMBER", help="Without it, the message goes to the room.")
@click.option("--reply-to", metavar="ID", help="Answer a message; it goes to that one's sender.")
@key_option
@json_option
def send(text: str, to: str | None, reply_to: str | None, key: str | None, as_json: bool) -> None:
    """Send TEXT as the human. It answers no question and approves nothing."""
    sender = human("send as the human (an agent has `team_send`)")
    sent = mail.send(here(), sender, text, to, reply_to, key)
    if as_json:
        emit(mail.delivery(sent))
    else:
        warning = f" {mail.ENDED}" if sent["to_ended"] else ""
        say(f"Sent {sent['id']} to {sent['to_name']}.{warning}")


@team.command()
@click.argument("ids", nargs=-1, required=True)
@json_option
def acknowledge(ids: tuple[str, ...], as_json: bool) -> None:
    """Clear messages that were sent to you."""
    reader = human("acknowledge the human's mail")
    cleared = mail.acknowledge(here(), reader, ids)
    if as_json:
        emit({"acknowledged": cleared})
    else:
        say(f"Acknowledged {', '.join(cleared)}.")
