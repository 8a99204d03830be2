"""What an agent may do with the files that git ignores, or was told to skip.

A reader gets only installed packages. A writer also gets what its shell needs to run the tests: it may
replace what tools make, and read the user's code and settings. All else is the user's data.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from graphcycle.rules import path_kinds
from graphcycle.workspace.git import Repo, git, lookup, private, read, records, tree_of
from graphcycle.workspace.secrets.secret_files import TOOL_SIGNS

Kind = Literal["table", "other", "needed", "output"]
"""A table is surely data, wherever it lies."""

MOST_NAMED = 100
"""Claude Code repeats each hidden path in every request. Tables and folders come first."""
MOST_READ_ONLY = 30
MOST_LOOKED_AT = 2_000
MOST_COPIED = 20_000
CROWD = 10
"""With more hidden files than this, a folder that holds little else is hidden whole."""
OUTPUT = re.compile(
    r"(?i)\.(py[cd]|[oad]|obj|l[oa]|lib|so[.\d]*|dylib|dll|exe|pdb|class|jar|beam|node|wasm|map|css|d\.ts"
    r"|tsbuildinfo|log|pid|swp)$|(^|/)(_version\.py|\.coverage.*|coverage\.xml|\.\w+cache|\.DS_Store)$"
    r"|(^|[/_.-])test(ing)?[^/]*\.(db|sqlite3?)(-\w+)?$"
)
SETTINGS = re.compile(
    r"(?i)\.(toml|ini|cfg|conf|ya?ml|properties|cmake|mk)$|(^|/)(\.[^/]+|Makefile|[^/]*(config|settings)[^/]*)$"
)
WORKED_IN = re.compile(r"\..+|te?mp|logs?|var|storage|cache|out|bin|obj|deps|gen|generated")
"""Programs write to folders of these names as they run."""


class Limits(NamedTuple):
    hidden: list[Path]
    read_only: list[Path]


def limits(root: Path, *, is_writer: bool) -> Limits:
    """Real paths, with a whole folder in place of its files where that hides nothing else."""
    root = root.resolve()
    kinds = _kinds(root, is_writer)
    if is_writer:
        kinds |= dict.fromkeys(_included(Repo(root), kinds), "needed")
    else:
        kinds |= dict.fromkeys(private.encrypted(Repo(root)), "table")
    ranked = sorted(kinds, key=lambda name: (kinds[name] != "table", name.count("/"), name))
    hidden = _gathered([root / name for name in ranked if kinds[name] != "needed" or not is_writer], root)
    read_only = [root / name for name in ranked if kinds[name] == "needed" and is_writer]
    return Limits(hidden[:MOST_NAMED], read_only[:MOST_READ_ONLY])


def data(root: Path) -> list[Path]:
    """Every file that a confined writer could not change."""
    tops = [root / name for name in _kinds(root, is_writer=True)]
    return [file for top in tops for file in (islice(top.rglob("*"), MOST_COPIED) if top.is_dir() else [top])]


def _kinds(root: Path, is_writer: bool) -> dict[str, Kind]:
    repo = Repo(root)
    local = private.local(repo, pins := private.pins(repo))
    kinds: dict[str, Kind] = {}
    for top in _outermost([*local.private, *local.skipped]):
        if not _is_tools(root, top.rpartition("/")[0], is_writer):
            files = {name: _kind(root, name) for name in islice(_files(root, top, is_writer), MOST_LOOKED_AT)}
            users = {name: kind for name, kind in files.items() if not _is_made(root, name, pins)}
            kinds |= _for_writer(top, users) if is_writer else _for_reader(top, users)
    return kinds


def _for_reader(top: str, files: dict[str, Kind]) -> dict[str, Kind]:
    if top.endswith("/"):
        return {top: "table"} if files and "/__pycache__/" not in f"/{top}" else {}
    return {name: kind for name, kind in files.items() if kind != "output" or name.endswith(".log")}


def _for_writer(top: str, files: dict[str, Kind]) -> dict[str, Kind]:
    if not top.endswith("/"):
        return {name: kind for name, kind in files.items() if kind != "output"}
    of_programs = sum(kind == "output" or path_kinds.is_implementation(name) for name, kind in files.items())
    if not files or 2 * of_programs > len(files) or any(map(WORKED_IN.fullmatch, top.split("/"))):
        return {name: kind for name, kind in files.items() if kind == "table"}
    return {top: "needed" if set(files.values()) == {"needed"} else "table"}


def _kind(root: Path, name: str) -> Kind:
    if OUTPUT.search(name) or path_kinds.is_lock_file(name):
        return "output"
    if path_kinds.side(name) == "test":
        return "needed"
    if path_kinds.is_data(name):
        return "table"
    is_compiled = name.endswith(".js") and any((root / name).with_suffix(s).exists() for s in (".ts", ".tsx"))
    is_program = "." not in PurePosixPath(name).name and os.access(root / name, os.X_OK)
    if is_compiled or is_program or path_kinds.is_generated(name):
        return "output"
    return "needed" if path_kinds.is_implementation(name) or SETTINGS.search(name) else "other"


def _outermost(names: list[str]) -> Iterator[str]:
    """Git lists a folder in which all is ignored, and its files as well."""
    folder = "\0"
    for name in sorted(set(names)):
        if not name.startswith(folder):
            folder = name if name.endswith("/") else "\0"
            yield name


def _is_tools(root: Path, folder: str, is_writer: bool) -> bool:
    """Whether it lies among installed packages or, for a writer, among what a build makes."""
    kinds = {path_kinds.folder_kind(part) for part in folder.split("/")} - {None}
    signs = TOOL_SIGNS if is_writer else TOOL_SIGNS - {"CACHEDIR.TAG"}
    places = (PurePosixPath(folder), *PurePosixPath(folder).parents)[:-1]
    is_marked = any(os.path.exists(f"{root}/{place}/{sign}") for place in places for sign in signs)
    return is_marked or bool(kinds if is_writer else kinds - {"build", "cache"})


def _files(root: Path, top: str, is_writer: bool) -> Iterator[str]:
    """Breadth first. A link is passed over, since it may lead to what is tracked."""
    waiting = [top]
    for name in waiting:
        if not name.endswith("/"):
            if os.path.isfile(root / name) and not os.path.islink(root / name):
                yield name
        elif not _is_tools(root, name, is_writer):
            with suppress(OSError), os.scandir(root / name) as entries:
                for entry in islice(entries, MOST_LOOKED_AT):
                    waiting.append(name + entry.name + "/" * entry.is_dir(follow_symlinks=False))


def _is_made(root: Path, name: str, pins: private.Pins) -> bool:
    with suppress(OSError):
        return name in pins.made and (root / name).stat().st_mtime_ns == pins.made[name]
    return False


def _included(repo: Repo, names: dict[str, Kind]) -> list[str]:
    """Those that the committed `.worktreeinclude` asks for. A writer's edit to it must open nothing."""
    if not (repo.root / ".worktreeinclude").is_file():
        return []
    listed = read(repo, private.pins(repo).commit or tree_of(repo, lookup(repo, "HEAD")), ".worktreeinclude")
    lines = [line for line in os.fsdecode(listed or b"").lstrip("\ufeff").splitlines() if line[:1] != "#"]
    patterns = [f"--exclude={line}" for line in lines if line.strip()]
    found = git(repo, "ls-files", "-z", "--others", "--ignored", *patterns) if patterns else b""
    wanted = private.Pins(frozenset(names))
    return [name for file in records(found) if (name := wanted.covering(os.fsdecode(file)))]


def _gathered(hidden: list[Path], root: Path) -> list[Path]:
    """As with `data/*` and a tracked `data/README.md`."""
    counts, named = Counter(path.parent for path in hidden), set(hidden)
    crowded = set()
    for folder in (folder for folder in counts if counts[folder] > CROWD and folder != root):
        others = [path for path in folder.iterdir() if path not in named]
        if len(others) <= 3 and not any(path.is_dir() or path_kinds.is_source(path.name) for path in others):
            crowded.add(folder)
    return list(dict.fromkeys(path.parent if path.parent in crowded else path for path in hidden))
