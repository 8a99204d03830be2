"""Whether an agent can work, found out quickly and for no tokens."""

import os
import shutil
from pathlib import Path

from graphcycle.agents import command, locations
from graphcycle.agents.registry import VENDORS, vendor_of
from graphcycle.rules.run.seats import SESSION, Seat


def installed(name: str) -> bool:
    return locations.find(VENDORS[name].program) is not None


def missing(seat: Seat, cwd: Path) -> str | None:
    """How to get the seat's program, if it is not there."""
    name = seat["agent"]
    if not seat["command"] and (vendor := vendor_of(seat)):
        if installed(name):
            return None
        install = f"npm install -g {vendor.package}"
        return f"`{vendor.program}` is not on PATH. Run `{install}`, or choose another agent."
    program = command.argv(seat)[0]
    if shutil.which(cwd / program if os.sep in program else program):
        return None
    key = "acp" if "acp" in seat else "command"
    return f"`{program}` is missing or not executable. Fix `{key}` under [agents.{name}] in config.toml."


def problem(seat: Seat, cwd: Path) -> str | None:
    """Why the seat's agent cannot work, with the next step. Only a real call shows that a login is valid."""
    if seat["agent"] == SESSION:
        return None
    if advice := missing(seat, cwd):
        return advice
    if not (vendor := vendor_of(seat)):
        return None
    advice = vendor.login_problem(seat, cwd) or vendor.sandbox_problem(cwd)
    if advice and not seat["command"] and not shutil.which(vendor.program):
        return f"{advice} `{vendor.program}` is at {locations.find(vendor.program)}."
    return advice
