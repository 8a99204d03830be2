import os
import re

import pytest

from graphcycle.workspace.checks import Selection, run_check
from tests.support.programs import REAL_HOME, require
from tests.support.results import statuses

LIBRARY = {
    "src/lib.rs": "mod sums;\n",
    "src/sums.rs": """#[cfg(test)]
mod tests {
    #[test] fn bad() { panic!("1 is not 2") }
    #[test] fn good() {}
    #[test] #[ignore = "slow"] fn skipped() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
""",
}
OTHER_TARGETS = {
    "src/lib.rs": "mod sums;\n/// ```\n/// it::one();\n/// ```\npub fn one() {}\n",
    "tests/api.rs": "#[test] fn good() {}\n",
}
GOOD = "src/sums.rs::sums::tests::good"


@pytest.fixture(autouse=True)
def package(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{require('cargo').parent}")
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    (repo / "Cargo.toml").write_text('[package]\nname = "it"\nversion = "0.1.0"\nedition = "2021"\n')


def test_every_result_is_seen_behind_make_and_a_pipe(run):
    done = run("make | cat", LIBRARY | OTHER_TARGETS | {"Makefile": "all:\n\tcargo test -q\n"})
    assert statuses(done) == {
        "src/sums.rs::sums::tests::bad": "failed",
        GOOD: "passed",
        "src/sums.rs::sums::tests::skipped": "skipped",
        "src/sums.rs::sums::tests::panics": "passed",
        "tests/api.rs::good": "passed",
        "src/lib.rs::one (doc)": "passed",
    }
    assert (done.finished, done.explained, done.result["outcome"]) == (True, True, "failed")
    assert "1 is not 2" in done.tests["src/sums.rs::sums::tests::bad"].message
    assert not re.search("Compiling|Running|good", done.result["output"])


def test_a_selection_runs_one_test(run):
    done = run("cargo test --lib", LIBRARY, only=Selection(ids=[GOOD]))
    assert (statuses(done), done.selected, done.result["outcome"]) == ({GOOD: "passed"}, True, "passed")


def test_a_name_that_matches_nothing_passes_nothing_and_prints_as_usual(run, repo):
    command = "cargo test --lib MISSING 2>/dev/null | sed 's/finished in.*//'"
    done = run(command, LIBRARY)
    assert (done.tests, done.finished) == ({}, True)
    assert done.result["output"] == run_check(command, repo, timeout=200, confined=True, hidden=[])["output"]


def test_a_target_that_does_not_compile_explains_nothing_since_no_other_ran(run):
    done = run("cargo test | cat", {"src/lib.rs": "", "tests/api.rs": "#[test] fn it() { absent() }\n"})
    assert (done.tests, done.broken_files) == ({}, ["tests/api.rs"])
    assert (done.explained, done.result["outcome"]) == (False, "failed")
    assert "cannot find function `absent`" in done.result["output"]


def test_leaving_early_with_status_0_fails(run):
    done = run("cargo test --lib", {"src/lib.rs": "#[test] fn leaves() { std::process::exit(0) }\n"})
    assert (done.finished, done.explained, done.result["outcome"]) == (False, False, "failed")
