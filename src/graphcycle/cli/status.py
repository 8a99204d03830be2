"""`status`. It reads one projection, and imports as little as it can."""

import click

from graphcycle.app import lookup
from graphcycle.cli.output import emit, json_option, say
from graphcycle.cli.runs import here, report, run_argument
from graphcycle.rules.run.fold import RUN


@click.command()
@run_argument
@json_option
def status(run: str | None, as_json: bool) -> None:
    """Say where the latest run stands, or RUN."""
    project = here()
    if not run and not project.journal.count(RUN):
        if as_json:
            emit({"run": None, "next": lookup.NO_RUN})
        else:
            say(lookup.NO_RUN)
    else:
        report(project, lookup.meant(project, run), as_json)
