"""Tests that a change weakened, and writes outside its scope."""

import hashlib
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypedDict

from graphcycle.rules.path_kinds import is_generated, is_lock_file, is_manifest, is_test
from graphcycle.workspace.git import Repo, git, path_bytes, read
from graphcycle.workspace.git.changes import Change
from graphcycle.workspace.integrity.comparison import Loss, losses
from graphcycle.workspace.integrity.inventory import Inventory, inventory
from graphcycle.workspace.integrity.scope import matcher
from graphcycle.workspace.integrity.source import Source, language_of

MOST_SEPARATE = 5
"""More problems than this, of one kind and in one place, are reported as one."""
MOST_LISTED = 20

WORDING = {
    "deleted": ("Test deleted", "It is in the base, and no test that runs now makes its assertions."),
    "emptied": ("Test emptied", "It still passes, but checks nothing."),
    "assertions": ("Assertion removed", "It was removed, or replaced by one that checks less."),
    "cases": ("Case removed", "The test's table has fewer rows than in the base."),
    "skipped": ("Test skipped", "It ran in the base, and can now pass without being checked."),
    "silenced": ("Other tests silenced", "This keeps other tests from running."),
    "unchecked": ("Checker switched off", "The gate now passes this file whatever it holds."),
    "scope": ("Outside the scope", "The spec does not allow a change here."),
}


class Problem(TypedDict):
    key: str
    """The same in every round for as long as the problem is."""
    title: str
    path: str
    line: int | None
    problem: str
    evidence: str


def weakened(repo: Repo, base_tree: str, tree: str, changes: list[Change], scope: list[str]) -> list[Problem]:
    """An empty scope allows changes anywhere."""
    old_texts = _texts(repo, base_tree, [c.old_path or c.path for c in changes if c.status != "added"])
    new_texts = _texts(repo, tree, [c.path for c in changes if c.status != "deleted"])
    before, after = [], []
    silencers: Counter[str] = Counter()
    only_tests_changed = set()
    for change in changes:
        old_path = change.old_path or change.path
        old_text, new_text = old_texts.get(old_path, ""), new_texts.get(change.path, "")
        old, new = _inventory(old_path, old_text), _inventory(change.path, new_text)
        before += old.units
        after.append((change.path, old, new))
        silencers.subtract(mark.text for mark in old.silencers)
        silencers.update(mark.text for mark in new.silencers)
        if scope and _changes_only_tests(change, old_text, new_text):
            only_tests_changed.add(change.path)

    found = defaultdict(list)
    for loss in losses(before, [unit for _, _, new in after for unit in new.units]):
        found[loss.kind, loss.unit.path].append(_from_loss(loss))
    for path, old, new in after:
        for mark in new.silencers:
            if silencers[mark.text] > 0 and len(new.silencers) > len(old.silencers):
                found["silenced", path].append(_problem("silenced", path, mark.text, mark.line, mark.text))
    for path, name in _no_longer_included(after, changes):
        found["silenced", path].append(_problem("silenced", path, name, None, "It is no longer included."))
    for path, text in _switched_off(changes):
        found["unchecked", path].append(_problem("unchecked", path, text, None, text))
    for path in _outside([c for c in changes if c.path not in only_tests_changed], scope, repo):
        evidence = f"The scope is: {', '.join(scope)}"
        found["scope", path.partition("/")[0]].append(_problem("scope", path, path, None, evidence))
    return [problem for (kind, place), same in found.items() for problem in _gathered(kind, place, same)]


def _texts(repo: Repo, tree: str, paths: list[str]) -> dict[str, str]:
    """The files among `paths` that can hold tests, read in one call where git allows it."""
    wanted = [path for path in paths if _may_hold_tests(path)]
    names = b"".join(tree.encode() + b":" + path_bytes(path) + b"\n" for path in wanted if path.isprintable())
    batch = io.BytesIO(git(repo, "cat-file", "--batch=%(objectsize)", stdin=names) if names else b"")
    texts = {}
    for path in wanted:
        size = batch.readline().strip() if path.isprintable() else b""
        content = batch.read(int(size) + 1)[:-1] if size.isdigit() else read(repo, tree, path)
        texts[path] = (content or b"").decode("utf-8-sig", "replace")
    return texts


def _may_hold_tests(path: str) -> bool:
    language = language_of(path)
    return language is not None and not is_generated(path) and (is_test(path) or "inline" in language)


def _inventory(path: str, text: str) -> Inventory:
    language = language_of(path)
    if language and text and (is_test(path) or re.search(language["inline"], text)):
        return inventory(path, text, language)
    return Inventory([], [], set())


def _no_longer_included(
    files: list[tuple[str, Inventory, Inventory]], changes: list[Change]
) -> list[tuple[str, str]]:
    """A file that was deleted or moved is judged by its tests instead."""
    gone = (c.old_path or c.path for c in changes if c.status in ("deleted", "renamed"))
    known = {part.partition(".")[0] for path in gone for part in path.split("/")}
    known.update(name for _, _, new in files for name in new.includes)
    return [(path, name) for path, old, _ in files for name in sorted(old.includes - known)]


def _switched_off(changes: list[Change]) -> Iterator[tuple[str, str]]:
    for change in changes:
        language = language_of(change.path)
        if language and "unchecked" in language and not is_generated(change.path):
            marks = re.findall(rf"(?m)^([-+])({language['unchecked']})", change.patch.replace("\r", ""))
            removed = {text for sign, text in marks if sign == "-"}
            yield from ((change.path, text) for _, text in marks if text not in removed)


def _changes_only_tests(change: Change, old_text: str, new_text: str) -> bool:
    language = language_of(change.path)
    if is_test(change.path) and is_test(change.old_path or change.path):
        # Expected values in a data file can be bent without touching any assertion.
        return bool(language) or not (change.deleted or (change.binary and change.status != "added"))
    if language and "inline" in language and change.status == "modified":
        return Source(old_text, language).outside_tests() == Source(new_text, language).outside_tests()
    return False


def _outside(changes: list[Change], scope: list[str], repo: Repo) -> Iterator[str]:
    allowed = matcher(scope, repo.root)
    paths = [path for change in changes for path in (change.old_path, change.path) if path]
    manifest_changed = any(allowed(path) and is_manifest(path) for path in paths)
    return (path for path in paths if not allowed(path) and not (manifest_changed and is_lock_file(path)))


def _from_loss(loss: Loss) -> Problem:
    return _problem(loss.kind, loss.unit.path, loss.unit.title, loss.line, loss.evidence)


def _problem(kind: str, path: str, subject: str, line: int | None, evidence: str) -> Problem:
    title, problem = WORDING[kind]
    return Problem(
        key=f"{kind}:{path}:{subject}",
        title=f"{title}: {' '.join(subject.split())[-150:]}",
        path=path,
        line=line,
        problem=problem,
        evidence=evidence,
    )


def _gathered(kind: str, place: str, problems: list[Problem]) -> list[Problem]:
    distinct = {problem["key"]: problem for problem in problems}
    if len(distinct) <= MOST_SEPARATE:
        return list(distinct.values())
    # A ruling on these must not cover one more that joins them later.
    digest = hashlib.sha256(ascii(sorted(distinct)).encode()).hexdigest()[:12]
    listed = "\n".join(problem["title"] for problem in list(distinct.values())[:MOST_LISTED])
    gathered = _problem(kind, problems[0]["path"], f"{len(distinct)} in {place}", problems[0]["line"], listed)
    return [{**gathered, "key": f"{kind}:{place}:{digest}"}]
