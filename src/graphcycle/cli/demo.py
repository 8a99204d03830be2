"""`demo`."""

import tempfile
from pathlib import Path

import click

from graphcycle.app import demo as use_case
from graphcycle.app.demo import showcase
from graphcycle.app.views import receipts, reports, run_view
from graphcycle.cli.console import open_console
from graphcycle.cli.following import exit_for, follow
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.cli.show import say_report


@click.command()
@click.option("--console", is_flag=True, help="Open the console on a populated project instead.")
@click.option("--no-open", is_flag=True, help="With --console, only print the link.")
@json_option
def demo(console: bool, no_open: bool, as_json: bool) -> None:
    """Run one whole cycle on a throwaway project. It needs no account.

    Git, the checks and the journal are real. The agents are scripted: no model is called.
    """
    with tempfile.TemporaryDirectory(prefix="graphcycle-demo-", ignore_cleanup_errors=True) as folder:
        say(
            "Demo: git, checks and journal are real; the agents are scripted, not models.",
            bold=True,
            err=True,
        )
        project = use_case.prepare(Path(folder).resolve())
        if console:
            say("Running a dozen example tasks first; that takes a few seconds.", err=True)
            showcase.populate(project)
            open_console(project, browser=not no_open, as_json=as_json)
            return
        run = follow(project, use_case.start(project), as_json)
        shown = reports.report(project, run)
        if as_json:
            emit(shown)
        else:
            say_report(shown)
            say("\n".join(("", *receipts.lines(receipts.receipt(project, run)))))
        view = run_view.view(project, run)
    exit_for(view)
