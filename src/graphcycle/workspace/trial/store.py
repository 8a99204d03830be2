"""Captured environments. Each is a list of entries, and all share one copy of each file's content."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcycle.locks import lock, try_lock
from graphcycle.workspace.trial import files
from graphcycle.workspace.trial.environment import Entry, Environment

ALWAYS_KEPT = 3
MOST_KEPT = 24
IDLE_SECONDS = 24 * 3600
"""Between those two numbers, an environment goes once it has not been used for this long."""
PIECE = 1024**2
SETTLED_NANOSECONDS = 2 * 10**9
"""A file this fresh can change again within one tick of the file system's clock."""


class FileStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self._lists, self._contents = self.folder / "environments", self.folder / "contents"
        self._digests = self.folder / "digests"
        self._read: dict[str, Environment] = {}
        for part in (self._lists, self._contents, self._digests):
            part.mkdir(mode=0o700, exist_ok=True)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Nothing is evicted meanwhile."""
        with open(self.folder / "lock", "a+b") as guard:
            lock(guard.fileno(), shared=True)
            yield

    def keep(self, root: Path, environment: Environment, stamps: dict[str, str]) -> Environment:
        """Copy in the files of a survey. One whose stamp is known from the last time is not read."""
        memory = self._digests / files.digest_of(str(root))
        known: dict[str, str] = {}
        with suppress(FileNotFoundError, ValueError):
            known = json.loads(memory.read_bytes())
        settled = time.time_ns() - SETTLED_NANOSECONDS
        present = set(os.listdir(self._contents))
        entries, digests = dict(environment.entries), {}
        for name, stamp in stamps.items():
            entry = entries.pop(name)
            if not os.path.exists(entry.source):
                continue
            version = known.get(stamp, "")
            if version not in present:
                version = self._copy_in(entry.source, present)
                present.add(version)
            entries[name] = entry._replace(source=f"{self._contents}/{version}", version=version)
            if int(stamp.rpartition(" ")[2]) < settled:
                digests[stamp] = version
        if digests != known:
            files.write_whole(memory, json.dumps(digests))
        return environment._replace(entries=entries)

    def _copy_in(self, source: str, present: set[str]) -> str:
        """Named by what was read, in case the file is changing. Most files are read in one piece."""
        with open(source, "rb") as opened:
            start = opened.read(PIECE)
            digest = hashlib.sha256(start)
            if len(start) < PIECE and digest.hexdigest() in present:
                return digest.hexdigest()
            descriptor, draft = tempfile.mkstemp(dir=self._contents)
            try:
                with open(descriptor, "wb") as copy:
                    copy.write(start)
                    while piece := opened.read(PIECE):
                        digest.update(piece)
                        copy.write(piece)
                os.replace(draft, f"{self._contents}/{digest.hexdigest()}")
            except OSError:
                os.unlink(draft)
                raise
        return digest.hexdigest()

    def save(self, name: str, environment: Environment) -> None:
        """The first one saved under a name stands."""
        if self.load(name) is None:
            self._read.pop(name, None)
            files.write_whole(self._list(name), json.dumps(environment))

    def load(self, name: str) -> Environment | None:
        try:
            os.utime(self._list(name))
            if name not in self._read:
                self._read[name] = _parsed(self._list(name))
            return self._read[name]
        except (FileNotFoundError, ValueError):
            return None

    def forget(self, name: str) -> None:
        self._list(name).unlink(missing_ok=True)

    def _list(self, name: str) -> Path:
        return self._lists / files.digest_of(name)

    def evict(self, *, after_failure: bool = False) -> None:
        """Drop old environments, and content that none has. Does nothing while others use the store."""
        with open(self.folder / "lock", "a+b") as guard:
            if not try_lock(guard.fileno()):
                return
            _drop_old(self._digests)
            if not (_drop_old(self._lists) or after_failure):
                return
            needed: set[str] = set()
            for file in self._lists.iterdir():
                with suppress(ValueError):
                    needed.update(entry.version for entry in _parsed(file).entries.values())
            for version in set(os.listdir(self._contents)) - needed:
                (self._contents / version).unlink()


def identity(environment: Environment) -> str:
    """Neither times nor bytecode count."""
    entries = [
        (name, entry.kind, entry.version or entry.source, entry.mode)
        for name, entry in environment.entries.items()
        if "/__pycache__" not in name
    ]
    return files.digest_of([sorted(entries), sorted(environment.origins.items()), environment.locks])


def _parsed(file: Path) -> Environment:
    entries, origins, readable, locks = json.loads(file.read_bytes())
    return Environment({name: Entry(*fields) for name, fields in entries.items()}, origins, readable, locks)


def _drop_old(folder: Path) -> bool:
    newest_first = sorted(((file.stat().st_mtime, file) for file in folder.iterdir()), reverse=True)
    idle = time.time() - IDLE_SECONDS
    old = [file for used, file in newest_first[ALWAYS_KEPT:MOST_KEPT] if used < idle]
    old += [file for _, file in newest_first[MOST_KEPT:]]
    for file in old:
        file.unlink()
    return bool(old)
