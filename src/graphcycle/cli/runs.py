"""What the commands about runs share: finding one, printing it, and following it."""

import os
import sys
import time
from pathlib import Path
from textwrap import indent
from typing import NoReturn

import click

from graphcycle.app import lookup
from graphcycle.app.project import Project, open_project
from graphcycle.app.views import account, run_view
from graphcycle.app.views.freshness import fresh_view
from graphcycle.app.views.shapes import FindingView, QuestionView, RunView
from graphcycle.app.watching import progress
from graphcycle.cli.caller import caller
from graphcycle.cli.output import emit, say
from graphcycle.errors import Refused
from graphcycle.rules.run.jobs import Job
from graphcycle.rules.run.state import Run

run_argument = click.argument("run", required=False, envvar="GRAPHCYCLE_RUN")

SECONDS_BETWEEN_LINES = 10
"""Within one step. `graphcycle logs` has every line."""
_COLOURS = {"done": "green", "needs_human": "yellow", "paused": "yellow", "interrupted": "red"}


def here() -> Project:
    try:
        return open_project(Path.cwd())
    except FileNotFoundError:
        raise Refused("This folder no longer exists. Change to the project's folder.") from None


def attended() -> bool:
    """Whether a human is at this terminal to be asked."""
    return caller().human and os.isatty(0) and os.isatty(2)


def say_question(question: QuestionView, *, err: bool = False) -> None:
    say(f"\n{question['id']}: {question['text']}", bold=True, err=err)
    say(indent(f"{question['context']}\n{question['now']}".strip(), "  "), err=err)
    for number, option in enumerate(question["options"], 1):
        star = " (recommended)" if option["id"] == question["recommended"] else ""
        say(f"  {number}. [{option['id']}] {option['label']}{star}", err=err)


def place(finding: FindingView) -> str:
    if "path" not in finding or not finding["path"]:
        return ""
    return f" ({finding['path']}:{finding['line']})" if finding["line"] else f" ({finding['path']})"


def say_run(shown: RunView) -> None:
    verdict = f", {shown['verdict'].replace('_', ' ')}" if shown["verdict"] else ""
    colour = _COLOURS.get(shown["state"]) if shown["verdict"] in (None, "approved") else "red"
    at = "" if shown["state"] == "done" else f" at {shown['node']}"
    say(
        f"{shown['run']} ({shown['mode']}): {shown['state'].replace('_', ' ')}{at}{verdict}",
        colour=colour,
        bold=True,
    )
    if "goal" in shown:
        say(f"  goal: {shown['goal']}")
    for label, text in account.facts(shown):
        say(f"  {label}: {text}")
    for finding in shown["findings"]:
        named = f"{finding['title']}{place(finding)}"
        say(f"  {finding['id']} {finding['severity']}, {finding['status']}: {named}")
        for part in ("problem", "evidence", "fix", "reproduction", "note"):
            if part in finding:
                say(indent(f"{part}: {finding[part]}", "      "))
    for question in shown["questions"]:
        say_question(question)
    say(shown["next"])


def report(project: Project, run: Run, as_json: bool) -> RunView:
    shown = run_view.view(project, run)
    (emit if as_json else say_run)(shown)
    return shown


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
