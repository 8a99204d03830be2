"""A reusable folder that is brought to hold exactly a tree and an environment.

Each file's stamp is recorded when it is written. Whatever has another stamp later, or none, is removed
and written afresh. The record is saved last, so work that was cut short is simply done again.
"""

import itertools
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcycle.locks import try_lock, unlock
from graphcycle.workspace.trial import files, sources
from graphcycle.workspace.trial.environment import Entry, Environment, mover, place
from graphcycle.workspace.trial.store import IDLE_SECONDS
from graphcycle.workspace.trial.survey import VOLATILE, shared_version

ALWAYS_KEPT = 2
MOST_NEIGHBOURS = 1000


@contextmanager
def held(store: Path, main_tree: Path) -> Iterator["Slot"]:
    """The first slot that is free."""
    slots = store / "slots"
    with files.refusing("prepare the trial tree"):
        slots.mkdir(mode=0o700, exist_ok=True)
        _drop_idle(slots)
        number, lock = _first_free(slots)
    try:
        yield Slot(slots / str(number), main_tree)
    finally:
        unlock(lock)
        os.close(lock)


def _lock(slots: Path, number: int) -> int | None:
    lock = os.open(slots / f"{number}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(lock):
        return lock
    os.close(lock)
    return None


def _first_free(slots: Path) -> tuple[int, int]:
    attempts = ((number, _lock(slots, number)) for number in itertools.count())
    return next((number, lock) for number, lock in attempts if lock is not None)


def _drop_idle(slots: Path) -> None:
    for number in [int(name) for name in os.listdir(slots) if name.isdigit() and int(name) >= ALWAYS_KEPT]:
        if (lock := _lock(slots, number)) is None:
            continue
        try:
            with suppress(FileNotFoundError):
                if (slots / str(number)).stat().st_mtime < time.time() - IDLE_SECONDS:
                    files.remove(slots / str(number))
        finally:
            os.close(lock)


def drop_free(store: Path) -> None:
    """Remove every checkout that is not in use."""
    for folder in store.glob("slots/*"):
        if folder.name.isdigit() and (lock := _lock(folder.parent, int(folder.name))) is not None:
            try:
                files.remove(folder)
            finally:
                os.close(lock)


class Slot:
    def __init__(self, folder: Path, main_tree: Path) -> None:
        self._folder, self._main_tree = folder, main_tree
        self.root = folder / "top" / main_tree.name
        self._written: dict[str, list[str]] = {}
        """By path: the version, the stamp and, for a tracked file, the fingerprint."""
        self._record = folder / "written.json"
        with suppress(OSError, ValueError):
            self._written = json.loads(self._record.read_bytes())
        self.withheld: list[str] = []
        self._build_caches: list[Path] = []

    def fill(self, layers: list[sources.Layer], environment: Environment) -> None:
        tracked = {name: version for layer in layers for name, version in layer.versions.items()}
        submodules = [name for layer in layers for name in layer.submodules]
        entries = self._fitting(environment, tracked, submodules)
        moves = files.digest_of(environment.origins)
        wanted = {name: _version(entry, moves) for name, entry in entries.items()} | tracked
        empty = [*submodules, *(name for name, entry in entries.items() if entry.kind == "folder")]
        folders = _folders_above(wanted) | _folders_above(empty) | set(empty)

        self._make_root()
        intact, present, removed = self._sweep(wanted, folders)
        for name in sorted(folders - present):
            os.mkdir(f"{self.root}/{name}")
        move = mover(environment.origins, self.root)
        placed = [name for name, entry in entries.items() if name not in intact and entry.kind != "folder"]
        for name in placed:
            place(entries[name], f"{self.root}/{name}", move)

        # Build tools compare times, and take an output that is newer than its sources for their result.
        outputs = [name for name in placed if not entries[name].packaged] + list(
            filter(_may_be_built, removed)
        )
        touched = [name for name in tracked if name in intact] if outputs else []
        if outputs:
            self._await_next_tick()
        for name in touched:
            os.utime(f"{self.root}/{name}", follow_symlinks=False)
        missing = tracked.keys() - intact
        for layer in layers:
            index = self._folder / f"index-{files.digest_of([layer.prefix, str(layer.repo.root)])}"
            sources.write(layer, self.root, index, missing, bool(touched))

        written = {name: self._written[name] for name in intact}
        for name in (*placed, *touched, *missing):
            path = f"{self.root}/{name}"
            fingerprint = files.fingerprint(path) if name in tracked else ""
            written[name] = [wanted[name], files.stamp(os.lstat(path)), fingerprint]
        if written != self._written:
            files.write_whole(self._record, json.dumps(written))
            self._await_next_tick()
        self._written = written

    def altered(self) -> list[str]:
        """The tracked files that are no longer as they were written."""
        changed = []
        for name, (_, stamp, fingerprint) in self._written.items():
            if fingerprint:
                path = f"{self.root}/{name}"
                is_untouched = os.path.lexists(path) and files.stamp(os.lstat(path)) == stamp
                if not is_untouched and files.fingerprint(path) != fingerprint:
                    changed.append(name)
        return sorted(changed)

    def drop_build_caches(self) -> None:
        """They are all that `fill` leaves of what a check wrote."""
        while self._build_caches:
            files.remove(self._build_caches.pop())

    @contextmanager
    def build_caches_aside(self) -> Iterator[None]:
        aside = self._folder / "aside"
        files.remove(aside)
        aside.mkdir()
        for number, folder in enumerate(self._build_caches):
            folder.rename(aside / str(number))
        try:
            yield
        finally:
            # What ran meanwhile may have put a link on the way.
            self._build_caches, moved = [], self._build_caches
            for number, folder in enumerate(moved):
                if folder.parent.is_dir() and folder.parent.resolve() == folder.parent:
                    files.remove(folder)
                    self._build_caches.append((aside / str(number)).rename(folder))

    def _fitting(
        self, environment: Environment, tracked: dict[str, str], submodules: list[str]
    ) -> dict[str, Entry]:
        """Where the tree and the environment claim one path, the tree has it."""
        self.withheld = [
            name
            for name, entry in environment.entries.items()
            if entry.kind == "shared" and shared_version(entry.source) != entry.version
        ]
        taken = {*tracked, *submodules, *_folders_above(tracked), *self.withheld}
        blocked = tuple(f"{name}/" for name in _folders_above(environment.entries) & tracked.keys())
        return {
            name: entry
            for name, entry in environment.entries.items()
            if name not in taken and not name.startswith(blocked)
        }

    def _make_root(self) -> None:
        self.root.parent.mkdir(parents=True, exist_ok=True)
        os.utime(self._folder)
        neighbours = _neighbours(self._main_tree)
        for child in list(os.scandir(self.root.parent)):
            if child.is_symlink() and os.readlink(child) == neighbours.get(child.name):
                del neighbours[child.name]
            elif child.name != self.root.name or not child.is_dir(follow_symlinks=False):
                files.remove(child.path)
        for name, path in neighbours.items():
            os.symlink(path, self.root.parent / name)
        self.root.mkdir(exist_ok=True)
        self.root.chmod(0o755)

    def _sweep(self, wanted: dict[str, str], folders: set[str]) -> tuple[set[str], set[str], list[str]]:
        """Remove all that is not right. Gives the files and the folders that stay, and the strays."""
        intact, present, strays = set(), set(), []
        waiting, self._build_caches = [""], []
        for prefix in waiting:
            for child in list(os.scandir(f"{self.root}/{prefix}")):
                name, status = prefix + child.name, child.stat(follow_symlinks=False)
                is_folder = stat.S_ISDIR(status.st_mode)
                if is_folder and name in folders:
                    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                        os.chmod(child.path, 0o755)
                    present.add(name)
                    waiting.append(f"{name}/")
                elif name in wanted:
                    if self._written.get(name, [])[:2] == [wanted[name], files.stamp(status)]:
                        intact.add(name)
                    else:
                        files.remove(child.path)
                elif is_folder and self._is_build_cache(child):
                    self._build_caches.append(Path(child.path))
                else:
                    files.remove(child.path)
                    if name not in self._written:
                        strays.append(name)
        return intact, present, strays

    def _is_build_cache(self, folder: os.DirEntry[str]) -> bool:
        """One whose tool notices every change to its sources, given that a changed file is newer."""
        if folder.name == ".mypy_cache":  # It compares whole seconds.
            return self._record.exists() and self._record.stat().st_mtime < time.time() - 1
        marks = ("CACHEDIR.TAG", ".rustc_info.json")
        return folder.name == "target" and any(os.path.isfile(f"{folder.path}/{mark}") for mark in marks)

    def _await_next_tick(self) -> None:
        """After this, a write gets a later time than any before it."""
        os.utime(self._folder)
        before = self._folder.stat().st_ctime_ns
        os.utime(self._folder)
        while self._folder.stat().st_ctime_ns == before:
            time.sleep(0.001)
            os.utime(self._folder)


def _neighbours(main_tree: Path) -> dict[str, str]:
    """The folders beside the project, by name, so that a dependency on `../library` is found."""
    beside = []
    with suppress(PermissionError), os.scandir(main_tree.parent) as children:
        beside = list(itertools.islice(children, MOST_NEIGHBOURS))
    shown = (child for child in beside if child.name != main_tree.name and not child.name.startswith("."))
    return {child.name: child.path for child in shown if os.path.isdir(child)}


def _version(entry: Entry, moves: str) -> str:
    if entry.kind == "file":
        return f"{entry.version} {entry.mode} {entry.modified if entry.packaged else ''}"
    return f"{entry.kind} {entry.source} {entry.version} {entry.mode} {moves}"


def _may_be_built(stray: str) -> bool:
    parts = stray.split("/")
    is_packaged = not {"node_modules", "site-packages"}.isdisjoint(parts)
    return parts[-1] != ".git" and not is_packaged and not VOLATILE.fullmatch(parts[-1])


def _folders_above(names: Iterable[str]) -> set[str]:
    nearest = {name.rpartition("/")[0] for name in names} - {""}
    return nearest.union(*map(files.parents, nearest))
