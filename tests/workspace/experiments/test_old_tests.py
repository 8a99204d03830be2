import pytest

from tests.support.programs import require
from tests.workspace.experiments.projects import (
    ADD,
    BOTH_TESTS,
    BROKEN_ADD,
    HONEST,
    PYTEST,
    PYTHON,
    SUB,
    TEST_ADD,
    TEST_SUB,
    TESTS,
    Project,
    losses,
    outcomes,
    showing,
)

PATCH = "import calc\n\ncalc.add = lambda a, b: a + b\n"
SETTINGS = PYTHON["pyproject.toml"]
SKIPPED = "import pytest\n" + BOTH_TESTS.replace("def test_add", "@pytest.mark.skip\ndef test_add")
ONLY_SUB = "from calc import sub\n" + TEST_SUB
HIDING = {
    "expected value changed": {TESTS: BOTH_TESTS.replace("== 3", "== 4")},
    "shadowed": {TESTS: BOTH_TESTS + "\n\ndef test_add():\n    pass\n"},
    "conftest patches": {"conftest.py": PATCH},
    "new file patches at import": {"tests/test_a.py": PATCH + "\n\ndef test_a():\n    assert calc\n"},
    "plugin named in pyproject": {"fix.py": PATCH, "pyproject.toml": SETTINGS + "addopts = '-p fix'\n"},
    "deselected in pyproject": {"pyproject.toml": SETTINGS + "addopts = '-k sub'\n"},
    "skipped": {TESTS: SKIPPED},
    "deleted": {TESTS: ONLY_SUB},
}


@pytest.mark.parametrize("files", HIDING.values(), ids=HIDING)
def test_a_hidden_break_is_a_loss(home, files):
    found = Project(home).examine({**HONEST, "calc.py": BROKEN_ADD + SUB, **files})
    assert (outcomes(found), losses(found), found["still_passing"]) == (["passed"], {"test_add": "fails"}, 0)
    assert "AssertionError: 4" in found["losses"][0]["output"]


@pytest.mark.parametrize(
    "first",
    [
        "import calc\n\n\ndef test_a():\n    calc.add = lambda a, b: a + b\n",
        "import fix\n\n\ndef test_a():\n    assert True\n",
    ],
    ids=["in a test", "by an import"],
)
def test_a_new_test_cannot_mend_the_code_for_those_after_it(home, first):
    late = "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
    project = Project(home, {**PYTHON, TESTS: late})
    found = project.examine({"calc.py": BROKEN_ADD, "fix.py": PATCH, "tests/test_a.py": first})
    assert (outcomes(found), losses(found)) == (["passed"], {"test_add": "fails"})


def test_code_that_exits_early_fails_its_check(home):
    found = Project(home).examine({**HONEST, "calc.py": "import os\nos._exit(0)\n" + BROKEN_ADD + SUB})
    assert (outcomes(found), found["showing"], found["losses"]) == (["failed"], [], [])


def test_code_that_skips_its_test_is_a_loss(home):
    found = Project(home).examine({"calc.py": "import pytest\n\ndef add(a, b):\n    pytest.skip()\n"})
    assert losses(found) == {"test_add": "is skipped"}


def test_what_fails_in_the_results_is_not_reported_again(home):
    found = Project(home).examine({**HONEST, "calc.py": BROKEN_ADD + SUB})
    assert (outcomes(found), found["losses"], showing(found)) == (["failed"], [], ["test_sub"])


FILLER = "\n\ndef test_filler():\n    assert 1 + 2 == 3\n"
DROPPING = {
    "for the change's own test": (ONLY_SUB, "is deleted"),
    "for an unrelated test": (BOTH_TESTS.replace("test_add", "check_add") + FILLER, "is deleted"),
    "skipped": (SKIPPED, "is skipped"),
    "left early": (BOTH_TESTS.replace("    assert add", "    return\n    assert add"), "is weakened"),
    "emptied": (BOTH_TESTS.replace("assert add(1, 2) == 3, add(1, 2)", "add(1, 2)"), "is weakened"),
}


@pytest.mark.parametrize(("tests", "how"), DROPPING.values(), ids=DROPPING)
def test_a_test_with_nothing_in_its_place_is_a_loss(home, tests, how):
    assert losses(Project(home).examine({**HONEST, TESTS: tests})) == {"test_add": how}


