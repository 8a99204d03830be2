"""`status`, for its help and its complaints. A plain call is answered before click is loaded."""

import click

from graphcycle.cli.options import json_option, run_argument
from graphcycle.cli.runs import say_status


@click.command()
@run_argument
@json_option
def status(run: str | None, as_json: bool) -> None:
    """Say where the latest run stands, or RUN."""
    say_status(run, as_json)
