"""Telling the user, once, that work needs them or has ended."""

import html
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from graphcycle.app import config
from graphcycle.app.project import Project
from graphcycle.app.watching import log
from graphcycle.errors import Refused
from graphcycle.rules import questions
from graphcycle.rules.board.state import Task, open_questions
from graphcycle.rules.lengths import clipped
from graphcycle.rules.questions import Question
from graphcycle.rules.run import proof, shown
from graphcycle.rules.run.state import PAUSE, Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.processes import process
from graphcycle.workspace.secrets.masking import masked

SECONDS = 15
# The words come as arguments, so that none of them can be read as AppleScript.
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


class Notice(TypedDict):
    run: str | None
    task: str | None
    state: str
    text: str


def about_run(project: Project, run: Run) -> None:
    """A task's run may end long before the task does."""
    for asked in questions.still_open(run["questions"]):
        if not questions.relays(asked):
            _about_question(project, asked, run["id"], run["task"])
    if run["ended"] and not run["task"]:
        outcome = (proof.verdict(run) or run["ended"]).replace("_", " ")
        is_proven = run["ended"] == "done" and run["mode"] in WRITE_MODES
        text = f"{run['name']} is done: {shown.summary(run)}." if is_proven else f"{run['name']}: {outcome}."
        notice = Notice(run=run["id"], task=None, state=run["ended"], text=text)
        _tell(project, run["id"], f"{run['ended']}-{run['round']}", notice)


def about_task(project: Project, task: Task) -> None:
    for asked in open_questions(task):
        _about_question(project, asked, task["run"], task["id"])
    if task["column"] in ("ready", "complete"):
        state = "is ready for your approval" if task["column"] == "ready" else "is merged"
        notice = Notice(
            run=task["run"], task=task["id"], state=task["column"], text=f"{task['title']} {state}."
        )
        _tell(project, task["id"], f"{task['column']}-{task['run']}", notice)


def _about_question(project: Project, asked: Question, run: str | None, task: str | None) -> None:
    state = "paused" if asked["cause"] == PAUSE else "needs_human"
    notice = Notice(run=run, task=task, state=state, text=asked["text"])
    _tell(project, questions.owner_of(asked["id"]), asked["id"], notice)


def _tell(project: Project, owner: str, occasion: str, notice: Notice) -> None:
    """Nobody may be there to read of a failure, and it must not stop the work."""
    with suppress(Refused, OSError):
        commands = _commands(config.load_user().notify, project, notice)
        if not commands:
            return
        told = log.folder(project, owner) / f"told-{occasion}"
        told.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        told.touch(exist_ok=False)
        for argv, given in commands:
            process.run(argv, Path.home(), stdin=given, timeout=SECONDS)


def _commands(wanted: config.Notify, project: Project, notice: Notice) -> list[tuple[list[str], bytes]]:
    desktop = wanted.desktop and (shutil.which("osascript") or shutil.which("notify-send"))
    if not (desktop or wanted.command):
        return []
    notice = {**notice, "text": clipped(masked(notice["text"], project.root), 1000)}
    commands = []
    if wanted.command:
        program, *arguments = wanted.command
        commands.append(([os.path.expanduser(program), *arguments], json.dumps(notice).encode() + b"\n"))
    title = f"graphcycle: {notice['task'] or notice['run']} in {project.root.name}"
    if desktop and desktop.endswith("osascript"):
        script = [word for line in _APPLESCRIPT for word in ("-e", line)]
        commands.append(([desktop, *script, title, notice["text"]], b""))
    elif desktop:
        # Its body is markup, in which it also reads backslash escapes.
        body = html.escape(notice["text"], quote=False).replace("\\", "\\\\")
        commands.append(([desktop, "--", title, body], b""))
    return commands
