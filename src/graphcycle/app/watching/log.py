"""What a run's agents and checks have been doing. As passing news, it is sealed but not in the journal."""

import base64
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from graphcycle.app.project import Project
from graphcycle.journal import locate
from graphcycle.journal.seal import UNSOUND, Seal, load_key
from graphcycle.rules.lengths import clipped
from graphcycle.rules.run.jobs import Job

MOST_BYTES = 2 * 1024**2
"""A log that has grown past this starts afresh, and only the one before it is kept."""
LONGEST_ENTRY = 1500
TAIL_BYTES = 32 * 1024

EntryKind = Literal["begins", "does", "waits", "ends"]


class Entry(NamedTuple):
    at: float
    visit: int
    job: str
    who: str
    kind: EntryKind
    words: str


def folder(project: Project, owner: str) -> Path:
    return project.folder / "logs" / owner


class Log:
    def __init__(self, project: Project, run_id: str) -> None:
        self._file = folder(project, run_id) / "activity"
        self._run = run_id.encode()
        self._seal = Seal(load_key(Path(locate.home())), b"activity")
        self._read_up_to = 0

    def add(self, job: Job, who: str, kind: EntryKind, words: str) -> None:
        """`words` are masked already. A log that cannot be written stops no work."""
        entry = Entry(time.time(), job["visit"], job["name"], who, kind, clipped(words, LONGEST_ENTRY))
        line = base64.b64encode(self._seal.encrypt(json.dumps(entry).encode(), self._run)) + b"\n"
        with suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._file.open("ab") as file:
                file.write(line)
                if file.tell() > MOST_BYTES:
                    self._file.replace(self._file.with_suffix(".earlier"))

    def earlier(self) -> list[Entry]:
        with suppress(OSError):
            return list(self._entries(self._file.with_suffix(".earlier").read_bytes()))
        return []

    def unread(self) -> list[Entry]:
        """Those that were added since the last call."""
        with suppress(OSError), self._file.open("rb") as file:
            start = self._read_up_to if self._read_up_to <= file.seek(0, os.SEEK_END) else 0
            file.seek(start)
            whole_lines = file.read().rpartition(b"\n")[0]
            self._read_up_to = start + len(whole_lines)
            return list(self._entries(whole_lines))
        return []

    def recent(self) -> list[Entry]:
        with suppress(OSError), self._file.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
            return list(self._entries(file.read()))
        return []

    def _entries(self, lines: bytes) -> Iterator[Entry]:
        for line in lines.split():
            with suppress(*UNSOUND):  # The first may be cut, and the last unfinished.
                yield Entry(*json.loads(self._seal.decrypt(base64.b64decode(line), self._run)))
