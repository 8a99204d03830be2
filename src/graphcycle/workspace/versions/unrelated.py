"""Which of the user's untracked files belong to a change. The others enter no commit and no trial tree.

So a wrong guess cannot pass: code that needs a file which was left alone fails its tests.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path, PurePosixPath

from graphcycle.rules.path_kinds import is_data, is_implementation, is_lock_file, is_manifest, is_test, side
from graphcycle.workspace.git import Repo, git, listing, path_text, private, records
from graphcycle.workspace.git.changes import Change, changes
from graphcycle.workspace.versions.snapshot import snapshot

WORD = re.compile(r"[A-Za-z_]\w{2,}")
NAMED_BY_FOLDER = ("__init__", "index", "mod")
MOST_READ = 256 * 1024
MOST_COMPARED = 200
"""With more untracked source files than this, only their names are looked for."""


def untracked(repo: Repo) -> list[str]:
    listed = map(os.fsdecode, records(git(repo, "ls-files", "-z", "--others", "--exclude-standard")))
    pins = private.pins(repo)
    return [path for path in listed if not (path.endswith("/") or pins.covering(path))]


def is_code(path: str) -> bool:
    return is_implementation(path) or is_test(path) or is_manifest(path) or is_lock_file(path)


def _text(file: Path) -> str:
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open(encoding="utf-8", errors="replace") as opened:
        return opened.read(MOST_READ)


def _module(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in NAMED_BY_FOLDER else file.stem


def _mentions(text: str, name: str) -> bool:
    return name in text and bool(name and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def _new_words(repo: Repo, base_tree: str, words: set[str]) -> set[str]:
    patterns = "\n".join(sorted(words)).encode()
    found = (
        git(repo, "grep", "-IFwoh", "-f", "-", base_tree, "--", stdin=patterns, allow=[1]) if words else b""
    )
    return words - set(found.decode().split())


def _added(changed: Iterable[Change]) -> str:
    of_code = (change for change in changed if is_code(change.path))
    return "\n".join(line for change in of_code for line in change.patch.split("\n") if line[:1] == "+")


def _without_copies(repo: Repo, base_tree: str, paths: Collection[str], changed: list[Change]) -> list[str]:
    """A name that a committed file has means that file, unless the change leads to the other's folder."""
    taken = {os.fsdecode(os.path.basename(path)) for path in listing(repo, base_tree)}
    added, folders = _added(changed), {PurePosixPath(change.path).parent for change in changed}
    return [
        str(file)
        for file in map(PurePosixPath, paths)
        if file.name not in taken or file.parent in folders or _mentions(added, file.parent.name)
    ]


def _needed(repo: Repo, base_tree: str, paths: Collection[str], changed: list[Change]) -> set[str]:
    """Those that the added text names or shares a new name with, and the tests of changed modules."""
    candidates, added = _without_copies(repo, base_tree, paths, changed), _added(changed)
    modules = {_module(change.path) for change in changed if is_implementation(change.path)}
    code = [path for path in candidates if is_implementation(path)]
    # Tests give common names to their temporary files, so they can only ask for test data.
    in_code = _added(change for change in changed if side(change.path) != "test")
    needed = {
        path
        for path in candidates
        if _mentions(added if side(path) == "test" else in_code, PurePosixPath(path).name)
    }
    needed |= {path for path in code if _mentions(added, _module(path))}
    if len(code) <= MOST_COMPARED:
        words = {path: set(WORD.findall(_text(repo.root / path))) for path in code}
        defined = set(re.findall(rf"({WORD.pattern})\s*[({{]", added))
        coined = _new_words(repo, base_tree, defined & set().union(*words.values()))
        needed |= {path for path in code if words[path] & (coined | modules if is_test(path) else coined)}
    return needed


def _is_work(root: Path, path: str, run_began: float, written_since: float) -> bool:
    """Not a database or a log, which change whenever a writer runs the tests."""
    modified = (root / path).lstat().st_mtime
    if is_code(path):
        return modified > run_began
    return modified > written_since and not (
        is_data(path) or path.endswith(".log") or "\0" in _text(root / path)
    )


def take_in(
    repo: Repo, base_tree: str, goal: str, written_since: float, must_stay_out: Callable[[str], bool]
) -> None:
    """Let the files that were left alone join the change, if it needs them or a writer has edited them."""
    while (pins := private.pins(repo)).unrelated:
        present = [path for path in pins.unrelated if os.path.lexists(repo.root / path)]
        changed = changes(repo, base_tree, snapshot(repo).tree)
        joining = _needed(repo, base_tree, present, changed)
        joining |= {path for path in present if _mentions(goal, PurePosixPath(path).name)}
        joining |= {path for path in present if _is_work(repo.root, path, pins.at, written_since)}
        if any(is_manifest(change.path) for change in changed):
            joining |= set(filter(is_lock_file, present))
        joining = {path for path in joining if not must_stay_out(path)}
        if not joining:
            return
        private.save(repo, pins._replace(unrelated=pins.unrelated - joining, joined=[*pins.joined, *joining]))


def left_alone(repo: Repo) -> list[str]:
    return sorted(path_text(os.fsencode(path)) for path in private.pins(repo).unrelated)


def edited(repo: Repo) -> list[str]:
    """Those of them that have changed since the run began."""
    pins = private.pins(repo)
    present = (path for path in pins.unrelated if os.path.lexists(repo.root / path))
    changed = (path for path in present if (repo.root / path).lstat().st_mtime > pins.at)
    return sorted(path_text(os.fsencode(path)) for path in changed)
