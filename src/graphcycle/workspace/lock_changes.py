"""What a change to a lock file does to the packages that it pins."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import yaml

from graphcycle.workspace import jsonc

ADDRESS = re.compile(r"[a-z][a-z+]*://[^\s\"',;)\]}]+")
LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/@]*@|[?#].*")
SOURCE_KEYS = {"source", "resolved", "resolution", "url", "git", "path", "directory", "index", "vcs", "dist"}
HASH_KEYS = {"hash", "hashes", "sha256", "integrity", "checksum", "shasum", "resolved_reference", "commit"}
PUBLICITY_KEYS = {"funding", "homepage", "support", "authors", "deprecated", "description"}
"""Their addresses are never fetched."""
SCRIPT_KEYS = {"hasInstallScript", "requiresBuild"}
TABLES = ("package", "packages", "packages-dev", "default", "develop")
"""Where the formats keep their packages."""
YAML_ALIAS = re.compile(r"(?m)(^|[:,\[{-])\s*[&*]\w")

Leaf = tuple[tuple[str, ...], str]
"""A value, with the keys that lead to it."""


class Pin(NamedTuple):
    name: str
    version: str
    sources: frozenset[str]
    """Where it is fetched from, without what only names the package. Empty for the default registry."""
    hashes: frozenset[str]
    runs_script: bool
    details: frozenset[Leaf]


class Difference(NamedTuple):
    what: str
    """The same for all packages to which the same happened: `added from https://…`."""
    package: str


def differences(old: str, new: str) -> list[Difference] | None:
    """None if the format is not known. Text is empty where there is no file."""
    before, after = _by_name(old), _by_name(new)
    if (old and not before) or (new and not after):
        return None
    names = sorted({*before, *after})
    return [found for name in names for found in _compare(name, before.get(name, []), after.get(name, []))]


def _compare(name: str, old: list[Pin], new: list[Pin]) -> Iterator[Difference]:
    versions = {pin.version for pin in new}
    gone = sorted({pin.version for pin in old} - versions)
    if gone and versions <= {pin.version for pin in old}:
        yield Difference("removed", f"{name} {', '.join(gone)}")
    for pin in new:
        if pin in old:
            continue
        package, same = f"{name} {pin.version}".strip(), [was for was in old if was.version == pin.version]
        known_hashes = {value for was in same for value in was.hashes}
        if not old:
            yield Difference(f"added, from {_place([pin])}", package)
        elif not any(pin.sources == was.sources for was in old):
            yield Difference(f"MOVED from {_place(old)} to {_place([pin])}", package)
        elif not same:
            yield Difference("updated", f"{name} {', '.join(gone) or 'also'} → {pin.version}")
        elif known_hashes and pin.hashes != known_hashes:
            yield Difference("REHASHED at the same version", package)
        else:
            yield Difference("the same version, with other details", package)
        if pin.runs_script and not any(was.runs_script for was in old):
            yield Difference("now runs a script when it is installed", package)


def _place(pins: list[Pin]) -> str:
    return " and ".join(sorted({source for pin in pins for source in pin.sources})) or "the default source"


def _by_name(text: str) -> dict[str, list[Pin]]:
    pins: dict[str, list[Pin]] = {}
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    with suppress(RecursionError):
        for key, entry in _entries(text):
            pin = _pin(key, entry)
            pins.setdefault(pin.name, []).append(pin)
    return pins


def _entries(text: str) -> Iterator[tuple[str, object]]:
    """Each package's record, with the key that it is listed under."""
    if sums := re.findall(r"(?m)^(\S+) (v[^\s/]+)(/go\.mod)? (h1:\S+)$", text):
        modules: dict[str, list[str]] = {}
        for module, version, _, digest in sums:
            modules.setdefault(f"{module}@{version}", []).append(digest)
        yield from ((key, {"hashes": digests}) for key, digests in modules.items())
    elif blocks := re.findall(r'(?m)^"?(@?[^\s@"]+)@.*:\n((?: .*\n?)+)', text):
        for name, block in blocks:  # Yarn's own format, and the YAML that followed it.
            fields = re.findall(r'(?m)^  (\w+):? "?(.*?)"?$', block)
            yield name, {**dict(fields), "dependencies": re.findall(r"(?m)^    (\S+)", block)}
    elif "\n  specs:\n" in text:
        yield from _gems(text)
    else:
        document = _document(text)
        tables = [document[name] for name in TABLES if name in document] or [document.get("dependencies")]
        for table in tables:
            if isinstance(table, dict):
                yield from ((str(key), entry) for key, entry in table.items())
            elif isinstance(table, list):
                yield from (("", entry) for entry in table)


