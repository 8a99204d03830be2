"""Choosing a project's checks, and running them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphcycle.app.config import Config, load_user
from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.checks import CHECK_KINDS, Candidate, CheckKind, CheckResult, Checks
from graphcycle.rules.run import project_choices
from graphcycle.rules.run.project_choices import CHOICES, Choices
from graphcycle.workspace.git import Repo, folders
from graphcycle.workspace.sandbox.policy import Reach

PROPOSAL_LIMIT = 4000
"""The human must read a proposal whole before it can run."""


def remembered(project: Project) -> Choices:
    return (
        project.journal.get(CHOICES, project_choices.key(project.journal.machine)) or project_choices.none()
    )


def confined(project: Project, *, for_task: bool = False) -> bool:
    """Anyone who shares a journal can write a task, so nothing decided beforehand covers those."""
    if for_task and project.journal.machine:
        return True
    return not (remembered(project)["unconfined"] or _is_among(project, load_user().sandbox.off))


def has_internet(project: Project, *, for_task: bool = False) -> bool:
    was_granted = remembered(project)["internet"] and not (for_task and project.journal.machine)
    return was_granted or _is_among(project, load_user().sandbox.internet)


def _is_among(project: Project, listed: Sequence[str]) -> bool:
    """A task's work tree lies elsewhere, and counts as its repository's main one."""
    if not listed:
        return False
    trees = [project.root, folders(Repo(project.root)).main_tree or project.root]
    places = [(Path.home() / os.path.expanduser(folder)).resolve() for folder in listed]
    return any(tree.resolve().is_relative_to(place) for tree in trees for place in places)


def _settled(commands: Sequence[str], why: str, sources: str = "") -> Checks:
    return {"commands": list(commands), "why": why, "candidates": [], "sources": sources, "opt_out": None}


def _found(project: Project) -> dict[CheckKind, Checks]:
    from graphcycle.workspace.checks.discovery import discover

    found, chosen_before = discover(project.root), remembered(project)["checks"]
    checks = {}
    for what in CHECK_KINDS:
        if what in chosen_before and chosen_before[what]["sources"] == found["sources"]:
            checks[what] = chosen_before[what]
        elif sure := found[what]["chosen"]:
            checks[what] = _settled(sure["commands"], sure["why"], found["sources"])
        else:
            candidates = found[what]["candidates"]
            checks[what] = Checks(
                commands=None, why="", candidates=candidates, sources=found["sources"], opt_out=None
            )
    return checks


def _with_proposal(known: Checks, what: CheckKind, commands: list[str]) -> Checks:
    if len(" && ".join(commands)) > PROPOSAL_LIMIT:
        raise Refused(f"The {what} commands are over {PROPOSAL_LIMIT:,} characters. Use a script.")
    usual = (
        [Candidate(commands=known["commands"], why=known["why"])]
        if known["commands"]
        else known["candidates"]
    )
    proposal = Candidate(commands=commands, why="proposed by the session")
    return {**known, "commands": None, "candidates": [*usual, proposal], "opt_out": None}


def resolve(
    project: Project, config: Config, given: Mapping[CheckKind, list[str]], by_human: bool
) -> dict[CheckKind, Checks]:
    """An empty list in `given` is an opt-out. From anyone but the human, it is all only a proposal."""
    configured: dict[CheckKind, list[str]] = {
        "gate": config.project.checks.gate,
        "test": config.project.checks.test,
    }
    named = {
        what: _settled(commands, "set in .graphcycle.toml")
        for what, commands in configured.items()
        if commands
    }
    if by_human:
        for what, commands in given.items():
            named[what] = _settled(commands, "given on the command line")
            if not commands:
                named[what]["opt_out"] = {"by": "human", "reason": "given on the command line"}
    checks = named if len(named) == len(CHECK_KINDS) else _found(project) | named
    for what, commands in given.items():
        if commands and commands != checks[what]["commands"]:
            checks[what] = _with_proposal(checks[what], what, commands)
    return {what: checks[what] for what in CHECK_KINDS}


def reach(internet: bool) -> Reach:
    return "internet" if internet else "loopback"


def run_in_place(command: str, root: Path, timeout: int, confine: bool, reach: Reach) -> CheckResult:
    """For a command whose point is what it leaves in the work tree."""
    from graphcycle.workspace.checks import run_check

    private = hidden_from_checks()
    return run_check(command, root, timeout=timeout, confined=confine, hidden=private, reach=reach)
