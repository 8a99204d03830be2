"""One whole cycle on a small project: real git, checks and journal, with scripted agents."""

import json
import os
import shlex
import sys
from pathlib import Path

from graphcycle.app.demo import agent
from graphcycle.app.project import Project, open_project
from graphcycle.app.runs.start import Starter, Work, start_work
from graphcycle.app.seating import ROLES
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run.state import Run
from graphcycle.workspace import sandbox
from graphcycle.workspace.git import Repo, git
from graphcycle.workspace.git.checkpoints import checkpoint
from graphcycle.workspace.git.snapshot import snapshot


def prepare(folder: Path) -> Project:
    """Make the project, and point this process at a state folder of its own, away from the user's."""
    home, root = folder / "state", folder / "project"
    for each in (home, root):
        each.mkdir(0o700)
    os.environ["GRAPHCYCLE_HOME"] = str(home)
    command = json.dumps([sys.executable, "-I", "-S", agent.__file__], ensure_ascii=False)
    agents = "".join(f"[agents.scripted-{seat}]\ncommand = {command}\n" for seat in ROLES)
    seats = "".join(f'{seat} = "scripted-{seat}"\n' for seat in ROLES)
    (home / "config.toml").write_text(f"{agents}[seats]\n{seats}", encoding="utf-8")

    python = shlex.quote(sys.executable)
    gate, test = (
        json.dumps(f"{python} -m {each}", ensure_ascii=False)
        for each in ("py_compile login.py", "unittest -q")
    )
    for name, text in {
        **agent.script()["files"],
        ".graphcycle.toml": f"[checks]\ngate = {gate}\ntest = {test}\n",
    }.items():
        (root / name).write_text(text, encoding="utf-8")
    repo = Repo(root)
    git(repo, "init", "--quiet", "--initial-branch=main")
    checkpoint(repo, "main", snapshot(repo).tree, "Add the login route", {})
    return open_project(root)


def starter() -> Starter:
    """The checks run only the bundled script's code, so the demo goes on where there is no sandbox."""
    confined = sandbox.available() is not None
    return Starter(HUMAN, settings={"elevated": "off", "confined": confined, "criteria_trusted": True})


def start(project: Project) -> Run:
    return start_work(project, starter(), Work(agent.script()["goal"], name="rate-limit"))
