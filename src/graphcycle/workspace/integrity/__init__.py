"""What no experiment can see: checkers that a change switches off, and writes outside its scope."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from graphcycle.rules.path_kinds import is_generated, is_implementation, is_lock_file, is_manifest, is_test
from graphcycle.rules.run.shapes import Problem
from graphcycle.workspace.git import Repo, read
from graphcycle.workspace.git.changes import Change
from graphcycle.workspace.integrity.scope import matcher
from graphcycle.workspace.syntax.inline_tests import without_tests

MOST_SEPARATE = 5
"""More problems than this, of one kind and in one place, are reported as one."""
MOST_LISTED = 20

Kind = Literal["unchecked", "scope"]
WORDING: dict[Kind, tuple[str, str]] = {
    "unchecked": ("Checker switched off", "The gate now passes this file whatever it holds."),
    "scope": ("Outside the scope", "The spec does not allow a change here."),
}
BLANKET_SUPPRESSIONS = {
    r"\.py$": r"# *(?:(?:ruff|flake8): *noqa *$|mypy: *ignore-errors|pylint: *(?:skip-file|disable=all)"
    r"|type: *ignore *$)",
    r"\.[cm]?[jt]sx?$": r"// *@ts-nocheck|/\* *eslint-disable *\*/|// *biome-ignore-all lint:",
    r"\.rs$": r"#!\[allow\(.*\b(?:warnings|clippy::all)\b",
    r"\.rb$": r"# *rubocop:(?:disable|todo) all\b",
}
"""By path, the start of a line that switches a linter or a type checker off for a whole file."""


def weakened(repo: Repo, base_tree: str, tree: str, changes: list[Change], scope: list[str]) -> list[Problem]:
    """An empty scope allows changes anywhere."""
    found: dict[tuple[Kind, str], list[Problem]] = defaultdict(list)
    for path, text in _switched_off(changes):
        found["unchecked", path].append(_problem("unchecked", path, text, text))
    if scope:
        others = [change for change in changes if not _changes_only_tests(repo, base_tree, tree, change)]
        for path in _outside(others, scope, repo):
            evidence = f"The scope is: {', '.join(scope)}"
            found["scope", path.partition("/")[0]].append(_problem("scope", path, path, evidence))
    return [problem for (kind, place), same in found.items() for problem in _gathered(kind, place, same)]


def _switched_off(changes: list[Change]) -> Iterator[tuple[str, str]]:
    for change in changes:
        for paths, suppression in BLANKET_SUPPRESSIONS.items():
            if re.search(paths, change.path) and not is_generated(change.path):
                lines = re.findall(rf"(?m)^([-+])({suppression})", change.patch.replace("\r", ""))
                removed = {text for sign, text in lines if sign == "-"}
                yield from ((change.path, text) for _, text in lines if text not in removed)


def _changes_only_tests(repo: Repo, base_tree: str, tree: str, change: Change) -> bool:
    if is_test(change.path) and is_test(change.old_path or change.path):
        alters_data = change.deleted or (change.binary and change.status != "added")
        return is_implementation(change.path) or not alters_data
    if change.path.endswith(".rs") and change.status == "modified":
        old, new = (without_tests(change.path, read(repo, t, change.path) or b"") for t in (base_tree, tree))
        return old.split() == new.split()
    return False


def _outside(changes: list[Change], scope: list[str], repo: Repo) -> Iterator[str]:
    allowed = matcher(scope, repo.root)
    paths = [path for change in changes for path in (change.old_path, change.path) if path]
    manifest_changed = any(map(is_manifest, paths))
    return (path for path in paths if not allowed(path) and not (manifest_changed and is_lock_file(path)))


def _problem(kind: Kind, path: str, subject: str, evidence: str) -> Problem:
    title, problem = WORDING[kind]
    return Problem(
        key=f"{kind}:{path}:{subject}",
        title=f"{title}: {' '.join(subject.split())[-150:]}",
        path=path,
        line=None,
        problem=problem,
        evidence=evidence,
    )


def _gathered(kind: Kind, place: str, problems: list[Problem]) -> list[Problem]:
    distinct = {problem["key"]: problem for problem in problems}
    if len(distinct) <= MOST_SEPARATE:
        return list(distinct.values())
    # A ruling on these must not cover one more that joins them later.
    digest = hashlib.sha256(ascii(sorted(distinct)).encode()).hexdigest()[:12]
    listed = "\n".join(problem["title"] for problem in list(distinct.values())[:MOST_LISTED])
    gathered = _problem(kind, problems[0]["path"] or place, f"{len(distinct)} in {place}", listed)
    return [{**gathered, "key": f"{kind}:{place}:{digest}"}]
