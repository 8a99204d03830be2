"""What the commands about runs share: finding and printing one. `status` loads this: it stays light."""

from pathlib import Path
from textwrap import indent

from graphcycle.app import lookup
from graphcycle.app.project import Project, open_project
from graphcycle.app.views import account, run_view
from graphcycle.app.views.shapes import FindingView, QuestionView, RunView
from graphcycle.cli.output import emit, say
from graphcycle.errors import Refused
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run

_COLOURS = {"done": "green", "needs_human": "yellow", "paused": "yellow", "interrupted": "red"}


def here() -> Project:
    try:
        return open_project(Path.cwd())
    except FileNotFoundError:
        raise Refused("This folder no longer exists. Change to the project's folder.") from None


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


def say_status(run: str | None, as_json: bool) -> None:
    project = here()
    if run or project.journal.count(RUN):
        report(project, lookup.meant(project, run), as_json)
    elif as_json:
        emit({"run": None, "next": lookup.NO_RUN})
    else:
        say(lookup.NO_RUN)
