"""Taking secrets out of whatever is about to reach a prompt, the journal, a log or another machine.

Only plain copies are recognised: code that may read a secret can always disguise it.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from graphcycle.errors import Refused
from graphcycle.rules import words
from graphcycle.rules.path_kinds import side
from graphcycle.workspace.git import Repo, path_text, private
from graphcycle.workspace.git.changes import Change, changes
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets import secret_files, sources, values

MASK = "[secret]"
COPY_BYTES = 1024 * 1024
"""How much of each changed file is searched for a key."""
FRAGMENT = 8
"""Test runners shorten long values, so this much of a key is masked wherever it stands."""
RECENT_SECONDS = 2
WORDS = re.compile(r"[A-Z]?[a-z_. -]+(\d\d-?)?|[A-Z_. -]+|\d+")
MOST_REMEMBERED = 20_000
_scanned: dict[bytes, frozenset[str]] = {}


def masked(text: str, root: Path) -> str:
    """The text without the secrets of the work tree at `root` and of the environment. It keeps its lines."""
    return Masker(root).text(text)


def _recognised(text: str) -> frozenset[str]:
    """Remembered by hash, since every part of a large review masks the same files again."""
    key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    if (found := _scanned.get(key)) is None:
        if len(_scanned) >= MOST_REMEMBERED:
            _scanned.clear()
        found = _scanned[key] = frozenset(values.recognised(text))
    return found


class Masker:
    """For many texts in a row, such as the lines of a log. It looks for the user's secrets once."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def known(self) -> frozenset[str]:
        found = {value for source in sources.of(self._root) for value in source.values | source.doubtful}
        lines = {line for value in found for line in value.splitlines() if len(line) >= 6}
        spellings = (str, unquote, lambda value: quote(os.fsencode(value), ""), lambda v: json.dumps(v)[1:-1])
        return frozenset(spell(value) for value in lines for spell in spellings)

    @cached_property
    def _fragments(self) -> set[str]:
        keys = filter(values.is_unguessable, self.known)
        return {key[at : at + FRAGMENT] for key in keys for at in range(len(key) - FRAGMENT + 1)}

    def text(self, text: str) -> str:
        if len(text) < 6:
            return text
        shown = {*_recognised(text), *(value for value in self.known if value in text)}
        spans = self._stretches_of_keys(text)
        for value in shown - self._harmless(frozenset(found for found in shown if not values.is_key(found))):
            spans += [found.span() for found in re.finditer(re.escape(value), text)]
        pieces: list[str] = []
        position = 0
        for start, end in sorted(spans):
            if start > position or not pieces:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def _harmless(self, weak: frozenset[str]) -> frozenset[str]:
        """A project's own name is often its database's password too, and stands in every path."""
        if not weak or not (self._root / ".git").exists():
            return frozenset()
        # Not HEAD, since a writer's commit must not make a password public.
        before = private.pins(Repo(self._root)).commit or "HEAD"
        return sources.committed(self._root, weak, before) | {
            value for value in weak if value in str(self._root)
        }

    def _stretches_of_keys(self, text: str) -> list[tuple[int, int]]:
        """Unless one is only a word, as in `django-insecure-`."""
        spans: list[tuple[int, int]] = []
        for word in re.finditer(rf"\S{{{FRAGMENT},}}", text if self._fragments else ""):
            for at in range(word.start(), word.end() - FRAGMENT + 1):
                if text[at : at + FRAGMENT] in self._fragments:
                    start = spans.pop()[0] if spans and at < spans[-1][1] else at
                    spans.append((start, at + FRAGMENT))
        return [span for span in spans if not WORDS.fullmatch(text, *span)]


def masked_changes(repo: Repo, old_tree: str, new_tree: str, paths: Sequence[str] = ()) -> Sequence[Change]:
    return _masked_changes(repo, old_tree, new_tree, tuple(paths), Masker(repo.root).known)


@lru_cache(maxsize=2)
def _masked_changes(
    repo: Repo, old_tree: str, new_tree: str, paths: tuple[str, ...], known: frozenset[str]
) -> Sequence[Change]:
    """Every part of a large review asks for the same. A new secret makes it another question."""
    mask = Masker(repo.root).text
    return [change._replace(patch=mask(change.patch)) for change in changes(repo, old_tree, new_tree, paths)]


def recent(root: Path) -> Masker:
    """For words that come in quick succession, where a look at the files for each would cost the most."""
    return _shared(root, time.monotonic() // RECENT_SECONDS)


def afresh(root: Path) -> Masker:
    """After an agent's call, which may have made a secret. It is the recent one from then on."""
    memory.forget(root)
    _shared.cache_clear()
    return recent(root)


@lru_cache(maxsize=4)
def _shared(root: Path, period: float) -> Masker:
    return Masker(root)


def require_no_copy(root: Path, files: Iterable[Path]) -> None:
    """Refuse a changed file that holds one of the user's keys, or is a whole secret file with a password."""
    known = [source for source in sources.of(root) if source.is_users and source.values]
    encrypted = {root / name for name in private.encrypted(Repo(root))}
    for file in sorted(set(files) - encrypted) if known else ():
        content = b"" if file.is_symlink() else secret_files.start_of(file, COPY_BYTES)
        for source in known:
            held = {value for value in source.values if os.fsencode(value) in content}
            # A secret file often starts as a copy of its example.
            may_be_copy = held and source.file and not secret_files.has_shared_name(file.name)
            if not (
                may_be_copy and source.file and content == secret_files.start_of(source.file, COPY_BYTES)
            ):
                held = set(filter(values.is_unguessable, held))
            if held - sources.committed(root, frozenset(held)):
                origin = (
                    f"the secret file {path_text(bytes(source.file))}" if source.file else "the environment"
                )
                raise Refused(
                    f"{path_text(bytes(file))} holds a key from {origin}, which must enter no commit. "
                    "Take the key out, or have git ignore the file. "
                    "A key that is no secret is allowed once the user has committed it."
                )


def require_none_typed(repo: Repo, old_tree: str, new_tree: str) -> None:
    """Refuse edits of the user's that add a credential. Only they can say what is to take its place."""
    for change in changes(repo, old_tree, new_tree) if old_tree != new_tree else ():
        added = "\n".join(line[1:] for line in change.patch.split("\n") if line[:1] == "+")
        found = sources.credentials_in(repo.root, change.path, added)
        # A manual shows made-up passwords.
        if any(map(values.is_key, found)) if side(change.path) == "docs" else found:
            raise Refused(
                f"The uncommitted edits to {change.path} hold a key or a password, which must enter no "
                "commit. Move it to the environment or an ignored file. If it is no secret, commit it."
            )


def require_none_in_commands(root: Path, data: object) -> None:
    """A command is stored and shown as it is, since it must run."""
    commands: list[str] = []

    def noted(command: str) -> str:
        commands.append(command)
        return command

    words.rewritten(data, str, noted)
    if not (text := "\n".join(commands)):
        return
    known = {value for source in sources.of(root) for value in source.values if value in text}
    found = frozenset({*known, *values.evident(text, is_code=False)})
    if held := [value for value in found - sources.committed(root, found) if value not in str(root)]:
        variable = next((name for name, value in os.environ.items() if value in held), None)
        cure = (
            f'Write "${variable}" in its place.' if variable else "Export it, and name its variable instead."
        )
        raise Refused(f"A check's or an agent's command holds a secret, which would be stored. {cure}")
