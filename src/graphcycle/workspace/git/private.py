"""The files that are the user's alone: those that git ignores, or was told to skip.

A writer can rewrite the ignore rules, so a run first pins what they cover. The pins lie in the git folder,
where no confined agent can write, and each holds until the user commits its file.
"""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.path_kinds import folder_kind
from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    folders,
    git,
    links,
    lookup,
    recalled,
    records,
    submodule,
    tree_of,
)
from graphcycle.workspace.processes import memory

GIT_CRYPT = "git-crypt"
MOST_LISTED = 5_000
"""A folder with more files is pinned whole. In a smaller one, a writer can still have a new file tracked."""
# In `ls-files -v --stage`, a small letter means assume-unchanged, and S means skip-worktree.
UNUSUAL = re.compile(rb"\0(?!H 1[02])(?:\?|([HhSs]) (\d+) (\w+) 0)[ \t]([^\0]+)")


class Pins(NamedTuple):
    names: frozenset[str] = frozenset()
    """Untracked files, and folders with a slash at the end."""
    skipped: dict[str, str] = {}  # noqa: RUF012
    """Tracked files, each with the id of its committed content."""
    outside: dict[str, str] = {}  # noqa: RUF012
    """Where the tracked links that leave the tree lead, each with a digest of what is there."""
    unrelated: frozenset[str] = frozenset()
    """Untracked files that are no secret, but no part of the run's change either."""
    commit: str | None = None
    at: float = 0
    made: dict[str, int] = {}  # noqa: RUF012
    """Ignored files that a writer made, each with its time then. They are no part of the environment."""
    joined: Sequence[str] = ()
    """The files that were unrelated until the change came to need them."""
    inodes: Sequence[int] = ()
    """Of the files in `names`, by which one is known after a move."""

    def inside(self, folder: str) -> "Pins":
        """As a submodule there sees them."""
        prefix = f"{folder}/"
        names = frozenset(name.removeprefix(prefix) for name in self.names if name.startswith(prefix))
        skipped = {
            name.removeprefix(prefix): oid for name, oid in self.skipped.items() if name.startswith(prefix)
        }
        return self._replace(names=names, skipped=skipped, unrelated=frozenset())

    def covering(self, path: str) -> str | None:
        """The pin that holds an untracked path."""
        above = (path[: slash.end()] for slash in re.finditer("/", path))
        return next((name for name in (*above, path) if name in self.names), None)


class Local(NamedTuple):
    """What a work tree and its submodules hold that no commit does. A folder's name ends in a slash."""

    private: list[str]
    new: list[str]
    edited: set[str]
    skipped: dict[str, str]


def pins(repo: Repo) -> Pins:
    try:
        stored = json.loads((file := _pin_file(repo)).read_bytes())
        sets = {name: frozenset(stored[name]) for name in ("names", "unrelated")}
        return Pins(**{**stored, **sets})
    except FileNotFoundError:
        return Pins()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Refused(f"{file} cannot be read. Check your ignore rules, then delete it.") from error


def pin(repo: Repo, unrelated: Iterable[str] = (), filled_in: Iterable[str] = ()) -> None:
    """Call it before a writer starts. The edits to the tracked files in `filled_in` count as skipped."""
    found = local(repo, earlier := pins(repo))
    found.skipped.update({name: oid for name in filled_in if (oid := lookup(repo, f"HEAD:{name}"))})
    names = frozenset(each for name in found.private for each in _spelled_out(repo.root, name))
    commit = lookup(repo, "HEAD")
    outside = {target: links.digest(target) for target in links.targets_outside(repo, tree_of(repo, commit))}
    inodes = [status.st_ino for name in names if (status := _status(repo.root / name))]
    pinned = Pins(names, found.skipped, outside, frozenset(unrelated), commit, time.time(), earlier.made)
    save(repo, pinned._replace(inodes=inodes))


def follow_moves(repo: Repo) -> None:
    """A writer that renames a folder takes its ignored files along, to where no rule may cover them."""
    inodes = set((pinned := pins(repo)).inodes)
    new = {name: _status(repo.root / name) for name in (local(repo, pinned).new if inodes else ())}
    # A new file can get the inode of a deleted one, but not its time.
    if moved := {
        name for name, now in new.items() if now and now.st_ino in inodes and now.st_mtime < pinned.at
    }:
        save(repo, pinned._replace(names=pinned.names | moved))


