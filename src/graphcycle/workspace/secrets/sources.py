"""Where the user's secrets are: the environment, and the files that no commit holds."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules import path_kinds
from graphcycle.workspace.git import Repo, folders, git, lookup, private
from graphcycle.workspace.git.patches import as_text
from graphcycle.workspace.secrets import secret_files, values

FILE_BYTES = 256 * 1024
ALL_BYTES = 4 * 1024 * 1024
"""How much is read of one file, and of all that have no secret's name. A larger file is taken for data."""
MOST_HIDDEN = 100


class SecretSource(NamedTuple):
    file: Path | None
    """None for the environment."""
    values: frozenset[str]
    is_secret: bool = False
    """As a whole, like `.env`."""
    is_users: bool = True
    """False for a file that a writer may have made, or that is part of the change."""
    doubtful: frozenset[str] = frozenset()
    """The other long values of a secret file. They are masked, but may be committed."""


def of(root: Path) -> list[SecretSource]:
    found = {value for name, text in os.environ.items() for value in values.in_variable(name, text)}
    in_files = (source for tree in trees(root) for source in _in_tree(Repo(tree)))
    return [SecretSource(None, frozenset(found)), *in_files]


def trees(root: Path) -> list[Path]:
    """In a linked work tree, the main one's files count too."""
    if not (root / ".git").exists():
        return []
    return sorted({folders(Repo(root)).main_tree or root.resolve(), root.resolve()})


def within_reach(root: Path, *, uncommitted_too: bool = False) -> set[Path]:
    """The real paths of the files that an agent must not open."""
    sources = [source for source in of(root) if source.file]
    others = [source for source in sources if not source.is_secret and (source.is_users or uncommitted_too)]
    known = committed(root, frozenset(value for source in others for value in source.values))
    hidden = [source.file for source in others if source.values - known]
    wholes = (source.file for source in sources if source.is_secret)
    return {file.resolve() for file in (*wholes, *hidden[:MOST_HIDDEN]) if file and file.is_file()}


def filled_in(root: Path) -> list[str]:
    """Settings such as `.env.development` or `database.yml` into which the user has put a secret."""
    filled, encrypted = [], private.encrypted(Repo(root))
    for source in _in_tree(Repo(root)):
        if source.file and not source.is_secret:
            name = str(source.file.relative_to(root))
            is_named = secret_files.has_secret_name(name)
            is_filled = (
                source.values - committed(root, source.values) if is_named else has_credential(root, name)
            )
            if is_filled and name not in encrypted:
                filled.append(name)
    return filled


def has_credential(root: Path, name: str) -> bool:
    file = root / name
    return file.is_file() and bool(credentials_in(root, name, _text(file)))


def credentials_in(root: Path, name: str, text: str) -> frozenset[str]:
    """Those that no commit holds. Those in tests and examples are made up."""
    is_made_up = path_kinds.side(name) == "test" or re.search("(?i)example|sample", name)
    if is_made_up or path_kinds.is_generated(name):
        return frozenset()
    found = frozenset(values.evident(text, is_code=_is_code(Path(name))))
    return found - committed(root, found)


def committed(root: Path, candidates: frozenset[str], revision: str = "HEAD") -> frozenset[str]:
    """Those that a commit holds, which are therefore no secrets of this machine."""
    commit = lookup(Repo(root), f"{revision}^{{commit}}") if candidates and (root / ".git").exists() else None
    return _held(root, commit, candidates) if commit else frozenset()


@lru_cache(maxsize=64)
def _held(root: Path, commit: str, candidates: frozenset[str]) -> frozenset[str]:
    search = ("grep", "--fixed-strings", "--only-matching", "-h", "-I", "-f", "-", commit, "--")
    patterns = os.fsencode("\n".join(value for value in candidates if "\n" not in value) or "\0")
    plain = ("grep.lineNumber=false", "grep.column=false")
    found = git(Repo(root), *search, stdin=patterns, settings=plain, allow=[1])
    return candidates.intersection(os.fsdecode(found).split("\n"))


def _in_tree(repo: Repo) -> Iterator[SecretSource]:
    local = private.local(repo, pins := private.pins(repo))
    own = [*local.private, *local.skipped, *pins.skipped, *private.encrypted(repo)]
    room = ALL_BYTES
    for is_private, names in ((True, own), (False, [*local.new, *sorted(local.edited)])):
        for name in secret_files.worth_reading(repo.root, names):
            with suppress(OSError):
                status = (file := repo.root / name).stat()
                is_named = secret_files.has_secret_name(name)
                if not file.is_file() or not (is_named or status.st_size <= min(room, FILE_BYTES)):
                    continue
                # What a change puts in code, tests or docs is for the critic to read.
                is_work = path_kinds.is_implementation(name) or path_kinds.side(name) != "code"
                is_secret = name not in local.edited and _is_secret(file, status.st_ctime_ns, status.st_size)
                if not (is_private or is_secret) and (is_work or path_kinds.is_generated(name)):
                    continue
                room -= status.st_size
                source = _read(file, status.st_ctime_ns, status.st_size)
                if is_secret or source.values:
                    is_old = not pins.at or status.st_mtime <= pins.at or pins.covering(name) == name
                    yield source._replace(
                        is_secret=is_secret,
                        is_users=is_secret or (is_private and is_old) or name in pins.unrelated,
                    )


def _is_code(file: Path) -> bool:
    return path_kinds.is_implementation(file.name) and file.suffix not in (".sh", ".bash")


def _text(file: Path) -> str:
    return (as_text(secret_files.start_of(file, FILE_BYTES), file.name) or "").lstrip("\ufeff")


@lru_cache(maxsize=4 * secret_files.MAX_OPENED)
def _is_secret(file: Path, changed: int, size: int) -> bool:
    return secret_files.is_secret(file)


@lru_cache(maxsize=4 * secret_files.MAX_OPENED)
def _read(file: Path, changed: int, size: int) -> SecretSource:
    is_secret, text = _is_secret(file, changed, size), _text(file)
    found = frozenset(values.in_file(text, is_code=_is_code(file), is_secret=is_secret))
    return SecretSource(
        file, found, is_secret, doubtful=frozenset(values.long_settings(text if is_secret else ""))
    )
