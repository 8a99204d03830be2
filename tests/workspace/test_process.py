import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphcycle.workspace.processes import descendants, process
from tests.support.processes import alive, eventually, pid_in

DAEMON = f"{sys.executable} -Sc 'import os,time; os.setsid(); print(os.getpid(),flush=True); time.sleep(600)'"


def sh(script, cwd, **options):
    return process.run(["sh", "-c", script], cwd, **options)


def test_status_and_both_streams_come_back(home):
    done = sh("echo out; echo err >&2; exit 3", home)
    assert done[:4] == (3, b"out\n", b"err\n", False)


def test_a_missing_program_is_status_127_and_is_named(home):
    done = process.run(["no-such-program"], home)
    assert done.status == 127
    assert b"no-such-program" in done.stderr


@pytest.mark.parametrize("size", [0, 5_000_000])
def test_stdin_is_written_and_closed_while_output_is_read(home, size):
    assert process.run(["cat"], home, stdin=b"x" * size).stdout == b"x" * size


def test_a_child_may_ignore_its_input(home):
    assert sh("exec <&-; echo done", home, stdin=b"x" * 5_000_000).stdout == b"done\n"


def test_a_flood_on_both_streams_takes_constant_memory(home):
    sh("true", home)
    sizes = []
    tracemalloc.start()
    script = "head -c 50000000 /dev/zero; head -c 20000000 /dev/zero >&2; echo last >&2"
    done = sh(script, home, on_output=lambda chunk: sizes.append(len(chunk)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sum(sizes), done.stdout, len(done.stderr)) == (50_000_000, b"", process.STDERR_KEPT)
    assert done.stderr.endswith(b"last\n")
    assert peak < 5_000_000


def test_the_reader_can_stop_the_child(home):
    done = process.run(["yes"], home, on_output=lambda chunk: True)
    assert (done.status, done.timed_out) == (-signal.SIGTERM, False)


@pytest.mark.parametrize("script", ["sleep 600", "exec >&- 2>&-; sleep 600", "yes"])
def test_a_deadline_holds_whatever_the_child_does_with_its_pipes(home, script):
    assert sh(script, home, timeout=0.05, on_output=lambda chunk: None).timed_out


def test_a_child_gets_term_first_and_kill_after_the_grace(home, monkeypatch):
    polite = "trap ': > saved; exit' TERM; echo ready; while :; do sleep 0.01; done"
    sh(polite, home, on_output=lambda chunk: True)
    assert (home / "saved").exists()
    monkeypatch.setattr(descendants, "GRACE_SECONDS", 0.05)
    stubborn = sh("trap '' TERM; echo ready; exec sleep 600", home, on_output=lambda chunk: True)
    assert stubborn.status == -signal.SIGKILL


@pytest.mark.parametrize(
    "script",
    [
        "sleep 600 & echo $! > pid",
        "env -i sleep 600 & echo $! > pid",
        f"{DAEMON} > pid & until [ -s pid ]; do sleep 0.01; done",
    ],
    ids=["holds the pipe", "drops its environment", "leaves the session"],
)
def test_no_descendant_outlives_the_child(home, script):
    assert sh(script, home).status == 0
    assert not alive(pid_in(home / "pid"))


def test_a_child_does_not_outlive_a_caller_that_is_killed(home):
    argv = ["sh", "-c", "cat; echo $$ > pid; exec env -i sleep 600"]
    code = f"from graphcycle.workspace.processes import process; process.run({argv}, '.')"
    with subprocess.Popen([sys.executable, "-c", code], cwd=home) as caller:
        child = pid_in(home / "pid")
        caller.kill()
    eventually(lambda: not alive(child))


def test_an_error_in_the_reader_ends_the_child(home):
    with pytest.raises(ZeroDivisionError):
        sh("echo $$ > pid; echo ready; sleep 600", home, on_output=lambda chunk: 1 / 0)
    assert not alive(pid_in(home / "pid"))


def test_the_end_of_one_child_spares_the_others_and_stop_all_spares_none(home):
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(sh, f"env -i {DAEMON} > {name} & wait", home) for name in "ab"]
        pids = [pid_in(home / name) for name in "ab"]
        sh("true", home)
        survived = all(map(alive, pids))
        process.stop_all()
        assert not any(map(alive, pids))
        assert not any(call.result().timed_out for call in calls)
    assert survived
