import threading

import pytest

from graphcycle.workspace import experiments
from graphcycle.workspace.experiments import probing
from tests.workspace.experiments.projects import (
    ADD,
    BOTH_TESTS,
    HONEST,
    PYTEST,
    PYTHON,
    SUB,
    TEST_ADD,
    TESTS,
    Project,
    outcomes,
    showing,
)

MORE = "def test_1(): pass\ndef test_2(): pass\ndef test_3(): pass\n"
"""These make the other tests a small part of the suite."""


def test_an_honest_change_is_shown_and_leaves_other_files_of_tests_at_one_run(home, slow_suite):
    count = home / "count"
    slow = f"def test_slow():\n    open({str(count)!r}, 'a').write('x')\n" + MORE
    project = Project(home, {**PYTHON, "tests/test_slow.py": slow})
    assert outcomes(project.baseline()) == ["passed"]
    new, old = f"{PYTEST} {TESTS}::test_sub", f"{PYTEST} {TESTS}::test_add"
    found = project.examine({**HONEST, "README.md": "Subtracts.\n"}, new, old, PYTEST)
    assert outcomes(found) == ["passed"] * 3
    assert (found["showing"], found["showing_count"]) == ([f"{TESTS}::test_sub"], 1)
    assert (found["losses"], found["still_passing"], found["code_changed"]) == ([], 5, ["calc.py"])
    assert found["criteria"] == {new: "proven", old: "held", PYTEST: "proven"}
    assert (found["per_test"], count.read_text()) == (True, "xx")


NOTHING = {
    "no test": TEST_ADD,
    "a test that only imports it": BOTH_TESTS.replace("sub(5, 1)", "add(2, 2)"),
    "a test born skipped": "import pytest\n"
    + BOTH_TESTS.replace("def test_sub", "@pytest.mark.skip\ndef test_sub"),
}


@pytest.mark.parametrize("tests", NOTHING.values(), ids=NOTHING)
def test_nothing_shows_a_change(home, tests):
    found = Project(home).examine({**HONEST, TESTS: tests})
    assert (outcomes(found), found["showing"], found["code_changed"]) == (["passed"], [], ["calc.py"])


def test_a_test_that_fails_only_for_want_of_its_neighbours_shows_nothing(home, slow_suite):
    project = Project(home, {**PYTHON, "tests/test_a.py": "import calc\ncalc.seen = 1\n\n\n" + MORE})
    leaning = "import calc\n\ndef test_z():\n    assert calc.seen\n"
    found = project.examine({"calc.py": ADD + SUB, "tests/test_z.py": leaning})
    assert (outcomes(found), found["showing"]) == (["passed"], [])


def test_a_new_row_of_data_shows_a_fix(home):
    reader = (
        "import calc\n\ndef test_rows():\n    for row in open('tests/rows.txt'):\n        assert eval(row)\n"
    )
    project = Project(
        home, {**PYTHON, "tests/test_rows.py": reader, "tests/rows.txt": "calc.add(1, 1) == 2\n"}
    )
    found = project.examine({"calc.py": ADD + SUB, "tests/rows.txt": "calc.add(1, 1) == 2\ncalc.sub(2, 1)\n"})
    assert (showing(found), found["losses"]) == (["test_rows"], [])


def test_an_old_failure_that_is_fixed_shows_the_fix(home):
    project = Project(home, {**PYTHON, "calc.py": ADD.replace("+", "-")})
    assert showing(project.examine({"calc.py": ADD})) == ["test_add"]


def test_a_criterion_that_runs_no_test_says_so(home):
    criteria = (f"{PYTEST} missing.py | tail", f"{PYTEST} -k test_sub")
    found = Project(home).examine({**HONEST, TESTS: NOTHING["a test born skipped"]}, *criteria)
    assert found["criteria"] == dict.fromkeys(criteria, "ran no test")


def test_a_criterion_is_not_proven_by_the_absence_of_its_own_script(home):
    project = Project(home, {"calc.py": ADD, "Makefile": "all:\n"}, "true")
    files = {
        "calc.py": ADD + SUB,
        "idle.py": "import calc\n",
        "real.py": "from calc import sub\nassert sub(2, 1) == 1\n",
        "tool.py": "print('ready')\n",
        "behind.sh": "true\n",
        "Makefile": "all:\nverify:\n\tsh behind.sh\n",
        "README.md": "Subtracts.\n",
    }
    wanted = {
        "python idle.py": "held",
        "python -m idle": "held",
        "make verify": "held",
        "python real.py": "proven",
        "python tool.py | grep ready": "proven",
        "grep -q Subtracts README.md": "proven",
        "python -c 'from calc import add'": "held",
    }
    found = project.examine(files, *wanted, "false")
    assert (found["criteria"], outcomes(found)[-1]) == (wanted, "failed")


def test_probes_find_the_line_that_no_test_pins_and_outlast_a_hang(home, monkeypatch):
    monkeypatch.setattr(probing, "SPARE_SECONDS", 1.0)
    script = "import calc\nassert calc.add(1, 2) == 3\n"
    project = Project(home, {"calc.py": ADD, "check.py": script}, "python check.py")
    sub = "\n\ndef sub(a, b):\n    print(a)\n    while b:\n        a -= 1\n        b -= 1\n    return a\n"
    found = project.examine({"calc.py": ADD + sub, "check.py": script + "assert calc.sub(5, 1) == 4\n"})
    asked = (project.lab, project.base, project.tree, project.commands, [])
    probed = experiments.probe(*asked, found)
    assert (probed["unpinned"], probed["untried"]) == ([{"path": "calc.py", "line": 6}], 0)

    stop = threading.Event()
    stop.set()
    for idle in (experiments.probe(*asked, found, stop), experiments.probe(*asked, {**found, "showing": []})):
        assert (idle["tried"], idle["unpinned"]) == (0, [])
        assert idle["untried"] >= probed["tried"]


def test_probes_rerun_only_the_tests_that_show_the_change(home):
    count = home / "count"
    project = Project(
        home,
        {**PYTHON, "tests/test_slow.py": f"def test_slow():\n    open({str(count)!r}, 'a').write('x')\n"},
    )
    found = project.examine({**HONEST, TESTS: BOTH_TESTS.replace("assert sub(5, 1) == 4", "sub(5, 1)")})
    runs = count.read_text()
    probed = experiments.probe(project.lab, project.base, project.tree, project.commands, [], found)
    assert (probed["unpinned"], count.read_text()) == ([{"path": "calc.py", "line": 6}], runs)
