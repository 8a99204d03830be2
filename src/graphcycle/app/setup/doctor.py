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

from graphcycle.agents import probe, programs, remembered
from graphcycle.agents.registry import VENDORS, vendor_of
from graphcycle.app import config, known_hosts, private_paths, seating
from graphcycle.app.hosts import turn_files
from graphcycle.app.project import open_project
from graphcycle.app.setup import host_configs, registration
from graphcycle.app.team import roster
from graphcycle.app.upkeep import journal_admin
from graphcycle.errors import Refused
from graphcycle.rules.run.seats import SESSION, Seat
from graphcycle.workspace import sandbox
from graphcycle.workspace.processes.scratch import scratch

Status = Literal["ok", "note", "problem"]
Result = tuple[Status, str, str | None]
"""A status, what was found, and the next step. A check may raise `Refused` instead."""
Check = Callable[[Path], Iterator[Result]]

OLDEST_GIT = [2, 38]  # For `git merge-tree --write-tree`.


class Diagnosis(TypedDict):
    check: str
    status: Status
    detail: str
    next: str | None


class Examination(TypedDict):
    ok: bool
    checks: list[Diagnosis]


def examine(cwd: Path) -> Examination:
    remembered.forget()
    checks = all_checks()
    with ThreadPoolExecutor() as pool:
        groups = pool.map(partial(_run, cwd), checks, checks.values())
        found = [diagnosis for group in groups for diagnosis in group]
    return Examination(ok=all(diagnosis["status"] != "problem" for diagnosis in found), checks=found)


def all_checks() -> dict[str, Check]:
    shown = [name for name, vendor in VENDORS.items() if not vendor.optional or probe.installed(name)]
    vendors = {name: partial(_vendor, name) for name in shown}
    return {"python": _python, "git": _git, **vendors, **CHECKS}


def _run(cwd: Path, name: str, check: Check) -> list[Diagnosis]:
    results: list[Result] = []
    try:
        results.extend(check(cwd))
    except Refused as refusal:
        results.append(("problem", str(refusal), None))
    return [
        Diagnosis(check=name, status=status, detail=detail, next=step) for status, detail, step in results
    ]


def _python(cwd: Path) -> Iterator[Result]:
    yield "ok", f"{platform.python_version()} at {sys.executable}", None


def _git(cwd: Path) -> Iterator[Result]:
    version = programs.version("git") or "not found"
    if [int(number) for number in re.findall(r"\d+", version)] >= OLDEST_GIT:
        yield "ok", version, None
    else:
        yield "problem", version, f"Install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and put it on PATH."


def _vendor(name: str, cwd: Path) -> Iterator[Result]:
    vendor = VENDORS[name]
    seat = Seat(agent=name, command=None, model=None, effort=None, timeout=1)
    with suppress(Refused):  # The check of the configuration reports that.
        seat["model"] = config.load_user().agents.get(name, config.Agent()).model
    if advice := probe.missing(seat, cwd):
        yield "note", "not installed; a cross-vendor review needs two vendors", advice
        return
    version = programs.version(vendor.program) or "unknown version"
    if advice := probe.problem(seat, cwd):
        yield "note" if vendor.optional else "problem", f"{version}, not ready", advice
        return
    yield "ok", f"{version}, has a login", None
    if fault := vendor.flags_problem():
        yield (
            "problem",
            fault,
            f"The tested version: `npm install -g {vendor.package}@{vendor.tested_version}`.",
        )
    else:
        yield "ok", "takes every flag that workers need", None
    for shortfall in vendor.shortfalls():
        yield "note", shortfall.what, shortfall.cure


def _sandbox(cwd: Path) -> Iterator[Result]:
    with scratch() as empty:
        root = host_configs.project_root(cwd) or empty
        if problem := sandbox.problem(root, private_paths.hidden()):
            yield "note", "none works here, so a run will ask before it runs checks unconfined", problem
        else:
            yield "ok", f"checks run confined by {sandbox.available(root)}", None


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
    seated = ", ".join(f"{role}: {seat['agent']}" for role, seat in roles.items())
    yield "ok", f"from a terminal, {seated}", None
    for agent, seat in {seat["agent"]: seat for seat in roles.values()}.items():
        if agent != SESSION and (advice := probe.missing(seat, root)):
            yield "problem", f"{agent} has a seat but is missing", advice
        elif (vendor := vendor_of(seat)) and vendor.optional and (advice := probe.problem(seat, root)):
            yield "problem", f"{agent} has a seat but is not ready", advice


def _registered(cwd: Path) -> dict[str, list[host_configs.Registration]]:
    root = host_configs.project_root(cwd) or cwd
    by_host = {host: host_configs.registrations(host, root) for host in known_hosts.hosts()}
    return {host: found for host, found in by_host.items() if found}


def _registration(cwd: Path) -> Iterator[Result]:
    if not (registered := _registered(cwd)):
        yield "note", "no host has graphcycle, so it works from a terminal only", registration.ways()
    for host, found in registered.items():
        if len(found) > 1:
            step = "Remove all but one, keeping the plugin if it is there: each starts its own server."
            yield "problem", f"{host} has it {len(found)} times: {host_configs.described(found)}", step
        else:
            yield "ok", f"{host}: {host_configs.described(found)}", None


def _hooks(cwd: Path) -> Iterator[Result]:
    if not (registered := _registered(cwd)):
        yield "ok", "none are expected, as no host has graphcycle", None
    for host, found in registered.items():
        plugin = known_hosts.hosts()[host].plugin
        with suppress(OSError):
            turn_files.expect_hooks(host)
        if fired := turn_files.last_fired(host):
            yield "ok", f"{host}: last seen to fire at {roster.moment(fired)}", None
        elif plugin and found[0]["name"] == host_configs.PLUGIN:
            step = f"Send a prompt there, and run doctor again. If this stays, {plugin.hooks_off}."
            yield "note", f"{host}: not seen to fire yet; tools work without them", step
        else:
            yield "ok", f"{host}: not seen to fire, and only the plugin brings any", None


CHECKS: dict[str, Check] = {
    "sandbox": _sandbox,
    "journal": _journal,
    "configuration": _configuration,
    "registration": _registration,
    "hooks": _hooks,
}
