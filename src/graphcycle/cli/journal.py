"""`graphcycle journal`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphcycle.app.project import open_project
from graphcycle.app.upkeep import journal_admin
from graphcycle.cli.caller import caller, human
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.journal.store import Replaced

if TYPE_CHECKING:
    from graphcycle.app.upkeep.sharing import Membership

folder_argument = click.argument("folder", type=click.Path(path_type=Path))


@click.group()
def journal() -> None:
    """Check, export, back up, repair and share this project's journal, or remove from it."""


@journal.command()
@click.option("--refold", is_flag=True, help="Also compute each projection again from its events. Slower.")
@json_option
def verify(refold: bool, as_json: bool) -> None:
    """Check every event, and the projections against them. Exits 1 on damage."""
    audit = journal_admin.verify(open_project(Path()), refold=refold)
    if as_json:
        emit(audit)
    else:
        if audit["ok"]:
            say("The journal is sound.", colour="green")
        else:
            say(f"The journal is damaged: {audit['problem']}.", colour="red")
        say(f"File: {audit['file']}\nSound events: {audit['events']:,}")
        if audit["streams"] is not None:
            say(f"Sound projections: {audit['streams']:,}")
        if audit["unknown_topics"]:
            say(f"Not checked, as this version does not know them: {', '.join(audit['unknown_topics'])}")
        if audit["next"]:
            say(audit["next"])
    sys.exit(0 if audit["ok"] else 1)


@journal.command()
@click.option("--json", is_flag=True, expose_value=False, help="The output is JSON either way.")
def export() -> None:
    """Print every event, decrypted, as one line of JSON. An agent gets only its own mail."""
    # JSON escapes all but printable ASCII, and `say` would flush after each line.
    events = journal_admin.export(open_project(Path()), caller())
    sys.stdout.writelines(f"{json.dumps(event)}\n" for event in events)


@journal.command()
@folder_argument
@json_option
def backup(folder: Path, as_json: bool) -> None:
    """Copy the journal, still sealed, into the new FOLDER. Runs may go on meanwhile."""
    done = journal_admin.back_up(open_project(Path()), folder)
    if as_json:
        emit(done)
    else:
        say(f"Backed up to {done['folder']} (events: {done['events']:,}).")
        _show_lost(done["lost"])
        say(f"It cannot be read without {done['key']}. Keep a copy of that key somewhere else.")


@journal.command()
@folder_argument
@click.option("--local", is_flag=True, help="Leave the shared journal, and go on alone from the backup.")
@json_option
def restore(folder: Path, local: bool, as_json: bool) -> None:
    """Go back to the backup in FOLDER. The present file is kept."""
    human("restore the journal")
    _show(journal_admin.restore(open_project(Path()), folder, local=local), as_json)


@journal.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Make the projections anew from the events. The present file is kept."""
    human("rebuild the journal")
    _show(journal_admin.rebuild(open_project(Path())), as_json)


@journal.command()
@json_option
def recover(as_json: bool) -> None:
    """Carry on without the runs, tasks and messages that damage touched. The damaged file is kept."""
    human("recover the journal")
    _show(journal_admin.recover(open_project(Path())), as_json)


@journal.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@json_option
def forget(ids: tuple[str, ...], as_json: bool) -> None:
    """Remove runs, tasks, messages or handoffs for good. A task takes its runs and its chat with it."""
    human("remove anything from the journal")
    from graphcycle.app.upkeep import forgetting

    done = forgetting.forget(open_project(Path()), ids)
    if as_json:
        emit(done)
        return
    say(f"Forgot {', '.join(done['forgotten'])}.")
    for copy in done["removed"]:
        say(f"Removed {copy}, which could hold a copy.")
    for branch in done["left"]:
        say(f"The branch {branch} and its files are yours, and stay.")
    say("Backups that you made earlier are as they were.")


def _membership_options(command: Callable[..., None]) -> Callable[..., None]:
    key_file = click.Path(dir_okay=False, path_type=Path)
    for option in (
        json_option,
        click.option("--name", help="What your teammates know you as. The default is git's user.name."),
        click.option("--key-file", required=True, type=key_file, help="The project's key."),
        click.argument("url"),
    ):
        command = option(command)
    return command


@journal.command()
@_membership_options
def share(url: str, key_file: Path, name: str | None, as_json: bool) -> None:
    """Move this project's journal to PostgreSQL at URL, under a new key.

    \b
    graphcycle journal share postgresql://ann@db.example.com/team --key-file ~/shop.key
    """
    human("share or join a journal")
    from graphcycle.app.upkeep import sharing

    joined = sharing.share(open_project(Path()), url, key_file, name)
    _show_joined(
        joined, as_json, f"Give {key_file} to your teammates privately, for `graphcycle journal join`."
    )


@journal.command()
@_membership_options
def join(url: str, key_file: Path, name: str | None, as_json: bool) -> None:
    """Use, in this clone, the journal that a teammate has shared at URL."""
    human("share or join a journal")
    from graphcycle.app.upkeep import sharing

    joined = sharing.join(open_project(Path()), url, key_file, name)
    _show_joined(joined, as_json, "It takes tasks only while you run `graphcycle loop`.")


def _show_joined(joined: "Membership", as_json: bool, next_step: str) -> None:
    if as_json:
        emit(joined)
        return
    say(f"The journal is shared at {joined['address']} (events: {joined['events']:,}).")
    say(f"This machine is {joined['machine']}. {next_step}")
    if joined["kept"]:
        say(f"This clone's earlier journal is kept in {joined['kept']}.")


def _show_lost(lost: list[str]) -> None:
    if lost:
        say(f"Lost to damage: {', '.join(lost)}.", colour="yellow")


def _show(done: Replaced, as_json: bool) -> None:
    if as_json:
        emit(done)
        return
    say(f"The journal is sound (events: {done['events']:,}).")
    _show_lost(done["lost"])
    if done["kept"]:
        say(f"The earlier file is kept in {done['kept']}.")
