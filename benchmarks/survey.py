"""Every tool, command and console page, on a large project and a small one. No row has a target.

The large one has 20,000 files, 1,000 tasks and 1,000 runs, and each of its reviews raises 100 findings.
Times include the scripted agents and checks that an action waits for. No process may take over 1 GiB.
"""

import itertools
import json
import resource
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack

from benchmarks.board import add_idle_tasks
from benchmarks.history import TEXT, add_run
from benchmarks.stage import at_most, large_repo, throwaway_home
from graphcycle.app.project import open_project
from graphcycle.rules.run.fold import RUN
from tests.console.driving import as_human, served
from tests.support.cast import FILES, Cast, changes, finding, rulings, write_tested
from tests.support.mcp import Client
from tests.support.repos import commit, git, graphcycle, graphcycle_json, make_repo

HEADINGS = ("What", "Large", "Small", "Ratio")
ROUNDS = 3
MEMORY_CAP = 1024**3
APPROVAL = {"verdict": "approved", "summary": "Read it all.", "findings": [], "previous": []}


class Tour:
    """One project, and how long each action has taken in it."""

    def __init__(self, stack, root, cast, *, tasks, runs, findings):
        self.root, self.cast, self.times = root, cast, defaultdict(list)
        self.review = changes(*(finding(f"Fault {n}") for n in range(findings)))
        self.numbers = itertools.count()
        project = open_project(root)
        cast.will("critique", reply=changes(finding()))
        graphcycle(root, "run", "One fix", "--arbiter", "judge")
        events = project.journal.events(RUN, "R1")
        with project.journal.write() as tx:
            for _ in range(runs - 1):
                add_run(tx, events)
        add_idle_tasks(project, tasks)
        self.ada, self.bob = (stack.enter_context(Client(root, "other", name)) for name in ("ada", "bob"))
        self.bob.call("team_join", name="bob")
        self.console = stack.enter_context(served(project))

    def timed(self, name, action, /, *args, **options):
        start = time.perf_counter()
        result = action(*args, **options)
        self.times[name].append(time.perf_counter() - start)
        return result

    def tool(self, tool, remark="", /, *, by=None, **arguments):
        return self.timed(f"Tool `{tool}` {remark}".strip(), (by or self.ada).call, tool, **arguments)

    def command(self, words, *args, status=0):
        name = f"`graphcycle {words}`"
        return self.timed(name, graphcycle, self.root, *words.split(), *args, status=status).stdout

    def page(self, path, id=""):
        assert self.timed(f"Page `{path}`", as_human, self.console, path.replace("ID", id)).status == 200

    def edit(self):
        write_tested(self.root, {"app.py": f"VALUE = 'edit {next(self.numbers)}'\n"})


def a_session_writes(tour):
    run = tour.tool("run_start", "(to the session's turn)", goal="Write it", writer="session")["run"]
    tour.edit()
    tour.cast.will("critique", reply=tour.review)
    tour.tool("quality_gate", "(in a run, with the review)")
    ids = [each["id"] for each in graphcycle_json(tour.root, "show")["findings"]]
    tour.tool("run_status")
    tour.command("override", ids[0], "blocker", "--reason", "It is worse.")
    tour.tool("triage", rulings=rulings(**dict.fromkeys(ids, "valid")))
    tour.tool("ask", text="Which way?", options=["left", "right"])
    tour.command("answer", f"{run}-Q1", "1")
    tour.edit()
    assert tour.tool("critique", "(in a run, to its end)")["state"] == "done"
    for words in ("status", "logs", "show", "show --sarif", "receipt", "gate", "gate --explain"):
        tour.command(words)
    tour.tool("quality_gate", "(alone)")
    for tab in ("overview", "changes", "checks", "receipt"):
        tour.page(f"/runs/ID?tab={tab}", run)


