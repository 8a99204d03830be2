"""`graphcycle doctor`."""

import sys
from pathlib import Path
from textwrap import indent

import click

from graphcycle.app.setup.doctor import examine
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say

COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check programs, logins, the sandbox, the journal and the configuration. Spends no tokens.

    Exits 1 on a problem. A note, such as one missing CLI, is not a problem.
    """
    examination = examine(Path.cwd())
    if as_json:
        emit(examination)
    else:
        for found in examination["checks"]:
            say(f"{found['status']:<8}{found['check']:<15}{found['detail']}", colour=COLOURS[found["status"]])
            if found["next"]:
                say(indent(found["next"], " " * 23))
    sys.exit(0 if examination["ok"] else 1)
