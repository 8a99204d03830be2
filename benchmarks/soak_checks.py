"""What must hold after every kill. Each check takes a trial, and raises `Fault` if it does not."""

import json
import time
from collections import Counter
from pathlib import Path

from benchmarks.soak_agent import HALF
from graphcycle.app.upkeep import journal_admin
from tests.support.repos import git


class Fault(Exception):
    pass


def require(condition, problem):
    if not condition:
        raise Fault(problem)


def repeats(items):
    return [item for item, count in Counter(items).items() if count > 1]


def no_process_is_left(trial):
    """A driver may outlive its killed host, so this waits. No agent that was left behind would end."""
    deadline = time.monotonic() + trial.patience
    while left := trial.processes():
        require(time.monotonic() < deadline, f"processes are left: {list(left.values())}")
        time.sleep(0.03)


def the_chain_verifies(trial):
    report = journal_admin.verify(trial.project, refold=True)
    require(report["ok"], f"the journal does not verify: {report['problem']}")


def nothing_acknowledged_is_lost(trial):
    events = list(journal_admin.export(trial.project))
    require(events[: len(trial.events)] == trial.events, "events that could be read before are lost")
    trial.events = events
    lost = trial.acknowledged - {(each["key"], each["kind"]) for each in events}
    require(not lost, f"acknowledged, but lost: {lost}")


def no_recorded_call_is_repeated(trial):
    journal, answered = json.dumps(trial.events), set()
    for call in map(json.loads, trial.lines("calls")):
        require(call["asked"] not in answered, f"a recorded {call['step']} call was repeated")
        if call["token"] in journal:
            answered.add(call["asked"])


def no_commit_is_doubled(trial):
    """Within a branch: in mid-shipping, the last checkpoint and the shipped commit have one tree."""
    for tip in git(trial.root, "for-each-ref", "--format=%(refname)", "refs/heads").split():
        twice = repeats(git(trial.root, "log", "--format=%T", tip).split())
        require(not twice, f"two commits have the tree {twice}")
    branches = git(trial.root, "for-each-ref", "--format=%(refname:short)", "refs/heads/graph").split()
    require(len(branches) <= 1, f"one piece of work has the branches {branches}")


def no_pull_request_is_doubled(trial):
    """GitHub itself refuses a second open one, so it is the attempts that count."""
    requests = trial.github.requests if trial.github else []
    attempts = [each for each in requests if each.startswith("POST") and each.endswith("/pulls")]
    require(len(attempts) <= 1, f"a pull request was created {len(attempts)} times")


def no_edit_is_lost(trial):
    for folder, line in map(json.loads, trial.lines("edits")):
        half = Path(folder, HALF)
        kept = half.read_text() if half.exists() else trial.delivered(HALF)
        require(line in kept, "a killed writer's edit is lost")


CHECKS = (
    no_process_is_left,
    the_chain_verifies,
    nothing_acknowledged_is_lost,
    no_recorded_call_is_repeated,
    no_commit_is_doubled,
    no_pull_request_is_doubled,
    no_edit_is_lost,
)
