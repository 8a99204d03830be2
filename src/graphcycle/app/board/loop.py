"""The loop: which tasks to take up now. An idle tick reads indexes, and imports nothing heavy."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from threading import Thread

from graphcycle.app import config
from graphcycle.app.board import claims
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.board import labels
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import PRIORITIES
from graphcycle.rules.board.settings import MOST_PARALLEL
from graphcycle.rules.board.state import Task
from graphcycle.rules.events import Json

LOOK_AGAIN_SECONDS = 1.0
"""How soon a change is noticed that makes no event: a moved branch, an edited file, a dead loop."""


class Loop:
    def __init__(self, project: Project, warn: Callable[[str], None]) -> None:
        if os.environ.get("GRAPHCYCLE_WORKER"):
            raise Refused("The loop cannot be started from inside a run's agent or check.")
        if project.journal.count(TASK, labels.worktree(str(project.root))):
            # It would take the evidence command from the writer's files, and later remove its own folder.
            raise Refused("This is a task's worktree. Start the loop in your own work tree.")
        self.project, self.journal, self.warn = project, project.journal, warn
        self.settings = config.load_board()
        self.threads: dict[str, Thread] = {}
        self.spending: set[str] = set()
        self.taken: set[str] = set()
        self.delivered: list[str] = []
        """Tasks that delivery, in its own thread, has had news of."""
        self.held_back: str | None = None
        """Why new work waits, as of the last tick."""

    def once(self) -> None:
        self._sync_files()
        self._deliver()
        self.tick()
        for thread in self.threads.values():
            thread.join()
        self._sync_files()

    def forever(self, after_tick: Callable[[], None]) -> None:
        polled, undelivered = -float("inf"), set[str]()
        with self.journal.watch() as watcher:
            while True:
                self._sync_files()
                due = {task["id"] for task in self.journal.find(TASK, labels.undelivered())}
                if "delivery" not in self.threads:
                    if due - undelivered or time.monotonic() - polled >= self.settings.poll:
                        polled = time.monotonic()
                        self._spawn("delivery", self._deliver)
                    undelivered = due
                self.tick()
                after_tick()
                deadline = time.monotonic() + LOOK_AGAIN_SECONDS
                while time.monotonic() < deadline and all(map(Thread.is_alive, self.threads.values())):
                    if watcher.wait(claims.RETRY_SECONDS):
                        break
                self.threads = {name: thread for name, thread in self.threads.items() if thread.is_alive()}
                self.spending &= set(self.threads)

    def tick(self) -> None:
        """Checks and housekeeping always go on. Rework needs a free place; new work also needs room."""
        journal, limits = self.journal, self.settings
        running, checked = journal.find(TASK, labels.due("follow")), journal.find(TASK, labels.due("check"))
        ready, blocked = (
            journal.count(TASK, labels.column("ready")),
            journal.count(TASK, labels.column("blocked")),
        )
        for task in running:
            self._take(task, may_spend=True)
        for task in (
            *checked,
            *journal.find(TASK, labels.due("tidy"), limit=MOST_PARALLEL),
            *self._to_restack(),
        ):
            self._take(task, may_spend=False)
        busy = self.spending | {task["id"] for task in running}
        # Work under way will end up ready or blocked, so it counts towards both caps.
        room = min(limits.max_ready - ready, limits.max_blocked - blocked)
        room -= len({task["id"] for task in checked} - busy)
        places = {"rework": limits.parallel, "new": min(limits.parallel, room)}
        for priority in PRIORITIES:
            for kind, most in places.items():
                for task in self._due(f"due:{kind}:{priority}", most, busy):
                    self._take(task, may_spend=True)
        self.held_back = None
        if ready >= limits.max_ready or blocked >= limits.max_blocked:
            self.held_back = (
                f"{ready} ready and {blocked} blocked: no new work until you have dealt with some."
            )

    def cards(self) -> list[Json]:
        """The tasks that it has taken up since the last call, or is still working on."""
        while self.delivered:
            self.taken.add(self.delivered.pop())
        if not self.taken:
            return []
        from graphcycle.app import commit_task
        from graphcycle.app.board import views

        ids, self.taken = sorted(self.taken, key=lambda id: int(id[1:])), self.taken & set(self.threads)
        return [views.card(commit_task.named(self.journal, id)) for id in ids]

    def _due(self, label: str, most: int, busy: set[str]) -> Iterator[Task]:
        """A task that another loop holds takes up a place too."""
        for task in self.journal.find(TASK, label, limit=most) if len(busy) < most else ():
            if len(busy) < most and task["id"] not in busy:
                busy.add(task["id"])
                yield task

    def _to_restack(self) -> list[Task]:
        if not (stacked := self.journal.find(TASK, labels.stacked())):
            return []
        from graphcycle.app.board import bases

        return bases.moved(self.project, stacked)

    def _take(self, task: Task, may_spend: bool) -> None:
        if (id := task["id"]) in self.threads or (held := claims.claim(self.project, id)) is None:
            return
        from graphcycle.app.board import task_jobs

        self.taken.add(id)
        if may_spend:
            self.spending.add(id)
        self._spawn(id, lambda: task_jobs.carry(self.project, id, may_spend), held)

    def _spawn(self, name: str, act: Callable[[], None], held: ExitStack | None = None) -> None:
        def run() -> None:
            with held or ExitStack():
                if not self._guarded(act):
                    # Not even a question could be recorded, so trying again at once would only spin.
                    time.sleep(LOOK_AGAIN_SECONDS)

        self.threads[name] = Thread(target=run, daemon=True)
        self.threads[name].start()

    def _guarded(self, act: Callable[[], object]) -> bool:
        try:
            act()
        except (Refused, OSError) as error:
            self.warn(str(error))
            return False
        return True

    def _deliver(self) -> None:
        due = self.journal.count(TASK, labels.undelivered()) or self.journal.count(
            TASK, labels.open_pull_request()
        )
        if due and (held := claims.claim(self.project, "delivery")):
            from graphcycle.app.board import delivery

            with held:
                before = [
                    *self.journal.find(TASK, labels.undelivered()),
                    *self.journal.find(TASK, labels.open_pull_request()),
                ]
                self._guarded(lambda: delivery.tick(self.project))
                self.delivered += [one["id"] for one in before if self.journal.get(TASK, one["id"]) != one]

    def _sync_files(self) -> None:
        if (folder := self.settings.folder) is None:
            return
        from graphcycle.app.board.task_files import sync

        if not self.journal.head():
            with self.journal.write():
                pass  # The lock lives in the journal's folder, which the first write makes.
        with claims.wait_for(self.project, "files"):
            self._guarded(lambda: list(map(self.warn, sync.sync(self.project, Path(folder).expanduser()))))