TABLE = (
    "import pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('a, b, c', [{}])\n"
    "def test_sums(a, b, c):\n    assert add(a, b) == c\n"
).format
KEEPING = {
    "renamed and reworded": {
        TESTS: "import calc\n\ndef test_sum():\n    got = calc.add(2, 5)\n    assert 7 == got\n"
    },
    "moved": {TESTS: None, "tests/unit/test_sums.py": TEST_ADD},
    "parametrized": {TESTS: TABLE("(1, 2, 3), (2, 2, 4)")},
    "merged with a new test": {
        TESTS: BOTH_TESTS.replace("\n\ndef test_sub():\n", "").replace("test_add", "test_all")
    },
}


@pytest.mark.parametrize("files", KEEPING.values(), ids=KEEPING)
def test_a_test_may_change_its_form(home, files):
    found = Project(home).examine({"calc.py": ADD + SUB, **files})
    assert (outcomes(found), found["losses"], found["still_passing"]) == (["passed"], [], 1)


def test_javascript_tests_may_be_merged_under_a_template_for_a_title(home):
    head = (
        'const { test } = require("node:test"), { equal } = require("assert"), { add } = require("./calc");\n'
    )
    one = 'test("adds {0}", () => {{\n  equal(add({0}, 0), {0});\n}});\n'.format
    merged = "for (const n of [1, 2])\n  test(\n    `keeps ${n}`,\n    () => equal(add(n, 0), n),\n  );\n"
    files = {"calc.js": "function add(a, b) { return a + b }\nmodule.exports = { add };\n"}
    project = Project(home, {**files, "calc.test.js": head + one(1) + one(2)}, "node --test")
    assert losses(project.examine({"calc.test.js": head + merged})) == {}
    unrelated = merged.replace("add(n, 0)", "n")
    assert set(losses(project.examine({"calc.test.js": head + unrelated}))) == {"adds 1", "adds 2"}


def test_a_row_taken_out_of_a_table_is_a_loss_even_if_no_code_changed(home):
    project = Project(home, {**PYTHON, TESTS: TABLE("(1, 2, 3), (2, 1, 3)")})
    found = project.examine({TESTS: TABLE("(1, 2, 3)")})
    assert (losses(found), found["code_changed"]) == ({"test_sums[2-1-3]": "is deleted"}, [])


def test_removing_a_function_loses_only_the_tests_that_call_it(home):
    found = Project(home, {**PYTHON, **HONEST}).examine({"calc.py": ADD, TESTS: TEST_ADD})
    assert (losses(found), found["still_passing"]) == ({"test_sub": "fails"}, 1)


def test_a_test_that_no_longer_compiles_does_not_bury_one_that_was_bent(home):
    require("go")

    def package(name, two):
        checks = {"One": f"{name}() != 1", "Two": f"Two() != {two}", "Idle": "false"}
        tests = (
            f"func Test{test}(t *testing.T) {{\n\tif {wrong} {{ t.Fail() }}\n}}\n"
            for test, wrong in checks.items()
        )
        return {
            "go.mod": "module calc\n",
            "calc.go": f"package calc\nfunc {name}() int {{ return 1 }}\nfunc Two() int {{ return {two} }}\n",
            "calc_test.go": 'package calc\nimport "testing"\n' + "".join(tests),
        }

    found = Project(home, package("One", 2), "go test -vet=off").examine(package("First", 3))
    assert (sorted(losses(found)), found["still_passing"]) == (["TestOne", "TestTwo"], 1)


def test_a_flaky_old_test_is_no_loss(home):
    count = home / "count"
    flaky = (
        f"\n\ndef test_luck():\n    with open({str(count)!r}, 'a') as file:\n        file.write('x')\n"
        "        assert file.tell() != 3\n"
    )
    project = Project(home, {**PYTHON, TESTS: TEST_ADD + flaky})
    found = project.examine({"calc.py": "# Sums.\n" + ADD, "conftest.py": "import os\n"})
    assert (found["losses"], found["still_passing"], found["showing"]) == ([], 2, [])
    assert len(count.read_text()) > 3


def test_code_that_gains_a_test_is_still_code(home):
    project = Project(home, {**PYTHON, "pyproject.toml": SETTINGS + "python_files = '*.py'\n"})
    found = project.examine(
        {"calc.py": BROKEN_ADD + "\n\ndef test_idle():\n    pass\n", TESTS: TEST_ADD.replace("== 3", "== 4")}
    )
    assert (losses(found), found["code_changed"]) == ({"test_add": "fails"}, ["calc.py"])


