"""The loop: which tasks to take up now. An idle tick reads indexes, and imports nothing heavy."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Thread

from graphcycle.app import config, lookup
from graphcycle.app.board import claims
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.reach import Unreachable
from graphcycle.rules.board import labels, schedule
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.settings import MOST_PARALLEL
from graphcycle.rules.board.state import Task
from graphcycle.rules.events import Json
from graphcycle.rules.labels import Label
from graphcycle.rules.shipping.shipments import FOLLOWED, SHIPMENT

LOOK_AGAIN_SECONDS = 1.0
"""How soon a change is noticed that makes no event: a moved branch, an edited file, a dead loop."""
MOST_ELSEWHERE = 200
"""How many tasks that other machines hold are looked past in a queue."""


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
        self._looked_at_pauses = -LOOK_AGAIN_SECONDS
        self.held_back: str | None = None
        """Why new work waits, as of the last tick."""
        self._polled, self._undelivered = -float("inf"), set[str]()

    def once(self) -> None:
        self._sync_files()
        self._deliver()
        self.tick()
        for thread in self.threads.values():
            thread.join()
        self._sync_files()

    def forever(self, after_tick: Callable[[], None]) -> None:
        outage = None
        with self.journal.watch(lookup.loop_on(self.journal.machine)) as watcher:
            while True:
                try:
                    self._turn()
                    after_tick()
                    outage = None
                except Unreachable as error:
                    if outage is None:
                        self.warn(f"{error} The loop waits.")
                    outage = error
                deadline = time.monotonic() + LOOK_AGAIN_SECONDS
                while time.monotonic() < deadline and all(map(Thread.is_alive, self.threads.values())):
                    if watcher.wait(claims.RETRY_SECONDS):
                        break
                self.threads = {name: thread for name, thread in self.threads.items() if thread.is_alive()}
                self.spending &= set(self.threads)

    def _turn(self) -> None:
        self._sync_files()
        due = {task["id"] for task in self.journal.find(TASK, labels.undelivered())}
        if "delivery" not in self.threads:
            if due - self._undelivered or time.monotonic() - self._polled >= self.settings.poll:
                self._polled = time.monotonic()
                self._spawn("delivery", self._deliver)
            self._undelivered = due
        self.tick()

    def tick(self) -> None:
        """Checks and housekeeping always go on. `schedule` says what paid work may begin."""
        journal = self.journal.current()
        if journal.count(TASK, labels.column("blocked")):
            self._end_pauses()
        running, to_check = journal.find(TASK, labels.due("follow")), journal.find(TASK, labels.due("check"))
        ready = journal.count(TASK, labels.column("ready"))
        blocked = journal.count(TASK, labels.column("blocked"))
        for task in running:
            self._take(task, may_spend=True)
        to_tidy = journal.find(TASK, labels.to_tidy(), limit=MOST_PARALLEL)
        for task in (*to_check, *to_tidy, *self._to_restack()):
            self._take(task, may_spend=False)
        busy = self.spending | {task["id"] for task in running if not task["far"]}
        elsewhere = len([task for task in running if task["id"] not in busy])
        load = schedule.Load(ready, blocked, busy, {task["id"] for task in to_check}, elsewhere)
        for task in schedule.to_take_up(self.settings, load, self._oldest):
            self._take(task, may_spend=True)
        self.held_back = schedule.held_back(self.settings, load)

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

    def _end_pauses(self) -> None:
        if time.monotonic() - self._looked_at_pauses >= LOOK_AGAIN_SECONDS:
            from graphcycle.app.board import pauses

            self._looked_at_pauses = time.monotonic()
            self._guarded(lambda: pauses.end_those_due(self.project))

    def _oldest(self, label: Label, most: int) -> list[Task]:
        if not self.journal.machine:
            return self.journal.find(TASK, label, limit=most)
        queue = self.journal.find(TASK, label, limit=most + MOST_ELSEWHERE)
        free = (
            task
            for task in queue
            if not self.journal.is_present(task["id"]) and claims.may_take(self.project, task)
        )
        return list(islice(free, most))

    def _to_restack(self) -> list[Task]:
        if not (stacked := self.journal.find(TASK, labels.stacked())):
            return []
        from graphcycle.app.board import bases

        try:
            return bases.moved(
                self.project, [task for task in stacked if claims.may_take(self.project, task)]
            )
        except Refused as refusal:
            self.warn(str(refusal))
            return []

    def _take(self, task: Task, may_spend: bool) -> None:
        id = task["id"]
        if id in self.threads or not claims.may_take(self.project, task):
            return
        if (held := claims.claim(self.project, id)) is None:
            return
        from graphcycle.app.board import task_jobs

        self.taken.add(id)
        if may_spend:
            self.spending.add(id)
        self._spawn(id, lambda: task_jobs.carry(self.project, id, may_spend), held)

    def _spawn(self, name: str, act: Callable[[], None], held: claims.Held | None = None) -> None:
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

    def _on_the_way(self) -> list[Task]:
        return [
            *self.journal.find(TASK, labels.undelivered()),
            *self.journal.find(TASK, labels.open_pull_request()),
        ]

    def _deliver(self) -> None:
        """All that calls the code host."""
        before = self._on_the_way()
        due = before or self.journal.count(SHIPMENT, FOLLOWED) or self.settings.review_requests
        if due and (held := claims.claim_here(self.project, "delivery")):
            from graphcycle.app.board import delivery, draft_reviews
            from graphcycle.app.watching import notices

            with held:
                self._guarded(lambda: delivery.tick(self.project))
                for task in before:
                    if (now := self.journal.get(TASK, task["id"])) and now != task:
                        self.delivered.append(task["id"])
                        notices.about_task(self.project, now)
                if self.settings.review_requests:
                    self._guarded(lambda: draft_reviews.tick(self.project, self.settings.parallel))

    def _sync_files(self) -> None:
        if (folder := self.settings.folder) is None:
            return
        from graphcycle.app.board.task_files import sync

        if not self.journal.head():
            with self.journal.write():
                pass  # The lock lives in the journal's folder, which the first write makes.
        with claims.wait_for(self.project, "files"):
            self._guarded(lambda: list(map(self.warn, sync.sync(self.project, Path(folder).expanduser()))))
