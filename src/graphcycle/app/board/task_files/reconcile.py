"""One pass over a task folder in which something has changed: whose file is which, then what to rewrite."""

import io
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from graphcycle.app import commit_task, inputs
from graphcycle.app.board import views
from graphcycle.app.board.task_files import disk, import_edit
from graphcycle.app.board.task_files.disk import Index, Mirrored, Stamp
from graphcycle.app.board.task_files.markdown import TaskFile, parse, render, version_of
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules import erasures
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import Column
from graphcycle.rules.board.state import Task
from graphcycle.rules.erasures import ERASURE


def _parsed(content: bytes) -> TaskFile:
    return parse(inputs.decoded(io.BytesIO(content), "The file"))


def _column(name: str) -> Column:
    return next(column for column, folder in disk.FOLDERS.items() if name.startswith(f"{folder}/"))


def _title(name: str, file: TaskFile) -> str:
    stem = os.fsencode(Path(name).stem).decode(errors="replace")
    return " ".join((file.title or unicodedata.normalize("NFC", stem)).split())


def _file_name(task: Task) -> str:
    words = " ".join([task["id"], *re.findall(r"\w+", task["title"])])[:52].strip()
    return os.fsdecode(f"{words}.md".encode())


def _turn(file: TaskFile) -> tuple[bool, str]:
    """Known tasks first, oldest first, so that a stack can be approved in one drag."""
    return not file.id, (file.id or "").rjust(12)


class Mirror:
    def __init__(self, project: Project, root: Path, index: Index, found: dict[str, Stamp]) -> None:
        self.project, self.root, self.index, self.found = project, root, index, found
        self.entries = {
            name: entry for name, entry in index.entries.items() if entry.stamp == found.get(name)
        }
        self.last = {entry.id: name for name, entry in index.entries.items()}
        self.by_name: dict[str, list[Mirrored]] = {}
        for name, entry in index.entries.items():
            self.by_name.setdefault(Path(name).name, []).append(entry)
        self.foreign: dict[str | None, str] = {}
        """Front matter to carry over from a file that was set aside."""
        self.spent: set[str] = set()
        """Files whose feedback has been given."""

    def take_in(self, changed: list[str]) -> Iterator[str]:
        edited: dict[str, tuple[TaskFile, str]] = {}
        for name in sorted(changed, key=lambda name: (self.found[name][0], name)):
            try:
                content = disk.read(self.root / name)
                before = self.index.entries.get(name)
                if before and before.digest == disk.digest(content):
                    self.entries[name] = before._replace(stamp=self.found[name])
                else:
                    edited[name] = self._identified(name, _parsed(content)), disk.digest(content)
            except FileNotFoundError:
                continue
            except (Refused, PermissionError) as refusal:
                yield self._set_aside(name, str(refusal))
        claims: dict[str | None, list[str]] = {entry.id: [name] for name, entry in self.entries.items()}
        for name, (file, _) in edited.items():
            claims.setdefault(file.id, []).append(name)
        for name, (file, digest) in sorted(edited.items(), key=lambda item: _turn(item[1][0])):
            done: list[str] = []
            try:
                # Of several files for one task, only the one that is where we put it is taken for it.
                if file.id and len(claims[file.id]) > 1 and name != self.last.get(file.id):
                    other = next(rival for rival in claims[file.id] if rival != name)
                    raise Refused(
                        f"It is a second file for {file.id}, besides {other}. For a new task, remove its "
                        "`id` and `version` lines and give it a new name."
                    )
                self._take_in(name, file, digest, done)
            except Refused as refusal:
                self.foreign.setdefault(file.id, file.foreign)
                partly = f" Before that, the file {' and '.join(done)}." if done else ""
                yield self._set_aside(name, f"{refusal}{partly}")
            else:
                yield from (f"{name}: {deed}." for deed in done)

    def _identified(self, name: str, file: TaskFile) -> TaskFile:
        """An editor that still shows a new task as it was typed saves it again without its id."""
        if file.id or not (file.title or file.text):
            return file
        if file.version:
            raise Refused("It has a `version` but no `id`. Put the id back, or remove both for a new task.")
        here = self.index.entries.get(name)
        for entry in self.by_name.get(Path(name).name, ()):
            task = self.project.journal.get(TASK, entry.id) if entry.id else None
            if task and task["title"] == _title(name, file):
                if entry is not here:
                    raise Refused(f"It looks like an old copy of {entry.id}. For a new task, rename it.")
                return file._replace(id=entry.id, version=entry.version)
        if here and here.id:
            raise Refused(f"It replaced the file of {here.id}, but has no `id`. For a new task, rename it.")
        return file

    def _take_in(self, name: str, file: TaskFile, digest: str, done: list[str]) -> None:
        journal, column, id, version = self.project.journal, _column(name), file.id, file.version
        if id and not version:
            raise Refused(
                f"It has the id {id[:40]} but no `version`. Put that back, or remove the id for a new task."
            )
        if id and version:
            seen = import_edit.as_written(journal, commit_task.named(journal, id), version)
            for deed in import_edit.take_in(self.project, file, seen, column):
                done.append(deed)
            if file.typed.get("feedback") in import_edit.said_since(commit_task.named(journal, id), seen):
                self.spent.add(name)
            if done or column != seen["column"]:
                version = None
        elif file.title or file.text:
            id = import_edit.add(self.project, file, _title(name, file), column, self.index.head)["id"]
            if any(entry.id == id for entry in self.entries.values()):
                raise Refused(f"It says the same as {id}. For a second task, change its title or text.")
            done.append(f"added {id}")
        self.entries[name] = Mirrored(id, version, digest, self.found[name])

    def _set_aside(self, name: str, why: str) -> str:
        with suppress(FileNotFoundError):
            return f"{name} is kept as {disk.keep(self.root, self.root / name, why)}. {why}"
        return f"{name}: {why}"

    def write_out(self) -> Index:
        head = self.project.journal.head()
        names = {entry.id: name for name, entry in self.entries.items()}
        for erased in self.project.journal.find(ERASURE, erasures.in_topic(TASK.name)):
            # The file of a task that was lost to damage may be all that is left of it.
            if erased["why"] == "forgotten" and (name := names.get(erased["key"])):
                (self.root / name).unlink(missing_ok=True)
                del self.entries[name]
        for task in self.project.journal.find(TASK):
            name = names.get(task["id"])
            current = name and self.entries[name].version == version_of(task)
            if not current and not self._write(task, name):
                head = self.index.head
        return Index(head, self.entries)

    def _write(self, task: Task, name: str | None) -> bool:
        foreign, feedback, old = self.foreign.get(task["id"], ""), "", None
        if name:
            old = self.root / name, self.entries[name].digest
            with suppress(FileNotFoundError, Refused):
                file = _parsed(disk.read(old[0]))
                foreign = file.foreign
                feedback = "" if name in self.spent else file.typed.get("feedback", "")
        leaf = Path(name or self.last.get(task["id"]) or _file_name(task)).name
        content = render(task, views.status(task), foreign, feedback).encode(errors="replace")
        written = disk.write(self.root, self.root / disk.FOLDERS[task["column"]] / leaf, content, old)
        if name and written:
            del self.entries[name]
        elif name:
            # No stamp matches this one, so the next pass reads the file.
            self.entries[name] = self.entries[name]._replace(stamp=(0, -1, 0))
        if written:
            entry = Mirrored(task["id"], version_of(task), disk.digest(content), written[1])
            self.entries[str(written[0].relative_to(self.root))] = entry
        return written is not None
