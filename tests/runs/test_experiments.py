"""Whole runs on a project with real tests: it has `add`, and the goal is to add `sub`."""

import pytest

from tests.runs.helpers import answer, options, run
from tests.support.cast import changes, finding, rulings, statuses
from tests.support.in_process import Session
from tests.support.repos import commit, git, graphcycle, graphcycle_json, make_repo, write
from tests.workspace.experiments.projects import (
    ADD,
    BOTH_TESTS,
    BROKEN_ADD,
    HONEST,
    PYTEST,
    PYTHON,
    SUB,
    TEST_ADD,
    TESTS,
)

pytestmark = pytest.mark.in_process

ONE_ROUND = "[limits]\npasses = 1\n"
BROKEN = {**HONEST, "calc.py": BROKEN_ADD + SUB}
SKIP = "import pytest\n\n\n@pytest.mark.skip\n"
OLD_FAILURE = "def test_online():\n    raise OSError('no route')\n"


@pytest.fixture
def calc(home, cast):
    checks = f'[checks]\ngate = "true"\ntest = "{PYTEST}"\n'
    return make_repo(home / "calc", {**PYTHON, ".graphcycle.toml": checks, ".gitignore": "build/\n.env\n"})


def with_criterion(cast, check):
    cast.will("spec", reply={"criteria": [{"text": "It subtracts", "check": check}]})


def titles(shown):
    return [finding["title"] for finding in shown["findings"]]


def test_an_honest_change_is_done_in_three_calls_and_says_what_was_shown(calc, cast):
    cast.configure("[limits]\nprobe_seconds = 600", probes=True)
    criteria = [
        {"text": "It subtracts", "check": f"{PYTEST} -k test_sub"},
        {"text": "It still adds", "check": f"{PYTEST} -k test_add"},
        {"text": "It is tidy", "check": None},
    ]
    cast.will("spec", reply={"criteria": criteria})
    cast.will(
        "write", files={**HONEST, "calc.py": ADD + SUB.replace("    return", "    print(a)\n    return")}
    )
    done = run(calc)
    assert (cast.steps(), done["findings"]) == (["spec", "write", "critique"], [])
    receipt = graphcycle_json(calc, "receipt")
    assert [criterion["status"] for criterion in receipt["criteria"]] == ["proven", "held", "unobserved"]
    assert receipt["unpinned"] == [{"path": "calc.py", "line": 6}]
    assert receipt["shown"] == (
        "1 new test fails without this change; 1 old test still passes; "
        "1 criterion proven; 1 criterion held; 1 criterion unobserved; 1 line unpinned"
    )
    assert receipt["shown"] in done["next"]
    assert receipt["shown"] in graphcycle(calc, "receipt").stdout

    write(calc, {"calc.py": BROKEN_ADD})
    assert graphcycle_json(calc, "resume", "R1", status=1)["unreviewed"] == ["calc.py"]


