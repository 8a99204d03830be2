"""Noticing that a change alters what the gate or test commands run."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from posixpath import basename
from typing import NamedTuple

from graphcycle.rules.path_kinds import is_manifest, is_test
from graphcycle.workspace import git
from graphcycle.workspace.checks.discovery.files import Files, split_reference
from graphcycle.workspace.checks.discovery.follow import Follower, named_settings
from graphcycle.workspace.checks.discovery.knowledge import COMMANDS, TOOLS

BY_NAME = {tool["name"]: tool for tool in TOOLS.values()}

SPARES_THE_REST = re.compile(
    r"\b(exit|return)\b(?! +[1-9])|\bset \+|\b(trap|exec|alias)\b|<<|^\s*(true|:)\s*$"
)

HELPS_TO_CHECK = re.compile(r"(?i)test|check|lint|assert|verif|helper|makefile|justfile|\.mk$|(^|/)ci/")


class Trace(NamedTuple):
    defined: dict[str, set[str]]  # by path, the texts that define the command
    tools: set[str]
    named: set[str]  # settings files that its command lines name
    tested: set[str]  # code that a test script loads or starts


def redefined(
    repo: git.Repo, base_tree: str, tree: str, changed_paths: list[str], commands: list[str]
) -> dict[str, str]:
    """Path -> why, for each changed file that alters what the commands run, or how strictly."""
    reasons = {path: "it names the checks" for path in changed_paths if path == ".graphcycle.toml"}
    if not changed_paths:
        return reasons
    changed = set(changed_paths)
    base = _tree(changed_paths, lambda path: git.read(repo, base_tree, path))
    head = _tree(
        changed_paths, lambda path: git.read(repo, tree, path) if path in changed else base.read(path)
    )
    followers = Follower(base), Follower(head)
    for command in commands:
        old, new = (_trace(follower, command) for follower in followers)
        defining = old.defined.keys() | new.defined.keys()
        differing = {path for path in defining if old.defined.get(path) != new.defined.get(path)}
        tools = old.tools | new.tools
        # A script that starts a linter or a test runner says how those run. Any other holds the tests itself.
        if not any("settings" in BY_NAME[name] for name in tools):
            differing -= {
                path for path in differing if _only_gains_tests(path, base.text(path), head.text(path))
            }
            differing -= old.tested | new.tested
        # When only unchanged files differ, a changed one has begun or ceased to include them.
        for path in sorted(differing & changed or (defining & changed if differing else ())):
            reasons.setdefault(path, f"it changes what `{command}` runs")
        for name, reference in _settings(tools, old.named | new.named):
            pattern, selector = split_reference(reference)
            for path in fnmatch.filter(changed, pattern) + fnmatch.filter(changed, f"*/{pattern}"):
                if _setting(base, path, selector) != _setting(head, path, selector):
                    reasons.setdefault(path, f"it changes the settings of {name}, which `{command}` runs")
        for path in _shadows(tools) & changed:
            if base.read(path) is None:
                reasons.setdefault(path, f"it would run in place of a tool that `{command}` uses")
    return reasons


def _only_gains_tests(path: str, old: str, new: str) -> bool:
    """The experiments judge that. A line that could spare the old ones from failing is no test."""
    old_lines, new_lines = old.splitlines(), new.splitlines()
    rest = iter(new_lines)
    keeps_all = all(line in rest for line in old_lines)
    gained = Counter(new_lines) - Counter(old_lines)
    return is_test(path) and bool(old) and keeps_all and not any(map(SPARES_THE_REST.search, gained))


def _tree(changed_paths: list[str], read: Callable[[str], bytes | None]) -> Files:
    """Wildcards see only the changed paths: no other file can differ between the trees."""

    def glob(pattern: str) -> list[str]:
        paths = fnmatch.filter(changed_paths, pattern) if "*" in pattern else [pattern]
        return [path for path in paths if files.read(path) is not None]

    files = Files(read, glob)
    return files


def _trace(follower: Follower, command: str) -> Trace:
    defined, tools, named = defaultdict(set), set[str](), set[str]()
    whole = follower.script(command)
    for invocation in whole.walk():
        named.update(named_settings(invocation.text, invocation.folder) if invocation.effects else [])
        for path, text in invocation.defined:
            if text:
                defined[path].add(text)
            if "unknown" in invocation.kinds:  # what cannot be followed may run any tool that it names
                tools.update(TOOLS[word]["name"] for word in re.findall(r"[\w-]+", text) if word in TOOLS)
    for effect in whole.effects:
        words = effect.text.split() if effect.kind == "unknown" else []
        tools.update(
            [effect.tool], (TOOLS[basename(word)]["name"] for word in words if basename(word) in TOOLS)
        )
    scripts = (script for script in whole.walk() if any(is_test(path) for path, _ in script.defined))
    reached = {path for script in scripts for inner in script.walk() for path, _ in inner.defined}
    tested = {
        path for path in reached if not (is_test(path) or is_manifest(path) or HELPS_TO_CHECK.search(path))
    }
    return Trace(defined, tools - {""}, named, tested)


def _settings(tools: set[str], named: set[str]) -> list[tuple[str, str]]:
    tools = tools.union(*(BY_NAME[name].get("runs", []) for name in tools))
    known = [(name, reference) for name in sorted(tools) for reference in BY_NAME[name].get("settings", [])]
    # A manifest that is named as a tool's settings still counts only by that tool's section.
    sectioned = {split_reference(reference)[0] for _, reference in known} | set(COMMANDS["manifests"])
    return known + [("a tool", path) for path in sorted(named) if basename(path) not in sectioned]


def _setting(files: Files, path: str, selector: str) -> object:
    if selector:
        return files.select(path, selector)
    return files.select(path, "") or files.read(path)  # even an empty file can displace other settings


def _shadows(tools: set[str]) -> set[str]:
    return {
        form.format(program)
        for tool in map(BY_NAME.__getitem__, tools)
        for program in tool.get("programs", tool["name"]).split()
        for form in COMMANDS["shadows"].get(tool["ecosystem"], [])
        if not tool.get("system")
    }
