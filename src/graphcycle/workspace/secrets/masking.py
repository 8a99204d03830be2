"""Keeping what the secret files hold out of a check's output, and out of other files.

Only plain copies are recognised: code that may read a secret can always disguise it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, git, lookup, path_text
from graphcycle.workspace.secrets import secret_files

MASK = "[secret]"
SECRET_BYTES = 64 * 1024
COPY_BYTES = 1024 * 1024
"""How much is read of each secret file, and of each changed file."""
FRAGMENT = 8
"""Test runners shorten long values, so this much of a key is masked wherever it stands."""

SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)["']?(?:[ \t]*[=:][ \t]*|(?<=password) +)"""
    r"""(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>\S+))"""
)
IN_ADDRESS = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]*PRIVATE KEY-----((?:[^-]|-(?!-))+)")
CREDENTIAL = re.compile(
    r"(?i)(?!(.*[_.-])?(public|publishable|anon))(?!.*[_.-](name|arn|path|file|prefix|key_id)$)"
    r".*(secret|passw|(key|token|pass|passphrase|pwd|auth|salt)s?\d*($|[_.-]))"
)
COMMONPLACE = re.compile(
    r"(?i)password|postgres(ql)?|secret|change_?me|example|testing|default|development|production|localhost"
    r"|(en|dis)abled|required|\w+://(localhost|127\.0\.0\.1)(:\d+)?[a-z/]*"
)
# Long enough, and mixed enough, that no two people would choose it. A path or an address is no key.
UNGUESSABLE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!.*://|[.~]?/\w+/|\$|[^/]*/.*\.\w{2,4}$)\S{16,}")
PLACEHOLDER = re.compile(
    r"(?i)(?=.*(secret|test|dev|local|your|change|example|dummy|fake))(?-i:([a-z]*+\d*+[_-])++[a-z]*\d*)"
)
WORDS = re.compile(r"[A-Z]?[a-z_. -]+|[A-Z_. -]+")
MOST_SEARCHES = 10
"""Values of one output that are looked for in the last commit, shortest first. The rest are masked."""


class Value(NamedTuple):
    text: str
    file: Path
    is_credential: bool

    @property
    def is_key(self) -> bool:
        return (
            self.is_credential
            and bool(UNGUESSABLE.fullmatch(self.text))
            and not PLACEHOLDER.fullmatch(self.text)
        )


class SecretContent(NamedTuple):
    lines: set[str]
    values: list[Value]
    texts: dict[Path, bytes]


def secret_content(root: Path, listed: secret_files.Listed | None = None) -> SecretContent:
    """The content of the secret files in this work tree and in the repository's main one."""
    lines, values = set[str](), list[Value]()
    texts = {file: _start(file, SECRET_BYTES) for file in sorted(secret_files.within_reach(root, listed))}
    for file, content in texts.items():
        text = content.decode("utf-8-sig", "replace")
        lines.update(line for line in map(str.strip, text.splitlines()) if len(line) >= FRAGMENT)
        values += _values(file, text)
    return SecretContent(lines, values, texts)


def masked(lines: list[str], root: Path) -> list[str]:
    if not any(lines) or not (known := secret_content(root)).texts:
        return lines
    text = "\n".join(MASK if line.strip("\ufeff \t") in known.lines else line for line in lines)
    shown = sorted({value.text for value in known.values if value.text in text}, key=len)
    keys = {value.text for value in known.values if value.is_key}
    # A project's own name is often its database's password too, and stands in every path.
    weak = [value for value in shown if value not in keys][:MOST_SEARCHES]
    plain = {value for value in weak if value in str(root) or _is_committed(Repo(root), value.encode())}
    spans = _fragments(text, keys)
    for value in set(shown) - plain:
        spans += [found.span() for found in re.finditer(re.escape(value), text)]
    return _covered(text, spans).split("\n")


def _covered(text: str, spans: list[tuple[int, int]]) -> str:
    """Spans that touch or overlap share one mask."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _fragments(text: str, keys: set[str]) -> list[tuple[int, int]]:
    """The start and end of each stretch of a key, unless it is only a word, as in `django-insecure-`."""
    parts = {key[at : at + FRAGMENT] for key in keys for at in range(len(key) - FRAGMENT + 1)}
    if not parts:
        return []
    spans: list[tuple[int, int]] = []
    start = end = 0
    for at in range(len(text)):
        if text[at : at + FRAGMENT] in parts:
            if at < end:
                spans.pop()
            else:
                start = at
            end = at + FRAGMENT
            spans.append((start, end))
    return [(start, end) for start, end in spans if not WORDS.fullmatch(text, start, end)]


def require_no_copy(repo: Repo, paths: Iterable[bytes], known: SecretContent) -> None:
    """Refuse a changed file that holds a key, or is a whole secret file with a weaker password in it."""
    keys = {value.text.encode(): value.file for value in known.values if value.is_key}
    wholes = {known.texts[value.file]: value for value in known.values if value.is_credential}
    if not wholes:
        return
    for path in sorted(paths):
        file = repo.root / os.fsdecode(path)
        content = b"" if file.is_symlink() else _start(file, COPY_BYTES)
        found = {key: source for key, source in keys.items() if key in content}
        # A secret file often starts as a copy of its example.
        if content in wholes and not secret_files.has_shared_name(file.name):
            found[wholes[content].text.encode()] = wholes[content].file
        for key, source in found.items():
            if not _is_committed(repo, key):
                raise Refused(
                    f"{path_text(bytes(file))} holds a key from the secret file {path_text(bytes(source))}, "
                    "which must enter no review or commit. Take the key out, or have git ignore the file. "
                    "A key that is no secret is allowed once the user has committed it."
                )


def _is_committed(repo: Repo, value: bytes) -> bool:
    commit = lookup(repo, "HEAD")
    return commit is not None and _holds(repo, commit, value)


@lru_cache(maxsize=256)
def _holds(repo: Repo, commit: str, value: bytes) -> bool:
    search = ("grep", "--fixed-strings", "--files-with-matches", "-f", "-", commit, "--")
    return bool(git(repo, *search, stdin=value, allow=[1]))


def _start(file: Path, size: int) -> bytes:
    try:
        with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
            return opened.read(size) or b""
    except OSError:
        return b""


def _values(file: Path, text: str) -> Iterator[Value]:
    found = [(password, True) for password in IN_ADDRESS.findall(text)]
    for body in PRIVATE_KEY.findall(text):
        lines = body.replace("\\n", "\n").split()
        found += [(line, True) for line in lines[1:] or lines]  # Keys of one kind can share a first line.
    if re.fullmatch(r"[^\s=]+=*", text.strip()):
        found.append((text.strip(), True))
    for setting in SETTING.finditer(text):
        found.append((setting[setting.lastgroup or 0], bool(CREDENTIAL.match(setting["name"]))))
    for value, is_credential in found:
        # Masking `true`, `3000` or `postgres` would only garble the output.
        if len(value) >= (6 if is_credential else 12) and not COMMONPLACE.fullmatch(value):
            yield Value(value, file, is_credential)
