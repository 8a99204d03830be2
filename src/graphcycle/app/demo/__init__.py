"""One whole cycle on a small project: real git, checks and journal, with scripted agents."""

import os
import sys
from pathlib import Path

import tomlkit

from graphcycle.app.config import PROJECT_FILE
from graphcycle.app.demo import agent
from graphcycle.app.project import Project, open_project
from graphcycle.app.runs.start import Starter, Work, start_work
from graphcycle.app.seating import ROLES
from graphcycle.journal.locate import config_file
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run.state import Run
from graphcycle.workspace import sandbox
from graphcycle.workspace.git import Repo, git
from graphcycle.workspace.versions.checkpoints import checkpoint
from graphcycle.workspace.versions.snapshot import snapshot


def seat_script(script: str) -> None:
    """Write a configuration in which this Python file fills every seat."""
    agents = {f"scripted-{seat}": {"command": [sys.executable, "-I", "-S", script]} for seat in ROLES}
    seats = {seat: f"scripted-{seat}" for seat in ROLES}
    config_file().write_text(
        tomlkit.dumps({"agents": agents, "seats": seats, "notify": {"desktop": False}}), encoding="utf-8"
    )


def prepare(folder: Path) -> Project:
    """Make the project, and point this process at a state folder of its own, away from the user's."""
    home, root = folder / "state", folder / "project"
    home.mkdir(0o700)
    root.mkdir(0o700)
    os.environ["GRAPHCYCLE_HOME"] = str(home)
    seat_script(agent.__file__)

    # By name, so that commands read as a real project's do.
    programs, python = os.path.split(sys.executable)
    os.environ["PATH"] = os.pathsep.join([programs, *os.get_exec_path()])
    checks = {"gate": f"{python} -m py_compile login.py", "test": f"{python} -m unittest -q"}
    files = {**agent.script()["files"], PROJECT_FILE: tomlkit.dumps({"checks": checks})}
    for name, text in files.items():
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
