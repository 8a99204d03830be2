"""`graphcycle setup`."""

import json
import sys
from pathlib import Path

import click

from graphcycle.app import known_hosts
from graphcycle.app.setup import host_configs, registration
from graphcycle.app.setup.registration import Action, HostEdit
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.errors import Refused

PREVIEWS: dict[Action, str] = {
    "add": "Add this to {}:",
    "update": "Bring the entry in {} up to date with:",
    "restore": "Put {} back as it was.",
    "remove": "{} has been edited since. Take back only graphcycle's entry.",
    "none": "{} needs no change.",
}


@click.command()
@click.argument("hosts", nargs=-1)
@click.option("--restore", is_flag=True, help="Undo setup's latest change for these hosts.")
@click.option("--preview", "--dry-run", is_flag=True, help="Show the change, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def setup(hosts: tuple[str, ...], restore: bool, preview: bool, yes: bool, as_json: bool) -> None:
    """Register the server with cursor, vscode or gemini. With no host, list what is installed.

    It shows the change, asks, and keeps a backup. The rest of the file stays as it is.
    """
    if not hosts:
        if restore or yes:
            raise Refused(f"Name the hosts to change: {', '.join(known_hosts.without_plugin())}.")
        _survey(as_json)
        return
    plan = registration.plan_restore if restore else registration.plan
    edits = [plan(name) for name in dict.fromkeys(map(str.lower, hosts))]
    if not as_json:
        for edit in edits:
            _preview(edit)
    wanted = not preview and any(edit.action != "none" for edit in edits)
    if wanted and not yes:
        if not sys.stdin.isatty():
            raise Refused("Nothing was changed, as there is no terminal to ask. Add --yes, or --preview.")
        wanted = click.confirm("Go ahead?", err=True)
    done = [_carry_out(edit, wanted and edit.action != "none", as_json) for edit in edits]
    if as_json:
        emit({"changes": done})


def _preview(edit: HostEdit) -> None:
    say(PREVIEWS[edit.action].format(edit.file))
    if edit.snippet:
        say(json.dumps(edit.snippet, indent=2))


def _carry_out(edit: HostEdit, wanted: bool, as_json: bool) -> dict[str, object]:
    backup = registration.apply(edit) if wanted else None
    if wanted and not as_json:
        say(f"Done. Restart {known_hosts.hosts()[edit.host].title}.", colour="green")
        if backup:
            say(f"The backup is in {backup}. To undo: graphcycle setup {edit.host} --restore")
    shown = {"host": edit.host, "file": str(edit.file), "action": edit.action, "snippet": edit.snippet}
    return {**shown, "applied": wanted, "backup": backup and str(backup)}


def _survey(as_json: bool) -> None:
    found = registration.survey(host_configs.project_root(Path.cwd()) or Path.cwd())
    if as_json:
        emit({"hosts": found})
        return
    for host in found:
        if host["registered"]:
            state = f"registered: {host_configs.described(host['registered'])}"
        elif host["installed"]:
            state = f"not registered: {host['how']}"
        else:
            state = "not installed"
        say(f"{host['host']:<8}{state}")
    if any(host["installed"] and not host["registered"] and "SOURCE" in host["how"] for host in found):
        say(registration.SOURCE)