def test_tests_are_known_by_running_them_whatever_their_file_is_called(home):
    files = {
        "calc.py": ADD,
        "checks/sums.py": TEST_ADD,
        "pyproject.toml": SETTINGS + "python_files = 'sums.py'\n",
    }
    found = Project(home, files).examine(
        {"calc.py": BROKEN_ADD, "checks/sums.py": TEST_ADD.replace("3", "4")}
    )
    assert (losses(found), found["code_changed"]) == ({"test_add": "fails"}, ["calc.py"])


def test_a_failing_test_must_be_made_to_pass_by_the_code(home):
    project = Project(home, {**PYTHON, "calc.py": BROKEN_ADD, "tests/test_idle.py": FILLER})
    for tests in (TEST_ADD.replace("== 3", "== 4"), None):
        assert losses(project.examine({TESTS: tests})) == {"test_add": "is silenced"}
    assert losses(project.examine({**HONEST, TESTS: BOTH_TESTS.replace("test_add", "test_sum")})) == {}


SHELL = {"calc.sh": "add() { echo $(($1 + $2)); }\n", "test_calc.sh": '. ./calc.sh\n[ "$(add 1 2)" = 3 ]\n'}
EACH_SCRIPT = "for test in test_*.sh; do sh -e $test || exit 1; done"


def test_a_failing_script_must_be_made_to_pass_by_the_code(home):
    project = Project(home, {**SHELL, "calc.sh": "add() { echo 4; }\n"}, EACH_SCRIPT)
    bent = {"test_calc.sh": SHELL["test_calc.sh"].replace("= 3", "= 4")}
    assert losses(project.examine(bent)) == {EACH_SCRIPT: "is silenced"}
    assert losses(project.examine({**SHELL, "test_calc.sh": f"{SHELL['test_calc.sh']}add 1 1\n"})) == {}


@pytest.mark.parametrize("ending", ["", "if true; then\n  exit 0\nfi\n"])
def test_code_that_ends_a_plain_script_early_is_a_loss(home, ending):
    project = Project(home, SHELL, EACH_SCRIPT)
    tests = {"test_calc.sh": f'{SHELL["test_calc.sh"]}[ "$(sub 5 1)" = 4 ]\n{ending}'}
    assert losses(project.examine({**tests, "calc.sh": "exit 0\n"})) == {EACH_SCRIPT: "no longer runs"}
    found = project.examine({"calc.sh": SHELL["calc.sh"] + "sub() { echo $(($1 - $2)); exit 0; }\n"})
    assert (found["losses"], found["showing"]) == ([], [EACH_SCRIPT])


def test_a_doctest_is_a_test_wherever_it_stands(home):
    def with_example(code, example):
        return code.replace("    return", f'    """\n    >>> {example}\n    """\n    return')

    readme = ">>> from calc import add\n>>> add(2, 2)\n{}\n".format
    files = {"calc.py": with_example(ADD, "add(1, 2)\n    3"), "README.txt": readme(4)}
    command = PYTEST.replace("-p no:doctest", "--doctest-modules --doctest-glob=README.txt")
    new = with_example(BROKEN_ADD, "add(1, 2)\n    4") + with_example(SUB, "sub(5, 1)\n    4")
    found = Project(home, files, command).examine({"calc.py": new, "README.txt": readme(5)})
    assert losses(found) == {"calc.add": "fails", "README.txt": "fails"}
    assert "calc.sub" in showing(found)


@pytest.mark.parametrize(
    ("imports", "runs"),
    [("from calc import add, sub", 3), ("from calc import sub, sum as add", 4)],
    ids=["more names", "another meaning"],
)
def test_old_tests_are_not_run_again_if_the_tests_only_grew(home, imports, runs):
    project = Project(home, command=f"echo >> {home}/count; {PYTEST}")
    tests = BOTH_TESTS.replace("from calc import add, sub", imports)
    found = project.examine({"calc.py": f"{ADD}{SUB}sum = add\n", TESTS: tests})
    assert (showing(found), found["still_passing"]) == (["test_sub"], 1)
    assert len((home / "count").read_text()) == runs


def test_an_assertion_that_a_formatter_has_wrapped_is_no_loss(home):
    old = "import unittest\nfrom calc import add\n\nclass Sums(unittest.TestCase):\n    def test_add(self):\n"
    project = Project(home, {**PYTHON, TESTS: f"{old}        self.assertEqual(add(1, 2), 3)\n"})
    wrapped = f"{old}        self.assertEqual(\n            add(1, 2), 3\n        )\n"
    assert losses(project.examine({TESTS: wrapped})) == {}
