"""The driver: one detached process per active run, which does the jobs that the rules schedule."""

import threading
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import count

from graphcycle.app import bundles, call_notes, commit_run
from graphcycle.app.driver.check_jobs import CHECK_JOBS
from graphcycle.app.driver.engine_jobs import ENGINE_JOBS
from graphcycle.app.driver.site import Site
from graphcycle.app.project import Project
from graphcycle.app.runs import agent_jobs, safekeeping
from graphcycle.app.runs.repos import repo_of, trial_store
from graphcycle.app.upkeep import caches, check_caches
from graphcycle.app.watching import notices, progress
from graphcycle.app.watching.log import EntryKind, Log
from graphcycle.errors import Refused, described
from graphcycle.journal.reach import patiently
from graphcycle.rules.calls import failure
from graphcycle.rules.run.facts import Finished
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.jobs import Job, as_seat_job
from graphcycle.rules.run.state import Run, driver_jobs
from graphcycle.workspace.git import Repo
from graphcycle.workspace.processes import activity, detached, memory, process
from graphcycle.workspace.sandbox.caches import in_use
from graphcycle.workspace.secrets.masking import recent

LOOK_AGAIN_SECONDS = 1
AGENT_START_SECONDS = 0.05
# Wanted only later in a run, so they load while an agent works.
SOON_NEEDED = (
    "jsonschema",
    "tomlkit",
    "graphcycle.workspace.checks.discovery",
    "graphcycle.workspace.integrity",
)


@memory.for_one_job()
def finish(project: Project, run: Run, job: Job, unwanted: threading.Event) -> Finished:
    try:
        repo = repo_of(project, run)
        return safekeeping.around(project, repo, run, job, partial(_do, project, repo, job, unwanted))
    except Exception as error:
        # Nobody reads a driver's output, so even our own fault must become a question.
        return Finished(job=job, failure=failure("refused", described(error)))


def _do(project: Project, repo: Repo, job: Job, unwanted: threading.Event, run: Run) -> Finished:
    log, who = Log(project, run["id"]), progress.who_does(run, job)
    masker = recent(repo.root)

    def note(kind: EntryKind, words: str) -> None:
        log.add(job, who, kind, masker.text(words) if kind == "does" else words)

    note("begins", progress.name_of(job))
    with activity.heard_by(partial(note, "does")):
        if call := as_seat_job(job):
            threading.Timer(AGENT_START_SECONDS, lambda: list(map(import_module, SOON_NEEDED))).start()
            finished = agent_jobs.perform(
                repo,
                run,
                call,
                call_notes.for_job(project, run, job),
                lambda words: note("waits" if words else "does", words),
            )
        else:
            finished = _do_without_an_agent(project, repo, job, unwanted, run)
    note("ends", finished["failure"]["kind"] if "failure" in finished else "")
    return finished


def _do_without_an_agent(
    project: Project, repo: Repo, job: Job, unwanted: threading.Event, run: Run
) -> Finished:
    if job["step"] in CHECK_JOBS:
        site = Site(repo, trial_store(project), unwanted)
        return Finished(job=job, result=CHECK_JOBS[job["step"]](site, run, job))
    result = ENGINE_JOBS[job["step"]](repo, run, job)
    match result:
        case {"commit": str(commit)}:
            # Before it is recorded, so that no machine hears of a checkpoint that it cannot get.
            patiently(
                lambda: bundles.send(project, bundles.owner_of(run), str(run["branch"]), commit, run["id"])
            )
    return Finished(job=job, result=result)


def _tidy(project: Project) -> None:
    """Nothing else runs in the background, so the start of a run is the time for this."""
    with suppress(Refused, OSError):
        check_caches.bound()
        caches.bound(project)
        if project.journal.machine:
            from graphcycle.app.upkeep import forgetting

            forgetting.follow_others(project)


class Driver:
    def __init__(self, project: Project, run_id: str) -> None:
        self.project, self.run_id = project, run_id
        self.running: dict[tuple[int, str], threading.Event] = {}
        """By visit and name. The event tells a job that it is no longer wanted."""
        # Held from a job's commit until it leaves `running`, so that no job starts twice.
        self.turn = threading.Lock()
        self.lost_result = False

    def drive(self) -> None:
        with patiently(lambda: self.project.journal.watch(self.run_id)) as watcher:
            _tidy(self.project)
            with in_use():  # A writer's shell needs them too, and a check needs what `setup` has left.
                while patiently(lambda: self._busy() or not self._left()):
                    watcher.wait(LOOK_AGAIN_SECONDS)

    def _start(self, run: Run) -> bool:
        is_over = run["ended"] or self.lost_result
        wanted = {} if is_over else {(job["visit"], job["name"]): job for job in driver_jobs(run)}
        for key in self.running.keys() - wanted.keys():
            self.running[key].set()
        if is_over:
            process.stop_all()
        for key, job in wanted.items():
            if key not in self.running:
                self.running[key] = threading.Event()
                threading.Thread(target=self._work, args=(run, job, self.running[key]), daemon=True).start()
        return bool(self.running)

    def _busy(self) -> bool:
        with self.turn:
            run = self.project.journal.get(RUN, self.run_id)
            busy = run is not None and self._start(run)
        if run and not (busy and run["ended"]):
            notices.about_run(self.project, run)
        return busy

    def _left(self) -> bool:
        with self.turn, self.project.journal.write() as tx:
            if (run := tx.get(RUN, self.run_id)) and self._start(run):
                return False
            detached.release()
            return True

    def _record(self, run: Run, finished: Finished) -> None:
        """A reply waits out an outage. A commit whose answer was lost may have been made, so it looks."""
        tries = count()

        def record() -> None:
            with self.project.journal.write() as tx:
                earlier = tx.events(RUN, self.run_id) if next(tries) else []
                later = (event for event in earlier if event.seq > run["seq"] and event.kind == "finished")
                if not any(event.data["job"] == finished["job"] for event in later):
                    commit_run.append(tx, self.run_id, [("finished", finished)])

        patiently(record)
        if "call" in finished:
            call_notes.for_job(self.project, run, finished["job"]).note.discard()

    def _work(self, run: Run, job: Job, unwanted: threading.Event) -> None:
        finished = finish(self.project, run, job, unwanted)
        with self.turn:
            try:
                self._record(run, finished)
            except Exception:
                # Starting the job again would pay for it again, without end. The run shows as interrupted.
                self.lost_result = True
            del self.running[job["visit"], job["name"]]