def _gems(text: str) -> Iterator[tuple[str, object]]:
    checksums = dict(re.findall(r"(?m)^  (\S+ \(\S+\)) (sha256=.*)", text))
    for remote, section in re.findall(r"(?m)^  remote: (.*)\n((?: .*\n?)+)", text):
        revision = re.findall(r"(?m)^  revision: (.*)", section)
        for name, version in re.findall(r"(?m)^    (\S+) \((\S+)\)$", section):
            checksum = checksums.get(f"{name} ({version})", [])
            yield name, {"version": version, "source": remote, "commit": revision, "checksum": checksum}


def _document(text: str) -> Mapping[str, object]:
    for parse in (json.loads, tomllib.loads, jsonc.loads, _yaml):
        with suppress(ValueError, yaml.YAMLError):
            if isinstance(document := parse(text), dict):
                return document
    return {}


def _yaml(text: str) -> object:
    """No tool writes aliases, and a few of them can stand for more than memory holds."""
    return None if YAML_ALIAS.search(text) else yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _pin(key: str, entry: object) -> Pin:
    match entry:
        case [str(pinned), *_]:  # Bun.
            key = pinned
        case {"name": str(name)} if not key:
            key = name
    listed = key.rpartition("node_modules/")[2].removeprefix("/").partition("(")[0]
    at = listed.find("@", 1)
    name, version = (listed[:at], listed[at + 1 :]) if at > 0 else (listed, "")
    leaves = frozenset(leaf for leaf in _leaves(entry, ()) if PUBLICITY_KEYS.isdisjoint(leaf[0]))
    version = next((value for keys, value in leaves if keys == ("version",)), version)
    hashes = {value for keys, value in leaves if HASH_KEYS.intersection(keys) or value.startswith("sha512-")}
    sources = {_source(leaf, name, version) for leaf in leaves if leaf[1] not in hashes}
    runs_script = any(SCRIPT_KEYS.intersection(keys) and value.lower() == "true" for keys, value in leaves)
    return Pin(
        name or "(the project)", version, frozenset(sources - {""}), frozenset(hashes), runs_script, leaves
    )


def _leaves(value: object, keys: tuple[str, ...]) -> Iterator[Leaf]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    else:
        yield keys, str(value)


def _source(leaf: Leaf, name: str, version: str) -> str:
    keys, value = leaf
    if keys == ("name",) and value != name and name:
        return f"the package {value}"  # An alias.
    if address := ADDRESS.search(value):
        return _registry(LOGIN_OR_QUERY.sub("", address[0]), name)
    is_plain = value in (f"{name}@npm:{version}", version) or keys[-1:] in (("type",), ("reference",))
    is_source = keys and keys[0] in SOURCE_KEYS and not is_plain
    return f"{keys[-1]} {value}" if is_source else ""


def _registry(address: str, name: str) -> str:
    """The address up to the package's own name, which all packages of one registry have in common."""
    spelled = re.sub(r"[^A-Za-z0-9]+", "[^A-Za-z0-9]+", name.lstrip("@"))
    host = re.match(r".*?://[^/]*", address)
    own = re.compile(rf"(?i)(/[0-9a-f]{{2,}})*/@?{spelled}(/|-v?\d|\.git|$)")
    found = own.search(address, host.end() if host else 0)
    climbs_back = re.search(r"(?i)/(\.|%2e){2}", address)
    return address[: found.start()] if found and not climbs_back else address
