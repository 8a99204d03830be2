"""A slice of the soak, and proof that each of its checks can fail."""

import json
import os
import subprocess

import pytest

from benchmarks import soak_checks, soak_scenarios
from benchmarks.soak_checks import Fault
from benchmarks.soak_trial import Trial
from graphcycle.app.team import mail
from graphcycle.app.upkeep import journal_admin
from graphcycle.rules.identity import HUMAN
from tests.journal.notes import flip_payload
from tests.support.processes import eventually
from tests.support.repos import commit, git, write


@pytest.mark.parametrize(("scenario", "kills", "pace"), [("board", 5, 30), ("mailbox", 2, 3)])
def test_work_that_is_killed_again_and_again_ends_as_it_would_have(home, scenario, kills, pace):
    trial = Trial(home, scenario, kills, pace)
    trial.carry_out(getattr(soak_scenarios, scenario))
    assert len(trial.kills) >= kills


@pytest.fixture
def trial(home):
    """One with two events, in which all is well."""
    made = Trial(home, 0, allowed=0)
    mail.send(made.project, HUMAN, "call-1")
    journal_admin.back_up(made.project, home / "backup")
    mail.send(made.project, HUMAN, "Second")
    made.check()
    return made


def log(trial, name, *entries):
    write(trial.folder, {name: "".join(f"{json.dumps(each)}\n" for each in entries)})


def call_again(trial):
    log(trial, "calls", *({"step": "write", "asked": "same", "token": f"call-{n}"} for n in (1, 2)))


def open_twice(trial):
    trial.github = type("GitHub", (), {"requests": ["POST /repos/acme/shop/pulls"] * 2})


def lose_edit(trial):
    write(trial.root, {"half.txt": "Other words\n"})
    log(trial, "edits", [str(trial.root), "call-1"])


HARMS = {
    "does not verify": lambda trial: flip_payload(trial.project.journal, 2),
    "could be read before are lost": lambda trial: journal_admin.restore(
        trial.project, trial.home / "backup"
    ),
    "acknowledged, but lost": lambda trial: trial.acknowledged.add(("M3", "sent")),
    "write call was repeated": call_again,
    "two commits have the tree": lambda trial: commit(trial.root, {}),
    "has the branches": lambda trial: [git(trial.root, "branch", name) for name in ("graph/x", "graph/x-2")],
    "created 2 times": open_twice,
    "edit is lost": lose_edit,
}


@pytest.mark.parametrize("problem", HARMS)
def test_each_harm_is_noticed(trial, problem):
    HARMS[problem](trial)
    with pytest.raises(Fault, match=problem):
        trial.check()


def test_a_process_that_stays_is_noticed(trial):
    trial.patience = 0.1
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ):
        eventually(trial.processes)  # For an instant, a new program shows no variables.
        with pytest.raises(Fault, match="cat"):
            soak_checks.no_process_is_left(trial)


def test_work_that_never_ends_is_noticed(trial):
    with pytest.raises(Fault, match="does not finish"):
        trial.carry_out(lambda _: iter(lambda: dict, None))
