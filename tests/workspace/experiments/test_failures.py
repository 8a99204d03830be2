import shutil

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace import experiments
from graphcycle.workspace.experiments import failures, records
from graphcycle.workspace.trial import survey
from tests.support.programs import require
from tests.support.repos import commit, git
from tests.workspace.experiments.projects import (
    ADD,
    HONEST,
    PYTEST,
    PYTHON,
    SUB,
    Project,
    outcomes,
    showing,
)

OLD = "tests/test_old.py"
OFFLINE = {
    **PYTHON,
    OLD: "import os\n\ndef test_net():\n    raise OSError(f'no route from port {os.urandom(8).hex()}')\n",
}


def excuses(found):
    return [result.get("excused") for result in found["results"]]


def test_an_old_failure_is_excused_by_id_but_never_for_a_criterion(home):
    project = Project(home, OFFLINE, f"{PYTEST} -x")
    before = project.baseline()
    assert (outcomes(before), before["in_place"]) == (["failed"], None)
    found = project.examine(HONEST, f"{PYTEST} {OLD}")
    assert (excuses(found), showing(found)) == ([[f"{OLD}::test_net"], None], ["test_sub"])


UNEXCUSED = {
    "a new failure behind it": (
        OFFLINE,
        f"{PYTEST} -x",
        {"tests/test_z.py": "def test_z():\n    assert 0\n"},
    ),
    "nothing passed": (
        {**PYTHON, "conftest.py": "def pytest_runtest_setup():\n    open('.env')\n"},
        PYTEST,
        {},
    ),
    "another step fails": (OFFLINE, f"{PYTEST} && test ! -f late.txt", {"late.txt": ""}),
    "the tool is missing": (PYTHON, "no-such-runner", {}),
    "it fails worse": (
        {
            **PYTHON,
            "wait.py": "S = 5\n",
            OLD: "from wait import S\n\ndef test_wait():\n    assert S == 30, S\n",
        },
        PYTEST,
        {"wait.py": "S = 900\n"},
    ),
}


@pytest.mark.parametrize(("base", "command", "files"), UNEXCUSED.values(), ids=UNEXCUSED)
def test_a_failure_is_not_excused(home, base, command, files):
    found = Project(home, base, command).examine({"calc.py": ADD + SUB, **files})
    assert (excuses(found), "passed" in outcomes(found)) == ([None], False)


def test_a_failure_that_does_not_come_again_is_flaky(home):
    once = f"import os\n\ndef test_once():\n    os.makedirs({str(home / 'ran')!r} + '/a', exist_ok=True)\n"
    once += f"    assert os.path.exists({str(home / 'b')!r}) or os.mkdir({str(home / 'b')!r})\n"
    [result] = Project(home).examine({"tests/test_once.py": once})["results"]
    assert (result["outcome"], result["flaky"], result["mendable"]) == ("passed", True, True)
    assert "test_once failed on the first try" in result["output"]


@pytest.mark.parametrize(("unlucky", "excuse"), [((2, 6), [f"{OLD}::test_luck"]), ((2,), None)])
def test_an_old_flaky_test_is_excused_only_if_the_base_shows_it_so(home, monkeypatch, unlucky, excuse):
    monkeypatch.setattr(failures, "TRIES_ON_THE_BASE", 2)
    count = f"open({str(home / 'count')!r}, 'a')"
    luck = f"def test_luck():\n    with {count} as file:\n        file.write('x')\n"
    project = Project(home, {**PYTHON, OLD: f"{luck}        assert file.tell() not in {unlucky}\n"})
    [result] = project.examine({"README.md": "Adds.\n"})["results"]
    assert (result["flaky"], result.get("excused"), "mendable" in result) == (True, excuse, False)


def test_what_cannot_finish_is_the_writers_to_mend_only_if_the_change_is_its_cause(home):
    project = Project(home, {"calc.sh": "true\n"}, "sh calc.sh")
    project.baseline()
    project.lab = project.lab._replace(timeout=3)
    for code, outcome in (("tru\n", "missing"), ("sleep 60\n", "timeout")):
        found = project.examine({"calc.sh": code}, "sh never_written.sh", "no-such-runner")
        assert outcomes(found) == [outcome, "missing", "missing"]
        assert ["mendable" in result for result in found["results"]] == [True, True, False]


