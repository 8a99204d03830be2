import psutil

from graphcycle.app import lookup
from graphcycle.app.project import open_project
from graphcycle.locks import is_held
from tests.support.processes import eventually
from tests.support.repos import graphcycle, graphcycle_json


def run(project, *options, status=0):
    return graphcycle_json(project, "run", "Raise the value", *options, status=status)


def stopped(project):
    """The first run, once its driver has left. Polling with `status` would cost a process each time."""
    lock = lookup.driver_lock(open_project(project), "R1")
    eventually(lambda: not is_held(lock))
    return graphcycle_json(project, "status")


def answer(project, *words):
    graphcycle(project, "answer", "R1", *words)
    return stopped(project)


def options(shown):
    return [each["id"] for each in shown["questions"][0]["options"]]


def every_byte(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*") if path.is_file()}


def driver_of(call):
    return next(
        each for each in psutil.Process(call["pid"]).parents() if "graphcycle.app.driver" in each.cmdline()
    )
