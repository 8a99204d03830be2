"""Where rule files are read from: a tree, or the work tree. Neither gives a secret, or leaves the project.

A symbolic link reads as an import of its target, so that the target is held to the same rules.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Protocol

from graphcycle.workspace.git import (
    GITLINK,
    SYMLINK,
    Repo,
    git,
    listing,
    patches,
    path_bytes,
    path_text,
    records,
)
from graphcycle.workspace.rule_files.markdown import importing
from graphcycle.workspace.secrets import secret_files

LONGEST = 200_000
CLAUDE_FOLDER = re.compile(r"(.*/)?\.claude(/rules(/.+)?)?")


class Shelf(Protocol):
    names: set[str]

    def text(self, name: str) -> str:
        """Empty if there is no such file, or if it must not be quoted."""


@lru_cache(maxsize=512)
def _blob(repo: Repo, oid: str) -> bytes:
    return git(repo, "cat-file", "blob", oid)[:LONGEST]


def _through_link(link: str, target: str, names: set[str]) -> Iterator[tuple[str, str]]:
    """The files of a linked folder under the link's name, each with the text that leads to it."""
    folder = posixpath.normpath(posixpath.join(posixpath.dirname(link), target)) + "/"
    for name in names:
        if name.startswith(folder):
            alias = f"{link}/{name.removeprefix(folder)}"
            yield alias, importing("../" * alias.count("/") + name)


class Committed:
    def __init__(self, repo: Repo, tree: str, own: Mapping[str, str]) -> None:
        self._repo, self._others = repo, dict(own)
        self._entries = {path_text(name): entry for name, entry in listing(repo, tree).items()}
        self.names = {*self._entries, *own}
        for name, entry in self._entries.items():
            if entry.mode == SYMLINK and CLAUDE_FOLDER.fullmatch(name):
                self._others.update(_through_link(name, path_text(_blob(repo, entry.oid)), self.names))
        self.names |= set(self._others)

    def text(self, name: str) -> str:
        if not (entry := self._entries.get(name)):
            return self._others.get(name, "")
        if entry.mode == GITLINK or secret_files.has_secret_name(name):
            return ""
        content = _blob(self._repo, entry.oid)
        if entry.mode == SYMLINK:
            return importing(path_text(content))
        return "" if secret_files.holds_secret(name, content) else patches.as_text(content, name) or ""


class OnDisk:
    """Of what git does not track it gives only Markdown, since an ignored file of another kind is private."""

    def __init__(self, repo: Repo) -> None:
        self._root = repo.root.resolve()
        self._tracked = set(map(path_text, records(git(repo, "ls-files", "-z"))))
        self.names = set(self._tracked)
        for name in map(path_text, records(git(repo, "ls-files", "-z", "--others", "--directory"))):
            self.names.update([name, *self._below(name.rstrip("/"))])
        self.own: dict[str, str] = {}
        """The untracked files that have been read."""

    def _below(self, folder: str) -> Iterator[str]:
        if CLAUDE_FOLDER.fullmatch(folder):
            # Not all of `.claude`, which also holds whole worktrees.
            for pattern in ("CLAUDE.md", "rules/**/*.md") if folder.endswith(".claude") else ("**/*.md",):
                for file in (self._root / os.fsdecode(path_bytes(folder))).glob(pattern):
                    yield path_text(bytes(file.relative_to(self._root)))

    def text(self, name: str) -> str:
        if name.startswith(("/", "../")) or "\0" in name or not name.lower().endswith(".md"):
            return ""
        file = self._root / os.fsdecode(path_bytes(name))
        real = os.path.relpath(os.path.realpath(file), self._root)
        if real != os.path.relpath(file, self._root):
            text = importing("../" * name.count("/") + path_text(os.fsencode(real)))
        else:
            content = secret_files.start_of(file, LONGEST)
            text = "" if secret_files.holds_secret(name, content) else patches.as_text(content, name) or ""
        if text and name not in self._tracked:
            self.own[name] = text
        return text
