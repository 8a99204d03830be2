"""A shared journal beside the bare server. Both use one PostgreSQL on loopback, with fsync on."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import psycopg

from benchmarks import hooks
from benchmarks.mailbox import TEXT
from benchmarks.stage import BARE, Row, at_most, command, medians, throwaway_home
from graphcycle.app.board import tasks as board
from graphcycle.app.project import open_project
from graphcycle.app.team import mail, roster
from graphcycle.rules.board import labels
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.identity import HUMAN, Caller
from tests.support.cast import FILES, Cast
from tests.support.postgres import Postgres, Relay
from tests.support.repos import git, graphcycle, make_repo

ANN, BEN = Caller("claude", "ann"), Caller("claude", "ben")
LOOPS = 8
CALL_SECONDS = 15
"""Each of a task's four calls sleeps this long. A real one takes longer, which would flatter the ratio."""
# Each prints the clock, which all processes share, whenever it is woken.
WAITERS = (
    """
from pathlib import Path
from graphcycle.app.project import open_project
with open_project(Path()).journal.watch() as watcher:
    while not print(time.monotonic(), flush=True):
        watcher.wait()
""",
    """
import psycopg
with psycopg.connect(sys.argv[1], autocommit=True) as server:
    server.execute("LISTEN bare")
    print(0, flush=True)
    for _ in server.notifies():
        print(time.monotonic(), flush=True)
""",
)


def clones(folder, url, count):
    """Each has a copy of the journal, a lock folder and connections of its own, as a machine has."""
    origin, made = make_repo(folder / "origin", FILES), []
    for number in range(count):
        git(folder, "clone", "-q", origin, root := folder / f"clone-{number}")
        graphcycle(root, "journal", "join" if number else "share", url, "--key-file", folder / "key")
        made.append(root)
    return made


def team(folder, url):
    projects = list(map(open_project, clones(folder, url, 2)))
    for project, caller in zip(projects, (ANN, BEN), strict=True):
        roster.join(project, caller, caller.session)
    return projects


def trips_row(home, server):
    with Relay(server) as relay:
        ann, _ = team(home / "counted", relay.url)
        relay.trips = 0
        mail.send(ann, ANN, TEXT, "ben")
        return Row("Round trips of a send", str(relay.trips), "", "", "<= 3", relay.trips <= 3)


def wake_row(server, bare, ann, ben):
    def taken(waiter, act):
        time.sleep(0.02)
        start = time.monotonic()
        act()
        return float(waiter.stdout.readline()) - start

    acts = partial(mail.send, ann, ANN, TEXT, "ben"), partial(bare.execute, "NOTIFY bare")
    with ExitStack() as stack:
        waiters = []
        for script in WAITERS:
            argv = [sys.executable, "-c", f"import sys, time{script}", server.url]
            waiters.append(stack.enter_context(subprocess.Popen(argv, cwd=ben.root, stdout=subprocess.PIPE)))
            stack.callback(waiters[-1].kill)
            waiters[-1].stdout.readline()
        times = [list(map(taken, waiters, acts)) for _ in range(100)]
    return at_most(
        "Send to a waiter elsewhere / NOTIFY", *map(statistics.median, zip(*times, strict=True)), 5
    )


def hook_row(name, project):
    prompt = hooks.hook("UserPromptSubmit", "ann", project.root)
    assert not any((done := prompt()).stdout + done.stderr for _ in range(2))
    return at_most(f"Silent hook, {name}", *medians(prompt, command(*BARE), rounds=40), hooks.TARGET)


def tasks_an_hour(home, url, loops):
    roots = clones(home / f"{loops} loops", url, loops)
    journal, tasks = open_project(roots[0]).journal, 2 * loops
    with ExitStack() as stack:
        for root in roots:
            argv = [sys.executable, "-m", "graphcycle", "loop"]
            quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            stack.callback(stack.enter_context(subprocess.Popen(argv, cwd=root, **quiet)).kill)
        start = time.monotonic()
        for number in range(tasks):
            board.add(open_project(roots[0]), HUMAN, f"Task {number}")
        with journal.watch() as watcher:
            while journal.count(TASK, labels.column("ready")) < tasks:
                assert not journal.count(TASK, labels.column("blocked"))
                watcher.wait(1)
        return tasks * 3600 / (time.monotonic() - start)


def loops_row(home, server):
    cast = Cast(home)
    cast.configure("[board]\nparallel = 1\nmax_ready = 100\nmax_blocked = 100")
    for step in ("expand", "spec", "write", "critique") * 2 * (LOOPS + 1):
        cast.will(step, shell=f"sleep {CALL_SECONDS}")
    one, many = (tasks_an_hour(home, server.url, loops) for loops in (1, LOOPS))
    assert len(cast.calls("write")) == 2 * (LOOPS + 1), "a task was built twice"
    shown = (f"{rate:,.0f}/h" for rate in (many, one))
    return Row(f"Tasks of {LOOPS} loops / of one", *shown, f"{many / one:.2f}x", ">= 6x", many / one >= 6)


def mail_rows(home, server):
    os.environ |= {"CLAUDE_PLUGIN_ROOT": str(hooks.ROOT), "GRAPHCYCLE_PYTHON": sys.executable}
    ann, ben = team(home / "mail", server.url)
    with psycopg.connect(server.url, autocommit=True) as bare:
        bare.execute("CREATE TABLE bare (id serial PRIMARY KEY, text text)")
        insert = partial(bare.execute, "INSERT INTO bare (text) VALUES (%s)", [TEXT])
        send = partial(mail.send, ann, ANN, TEXT, "ben")
        yield at_most("Send / one-row commit", *medians(send, insert, rounds=300), 3)
        yield wake_row(server, bare, ann, ben)
    # As a session's server does.
    with ann.journal.watch():
        yield hook_row("server up", ann)
    with server.down():
        yield hook_row("server down", ann)


def rows():
    with Postgres(durable=True) as server, throwaway_home() as home:
        yield trips_row(home, server)
        yield from mail_rows(home, server)
        yield loops_row(home, server)
