"""A journal of 1,000,000 events beside one of 1,000. It is filled once, through the ordinary append."""

import subprocess
import time
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.board import add_finished_task, add_idle_tasks
from benchmarks.stage import BIN, Row, at_most, command, medians, throwaway_home
from graphcycle.app import lookup
from graphcycle.app.board import agent_views as board
from graphcycle.app.project import open_project
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.app.views import run_view
from graphcycle.rules.identity import Caller
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.team.mail import MESSAGE
from tests.support.cast import FILES, Cast, changes, finding
from tests.support.repos import graphcycle, make_repo

LARGE, SMALL = 1_000_000, 1000
BATCH = 1000
ADA, BOB = Caller("claude", "a"), Caller("codex", "b")
TEXT = "The parser is merged. Please rebase on it, and rerun the slow tests before you go on."


def add_run(tx, events):
    """Another run with the events of a real one."""
    key = tx.next_key(RUN, "R")
    for event in events:
        tx.append(RUN, key, (event.kind, event.data))


def filled(root, cast, size):
    """Each 1,000 events are a run with one fix, ten finished tasks, and mail.

    A third of the messages is acknowledged, a third is unread, and a third is in the room.
    """
    project = open_project(make_repo(root, FILES))
    cast.will("critique", reply=changes(finding()))
    graphcycle(root, "run", "One fix")
    run = project.journal.events(RUN, "R1")
    add_idle_tasks(project, 80)
    roster.join(project, ADA, "ada"), roster.join(project, BOB, "bob")
    handoffs.offer(project, ADA, "codex", TEXT)
    sent = [mail.send(project, ADA, TEXT, to) for to in ("bob", "bob", "room")]
    samples = [project.journal.events(MESSAGE, message["id"])[0].data for message in sent]
    for end in range(BATCH, size + 1, BATCH):
        with project.journal.write() as tx:
            add_run(tx, run)
            for _ in range(10):
                add_finished_task(tx)
            number = tx.count(MESSAGE)
            while tx.last.seq < end:
                number += 1
                tx.append(MESSAGE, f"M{number}", ("sent", samples[number % 3]))
                if number % 3 == 0:
                    tx.append(MESSAGE, f"M{number}", ("acknowledged", {}))
    return project


def run_command(project, *words):
    return command(BIN / "graphcycle", *words, cwd=project.root)()


ACTIONS = {
    "Inbox": lambda project: mail.inbox(project.journal, BOB),
    "Status": lambda project: run_view.view(project, lookup.meant(project, None), ADA.id),
    "Board": lambda project: board.overview(project, None),
    "Append (a send)": lambda project: mail.send(project, ADA, TEXT, "bob"),
    "Roster": lambda project: roster.roster(project.journal),
    "Handoff status": lambda project: handoffs.standing(project, BOB),
}


def verify(project):
    """Events per second and peak memory in MB, of the whole command."""
    start, peak = time.perf_counter(), 0
    argv = [BIN / "graphcycle", "journal", "verify"]
    with psutil.Popen(argv, cwd=project.root, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    assert process.returncode == 0
    return project.journal.head() / (time.perf_counter() - start), peak / 1e6


def verify_rows(large, small):
    (rate, peak), (_, least) = verify(large), verify(small)
    yield Row("`journal verify`", f"{rate:,.0f} events/s", "", "", "", None)
    yield at_most(f"`journal verify` memory, {LARGE:,} / {SMALL:,} events", peak, least, 1.25, "MB")


def rows():
    with throwaway_home() as home:
        cast = Cast(home)
        projects = filled(home / "large", cast, LARGE), filled(home / "small", cast, SMALL)
        for name, action in ACTIONS.items():
            times = medians(*(partial(action, each) for each in projects), rounds=200)
            yield at_most(f"{name}, {LARGE:,} / {SMALL:,} events", *times, 1.5)
        times = medians(*(partial(run_command, each, "status") for each in projects))
        yield at_most(f"`graphcycle status`, {LARGE:,} / {SMALL:,} events", *times, 1.5)
        yield from verify_rows(*projects)
