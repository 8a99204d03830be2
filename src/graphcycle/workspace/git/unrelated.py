"""Which of the user's untracked files belong to a change. The others enter no commit and no trial tree.

So a wrong guess cannot pass: code that needs a file which was left alone fails its tests.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from graphcycle.rules.path_kinds import is_implementation, is_lock_file, is_manifest, is_test
from graphcycle.workspace.git import Repo, git, path_text, private, records
from graphcycle.workspace.git.changes import changes
from graphcycle.workspace.git.snapshot import snapshot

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


def _needed(
    repo: Repo, base_tree: str, candidates: Collection[str], added: str, modules: set[str]
) -> set[str]:
    """Those that the added text names or shares a new name with, and the tests of changed modules."""
    code = [path for path in candidates if is_implementation(path)]
    needed = {path for path in candidates if _mentions(added, PurePosixPath(path).name)}
    needed |= {path for path in code if _mentions(added, _module(path))}
    if len(code) <= MOST_COMPARED:
        words = {path: set(WORD.findall(_text(repo.root / path))) for path in code}
        defined = set(re.findall(rf"({WORD.pattern})\s*[({{]", added))
        coined = _new_words(repo, base_tree, defined & set().union(*words.values()))
        needed |= {path for path in code if words[path] & (coined | modules if is_test(path) else coined)}
    return needed


def take_in(repo: Repo, base_tree: str, goal: str = "") -> None:
    """Let the files that were left alone join the change, if it has come to need them."""
    while (pins := private.pins(repo)).unrelated:
        present = [path for path in pins.unrelated if os.path.lexists(repo.root / path)]
        changed = changes(repo, base_tree, snapshot(repo).tree)
        of_code = [change for change in changed if is_code(change.path)]
        added = "\n".join(line for change in of_code for line in change.patch.split("\n") if line[:1] == "+")
        modules = {_module(change.path) for change in changed if is_implementation(change.path)}
        joining = _needed(repo, base_tree, present, added, modules)
        joining |= {path for path in present if _mentions(goal, PurePosixPath(path).name)}
        joining |= {
            path for path in present if is_code(path) and (repo.root / path).lstat().st_mtime > pins.at
        }
        if any(is_manifest(change.path) for change in changed):
            joining |= set(filter(is_lock_file, present))
        if not joining:
            return
        private.save(repo, pins._replace(unrelated=pins.unrelated - joining))


def left_alone(repo: Repo) -> list[str]:
    return sorted(path_text(os.fsencode(path)) for path in private.pins(repo).unrelated)