def _status(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.lstat()
    return None


def note_made(repo: Repo, since_ns: int) -> None:
    """Call it when a writer has finished. An ignored file is the user's again once they change it."""
    pinned, made = pins(repo), {}
    for name in (each for top in local(repo, pinned).private for each in _spelled_out(repo.root, top)):
        is_new = name in pinned.made or not (name.endswith("/") or pinned.covering(name))
        with suppress(OSError):
            if is_new:
                modified = (repo.root / name).lstat().st_mtime_ns
                if modified >= since_ns or modified == pinned.made.get(name):
                    made[name] = modified
    if made != pinned.made:
        save(repo, pinned._replace(made=made))


def save(repo: Repo, pinned: Pins) -> None:
    file = _pin_file(repo)
    try:
        file.parent.mkdir(exist_ok=True)
        (draft := file.with_suffix(f".{os.urandom(4).hex()}")).write_text(
            json.dumps(pinned._asdict(), default=sorted)
        )
        draft.replace(file)
    except OSError as error:
        raise Refused(f"Could not write {file}: {error.strerror}. Fix that, then try again.") from error


def edited_outside(repo: Repo, tree: str) -> dict[str, str]:
    """The targets of links that are new or have changed since the pins were set, each with its digest."""
    if not (pinned := pins(repo)).at:
        return {}
    before = pinned.outside
    now = {target: links.digest(target) for target in sorted({*before, *links.targets_outside(repo, tree)})}
    return {target: digest for target, digest in now.items() if digest != before.get(target)}


def local(repo: Repo, pinned: Pins) -> Local:
    """Reads no file's content, so no filter runs. A file that was only touched counts as edited."""
    ignored = recalled(repo, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    found = Local(list(map(os.fsdecode, records(ignored))), [], set(), {})
    options = ("-z", "--name-status", "--no-renames", "--ignore-submodules", "--diff-filter=AMT")
    changed = records(recalled(repo, "diff-index", *options, "HEAD", "--", allow=[128]))
    new = {path for status, path in zip(changed[::2], changed[1::2], strict=True) if status == b"A"}
    found.edited.update(os.fsdecode(path) for path in changed[1::2] if path not in new)
    listing = recalled(repo, "ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard")
    flags = skip_flags(repo) if re.search(rb"\0[hSs] ", b"\0" + listing) else b""
    for flag, mode, oid, path in UNUSUAL.findall(b"\0" + listing):
        name = os.fsdecode(path)
        if not flag:
            new.add(path)
        elif mode == GITLINK and (inner := submodule(repo, path)):
            inside = local(inner, pinned.inside(name))
            found.private.extend(f"{name}/{each}" for each in inside.private)
            found.new.extend(f"{name}/{each}" for each in inside.new)
            found.edited.update(f"{name}/{each}" for each in inside.edited)
            found.skipped.update({f"{name}/{each}": oid for each, oid in inside.skipped.items()})
        elif mode == GITLINK:
            new.add(path + b"/")
        elif flag in flags:
            found.skipped[name] = oid.decode()
    held = {name: pinned.covering(name) for name in map(os.fsdecode, sorted(new))}
    found.new.extend(name for name in held if not held[name])
    found.private.extend(dict.fromkeys(filter(None, held.values())))
    return found


def encrypted(repo: Repo) -> list[str]:
    """The tracked files that git-crypt keeps in clear only in the work tree."""
    if not any((folder / GIT_CRYPT).is_dir() for folder in folders(repo)):
        return []

    def ask() -> bytes:
        return git(repo, "check-attr", "-z", "--stdin", "filter", stdin=git(repo, "ls-files", "-z"))

    fields = list(map(os.fsdecode, records(memory.recall(repo.root, GIT_CRYPT, ask))))
    return [path for path, used in zip(fields[::3], fields[2::3], strict=True) if used.startswith(GIT_CRYPT)]


def skip_flags(repo: Repo) -> bytes:
    """The flags that are the user's wish. Two settings make git set flags by itself."""
    # The last value is the one that `git` itself passes.
    if recalled(repo, "config", "--type=bool", "--get-all", "core.ignoreStat").split()[-2:-1] == [b"true"]:
        return b"" if is_sparse(repo) else b"Ss"
    return b"hs" if is_sparse(repo) else b"hSs"


def is_sparse(repo: Repo) -> bool:
    return recalled(repo, "config", "--bool", "core.sparseCheckout", allow=[1]) == b"true\n"


def _pin_file(repo: Repo) -> Path:
    return folders(repo).own / "graphcycle" / "private.json"


def _spelled_out(root: Path, name: str) -> list[str]:
    names = list(islice(_walk(root, name), MOST_LISTED + 1))
    return names if len(names) <= MOST_LISTED else [name]


def _walk(root: Path, name: str) -> Iterator[str]:
    is_tools = folder_kind(Path(name).name) in ("packages", "environment", "cache")
    if not name.endswith("/") or is_tools or not os.access(root / name, os.R_OK | os.X_OK):
        yield name
        return
    entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(root / name)}
    if ".git" in entries:
        yield name
    else:
        for entry, is_folder in entries.items():
            yield from _walk(root, f"{name}{entry}/" if is_folder else name + entry)
