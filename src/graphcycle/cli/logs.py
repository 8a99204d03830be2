"""`logs`."""

import json
import time
from textwrap import indent

import click

from graphcycle.app import lookup
from graphcycle.app.watching.log import Entry, Log
from graphcycle.cli.options import json_option, run_argument
from graphcycle.cli.output import say
from graphcycle.cli.runs import here

LOOK_SECONDS = 0.2


def _say(entry: Entry, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(entry._asdict()))
        return
    clock, who = time.strftime("%H:%M:%S", time.localtime(entry.at)), f" ({entry.who})" if entry.who else ""
    if entry.kind == "begins":
        say(f"{clock} {entry.words}{who}", bold=True)
    elif entry.words:
        first, _, rest = entry.words.strip().partition("\n")
        say(f"{clock}   {entry.job}: {'failed: ' if entry.kind == 'ends' else ''}{first}")
        if rest:
            say(indent(rest, " " * 13))


@click.command()
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run stops.")
@json_option
def logs(run: str | None, follow: bool, as_json: bool) -> None:
    """Show what a run's agents and checks have been doing."""
    project = here()
    meant = lookup.meant(project, run)
    run_id = meant["id"]
    if meant["far"]:
        say(f"The log of {run_id} is on {meant['machine'] or 'another machine'}.", err=True)
    log = Log(project, run_id)
    for entry in log.earlier():
        _say(entry, as_json)
    while True:
        state = lookup.state(project, lookup.named(project.journal, run_id))
        for entry in log.unread():
            _say(entry, as_json)
        if not follow or state not in ("running", "waiting"):
            break
        time.sleep(LOOK_SECONDS)
    if not as_json:
        say(f"{run_id}: {state.replace('_', ' ')}", bold=True)
