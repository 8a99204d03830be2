"""The work tree as one git tree, so that a verdict can name exactly what it saw.

A submodule with uncommitted content appears as a stand-in commit, whose id depends only on that
content and on its HEAD. The files of an untracked embedded repository appear as ordinary files.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    folders,
    git,
    line,
    lookup,
    path_text,
    pointed_to,
    private,
    records,
    submodule,
    tree_of,
)
from graphcycle.workspace.git.index import copy_index
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.secrets import masking
from graphcycle.workspace.secrets.secret_files import is_secret

STAND_IN = "committer graphcycle <graphcycle@localhost> 0 +0000\n\nUncommitted content\n"
UNTRACKED_LIMIT = 2 * 1024**3
"""Git would compress and store these bytes, which are surely data or build output."""
STRICT = ("core.trustctime=true", "core.checkStat=default", "core.untrackedCache=false")
STATUS = (
    "status",
    "--porcelain=v2",
    "-z",
    "--untracked-files=all",
    "--no-renames",
    "--ignore-submodules=dirty",
)
# The entries of `ls-files -v --stage` that `git status` does not look at: flagged files and submodules.
UNWATCHED = re.compile(rb"\0(?!H 1[02])([HhSs]) (\d+) (\w+) 0\t([^\0]+)")
MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
"""How a program or an object file begins, on Linux and on macOS."""


class Snapshot(NamedTuple):
    tree: str
    secrets: list[str]
    """The secret and private files that were left out, or whose edits were."""


def snapshot(repo: Repo, *, with_unrelated: bool = False) -> Snapshot:
    """Tracked and untracked files that are not private. Neither the index nor any ref changes.

    The untracked files that the last run left alone are no part of its tree, but a review must see them.
    """
    pins = private.pins(repo)
    return _snapshot(repo, pins._replace(unrelated=frozenset()) if with_unrelated else pins, repo.root)


def _snapshot(repo: Repo, pins: private.Pins, top: Path) -> Snapshot:
    """`top` is the work tree of which `repo` may be a submodule."""
    with scratch() as folder:
        draft = _Draft(repo, folder / "index", pins, top)
        with ThreadPoolExecutor(1) as pool:
            listing = pool.submit(draft.git, "ls-files", "-z", "-v", "--stage")
            draft.note_status(draft.git(*STATUS))
        draft.note_unwatched(listing.result())
        return Snapshot(draft.write(), sorted(draft.secrets))


def _is_compiled(file: Path) -> bool:
    """Any run of the tests leaves such files, and many projects never think to ignore them."""
    if file.suffix == ".pyc":
        return file.parent.name == "__pycache__"
    if file.suffix in ("", ".o", ".out") and file.is_file() and not file.is_symlink():
        with suppress(OSError), file.open("rb") as opened:
            return opened.read(4) in MACHINE_CODE
    return False


def _behind_a_link(repo: Repo, path: bytes) -> bool:
    return any((repo.root / folder).is_symlink() for folder in Path(os.fsdecode(path)).parents[:-1])


class _Draft:
    """A copy of the index, and what it takes to make it match the work tree."""

    def __init__(self, repo: Repo, index: Path, pins: private.Pins, top: Path) -> None:
        self.repo = repo
        self._pins, self._top = pins, top
        self.secrets: set[str] = set()
        self._env = copy_index(repo, index)
        self._entries: dict[bytes, bytes | None] = {}
        """Path to `mode id`, or to None for a removal."""
        self._to_hash: set[bytes] = set()
        self._staged: set[bytes] = set()
        self._skipped: dict[bytes, bytes] = {}
        """The flagged files, each with the id that it keeps."""
        self._embedded: list[bytes] = []
        self._untracked_sizes: dict[bytes, int] = {}

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        return git(self.repo, *args, stdin=stdin, env=self._env, settings=STRICT)

    def note_status(self, output: bytes) -> None:
        untracked = []
        for entry in records(output):
            if entry.startswith(b"? "):
                untracked.append(entry[2:])
            elif entry.startswith(b"u "):
                *_, mode, _, _, _, path = entry.split(b" ", 10)
                if mode == GITLINK:
                    self._note_submodule(path, "")
                else:
                    self._to_hash.add(path)
            elif entry.startswith(b"1 "):
                _, state, _, committed_mode, staged_mode, mode, committed, _, path = entry.split(b" ", 8)
                if self._pins.skipped.get(os.fsdecode(path)) == committed.decode():
                    self._entries[path] = committed_mode + b" " + committed
                    self.secrets.add(path_text(path))
                elif staged_mode != GITLINK:
                    self._note_tracked(path, state, mode)
        self._note_untracked(untracked)

    def note_unwatched(self, listing: bytes) -> None:
        unwatched = UNWATCHED.findall(b"\0" + listing)
        has_flags = any(flag != b"H" for flag, *_ in unwatched)
        sparse = has_flags and private.is_sparse(self.repo)
        skip_flags = private.skip_flags(self.repo) if has_flags else b""
        for flag, mode, oid, path in unwatched:
            file = os.path.join(bytes(self.repo.root), path)
            if flag in skip_flags and mode != GITLINK:
                self._skipped[path] = oid
            elif not os.path.lexists(file) or _behind_a_link(self.repo, path):
                if not (sparse and flag in b"Ss"):
                    self._entries[path] = None
            elif path not in self._entries:
                if flag != b"H":
                    # Entered afresh, it loses its flags and its cached times.
                    self._entries[path] = mode + b" " + oid
                if mode == GITLINK:
                    self._note_submodule(path, oid.decode())
                else:
                    self._note_replacement(path)

    def write(self) -> str:
        while self._embedded:
            self._enter_embedded()
        if sum(self._untracked_sizes.values()) > UNTRACKED_LIMIT:
            largest = max(self._untracked_sizes, key=self._untracked_sizes.__getitem__)
            raise Refused(
                f"Untracked files take more than {UNTRACKED_LIMIT // 1024**3} GB; the largest is "
                f"{path_text(largest)}. List what is not source in .gitignore or .git/info/exclude."
            )
        # A tree in a separate store is only read, and is masked on its way to the reader.
        if not self.repo.store and (changed := self._to_hash | self._staged):
            masking.require_no_copy(self._top, map(self._file, changed))
        self._name_skipped_edits()
        self._apply_entries()
        if self._to_hash:
            paths = b"".join(path + b"\0" for path in sorted(self._to_hash))
            self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths)
        return line(self.git("write-tree", "--missing-ok"))

    def _file(self, path: bytes) -> Path:
        return self.repo.root / os.fsdecode(path)

    def _left_out(self, path: bytes) -> bool:
        name = self._pins.covering(os.fsdecode(path)) or (is_secret(self._file(path)) and os.fsdecode(path))
        if name:
            self.secrets.add(path_text(os.fsencode(name)))
        return bool(name)

    def _name_skipped_edits(self) -> None:
        if files := [path for path in self._skipped if self._file(path).is_file()]:
            now = self.git("hash-object", "--", *map(os.fsdecode, files)).split()
            edited = (path for path, oid in zip(files, now, strict=True) if oid != self._skipped[path])
            self.secrets.update(map(path_text, edited))

    def _note_tracked(self, path: bytes, state: bytes, mode: bytes) -> None:
        if state.endswith(b"D") or mode == GITLINK:
            self._entries[path] = None
            # Git does not list as untracked a repository that took the place of a file.
            if submodule(self.repo, path):
                self._embedded.append(path + b"/")
        elif b"A" in state and self._left_out(path):
            # Staging a secret, as `git add -A` does, is no decision to share it.
            self._entries[path] = None
        elif state.endswith(b"."):
            self._staged.add(path)
        else:
            self._to_hash.add(path)

    def _note_untracked(self, paths: list[bytes]) -> None:
        for path in paths:
            if path.endswith(b"/"):
                if not self._is_own_worktree(path):
                    self._embedded.append(path)
            elif os.fsdecode(path) in self._pins.unrelated or _is_compiled(self._file(path)):
                continue
            elif not self._left_out(path):
                self._to_hash.add(path)
                with suppress(OSError):
                    self._untracked_sizes[path] = self._file(path).lstat().st_size

    def _is_own_worktree(self, path: bytes) -> bool:
        """Some hosts keep other work trees of the repository inside it. They are other people's work."""
        registered = (folders(self.repo).common / "worktrees").glob("*/gitdir")
        link = self._file(path).resolve() / ".git"
        return any(pointed_to(entry).resolve() == link for entry in registered)

    def _note_replacement(self, path: bytes) -> None:
        """Take whatever is now at a path that git did not look at."""
        file = self._file(path)
        if file.is_symlink() or not file.is_dir():
            self._to_hash.add(path)
        elif any(file.iterdir()):
            self._entries[path] = None
            self._embedded.append(path + b"/")

    def _note_submodule(self, path: bytes, recorded: str) -> None:
        inner = submodule(self.repo, path)
        if inner is None:
            self._note_replacement(path)
            return
        tree, secrets = _snapshot(inner, self._pins.inside(os.fsdecode(path)), self._top)
        self.secrets.update(f"{path_text(path)}/{secret}" for secret in secrets)
        commit = lookup(inner, "HEAD")
        if commit is None or tree != tree_of(inner, commit):
            parent = f"parent {commit}\n" if commit else ""
            text = f"tree {tree}\n{parent}author graphcycle <graphcycle@localhost> 0 +0000\n{STAND_IN}"
            commit = line(git(inner, "hash-object", "-w", "-t", "commit", "--stdin", stdin=text.encode()))
        if commit != recorded:
            self._entries[path] = GITLINK + b" " + commit.encode()

    def _enter_embedded(self) -> None:
        """List embedded repositories without running git in them, where a writer chose the settings.

        Git walks into any folder that has an entry in the index, so each gets one for a moment.
        """
        embedded, self._embedded = self._embedded, []
        decoys = [folder + os.urandom(8).hex().encode() for folder in embedded]
        self._entries |= dict.fromkeys(decoys, b"100644 " + git(self.repo, "hash-object", "--stdin").strip())
        self._apply_entries()
        self._entries |= dict.fromkeys(decoys)
        listing = ("ls-files", "-z", "--others", "--exclude-standard", "--", *map(os.fsdecode, embedded))
        self._note_untracked(records(self.git(*listing)))

    def _apply_entries(self) -> None:
        if self._entries:
            removal = b"0 " + b"0" * len(tree_of(self.repo, None))
            info = b"".join(b"%s\t%s\0" % (entry or removal, path) for path, entry in self._entries.items())
            self.git("update-index", "--replace", "-z", "--index-info", stdin=info)
            self._entries = {}
