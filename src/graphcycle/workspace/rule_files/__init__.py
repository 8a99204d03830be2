"""A project's instructions to agents, found as Claude Code and Codex find them."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphcycle.workspace.git import Repo
from graphcycle.workspace.rule_files import markdown
from graphcycle.workspace.rule_files.shelves import Committed, OnDisk, Shelf

IMPORT_HOPS = 4
MOST_FILES = 2_000
OVERRIDE = "AGENTS.override.md"
NAME = re.compile(
    r"(?P<folder>(?:[^/]+/)*?)"
    r"(?:AGENTS(?:\.override)?\.md|CLAUDE(?:\.local)?\.md|\.claude/(?:CLAUDE\.md|rules/.+\.md))"
)


class Rule(NamedTuple):
    name: str
    text: str
    folder: str
    """It holds only below here. Empty, or with a final slash."""
    globs: tuple[str, ...] = ()
    """If there are any, it holds only for these paths in the folder."""

    @property
    def reach(self) -> str:
        """In words. Empty if it holds everywhere."""
        return ", ".join(self.folder + glob for glob in self.globs) or self.folder

    def covers(self, paths: list[str]) -> bool:
        inside = [path.removeprefix(self.folder) for path in paths if path.startswith(self.folder)]
        return markdown.any_matches(self.globs, inside) if self.globs and inside else bool(inside)


def at(repo: Repo, tree: str, own: Mapping[str, str]) -> list[Rule]:
    """All that a tree has, with the user's `own` beside them. Those nearest the top come first."""
    return _load(Committed(repo, tree, own))


def untracked(repo: Repo) -> dict[str, str]:
    """The user's own: the rule files that git does not track, and such files that rules import."""
    shelf = OnDisk(repo)
    _load(shelf)
    return shelf.own


def _load(shelf: Shelf) -> list[Rule]:
    rules: list[Rule] = []
    entries = [(name, found["folder"]) for name in shelf.names if (found := NAME.fullmatch(name))]
    entries.sort(key=lambda entry: (entry[1].count("/"), entry[1], _rank(entry[0])))
    for name, folder in entries[:MOST_FILES]:
        is_overridden = name == f"{folder}AGENTS.md" and shelf.text(folder + OVERRIDE).strip()
        if not is_overridden:
            rules += _with_imports(shelf, Rule(name, "", folder))
    return rules


def _rank(name: str) -> tuple[int, str]:
    """Later text wins, so the user's own comes last."""
    return (2 if name.endswith(".local.md") else 1 if ".claude/" in name else 0), name


def _with_imports(shelf: Shelf, first: Rule) -> Iterator[Rule]:
    seen, wanted = {first.name}, [first]
    for _ in range(1 + IMPORT_HOPS):
        imported = []
        for rule in wanted:
            page = markdown.read(shelf.text(rule.name))
            rule = rule._replace(text=page.text, globs=page.globs or rule.globs)
            if page.says_more_than_imports:
                yield rule
            for target in page.imports:
                name = posixpath.normpath(posixpath.join(posixpath.dirname(rule.name), target))
                if name not in seen:
                    seen.add(name)
                    imported.append(rule._replace(name=name))
        wanted = imported
