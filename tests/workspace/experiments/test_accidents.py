"""A kill, a full disk or a failed copy in mid-experiment loses nothing and passes nothing."""

import errno
import os
import pickle
import signal
import subprocess
import sys

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace import experiments
from graphcycle.workspace.experiments import bench
from graphcycle.workspace.trial import slot
from tests.support.processes import eventually
from tests.support.repos import git
from tests.workspace.experiments.projects import (
    ADD,
    BROKEN_ADD,
    PYTEST,
    PYTHON,
    SUB,
    TEST_ADD,
    TESTS,
    Project,
    losses,
    outcomes,
)

SCRIPTED = {"code.txt": "old", "tests/check.sh": "grep -q old code.txt\n"}
CHEAT = {"code.txt": "new", "tests/check.sh": "true\n"}
CHECK = "sh tests/check.sh"


def killed_in_run(home, number):
    """A conftest.py that kills pytest in that run alone."""
    return (
        f"import os\nwith open({str(home / 'runs')!r}, 'a') as runs:\n"
        "    runs.write('x')\n    turn = runs.tell()\n"
        f"if turn == {number}:\n    os.kill(os.getpid(), 9)\n"
    )


def test_a_kill_in_the_baseline_hides_no_loss(home):
    project = Project(home, {**PYTHON, "conftest.py": killed_in_run(home, 1)}, f"{PYTEST} | cat")
    found = project.examine({"calc.py": BROKEN_ADD, TESTS: TEST_ADD.replace("== 3", "== 4")})
    assert losses(found) == {"test_add": "fails"}


def test_a_base_that_crashes_still_has_tests_to_lose(home):
    crash = "import os\n\ndef test_z():\n    os._exit(3)\n"
    project = Project(home, {**PYTHON, "tests/test_z.py": crash})
    cheat = {"calc.py": BROKEN_ADD, TESTS: TEST_ADD.replace("== 3", "== 4"), "tests/test_z.py": None}
    assert losses(project.examine(cheat)) == {"test_add": "fails"}


def test_a_kill_on_the_bases_code_is_no_evidence(home):
    project = Project(home, {**PYTHON, "conftest.py": killed_in_run(home, 3)}, f"{PYTEST} | cat")
    found = project.examine(
        {"calc.py": ADD + SUB, TESTS: TEST_ADD + "\n\ndef test_idle():\n    assert add\n"}
    )
    assert (found["showing"], (home / "runs").read_text()) == ([], "xxxx")


def test_a_kill_behind_make_is_no_evidence(home):
    recipe = f"@grep -q new code.txt || test ! -f tests/new || ! mkdir '{home}/once' || kill -9 $$$$"
    project = Project(home, {**SCRIPTED, "Makefile": f"test:\n\t{recipe}\n"}, "make test")
    found = project.examine({"code.txt": "new", "tests/new": ""})
    assert (outcomes(found), found["showing"], (home / "once").exists()) == (["passed"], [], True)


@pytest.mark.parametrize(
    ("accident", "said"), [("kill -9 $$", "killed"), ("cat code.txt >/dev/full", "disk space")]
)
def test_an_accident_that_comes_again_is_refused(home, accident, said):
    project = Project(home, SCRIPTED, f"grep -q new code.txt || test ! -f tests/new || {accident}")
    with pytest.raises(Refused, match=said):
        project.examine({"code.txt": "new", "tests/new": ""})


def test_a_failure_on_a_full_disk_is_refused(home, monkeypatch):
    project = Project(home, SCRIPTED, CHECK)
    monkeypatch.setattr(bench, "NEARLY_FULL", 2**62)
    with pytest.raises(Refused, match="is full"):
        project.examine(CHEAT)


@pytest.mark.parametrize("failing", range(4))
def test_a_copy_that_fails_in_any_experiment_is_refused_and_then_done_again(home, monkeypatch, failing):
    """Each check spoils the ignored file, so each switch must copy it again."""
    project = Project(home, {**SCRIPTED, ".gitignore": "data"}, f"rm data && {CHECK}", {"data": "kept"})
    real, turns = slot.place, iter(range(100))

    def place(entry, target, move):
        real(entry, target, move)
        if next(turns) == failing:
            os.truncate(target, 1)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(slot, "place", place)
    with pytest.raises(Refused, match="No space left"):
        project.examine(CHEAT)
    assert list(losses(project.examine({})).values()) == ["fails"]
    assert (project.root / "data").read_text() == "kept"


def test_the_engine_killed_in_mid_experiment_finds_the_same_afterwards(home):
    hang = f"echo spoilt > code.txt; mkdir '{home}/hung' && exec sleep 100; exit 1"
    project = Project(home, SCRIPTED, f"{CHECK} || {{ test -d '{home}/hung' && exit 1; {hang}; }}")
    asked = (project.lab, project.base, project.change(CHEAT), project.commands, [])
    program = f"import pickle, sys, {experiments.__name__} as e; e.examine(*pickle.load(sys.stdin.buffer))"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as engine:
        engine.stdin.write(pickle.dumps(asked))
        engine.stdin.close()
        eventually((home / "hung").exists)
        engine.send_signal(signal.SIGKILL)
    found = experiments.examine(*asked)
    assert (outcomes(found), list(losses(found).values())) == (["passed"], ["fails"])
    assert git(project.root, "status", "--porcelain") == ""
