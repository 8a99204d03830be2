"""The packages that a manifest declares or a lock file pins. What cannot be read names none."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator

from graphcycle.rules.path_kinds import is_requirements

_PARSERS: dict[str, Callable[[str], object]] = {
    "package.json": json.loads,
    "pyproject.toml": tomllib.loads,
    "Cargo.toml": tomllib.loads,
}
_LISTS_PACKAGES = re.compile(r"(?i)dependencies$|^requires$")
_LISTS_GROUPS = ("optional-dependencies", "dependency-groups")
_REQUIREMENT = re.compile(r"(?:-e\s+)?([\w+]+://\S+|\.{0,2}/\S+|\w[\w.-]*)")
_GO_REQUIREMENT = re.compile(r"(?m)^\s*(?:require\s+)?(\S+[./]\S+)\s+v\d\S*\s*(?://(?!\s*indirect).*)?$")

_NODE_NAME = r"(?P<name>(?:@[\w.-]+/)?[\w.-]+)"
_TOML_PIN = r'^\[\[packages?\]\]\nname = "(?P<name>[^"]+)"\nversion = "(?P<version>[^"]+)"'
_NPM_PIN = rf'node_modules/{_NODE_NAME}": \{{[^{{}}]*?"version": "(?P<version>[^"]+)"'
_PINS = {
    "uv.lock": _TOML_PIN,
    "poetry.lock": _TOML_PIN,
    "pdm.lock": _TOML_PIN,
    "pylock.toml": _TOML_PIN,
    "Cargo.lock": _TOML_PIN,
    "package-lock.json": _NPM_PIN,
    "npm-shrinkwrap.json": _NPM_PIN,
    "pnpm-lock.yaml": rf"^  '?/?{_NODE_NAME}@(?P<version>[^\s'(]+?)(?:\(.*\))?'?:(?: \{{\}})?$",
    "yarn.lock": rf'^"?{_NODE_NAME}@.*:\n  version:? "?(?P<version>[^"\s]+)',
    "bun.lock": rf'^    "[^"]+": \["{_NODE_NAME}@(?P<version>[^"]+)"',
    "go.sum": r"^(?P<name>\S+) (?P<version>v[^\s/]+) h1:",
}


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def locked(path: str, content: bytes) -> dict[str, set[str]]:
    """By name, the versions that a lock file pins."""
    versions: dict[str, set[str]] = {}
    if pattern := _PINS.get(posixpath.basename(path)):
        for pin in re.finditer(pattern, _text(content), re.MULTILINE):
            versions.setdefault(pin["name"], set()).add(pin["version"])
    return versions


def declared(path: str, content: bytes) -> set[str]:
    """What a manifest asks for itself, for any purpose."""
    if is_requirements(path):
        return _requirements(_text(content).splitlines())
    if posixpath.basename(path) == "go.mod":
        return set(_GO_REQUIREMENT.findall(_text(content)))
    return set(_declared_in(_parsed(path, content)))


def python_groups(content: bytes) -> dict[tuple[str, str], set[str]]:
    """The packages in each extra and dependency group of a pyproject.toml, by kind and name."""
    manifest = _parsed("pyproject.toml", content)
    tables = {
        "extra": _table(manifest.get("project")).get("optional-dependencies"),
        "group": manifest.get("dependency-groups"),
    }
    return {
        (kind, name): _requirements(listed)
        for kind, table in tables.items()
        for name, listed in _table(table).items()
    }


def python_name(name: str) -> str:
    """As PEP 503 spells it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _parsed(path: str, content: bytes) -> dict[str, object]:
    parse = _PARSERS.get(posixpath.basename(path))
    try:
        return _table(parse(_text(content))) if parse else {}
    except (ValueError, RecursionError):
        return {}


def _table(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _declared_in(table: dict[str, object]) -> Iterator[str]:
    for key, value in table.items():
        if key in _LISTS_GROUPS:
            for listed in _table(value).values():
                yield from _requirements(listed)
        elif _LISTS_PACKAGES.search(key):
            yield from _requirements(value) | (_table(value).keys() - {"python"})
        else:
            yield from _declared_in(_table(value))


def _requirements(listed: object) -> set[str]:
    lines = [line for line in listed if isinstance(line, str)] if isinstance(listed, list) else []
    names = (found[1] for line in lines if (found := _REQUIREMENT.match(line.strip())))
    return {name if "/" in name else python_name(name) for name in names}