def test_a_failure_that_depends_on_order_is_real(home):
    spoiler = "import calc\n\ndef test_a():\n    calc.add.__code__ = (lambda a, b: 0).__code__\n"
    [result] = Project(home).examine({"tests/test_a.py": spoiler})["results"]
    assert (result["outcome"], result["flaky"]) == ("failed", False)


def test_code_that_only_an_ignored_file_holds_fails(home):
    project = Project(home, {**PYTHON, ".gitignore": "build/\n"})
    files = {**HONEST, "build/ops.py": SUB, "calc.py": "from build.ops import sub\n" + ADD}
    found = project.examine(files)
    assert (outcomes(found), excuses(found)) == (["failed"], [None])


def test_large_data_that_changed_is_named_where_a_check_misses_it(home, monkeypatch):
    monkeypatch.setattr(survey, "LARGEST_FILE", 1)
    project = Project(home, {".gitignore": "data"}, ignored={"data": "as it was"})
    (project.root / "data").write_text("changed")
    [result], _ = experiments.run_gate(project.lab, project.base, ["cat data"])
    assert (result["outcome"], "data is left out" in result["output"]) == ("failed", True)


def needs_its_place(home):
    return {
        **PYTHON,
        OLD: f"import os\n\ndef test_here():\n    assert os.getcwd() == {str(home / 'my project')!r}\n",
    }


def test_a_base_that_passes_only_where_the_user_has_it_is_checked_there(home):
    project = Project(home, needs_its_place(home))
    before = project.baseline()
    assert (outcomes(before), "passes in your work tree" in before["in_place"]) == (["passed"], True)
    project.lab = project.lab._replace(in_place=True)
    found = project.examine(HONEST)
    assert (outcomes(found), showing(found), found["losses"]) == (["passed"], ["test_sub"], [])
    with pytest.raises(Refused, match="just changed"):
        experiments.run_gate(project.lab, project.base, ["true"])


def test_a_fault_of_the_copy_is_never_excused(home):
    found = Project(home, needs_its_place(home)).examine(HONEST)
    assert excuses(found) == [None]
    assert "passes in the work tree" in found["results"][0]["output"]


def test_the_baseline_is_run_once_and_again_if_its_record_is_lost(home, monkeypatch):
    count = home / "count"
    project = Project(home, command=f"echo >> '{count}'")
    assert project.baseline() == project.baseline()
    [record] = project.lab.records.iterdir()
    record.write_text('{"result"')
    project.baseline()
    shutil.rmtree(project.lab.records)
    project.baseline()
    assert count.read_text() == "\n" * 3
    monkeypatch.setattr(records, "MOST_RECORDS", 2)
    experiments.baseline(project.lab, project.base, [":", ": :", "true"])
    assert len(list(project.lab.records.iterdir())) == 2


def test_the_gate_names_what_it_altered_and_leaves_the_users_files_alone(home):
    project = Project(home)
    results, altered = experiments.run_gate(project.lab, project.base, ["echo >> calc.py", "false"])
    assert ([result["outcome"] for result in results], altered) == (["passed", "failed"], ["calc.py"])
    project.commands = ["echo >> calc.py"]
    assert project.examine(HONEST)["changed"] == ["calc.py"]
    assert git(project.root, "status", "--porcelain") == ""


def test_a_repro_runs_confined_on_the_tree_with_its_files(home):
    require("bwrap")
    project = Project(home)
    files = {"new/repro.py": "import calc\nassert calc.sub(2, 1) == 1\n"}
    command = f"touch '{home}/escaped'; python -m new.repro"
    trees = (project.base, project.change(HONEST))
    assert [
        experiments.reproduce(project.lab, tree, files, command)["outcome"] == "passed" for tree in trees
    ] == [False, True]
    assert not (home / "escaped").exists()
    assert not (project.root / "new").exists()


def test_a_repro_stays_inside_the_tree(home):
    project = Project(home)
    (project.root / "link").symlink_to(home)
    commit(project.root, {})
    tree = project.change({})
    for path in ("../a", "a/../../a", f"{home}/a", "link/a", "link", ".git/config", "", "calc.py/a", "tests"):
        with pytest.raises(Refused, match="repro's file"):
            experiments.reproduce(project.lab, tree, {path: "x"}, "true")
    assert not (home / "a").exists()
