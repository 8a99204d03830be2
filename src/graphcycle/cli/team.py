"""`team`: the roster and the mail, for the human."""

from textwrap import indent

import click

from graphcycle.app.team import mail
from graphcycle.app.team import roster as members
from graphcycle.cli.caller import caller, human
from graphcycle.cli.output import emit, json_option, say
from graphcycle.cli.runs import here
from graphcycle.rules.events import Json

key_option = click.option("--key", help="Makes a retry harmless.")


def say_quoted(text: str) -> None:
    """Every line is marked, so that nobody's text can pass for another entry."""
    if text:
        say(indent(text, "  | ", lambda _: True))


def _say_messages(title: str, messages: list[Json]) -> None:
    if messages:
        say(f"\n{title}", bold=True)
    for each in messages:
        reply = f", replying to {each['reply_to']}" if "reply_to" in each else ""
        state = {True: "acknowledged", False: "not acknowledged", None: ""}[each.get("acknowledged")]
        say(f"{each['id']}  {each['at']}  {each['sender']} → {each['to']}{reply}  {state}".rstrip())
        say_quoted(each.get("text", ""))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def team(context: click.Context, as_json: bool) -> None:
    """Show the sessions that have joined, and their latest messages."""
    if context.invoked_subcommand:
        return None
    journal = here().journal
    shown = members.roster(journal) | mail.overview(journal, caller())
    if as_json:
        return emit(shown)
    if not shown["members"]:
        say("No session has joined. In one, type /graph:team ($graph:team in Codex).")
    for each in shown["members"]:
        say(f"{each['name']}  {each['status']}  last active {each['last_active']}  {each['session']}")
        say_quoted(": ".join(filter(None, (each["task"], each["activity"]))))
    if shown["more"]:
        say("Earlier members are not shown.")
    for_you = {each["id"] for each in shown["inbox"]}
    _say_messages("Latest messages", [each for each in shown["messages"] if each["id"] not in for_you])
    return _say_messages("For you (clear with `graphcycle team acknowledge ID`)", shown["inbox"])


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
        say(f"Sent {sent['id']} to {sent['to_name']}." + f" {mail.ENDED}" * sent["to_ended"])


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
