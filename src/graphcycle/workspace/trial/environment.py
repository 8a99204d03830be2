"""What an environment is, and how it is put in another place."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

LONGEST_SHEBANG = 127


class Entry(NamedTuple):
    kind: Literal["file", "template", "folder", "link", "shared"]
    """A template is a file that names the project's path. What is shared is linked to, not copied."""
    source: str = ""
    """Where the content is read, or where the link leads."""
    version: str = ""
    """A digest of the content, or of the stamps of what is shared."""
    mode: int = 0
    modified: int = 0
    packaged: bool = False
    """It lies among installed packages."""


class Environment(NamedTuple):
    entries: dict[str, Entry]
    """By path, from the top of the project."""
    origins: dict[str, str]
    """Each absolute path that must not be loaded, and what takes its place, from the top."""
    readable: list[str]
    """The places that hold what is shared."""
    locks: dict[str, str]
    """The digest of each lock file that the packages were installed from."""

    def packages_only(self) -> "Environment":
        """What may be in reach while there is a network. Any other ignored file may hold a secret."""
        entries = {name: entry for name, entry in self.entries.items() if entry.packaged}
        shared = [Path(entry.source) for entry in entries.values() if entry.kind == "shared"]
        readable = [place for place in self.readable if any(path.is_relative_to(place) for path in shared)]
        return self._replace(entries=entries, readable=readable)


def mention_of(origins: Mapping[str, str]) -> re.Pattern[str]:
    """Matches an origin as a whole path, or as the start of one."""
    spellings = {spelling for origin in origins for spelling in (origin, quote(os.fsencode(origin)))}
    choices = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.compile(rf"(?<![\w.-])(?:{choices})(?![\w.-])")


def mover(origins: Mapping[str, str], top: Path) -> Callable[[str], str]:
    """Rewrites the origins in a text to their places under `top`."""
    plain = {origin: str(top / name) for origin, name in origins.items()}
    in_urls = {quote(os.fsencode(origin)): quote(os.fsencode(new)) for origin, new in plain.items()}
    mention = mention_of(origins)

    def replacement(found: re.Match[str]) -> str:
        is_url = found.string.endswith("file://", 0, found.start())
        return (plain | in_urls if is_url else in_urls | plain)[found[0]]

    return lambda text: mention.sub(replacement, text)


def place(entry: Entry, target: str, move: Callable[[str], str]) -> None:
    """Nothing may be at `target` yet."""
    match entry.kind:
        case "folder":
            os.mkdir(target)
        case "link":
            os.symlink(move(entry.source), target)
        case "shared":
            os.symlink(entry.source, target)
        case "template":
            text = os.fsdecode(Path(entry.source).read_bytes())
            Path(target).write_bytes(os.fsencode(_startable(text, move)))
            os.chmod(target, stat.S_IMODE(entry.mode))
        case "file":
            shutil.copyfile(entry.source, target)
            os.chmod(target, stat.S_IMODE(entry.mode))
            if entry.packaged:  # Bytecode is only used beside a source with the time that it recorded.
                os.utime(target, ns=(entry.modified, entry.modified))


def _startable(script: str, move: Callable[[str], str]) -> str:
    """The moved text. The kernel cannot start an interpreter whose path is long or has a space."""
    first, _, rest = script.partition("\n")
    moved = move(first)
    is_python = re.fullmatch(r"#!\S+/(python|pypy)[\w.]*", first)
    if is_python and moved != first and (" " in moved or len(os.fsencode(moved)) > LONGEST_SHEBANG):
        # The second line is a command to the shell, and the start of a string to Python.
        return f"#!/bin/sh\n'''exec' {shlex.quote(moved[2:])} \"$0\" \"$@\"\n' '''\n{move(rest)}"
    return move(script)
