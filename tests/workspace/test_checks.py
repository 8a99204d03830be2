import os
import py_compile
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.workspace.checks import run_check
from graphcycle.workspace.checks.output import LIMIT, Output, excerpt
from tests.support.programs import require
from tests.support.repos import commit, git, write


def check(command, root, timeout=120, confined=True):
    require("bwrap" if sys.platform == "linux" else "sandbox-exec")
    return run_check(command, root, timeout=timeout, confined=confined, hidden=[])


@pytest.mark.parametrize("confined", [True, False])
def test_a_result_holds_the_status_and_both_streams_without_colour(repo, confined):
    result = check(
        r"printf '\033[31mone\033[0m\r\n10%%\r100%%\n'; echo two >&2; exit 3", repo, confined=confined
    )
    assert (result["outcome"], result["status"], result["output"]) == ("failed", 3, "one\n100%\ntwo")


@pytest.mark.parametrize(
    "command",
    [
        *("no-such-program", "echo 1 failed; no-such-program", "./README.md", "sh absent.sh"),
        *("python -m no_such_module", "python absent.py", "make absent", "make wrapped", "npm run absent"),
    ],
)
def test_a_command_that_is_not_there_is_missing(repo, command):
    write(repo, {"Makefile": "wrapped:\n\tno-such-program\n", "package.json": "{}"})
    assert check(command, repo)["outcome"] == "missing"


@pytest.mark.parametrize("command", ["make test", "python -c 'import no_such_module'", "make built"])
def test_a_failure_that_speaks_of_missing_things_has_failed(repo, command):
    said = "sh: 1: tool: not found\\npython: No module named tool\\nPermission denied"
    makefile = "test:\n\tpytest -q\nbuilt: deleted.c\n"
    write(repo, {"Makefile": makefile, "test_it.py": f"def test_it():\n    print('{said}')\n    assert 0\n"})
    assert check(command, repo)["outcome"] == "failed"


def test_a_check_that_hangs_times_out_with_what_it_printed(repo):
    results = (check("echo started; sleep 600", repo, timeout=seconds) for seconds in (0.5, 5, 60))
    result = next(each for each in results if each["output"])  # A loaded machine may need longer to start it.
    assert (result["outcome"], result["output"].split()[0]) == ("timeout", "started")


@pytest.mark.parametrize("confined", [True, False])
def test_a_check_has_no_terminal_and_no_model_credentials(repo, monkeypatch, confined):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "GRAPHCYCLE_SESSION"):
        monkeypatch.setenv(name, "model-secret")
    monkeypatch.setenv("GH_TOKEN", "other-secret")
    monkeypatch.setenv("DATABASE_URL", "kept")
    result = check("cat; ! (: </dev/tty) && env", repo, confined=confined)
    assert {"GRAPHCYCLE_WORKER=1", "CI=true", "DATABASE_URL=kept"} <= set(result["output"].splitlines())
    assert "model-secret" not in result["output"]
    assert ("other-secret" in result["output"]) != confined


def test_the_projects_own_programs_need_no_activation(repo):
    for path in (".venv/bin/one", "node_modules/.bin/two"):
        write(repo, {path: "#!/bin/sh\necho ran\n"})
        (repo / path).chmod(0o755)
    assert check("one && two", repo)["output"] == "ran\nran"


def test_a_tool_can_start_a_cache_that_lasts(repo):
    assert check('mkdir "$XDG_CACHE_HOME/new" && echo kept >"$XDG_CACHE_HOME/new/a"', repo)["status"] == 0
    assert check('cat "$XDG_CACHE_HOME/new/a"', repo)["output"] == "kept"


def test_python_leaves_no_bytecode_and_ignores_stale_bytecode(repo):
    commit(repo, {"answer.py": "print(1)\n"})
    assert check("python -c 'import answer'", repo)["output"] == "1"
    assert check("python -m py_compile answer.py", repo)["outcome"] == "passed"
    assert git(repo, "status", "--porcelain") == ""
    py_compile.compile(str(repo / "answer.py"))
    saved = (repo / "answer.py").stat()
    write(repo, {"answer.py": "print(2)\n"})
    os.utime(repo / "answer.py", ns=(saved.st_atime_ns, saved.st_mtime_ns))
    assert check("python -c 'import answer'", repo)["output"] == "2"


@pytest.mark.parametrize(
    ("summary", "flaky"),
    [
        ("=== 3 passed, 1 rerun in 0.1s ===", True),
        ("  1 flaky", True),
        ("Tests run: 3, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1", True),
        ("test_flaky.py::test_rerun PASSED; 3 passed", False),
    ],
)
def test_a_pass_on_retry_is_flaky(repo, summary, flaky):
    assert check(f"echo '{summary}'", repo)["flaky"] == flaky


def test_a_flood_keeps_the_first_error_and_the_summary_in_constant_memory(repo):
    flood = "yes 'all is well so far' | head -c 30000000; echo"
    tracemalloc.start()
    result = check(f"{flood}; echo 'a.py:1: error: first'; {flood}; echo '1 failed, 9 passed'; exit 1", repo)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "a.py:1: error: first" in result["output"]
    assert result["output"].endswith("1 failed, 9 passed")
    assert len(result["output"]) <= LIMIT
    assert peak < 8_000_000


LINES = st.sampled_from([b"fine\n", b"error: x\n", b"\n", b"\xff\x00", "é".encode() * 400, b"\x1b[1m"])


@given(st.lists(st.tuples(LINES, st.integers(1, 400)), max_size=8))
def test_any_output_gives_a_short_plain_excerpt_that_ends_as_it_did(runs):
    output = Output()
    for piece, times in runs:
        output.add(piece * times)
    output.add(b"\nthe end\n")
    text = excerpt(output.lines())
    assert len(text) <= LIMIT
    assert text.endswith("the end")
    assert "\x1b" not in text
    assert ("error: x" in text) == any(piece.startswith(b"error") for piece, _ in runs)
