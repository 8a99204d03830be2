import os
import re

import pytest

from graphcycle.workspace.checks import Selection, run_check
from tests.support.programs import require
from tests.support.results import statuses

HEAD = 'package it\nimport "testing"\n'
SUITE = {
    "sums/a_test.go": f"""{HEAD}func TestBad(t *testing.T) {{ t.Error("1 is not 2") }}
func TestGood(t *testing.T) {{ t.Log("not shown") }}
func TestSkipped(t *testing.T) {{ t.Skip() }}
func TestTable(t *testing.T) {{
  t.Run("one case", func(t *testing.T) {{}})
  t.Run("another", func(t *testing.T) {{ t.Fatal("wrong") }})
}}
""",
    "words/b_test.go": f"{HEAD}func TestGood(t *testing.T) {{}}\n",
}
BROKEN = {"broken/c_test.go": f"{HEAD}func TestIt(t *testing.T) {{ absent() }}\n"}
STATUSES = {
    "sums/a_test.go::TestBad": "failed",
    "sums/a_test.go::TestGood": "passed",
    "sums/a_test.go::TestSkipped": "skipped",
    "sums/a_test.go::TestTable": "failed",
    "sums/a_test.go::TestTable/one_case": "passed",
    "sums/a_test.go::TestTable/another": "failed",
    "words/b_test.go::TestGood": "passed",
}


@pytest.fixture(autouse=True)
def module(repo, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PATH", f"{require('go').parent}:{os.environ['PATH']}")
    monkeypatch.setenv("GOCACHE", str(tmp_path_factory.getbasetemp() / "go-cache"))
    (repo / "go.mod").write_text("module example.invalid/it\ngo 1.18\n")


def test_every_result_is_seen_behind_make_and_a_pipe(run):
    done = run("make | tail -1", SUITE | BROKEN | {"Makefile": "all:\n\tgo test -failfast ./...\n"})
    assert (statuses(done), done.broken_files) == (STATUSES, ["broken"])
    assert (done.finished, done.explained, done.result["outcome"]) == (True, True, "failed")
    assert done.tests["sums/a_test.go::TestBad"][1:] == (
        "sums/a_test.go",
        "TestBad",
        "a_test.go:3: 1 is not 2",
    )


@pytest.mark.parametrize(
    "command", ["go test ./sums", "cd words && go test", "go test -v ./words", "go list ./..."]
)
def test_the_output_is_unchanged(run, repo, command):
    def without_times(result):
        lines = [line for line in result["output"].splitlines() if not line.startswith("graphcycle: ")]
        return [re.sub(r"[\d.]+s|\(cached\)", "", line) for line in lines]

    done = run(command, SUITE)
    plain = run_check(command, repo, timeout=200, confined=True, hidden=[])
    assert (without_times(done.result), done.result["status"]) == (without_times(plain), plain["status"])


def test_a_selection_builds_no_other_package(run):
    done = run("go test ./...", SUITE | BROKEN, only=Selection(ids=["sums/a_test.go::TestGood"]))
    assert statuses(done) == {"sums/a_test.go::TestGood": "passed"}
    assert (done.selected, done.result["outcome"]) == (True, "passed")


def test_a_name_that_matches_nothing_passes_nothing(run):
    done = run("go test -run MISSING ./words", SUITE)
    assert (done.tests, done.finished) == ({}, True)


def test_leaving_early_with_status_0_fails(run):
    leaves = f'{HEAD}import "syscall"\nfunc TestIt(t *testing.T) {{ syscall.Exit(0) }}\n'
    done = run("go test ./...", {"it_test.go": leaves})
    assert (done.finished, done.explained, done.result["outcome"]) == (False, False, "failed")