def runs_are_steered(tour):
    tour.ada.call("run_start", goal="Give it up", writer="session")
    tour.tool("run_control", "(cancel)", action="cancel")
    run = tour.ada.call("run_start", goal="Go back", writer="session")["run"]
    tour.edit()
    tour.cast.will("critique", reply=changes(finding()))
    tour.ada.call("quality_gate")
    tour.command("restore", "1")
    tour.command("resume", run, "--writer", "author", "--arbiter", "judge")
    tour.ada.call("run_start", goal="Cancel it", writer="session")
    tour.command("cancel")
    tour.command("run", "A clean cycle", "--arbiter", "judge")


def reviews_and_plans(tour):
    tour.edit()
    tour.command("review", "--arbiter", "judge")
    tour.edit()
    tour.tool("critique", "(alone)")
    tour.edit()
    waiting = tour.ada.start("critique", critic="session", focus="Look again")
    tour.tool("step", "(claim a review)", by=tour.bob, wait_seconds=60)
    tour.tool("step", "(submit)", by=tour.bob, reply=APPROVAL)
    waiting.result()
    tour.command("plan", f"plan-{next(tour.numbers)}", "--text", TEXT)
    commit(tour.root, {})


def work_is_finished_and_shipped(tour):
    for door in ("command", "tool"):
        git(tour.root, "switch", "--quiet", "main")
        tour.edit()
        if door == "command":
            tour.command("review --fix", "--arbiter", "judge")
        else:
            assert tour.tool("critique", "(fix)", fix=True)["state"] == "done"
        tour.command("ship --local")


def the_team_talks(tour):
    tour.tool("team_join", name="ada")
    tour.tool("team_report", activity="Measuring")
    sent = tour.tool("team_send", to="bob", text=TEXT)
    tour.tool("team_inbox", by=tour.bob)
    tour.tool("team_acknowledge", by=tour.bob, ids=[sent["id"]])
    offer = tour.tool("handoff_offer", to="bob", note=TEXT)
    tour.tool("handoff_status")
    tour.tool("handoff_receive", by=tour.bob, id=offer["id"])
    tour.command("team")
    tour.command("team send", TEXT)
    tour.command("team acknowledge", tour.ada.call("team_send", to="human", text=TEXT)["id"])
    tour.command("handoff")
    offer = json.loads(tour.command("handoff offer", "codex", TEXT, "--json"))
    tour.command("handoff withdraw", offer["id"])


def the_board_is_used(tour):
    tour.tool("board", "(list)")
    task = tour.tool("board", "(add)", action="add", title="One more")["id"]
    tour.tool("board", "(show)", action="show", id=task)
    tour.command("task add", "Another")
    tour.command("task edit", task, "--title", "Renamed")
    tour.command("task note", task, TEXT)
    tour.command("task show", task)
    tour.command("task move", task, "paused")
    tour.command("task list")
    tour.command("task stats")
    for path in ("/", "/board", "/tasks/ID", "/runs", "/team", "/analytics"):
        tour.page(path, task)


def upkeep(tour):
    backup = tour.root.with_name(f"{tour.root.name}-backup")
    for words in ("journal verify", "journal export", "journal rebuild"):
        tour.command(words)
    tour.command("journal forget", "R1")
    tour.command("journal backup", backup)
    tour.command("journal restore", backup)
    tour.command("doctor", status=None)
    tour.command("setup", "gemini", "--yes")


def rows():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    with throwaway_home() as home, ExitStack() as stack:
        cast = Cast(home)
        cast.configure(arbiter=None)
        large = Tour(stack, large_repo(home / "large", FILES), cast, tasks=1000, runs=1000, findings=100)
        small = Tour(stack, make_repo(home / "small", FILES), cast, tasks=4, runs=1, findings=1)
        repeated = [a_session_writes, the_team_talks, the_board_is_used] * ROUNDS
        once = [runs_are_steered, reviews_and_plans, work_is_finished_and_shipped, upkeep]
        for part, tour in itertools.product(repeated + once, (large, small)):
            part(tour)
    return [
        at_most(name, statistics.median(times), statistics.median(small.times[name]), None)
        for name, times in sorted(large.times.items())
    ]
