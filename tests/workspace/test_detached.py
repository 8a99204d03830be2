import fcntl
import os
import signal
import sys
import threading
from contextlib import suppress

import psutil
import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.processes import process
from graphcycle.workspace.processes.detached import is_held, launch
from tests.support.processes import alive, eventually, pid_in

SLEEPER = ["sh", "-c", "echo $$ > inner; exec sleep 600"]
PRELUDE = """
import os, subprocess, time
from pathlib import Path
from graphcycle.workspace.processes import detached
def note(name, pid): Path(name).write_text(f"{pid}\\n")
def daemon(env=None): note("child", subprocess.Popen(["sleep", "600"], start_new_session=True, env=env).pid)
"""


@pytest.fixture
def lock(home):
    yield home / "locks/run.lock"
    for name in ("driver", "inner", "child"):
        with suppress(FileNotFoundError, psutil.Error):
            leftover = psutil.Process(int((home / name).read_text()))
            if leftover.cwd() == str(home):
                leftover.kill()


def drive(home, lock, code):
    script = f"{PRELUDE}\n{code}\nnote('driver', os.getpid())\ntime.sleep(600)"
    assert launch([sys.executable, "-c", script], home, lock)
    return pid_in(home / "driver")


def test_a_probe_creates_nothing(lock):
    assert not is_held(lock)
    assert not lock.parent.exists()


def test_the_lock_is_held_from_the_start_and_keeps_a_second_launch_out(home, lock):
    assert launch(SLEEPER, home, lock)
    assert is_held(lock)
    assert not launch(["touch", "second"], home, lock)
    os.kill(pid_in(home / "inner"), signal.SIGTERM)
    eventually(lambda: not is_held(lock))
    assert not (home / "second").exists()


def test_a_probe_in_progress_does_not_fail_a_launch(home, lock):
    lock.parent.mkdir()
    with lock.open("w") as probe:
        fcntl.flock(probe, fcntl.LOCK_SH)
        finish = threading.Timer(0.1, fcntl.flock, [probe, fcntl.LOCK_UN])
        finish.start()
        assert launch(["true"], home, lock)
        finish.join()


def test_a_program_that_cannot_start_is_refused(home, lock):
    with pytest.raises(Refused, match="no-such-program"):
        launch(["no-such-program"], home, lock)
    eventually(lambda: not is_held(lock))


def test_output_is_kept_nowhere(home, lock):
    assert launch(["sh", "-c", "echo private; echo private >&2"], home, lock)
    eventually(lambda: not is_held(lock))
    assert [file.read_bytes() for file in lock.parent.iterdir()] == [b""]


def test_it_outlives_a_host_whose_whole_family_is_ended(home, lock):
    host = f"{PRELUDE}\ndetached.launch({SLEEPER}, Path.cwd(), Path({str(lock)!r})); os.killpg(0, 9)"
    assert process.run([sys.executable, "-c", host], home).status == -signal.SIGKILL
    assert alive(pid_in(home / "inner"))
    assert is_held(lock)


def test_after_sigkill_the_lock_is_free_only_once_the_descendants_are_gone(home, lock):
    slow = "trap 'sleep 0.2; exit' TERM; echo $$ > inner; while :; do sleep 0.01; done"
    # Only Linux lets the keeper adopt an orphan that has dropped its environment.
    env = "{}" if sys.platform == "linux" else "None"
    driver = drive(home, lock, f"daemon(env={env}); subprocess.Popen(['sh', '-c', {slow!r}])")
    descendants = [pid_in(home / "child"), pid_in(home / "inner")]
    os.kill(driver, signal.SIGKILL)
    eventually(lambda: not is_held(lock))
    assert not any(map(alive, descendants))


def test_when_the_keeper_was_killed_too_the_next_launch_clears_up_first(home, lock):
    driver = drive(home, lock, "daemon()")
    keeper = psutil.Process(driver).parent()
    keeper.kill()
    eventually(lambda: not alive(keeper.pid))
    assert is_held(lock)
    os.kill(driver, signal.SIGKILL)
    eventually(lambda: not is_held(lock))
    assert alive(pid_in(home / "child"))
    assert launch(["true"], home, lock)
    assert not alive(pid_in(home / "child"))


def test_a_process_that_it_launched_in_turn_survives_it(home, lock):
    driver = drive(home, lock, f"detached.launch({SLEEPER}, Path.cwd(), Path('inner.lock'))")
    os.kill(driver, signal.SIGKILL)
    eventually(lambda: not is_held(lock))
    assert alive(pid_in(home / "inner"))
    assert is_held(home / "inner.lock")


def test_release_ends_descendants_and_lets_a_successor_start_unharmed(home, lock):
    driver = drive(home, lock, "daemon(); detached.release()")
    keeper = psutil.Process(driver).ppid()
    assert not alive(pid_in(home / "child"))
    assert launch(SLEEPER, home, lock)
    assert alive(driver)
    os.kill(driver, signal.SIGKILL)
    eventually(lambda: not alive(keeper))
    assert alive(pid_in(home / "inner"))
    assert is_held(lock)
