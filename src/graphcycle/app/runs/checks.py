"""Choosing a project's checks, and running them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from graphcycle.app import config
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.locate import cache_folder, home
from graphcycle.rules.events import Json
from graphcycle.rules.run.project_choices import KEY, REMEMBERED
from graphcycle.rules.run.state import Checks
from graphcycle.workspace.checks import run_check
from graphcycle.workspace.processes.scratch import private_folder

if TYPE_CHECKING:
    from graphcycle.app.config import Config

KINDS = ("gate", "test")
PROPOSAL_LIMIT = 4000
"""The human must read a proposal whole before it can run."""


def hidden() -> list[Path]:
    """What no check or worker may read or write. An edit in the task folder counts as the human's."""
    tasks = Path(config.load_board().folder or "").expanduser()
    return [Path(home()), cache_folder(), *[tasks] * tasks.is_absolute()]


def confined(project: Project) -> bool:
    return "unconfined" not in (project.journal.get(REMEMBERED, KEY) or {})


def _settled(commands: Sequence[str], why: str, sources: str = "") -> Checks:
    return {"commands": list(commands), "why": why, "candidates": [], "sources": sources, "opt_out": None}


def _found(project: Project) -> dict[str, Checks]:
    from graphcycle.workspace.checks.discovery import discover

    found, remembered = discover(project.root), project.journal.get(REMEMBERED, KEY) or {}
    checks = {}
    for what, each in (("gate", found["gate"]), ("test", found["test"])):
        if what in remembered and remembered[what]["sources"] == found["sources"]:
            checks[what] = remembered[what]
        elif each["chosen"]:
            checks[what] = _settled(each["chosen"]["commands"], each["chosen"]["why"], found["sources"])
        else:
            candidates = [dict(choice) for choice in each["candidates"]]
            checks[what] = {**_settled([], "", found["sources"]), "commands": None, "candidates": candidates}
    return checks


def resolve(
    project: Project, config: "Config", given: dict[str, list[str]], by_human: bool
) -> dict[str, Checks]:
    """An empty list in `given` is an opt-out. From anyone but the human, it is all only a proposal."""
    named = {
        what: _settled(commands, "set in .graphcycle.toml")
        for what in KINDS
        if (commands := getattr(config.project.checks, what))
    }
    for what, commands in given.items() if by_human else ():
        named[what] = _settled(commands, "given on the command line")
        if not commands:
            named[what]["opt_out"] = {"by": "human", "reason": "given on the command line"}
    checks = {**(_found(project) if len(named) < len(KINDS) else {}), **named}
    for what, commands in given.items():
        known = checks[what]
        if commands and commands != known["commands"]:
            if len(" && ".join(commands)) > PROPOSAL_LIMIT:
                raise Refused(f"The {what} commands are over {PROPOSAL_LIMIT:,} characters. Use a script.")
            usual = (
                [{"commands": known["commands"], "why": known["why"]}]
                if known["commands"]
                else known["candidates"]
            )
            proposal = {"commands": commands, "why": "proposed by the session"}
            checks[what] = {**known, "commands": None, "candidates": [*usual, proposal], "opt_out": None}
    return {what: checks[what] for what in KINDS}


def run_all(
    commands: Sequence[str], root: Path, timeout: int, confine: bool, marked: bool = False
) -> list[Json]:
    """All of them, even after a failure, so that one repair can answer everything."""
    return [
        dict(
            run_check(
                each,
                root,
                timeout=timeout,
                confined=confine,
                hidden=[*hidden(), private_folder()],
                marked=marked,
            )
        )
        for each in commands
    ]
