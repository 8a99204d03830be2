"""`plan`."""

import sys
from functools import partial
from pathlib import Path

import click

from graphcycle.app import inputs
from graphcycle.app.runs import plans
from graphcycle.app.seating import Wishes
from graphcycle.cli.following import finish
from graphcycle.cli.options import json_option
from graphcycle.cli.runs import here
from graphcycle.cli.seats import seat_options
from graphcycle.cli.start import passes_option, starter
from graphcycle.errors import Refused


@click.command()
@click.argument("name")
@click.option(
    "--requirement",
    type=click.Path(path_type=Path, allow_dash=True),
    metavar="FILE",
    help="The requirement; - reads stdin.",
)
@click.option("--text", help="The requirement itself, instead of a file.")
@click.option(
    "--context", multiple=True, type=click.Path(path_type=Path), metavar="FILE", help="A file to attach."
)
@click.option(
    "--draft", type=click.Path(path_type=Path), metavar="FILE", help="An existing plan, as the first draft."
)
@partial(seat_options, without="arbiter")
@passes_option
@json_option
def plan(
    name: str,
    requirement: Path | None,
    text: str | None,
    context: tuple[Path, ...],
    draft: Path | None,
    wishes: Wishes,
    passes: int | None,
    as_json: bool,
) -> None:
    """Have one model draft a plan and the other review it, and publish it once approved.

    \b
    graphcycle plan rate-limits --requirement ticket.md
    """
    if (requirement is None) == (text is None):
        raise Refused("Give the requirement once: --requirement FILE, --requirement - for stdin, or --text.")
    source = None if requirement == Path("-") else requirement
    if text is None:
        text = inputs.read_text(source) if source else inputs.decoded(sys.stdin.buffer, "stdin")
    project = here()
    brief = plans.Brief(
        name, text, source, [path.absolute() for path in context], inputs.read_text(draft) if draft else None
    )
    finish(project, plans.start_plan(project, starter(wishes, None, passes), brief), as_json)
