"""What the files in data/ say about tools, task runners and ecosystems."""

import re
import tomllib
from pathlib import Path
from typing import Any

from graphcycle.workspace.checks.discovery.invocations import KINDS, Kind


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "data" / f"{name}.toml").read_text("utf-8"))


def _by_program(entries: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        program: {"name": name, **entry}
        for name, entry in entries.items()
        for program in entry.get("programs", name).split()
    }


COMMANDS = _load("commands")
SEARCH = _load("search")
ECOSYSTEMS = _load("ecosystems")
RUNNERS = _by_program(_load("runners"))
TOOLS = _by_program(
    {
        name: {"ecosystem": ecosystem, **tool}
        for ecosystem, tools in _load("tools").items()
        for name, tool in tools.items()
    }
)


def first_rule(rules: list[str], arguments: str) -> Kind | None:
    """The kind given by the first `kind regex` rule that matches. Arguments have a space at each end."""
    for rule in rules:
        kind, _, pattern = rule.partition(" ")
        if re.search(pattern, arguments):
            return KINDS[kind]
    return None


def assign(variables: dict[str, str], name: str, value: str) -> None:
    """Conditions are not evaluated, so a value such as `--fix` stays once any branch has set it."""
    if not first_rule(COMMANDS["unsafe"], f" {variables.get(name, '')} "):
        variables[name] = value
