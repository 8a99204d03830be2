"""`receipt`."""

import sys

import click

from graphcycle.app.views import receipts
from graphcycle.cli.options import json_option, run_argument
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here


@click.command()
@run_argument
@click.option("--commit", help="Judge this commit instead of the work tree.")
@json_option
def receipt(run: str | None, commit: str | None, as_json: bool) -> None:
    """Say what was proven. Exits 0 only while all of it names the current tree."""
    shown = receipts.current(here(), run, commit)
    if as_json:
        emit(shown)
    else:
        say("\n".join(receipts.lines(shown)))
    sys.exit(not shown["fresh"])
