"""`graphcycle journal`."""

import json
import sys
from pathlib import Path

import click

from graphcycle.app import journal_admin
from graphcycle.app.project import open_project
from graphcycle.cli.caller import caller, human
from graphcycle.cli.output import emit, json_option, say
from graphcycle.journal.store import Replaced

folder_argument = click.argument("folder", type=click.Path(path_type=Path))


@click.group()
def journal() -> None:
    """Check, export, back up and repair this project's journal, or remove from it."""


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
@json_option
def restore(folder: Path, as_json: bool) -> None:
    """Go back to the backup in FOLDER. The present file is kept."""
    human("restore the journal")
    _show(journal_admin.restore(open_project(Path()), folder), as_json)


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
