"""A shared journal beside the bare server. Both use one PostgreSQL on loopback, with fsync on."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from unittest import mock

import psycopg

from benchmarks import hooks
from benchmarks.mailbox import TEXT
from benchmarks.stage import BARE, Row, at_most, command, medians, throwaway_home
from graphcycle.app.board import tasks as board
from graphcycle.app.lookup import loop_on
from graphcycle.app.project import open_project
from graphcycle.app.team import mail, roster
from graphcycle.journal.postgres.connection import Connection
from graphcycle.rules.board import labels
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.identity import HUMAN, Caller
from tests.support.cast import FILES, Cast
from tests.support.postgres import Postgres, Relay
from tests.support.processes import eventually
from tests.support.repos import git, graphcycle, make_repo

ANN, BEN = Caller("claude", "ann"), Caller("claude", "ben")
LOOPS = 8
STEPS = ("expand", "spec", "write", "critique")
CALL_SECONDS = 14
"""Each of a task's calls sleeps this long. A real one takes longer, which would flatter the ratio."""
SHORT_SECONDS = 2
"""One loop does nothing else while a call sleeps, so the rest of its sleep is added and not waited for."""
WAKINGS = 150
# Each prints the clock, which all processes share, as it was when woken and when it had read the message.
WAITERS = (
    """
from pathlib import Path
from graphcycle.app.project import open_project
from graphcycle.app.team import mail
from graphcycle.rules.identity import Caller
journal = open_project(Path()).journal
with journal.watch() as watcher:
    seq = journal.head()
    print(flush=True)
    while watcher.wait():
        woken = time.monotonic()
        [message] = mail.unread(journal, Caller("claude", "ben"), after=seq)
        seq = message["seq"]
        print(woken, time.monotonic(), flush=True)
""",
    """
import psycopg
with psycopg.connect(sys.argv[1], autocommit=True) as server, psycopg.connect(sys.argv[1]) as reader:
    server.execute("LISTEN bare")
    reader.autocommit = True
    print(flush=True)
    for _ in server.notifies():
        woken = time.monotonic()
        reader.execute("SELECT text FROM bare ORDER BY id DESC LIMIT 1").fetchone()
        print(woken, time.monotonic(), flush=True)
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
        ann, ben = team(home / "counted", relay.url)
        # The dearer case: this machine's copy knows the addressee, but is behind.
        mail.send(ann, ANN, TEXT, "ben")
        mail.send(ben, BEN, TEXT, "ann")
        relay.trips = 0
        mail.send(ann, ANN, TEXT, "ben")
        return Row("Round trips of a send, at most", str(relay.trips), "", "", "<= 3", relay.trips <= 3)


def wake_rows(server, bare, ann, ben):
    """A waking lasts from when the statement that notifies is handed to the driver, until the wait returns.

    Ours writes a row in that time, and flushes it. What a send does before that has a row of its own.
    """
    asked_at = []

    def ask(*args, ask=Connection.ask):
        asked_at.append(time.monotonic())
        return ask(*args)

    def taken(waiter, act):
        time.sleep(0.02)
        start = time.monotonic()
        act()
        woken, read = map(float, waiter.stdout.readline().split())
        return woken - max(start, *asked_at[-1:]), woken - start, read - start

    with ExitStack() as stack:
        waiters = []
        for script in WAITERS:
            argv = [sys.executable, "-c", f"import sys, time{script}", server.url]
            waiters.append(stack.enter_context(subprocess.Popen(argv, cwd=ben.root, stdout=subprocess.PIPE)))
            stack.callback(waiters[-1].kill)
            waiters[-1].stdout.readline()
        stack.enter_context(mock.patch.object(Connection, "ask", ask))
        turns = (
            (waiters[0], partial(mail.send, ann, ANN, TEXT, "ben")),
            (waiters[1], partial(bare.execute, "NOTIFY bare")),
            (waiters[1], partial(bare.execute, "INSERT INTO bare (text) VALUES ('Hello'); NOTIFY bare")),
        )
        times = [[taken(*turn) for turn in turns] for _ in range(WAKINGS)]
    ours, notify, stored = (
        list(map(statistics.median, zip(*each, strict=True))) for each in zip(*times, strict=True)
    )
    yield at_most("Waking a waiter elsewhere / NOTIFY", ours[0], notify[0], 5)
    yield at_most("The same, with all of the send / NOTIFY", ours[1], notify[1], None)
    yield at_most("Send until it is read elsewhere / INSERT, NOTIFY and SELECT", ours[2], stored[2], None)


def hook_row(name, project):
    prompt = hooks.hook("UserPromptSubmit", "ann", project.root)
    assert not any((done := prompt()).stdout + done.stderr for _ in range(2))
    return at_most(f"Silent hook, {name}", *medians(prompt, command(*BARE), rounds=60), hooks.TARGET)


def seconds_for_a_task_each(home, url, cast, loops, sleep):
    """All at once, so that they all want the processor at the same moments."""
    roots = clones(home / f"{loops} loops", url, loops)
    projects = list(map(open_project, roots))
    journal = projects[0].journal
    for step in STEPS * loops:
        cast.will(step, shell=f"sleep {sleep}")
    with ExitStack() as stack:
        for root in roots:
            argv = [sys.executable, "-m", "graphcycle", "loop"]
            quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            stack.callback(stack.enter_context(subprocess.Popen(argv, cwd=root, **quiet)).kill)
        eventually(lambda: all(journal.is_present(loop_on(each.journal.machine)) for each in projects))
        start = time.monotonic()
        for number in range(loops):
            board.add(projects[0], HUMAN, f"Task {number}")
        with journal.watch() as watcher:
            while journal.count(TASK, labels.column("ready")) < loops:
                assert not journal.count(TASK, labels.column("blocked"))
                watcher.wait(1)
        return time.monotonic() - start


def loops_row(home, server):
    cast = Cast(home)
    cast.configure("[board]\nparallel = 1\nmax_ready = 100\nmax_blocked = 100")
    timed, unslept = partial(seconds_for_a_task_each, home, server.url, cast), CALL_SECONDS - SHORT_SECONDS
    one = 3600 / (timed(1, SHORT_SECONDS) + len(STEPS) * unslept)
    many = LOOPS * 3600 / timed(LOOPS, CALL_SECONDS)
    assert sorted(cast.steps()) == sorted(STEPS * (LOOPS + 1)), "a task was built twice"
    shown = (f"{rate:,.0f}/h" for rate in (many, one))
    return Row(f"Tasks of {LOOPS} loops / of one", *shown, f"{many / one:.2f}x", ">= 6x", many / one >= 6)


def mail_rows(home, server):
    os.environ |= {"CLAUDE_PLUGIN_ROOT": str(hooks.ROOT), "GRAPHCYCLE_PYTHON": sys.executable}
    ann, ben = team(home / "mail", server.url)
    with psycopg.connect(server.url, autocommit=True) as bare:
        bare.execute("CREATE TABLE bare (id serial PRIMARY KEY, text text)")
        insert = partial(bare.execute, "INSERT INTO bare (text) VALUES (%s)", [TEXT])
        send = partial(mail.send, ann, ANN, TEXT, "ben")
        yield at_most("Send / one-row commit", *medians(send, insert, rounds=1000), 3)
        yield from wake_rows(server, bare, ann, ben)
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
