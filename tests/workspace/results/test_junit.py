import pytest

from tests.support.results import statuses

UNHOOKED = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest --junitxml=build/report.xml -o junit_family=xunit1"
SUITE = {
    "test_it.py": """import pytest
def test_bad(): assert 1 == 2
@pytest.mark.parametrize("number", [1])
def test_good(number): pass
@pytest.mark.skip
def test_skipped(): pass
"""
}


def report(group, inside=""):
    return f'<testsuite><testcase classname="{group}" name="works">{inside}</testcase></testsuite>'


def test_a_fresh_report_shows_a_failure_behind_a_pipe_and_a_stale_one_shows_nothing(run):
    done = run(f"{UNHOOKED} | tail -1", SUITE)
    assert statuses(done) == {
        "test_it.py::test_it::test_bad": "failed",
        "test_it.py::test_it::test_good[1]": "passed",
        "test_it.py::test_it::test_skipped": "skipped",
    }
    assert done.tests["test_it.py::test_it::test_bad"][1:] == ("test_it.py", "test_bad", "assert 1 == 2")
    assert (done.finished, done.selected, done.result["outcome"]) == (True, False, "failed")

    later = run("true")
    assert (later.tests, later.result["outcome"]) == (None, "passed")


def test_a_report_that_ends_at_its_failure_may_hide_others(run):
    assert [run(f"{UNHOOKED} {option}", SUITE).explained for option in ("", "-x")] == [True, False]


def test_a_runner_with_a_hook_is_not_counted_twice(run):
    assert len(statuses(run("pytest --junitxml=report.xml", SUITE))) == 3


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (report("A", "<failure/>"), "target/test-classes/sample.xml"),
        (report("A", "<failure/>")[:-5], "report.xml"),
        (report("A", "\x1b[31m"), "report.xml"),
        ("<coverage><testcase><failure/></testcase></coverage>", "report.xml"),
        ('<?xml version="1.0" encoding="unknown"?><testsuite/>', "report.xml"),
    ],
)
def test_what_is_no_readable_report_leaves_the_exit_status_to_judge(run, text, target):
    done = run(f"mkdir -p target/test-classes && cp text {target}", {"text": text})
    assert (done.tests, done.result["outcome"]) == (None, "passed")


# Does what Maven does with two modules, of which the first has a failing test.
TWO_MODULES = """for module in one two; do
  mkdir -p $module/target/surefire-reports
  cp $module.txt $module/target/surefire-reports/TEST-it.xml
  case $MAVEN_OPTS in *-Dmaven.test.failure.ignore=true*) ;; *) exit 1 ;; esac
done
"""


def test_after_a_failed_test_maven_is_run_again_to_its_end(run):
    files = {
        "build.sh": TWO_MODULES,
        "one.txt": report("it.ATest$Inner", "<error/>"),
        "one/src/test/java/it/ATest.java": "",
        "two.txt": report("it.BTest"),
    }
    done = run("sh build.sh", files)
    assert statuses(done) == {
        "one/src/test/java/it/ATest.java::it.ATest$Inner::works": "failed",
        "two::it.BTest::works": "passed",
    }
    assert (done.explained, done.result["outcome"]) == (True, "failed")


def test_maven_still_fails_when_its_reports_are_gone(run):
    assert run("sh build.sh", {"build.sh": TWO_MODULES}).result["outcome"] == "failed"
