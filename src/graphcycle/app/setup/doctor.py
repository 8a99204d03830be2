"""Whether this machine and this repository are ready for a run. Nothing here spends a token."""

import platform
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict

from graphcycle.agents import claude_settings, flags, probe, programs
from graphcycle.app import config, journal_admin, seating
from graphcycle.app.hosts import turn_files
from graphcycle.app.project import open_project
from graphcycle.app.setup import host_configs, registration
from graphcycle.app.team import roster
from graphcycle.errors import Refused
from graphcycle.rules.run.seats import SESSION, VENDORS, Seat
from graphcycle.workspace import sandbox

Status = Literal["ok", "note", "problem"]
Result = tuple[Status, str, str | None]
"""A status, what was found, and the next step. A check may raise `Refused` instead."""

OLDEST_GIT = [2, 38]  # For `git merge-tree --write-tree`.
TESTED = {"claude": "2.1.358", "codex": "0.177.4"}
HOOKS_OFF = {
    "claude": "look for `disableAllHooks` in its settings",
    "codex": "trust them with /hooks, as each update of the plugin needs",
}


class Finding(TypedDict):
    check: str
    status: Status
    detail: str
    next: str | None


class Report(TypedDict):
    ok: bool
    checks: list[Finding]


def examine(cwd: Path) -> Report:
    with ThreadPoolExecutor() as pool:
        found = [each for group in pool.map(partial(_run, cwd), CHECKS) for each in group]
    return Report(ok=all(each["status"] != "problem" for each in found), checks=found)


def _run(cwd: Path, name: str) -> list[Finding]:
    results: list[Result] = []
    try:
        results.extend(CHECKS[name](cwd))
    except Refused as refusal:
        results.append(("problem", str(refusal), None))
    return [Finding(check=name, status=status, detail=detail, next=step) for status, detail, step in results]


def _python(cwd: Path) -> Iterator[Result]:
    yield "ok", f"{platform.python_version()} at {sys.executable}", None


def _git(cwd: Path) -> Iterator[Result]:
    version = programs.version("git") or "not found"
    if [int(number) for number in re.findall(r"\d+", version)] >= OLDEST_GIT:
        yield "ok", version, None
    else:
        yield "problem", version, f"Install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and put it on PATH."


def _cli(name: str, cwd: Path) -> Iterator[Result]:
    seat = Seat(agent=name, command=None, model=None, effort=None, timeout=1)
    if advice := probe.missing(seat, cwd):
        yield "note", "not installed, so no review can be cross-vendor", advice
        return
    version = programs.version(name) or "unknown version"
    if advice := probe.problem(seat, cwd):
        yield "problem", f"{version}, not ready", advice
    else:
        yield "ok", f"{version}, has a login", None
    if fault := flags.problem(name):
        yield "problem", fault, f"The tested version: `npm install -g {probe.PACKAGES[name]}@{TESTED[name]}`."
    else:
        yield "ok", "takes every flag that workers need", None
    if name == "claude" and not claude_settings.can_confine_shell():
        yield "note", "as a writer it gets no shell", "Install bubblewrap and socat to let it run commands."


def _sandbox(cwd: Path) -> Iterator[Result]:
    if name := sandbox.available():
        yield "ok", f"checks run confined by {name}", None
    else:
        step = "Install bubblewrap or Codex, and allow user namespaces."
        yield "note", "none works here, so a run will ask before it runs checks unconfined", step


def _journal(cwd: Path) -> Iterator[Result]:
    if not host_configs.project_root(cwd):
        yield "note", "not checked outside a git repository", "Run `graphcycle doctor` in your project."
        return
    project = open_project(cwd)
    verdict = journal_admin.verify(project)
    if obstacle := project.journal.obstacle():
        yield "problem", "cannot be written", str(obstacle)
    if verdict["ok"]:
        yield "ok", f"{verdict['events']:,} sound events in {verdict['file']}", None
    else:
        yield "problem", f"damaged: {verdict['problem']}", verdict["next"]


def _configuration(cwd: Path) -> Iterator[Result]:
    root = host_configs.project_root(cwd) or cwd
    seats = seating.fill(config.load(root), "full", "", seating.Wishes())
    roles = {role: seats[role] for role in seating.ROLES}
    yield (
        "ok",
        "from a terminal, " + ", ".join(f"{role}: {seat['agent']}" for role, seat in roles.items()),
        None,
    )
    for agent, seat in {seat["agent"]: seat for seat in roles.values()}.items():
        if agent != SESSION and (advice := probe.missing(seat, root)):
            yield "problem", f"{agent} has a seat but is missing", advice


def _registered(cwd: Path) -> dict[str, list[host_configs.Registration]]:
    root = host_configs.project_root(cwd) or cwd
    return {host: found for host in host_configs.hosts() if (found := host_configs.registrations(host, root))}


def _registration(cwd: Path) -> Iterator[Result]:
    if not (registered := _registered(cwd)):
        yield "note", "no host has graphcycle, so it works from a terminal only", registration.ways()
    for host, found in registered.items():
        if found[1:]:
            step = "Remove all but one, keeping the plugin if it is there: each starts its own server."
            yield "problem", f"{host} has it {len(found)} times: {host_configs.described(found)}", step
        else:
            yield "ok", f"{host}: {host_configs.described(found)}", None


def _hooks(cwd: Path) -> Iterator[Result]:
    if not (registered := _registered(cwd)):
        yield "ok", "none are expected, as no host has graphcycle", None
    for host, found in registered.items():
        with suppress(OSError):
            turn_files.expect_hooks(host)
        if fired := turn_files.last_fired(host):
            yield "ok", f"{host}: last seen to fire at {roster.moment(fired)}", None
        elif found[0]["name"] == host_configs.PLUGIN:
            step = f"Send a prompt there, and run doctor again. If this stays, {HOOKS_OFF[host]}."
            yield "note", f"{host}: not seen to fire yet; tools work without them", step
        else:
            yield "ok", f"{host}: not seen to fire, and only the plugin brings any", None


CHECKS: dict[str, Callable[[Path], Iterator[Result]]] = {
    "python": _python,
    "git": _git,
    **{name: partial(_cli, name) for name in VENDORS},
    "sandbox": _sandbox,
    "journal": _journal,
    "configuration": _configuration,
    "registration": _registration,
    "hooks": _hooks,
}
