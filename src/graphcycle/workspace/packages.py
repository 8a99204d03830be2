"""The packages that a manifest declares. What cannot be read names none."""

import posixpath
import re
from collections.abc import Iterator

from graphcycle.rules.path_kinds import is_requirements
from graphcycle.workspace.documents import dig, parsed, table, text_of

_DOCUMENTS = ("package.json", "pyproject.toml", "Cargo.toml")
_LISTS_PACKAGES = re.compile(r"(?i)dependencies$|^requires$")
_LISTS_GROUPS = ("optional-dependencies", "dependency-groups")
_REQUIREMENT = re.compile(r"(?:-e\s+)?([\w+]+://\S+|\.{0,2}/\S+|\w[\w.-]*)")
_GO_REQUIREMENT = re.compile(r"(?m)^\s*(?:require\s+)?(\S+[./]\S+)\s+v\d\S*\s*(?://(?!\s*indirect).*)?$")


def declared(path: str, content: bytes) -> set[str]:
    """What a manifest asks for itself, for any purpose."""
    if is_requirements(path):
        return _requirements(text_of(content).splitlines())
    if posixpath.basename(path) == "go.mod":
        return set(_GO_REQUIREMENT.findall(text_of(content)))
    is_read = posixpath.basename(path) in _DOCUMENTS
    return set(_declared_in(parsed(path, text_of(content)))) if is_read else set()


def python_groups(content: bytes) -> dict[tuple[str, str], set[str]]:
    """The packages in each extra and dependency group of a pyproject.toml, by kind and name."""
    manifest = parsed("pyproject.toml", text_of(content))
    tables = {
        "extra": dig(manifest, "project.optional-dependencies"),
        "group": manifest.get("dependency-groups"),
    }
    return {
        (kind, name): _requirements(listed)
        for kind, groups in tables.items()
        for name, listed in table(groups).items()
    }


def python_name(name: str) -> str:
    """As PEP 503 spells it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _declared_in(section: dict[str, object]) -> Iterator[str]:
    for key, value in section.items():
        if key in _LISTS_GROUPS:
            for listed in table(value).values():
                yield from _requirements(listed)
        elif _LISTS_PACKAGES.search(key):
            yield from _requirements(value) | (table(value).keys() - {"python"})
        else:
            yield from _declared_in(table(value))


def _requirements(listed: object) -> set[str]:
    lines = [line for line in listed if isinstance(line, str)] if isinstance(listed, list) else []
    names = (found[1] for line in lines if (found := _REQUIREMENT.match(line.strip())))
    return {name if "/" in name else python_name(name) for name in names}
