"""Following a run until it stops, and putting its questions to whoever is at the terminal."""

import os
import sys
import time
from typing import NoReturn

import click

from graphcycle.app import lookup
from graphcycle.app.project import Project
from graphcycle.app.views import run_view
from graphcycle.app.views.freshness import fresh_view
from graphcycle.app.views.shapes import RunView
from graphcycle.app.watching import progress
from graphcycle.cli.caller import caller
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import say_question, say_run
from graphcycle.errors import Refused
from graphcycle.rules.run.jobs import Job
from graphcycle.rules.run.state import Run

SECONDS_BETWEEN_LINES = 10
"""Within one step. `graphcycle logs` has every line."""


def attended() -> bool:
    """Whether a human is at this terminal to be asked."""
    return caller().human and os.isatty(0) and os.isatty(2)


def exit_for(shown: RunView) -> NoReturn:
    if shown["state"] == "done":
        sys.exit(shown["verdict"] != "approved" or "unreviewed" in shown)
    sys.exit(1 if shown["state"] == "cancelled" else 3)


def prompt_for(project: Project, question_id: str) -> None:
    """Ask at the terminal, until the answer is one that the question takes."""
    from graphcycle.app import questions

    say_question(run_view.question_view(questions.named(project.journal, question_id)), err=True)
    while (asked := questions.named(project.journal, question_id))["status"] == "open":
        typed = click.prompt("A number, or your own words", err=True)
        try:
            if not questions.answer_typed(
                project, asked, typed, lambda needed: click.prompt(f"Give {needed}", err=True)
            ):
                say("Noted, for the agents to read.", err=True)
        except Refused as refusal:
            say(str(refusal), err=True)


def follow(project: Project, run: Run, as_json: bool) -> Run:
    """Show progress until the run stops, and put its questions to a human who is there."""
    shown: tuple[list[Job], bool] = ([], False)
    shown_at = 0.0

    def show(now: Run) -> None:
        nonlocal shown, shown_at
        if as_json or not now["jobs"]:
            return
        stage = (now["jobs"], progress.is_waiting_for_a_provider(project, now))
        if stage != shown or time.monotonic() - shown_at > SECONDS_BETWEEN_LINES:
            shown, shown_at = stage, time.monotonic()
            say(progress.line(project, now), colour="bright_black", err=True)

    try:
        while True:
            run = run_view.follow(project, run["id"], show)
            if as_json or not attended() or lookup.state(project, run) != "needs_human":
                return run
            prompt_for(project, run_view.view(project, run)["questions"][0]["id"])
    except (KeyboardInterrupt, click.Abort):
        say(
            f"\n{run['id']} goes on. `graphcycle resume` follows it, and `graphcycle cancel` stops it.",
            err=True,
        )
        sys.exit(130)


def finish(project: Project, run: Run, as_json: bool) -> NoReturn:
    for remark in run["target"]["remarks"] if not run["ended"] else ():
        say(remark, colour="yellow", err=True)
    shown = fresh_view(project, follow(project, run, as_json))
    (emit if as_json else say_run)(shown)
    if shown["questions"]:
        # A question at the very start has had no driver to announce it.
        from graphcycle.app.watching import notices

        notices.about_run(project, lookup.named(project.journal, run["id"]))
    exit_for(shown)
