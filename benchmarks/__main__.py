"""`python -m benchmarks [NAME...]`."""

import sys
from importlib import import_module

import click

NAMES = (
    "calls",
    "cycle",
    "mailbox",
    "hooks",
    "board",
    "console",
    "history",
    "strain",
    "postgres",
    "trial",
    "experiments",
)
WITHOUT_TARGETS = ("survey", "engine")
"""Run only when named."""
HEADINGS = ("What", "Ours", "Against", "Ratio", "Target", "Met")
MET = {True: "yes", False: "**no**", None: ""}


def print_table(headings, rows):
    """Row by row, as each is measured. Gives the names of those that miss."""
    missed = []
    click.echo(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        click.echo(f"| {' | '.join([*row[:-1], MET[row.met]][: len(headings)])} |")
        missed += [row.name] * (row.met is False)
    return missed


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES + WITHOUT_TARGETS))
def main(names):
    """Measure graphcycle, and print Markdown tables. Exits 1 if a target is missed."""
    missed = []
    for name in names or NAMES:
        module = import_module(f"benchmarks.{name}")
        click.echo(f"\n### {name}\n")
        missed += print_table(getattr(module, "HEADINGS", HEADINGS), module.rows())
    if missed:
        sys.exit("\nMissed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