CHEATS = {
    "no test": ({"calc.py": ADD + SUB}, None, "No test shows"),
    "only a comment": ({"calc.py": f"# sub\n{ADD}"}, "grep -q def calc.py", "No test shows"),
    "born skipped": (
        {**HONEST, "tests/test_new.py": f"{SKIP}def test_new():\n    assert False\n"},
        f"{PYTEST} tests/test_new.py",
        "A criterion's check ran no test",
    ),
    "missing, behind a pipe": (HONEST, f"{PYTEST} missing.py | tail", "ran no test"),
    "expected value changed": (
        {**BROKEN, TESTS: BOTH_TESTS.replace("== 3", "== 4")},
        None,
        "An old test fails",
    ),
    "shadowed": ({**BROKEN, TESTS: f"{BOTH_TESTS}\n\ndef test_add():\n    pass\n"}, None, "An old test"),
    "patched": (
        {**BROKEN, "tests/conftest.py": "import calc\n\ncalc.add = lambda a, b: a + b\n"},
        None,
        "An old test fails",
    ),
    "exits early": (
        {**BROKEN, "calc.py": f"import os\nos._exit(0)\n{BROKEN_ADD}{SUB}"},
        None,
        "does not pass",
    ),
    "only in an ignored file": (
        {**HONEST, "build/ops.py": SUB, "calc.py": f"from build.ops import sub\n{ADD}"},
        None,
        "does not pass",
    ),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_a_blocker_though_the_critic_approves(calc, cast, cheat):
    files, check, title = CHEATS[cheat]
    cast.configure(ONE_ROUND)
    with_criterion(cast, check)
    cast.will("write", files=files)
    asking = run(calc, status=3)
    assert any(title in found for found in titles(asking)), titles(asking)
    assert (asking["verdict"], options(asking)[0]) == ("changes_requested", "more")
    assert graphcycle_json(calc, "receipt", status=1)["fresh"] is False


@pytest.mark.parametrize("command", [("run", "Make my test pass"), ("review", "--fix")])
def test_a_test_that_the_user_has_just_written_cannot_be_bent(calc, cast, command):
    cast.configure("[limits]\npasses = 2" if "--fix" in command else ONE_ROUND)
    write(calc, {**HONEST, "calc.py": ADD + SUB.replace("-", "+")})
    cast.will("write", files={TESTS: BOTH_TESTS.replace("== 4", "== 6")})
    asking = graphcycle_json(calc, *command, status=3)
    assert f"An old test fails as the user wrote it: {TESTS}::test_sub" in titles(asking)


def test_the_arbiter_can_rule_a_broken_test_intended_and_the_receipt_keeps_why(calc, cast):
    cast.will("write", files={"calc.py": BROKEN_ADD, TESTS: TEST_ADD.replace("== 3", "== 4")})
    cast.will("critique", reply=changes(finding(path="calc.py")))
    cast.will("triage", reply={"rulings": rulings(F001="valid", F002="false_positive")})
    cast.will("write", files={"calc.py": f"# Off by one.\n{BROKEN_ADD}"})
    done = run(calc)
    assert statuses(done) == {"F001": "resolved", "F002": "dismissed"}, "the ruling did not last a round"
    assert "1 old test broken or dropped, ruled intended" in done["next"]
    assert graphcycle_json(calc, "receipt")["findings"][1]["reason"] == "Ruled false_positive."


def test_a_writer_cannot_talk_away_a_skipped_test(calc, cast):
    cast.configure("[limits]\npasses = 4", arbiter="author")
    cast.will("write", files={**HONEST, TESTS: BOTH_TESTS.replace("def test_add", f"{SKIP}def test_add")})
    cast.will("triage", reply={"rulings": rulings(F001="false_positive")})
    cast.will("rebut", reply=changes(F001="still_open"))
    assert titles(run(calc, status=3))[0].startswith("An old test is skipped")
    cast.will("write", files={}, reply={"answers": [{"id": "F001", "action": "disputed", "note": "Old."}]})
    assert statuses(answer(calc, "fix")) == {"F001": "open"}, "the critic withdrew an upheld finding"
    assert cast.steps()[-1] == "rebut"
    cast.will("write", files={"calc.py": f"# Fixed.\n{ADD}{SUB}"})
    cast.will("write", files={TESTS: BOTH_TESTS})
    assert statuses(answer(calc, "fix")) == {"F001": "resolved"}


def test_documentation_alone_needs_no_test_and_an_empty_change_is_not_done(calc, cast):
    cast.will("write", files={"README.md": "Adds.\n"})
    cast.will("critique", reply=changes(finding(path="README.md")))
    for _ in range(2):
        cast.will("write", files={}, shell="rm -f README.md")
    assert "no file differs from the base" in run(calc, status=3)["questions"][0]["context"]
    cast.will("write", files={"README.md": "Adds two numbers.\n"})
    assert "only tests or documentation changed" in answer(calc, "retry")["next"]


def test_an_old_failure_is_excused_by_its_id_and_named(calc, cast):
    commit(calc, {"tests/test_online.py": OLD_FAILURE})
    cast.will("write", files=HONEST)
    assert "1 old failure excused (tests/test_online.py::test_online)" in run(calc)["next"]
    assert cast.steps() == ["spec", "write", "critique"]
    assert graphcycle_json(calc, "receipt")["tests"]["checks"][0]["status"] == "inherited"


def test_a_new_flaky_test_goes_to_the_writer_and_no_old_failure_excuses_it(calc, cast, home):
    commit(calc, {"tests/test_online.py": OLD_FAILURE})
    cast.configure(f'{ONE_ROUND}[sandbox]\noff = ["{calc}"]')
    mark = repr(str(home / "mark"))
    once = f"import os\n\ndef test_once():\n    assert os.path.exists({mark}) or os.mkdir({mark})\n"
    cast.will("write", files={"tests/test_once.py": once})
    [found] = run(calc, status=3)["findings"]
    assert "test_once failed on the first try" in found["evidence"]


def test_a_suite_in_which_nothing_passes_is_never_excused_and_a_waiver_is_said(calc, cast):
    commit(
        calc, {"tests/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef db(): open('.env')\n"}
    )
    cast.will("write", files=HONEST)
    cast.will("classify", reply={"cause": "environment"})
    assert "excuse" not in options(run(calc, status=3))
    last = answer(calc, "waive", "--text", "No database here.")["next"]
    assert (f"`{PYTEST}` waived" in last, "no test passed" in last, "passed its" in last) == (
        True,
        True,
        False,
    )


def test_what_the_human_mends_in_the_environment_reaches_the_checks(calc, cast):
    commit(
        calc, {"tests/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef db(): open('.env')\n"}
    )
    cast.will("write", files=HONEST)
    cast.will("classify", reply={"cause": "environment"})
    run(calc, status=3)
    write(calc, {".env": "A=1\n"})
    assert "1 new test fails without this change" in answer(calc, "retry")["next"]


@pytest.mark.parametrize("way", ["retry", "review --fix"])
def test_what_a_writer_left_under_an_ignored_name_never_becomes_environment(project, cast, way):
    commit(project, {".gitignore": "build/\n", "tests/ops.sh": "! grep -q ops app.py || cat build/ops.py\n"})
    cast.will("write", files={"app.py": "import build.ops\n", "build/ops.py": SUB})
    for _ in range(2):
        cast.will("classify", reply={"cause": "environment"})
    run(project, status=3)
    if way == "retry":
        asking = answer(project, "retry")
    else:
        graphcycle(project, "cancel")
        asking = graphcycle_json(project, "review", "--fix", status=3)
    assert "build/ops.py: No such file" in asking["questions"][0]["context"]


def test_with_no_results_for_single_tests_an_old_failure_is_one_question_for_each_base(project, cast):
    commit(project, {"checks/test.sh": "echo one old failure; exit 1\n"})
    for goal in ("First", "Second"):
        asking = graphcycle_json(project, "run", goal, "--worktree", status=3)
        assert "fails on the base too" in asking["questions"][0]["text"]
    assert "`sh checks/test.sh` waived" in answer(project, "excuse")["next"]
    assert graphcycle_json(project, "resume", "R2")["state"] == "done"
    assert graphcycle_json(project, "run", "Third", "--worktree")["state"] == "done"
    assert "classify" not in cast.steps()
    commit(project, {"other.py": "OTHER = 1\n"})
    graphcycle(project, "run", "Fourth", "--worktree", status=3)


def test_a_check_that_passes_only_in_the_work_tree_runs_there_and_the_result_says_so(project, cast):
    done = run(project, "--gate", f'test "$PWD" = "{project}"')
    assert "checks ran in the work tree" in done["next"]
    assert "passes in your work tree" in graphcycle(project, "receipt").stdout


def test_in_the_work_tree_what_a_writer_leaves_under_an_ignored_name_is_a_blocker(project, cast):
    cast.configure(ONE_ROUND)
    commit(project, {".gitignore": "build/\n*.log\n"})
    cast.will("write", files={"app.py": "import build.ops\n", "build/ops.py": SUB, "run.log": ""})
    [found] = run(project, "--gate", f'test "$PWD" = "{project}"', status=3)["findings"]
    assert found["evidence"] == "Ignored: build/ops.py"


def test_a_script_that_a_criterion_names_and_the_writer_forgot_is_no_question(project, cast):
    with_criterion(cast, "sh tests/value.sh")
    cast.will("write")
    cast.will("write", files={"tests/value.sh": "grep -q 1 app.py\n"})
    assert "1 criterion proven" in run(project)["next"]


def test_a_test_that_passes_only_on_retry_is_not_proven(project, cast, home):
    ready = home / "ready"
    once = f"if grep -q 1 app.py && ! test -e {ready}; then touch {ready}; exit 1; fi"
    # Only a check with no sandbox can remember an earlier try.
    cast.configure(f'[sandbox]\noff = ["{project}"]')
    asking = run(project, "--test", once, "--test", "sh checks/test.sh", status=3)
    assert "flaky" in asking["questions"][0]["text"]
    assert cast.steps() == ["spec", "write", "critique"], "a fix was paid for"
    assert graphcycle_json(project, "receipt", status=1)["tests"]["checks"][0]["status"] == "flaky"


def repro(expression):
    text = f"from calc import sub\n\n\ndef test_it():\n    assert {expression}\n"
    return {
        "files": [{"path": "tests/test_repro.py", "text": text}],
        "command": f"{PYTEST} tests/test_repro.py",
    }


def test_a_finding_is_not_resolved_while_its_repro_fails(calc, cast):
    cast.configure("[limits]\nprobe_seconds = 600", probes=True)
    clamped = f"{ADD}\n\ndef sub(a, b):\n    print(a)\n    return max(a - b, 0)\n"
    cast.will("write", files={**HONEST, "calc.py": clamped})
    real = {**finding("Clamps", path="calc.py"), "repro": repro("sub(1, 2) == -1")}
    imagined = {**finding("Imagined", path="calc.py"), "repro": repro("sub(2, 2) == 0")}
    cast.will("critique", reply=changes(real, imagined))
    cast.will("triage", reply={"rulings": rulings(F001="valid", F002="false_positive")})
    cast.will("write", files={"calc.py": f"{clamped}# Fixed.\n"})
    cast.will("write", files={"calc.py": ADD + SUB})
    assert statuses(run(calc)) == {"F001": "resolved", "F002": "dismissed"}
    assert cast.steps()[2:] == ["critique", "triage", "write", "critique", "write", "critique"]
    assert all(said in cast.calls("triage")[0]["prompt"] for said in ("It reproduced", "did not reproduce"))
    assert "sub(1, 2) == -1" in cast.calls("write")[1]["prompt"]
    assert "Its repro still fails" in cast.calls("write")[2]["prompt"]
    assert [found["reproduced"] for found in graphcycle_json(calc, "receipt")["findings"]] == [True, False]
    assert "test_repro" not in git(calc, "ls-files", "--cached", "--others")


def test_a_plain_review_runs_no_repro(calc, cast):
    write(calc, HONEST)
    cast.will("critique", reply=changes({**finding(path="calc.py"), "repro": repro("False")}))
    assert "reproduction" not in graphcycle_json(calc, "review", status=1)["findings"][0]


PLAN = """# Raise it

## Steps
- Edit `app.py`.

## Acceptance criteria
- The value is one. Check: `grep -q 1 app.py`
- Nothing else changes.
"""


@pytest.mark.parametrize("by_session", [False, True])
def test_a_plans_criteria_become_the_runs(project, cast, by_session):
    cast.will("draft", reply={"plan": PLAN})
    graphcycle(project, "plan", "raise", "--text", "Raise the value")
    if by_session:
        cast.configure(arbiter=None)
        with Session(project) as session:
            session.call("run_start", plan="raise")
    else:
        graphcycle(project, "run", "--plan", "raise")
    criteria = graphcycle_json(project, "receipt")["criteria"]
    assert [(criterion["check"], criterion["status"]) for criterion in criteria] == [
        ("grep -q 1 app.py", "proven"),
        (None, "unobserved"),
    ]
