"""Runs that begin with work which the user already has."""

from pathlib import Path

import pytest

from tests.runs.helpers import run
from tests.support.cast import changes, finding, rulings, statuses, write_tested
from tests.support.in_process import Session
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write

pytestmark = pytest.mark.in_process


def committed(root):
    return set(git(root, "diff", "--name-only", "main", "HEAD", "--", ":!tests").split())


def test_a_run_leaves_unrelated_untracked_files_alone(project, cast):
    write(project, {"NOTES.txt": "Mine\n", "scratch.py": "print(1)\n", "helper.py": "HELP = 1\n"})
    cast.will("write", files={"app.py": "import helper\n"})
    done = run(project, "--gate", "test ! -e NOTES.txt")
    assert "NOTES.txt" in done["remarks"][0]
    assert committed(project) == {"app.py", "helper.py"}
    assert git(project, "status", "--porcelain") == "?? NOTES.txt\n?? scratch.py"
    write(project, {"NOTES.txt": "More\n"})
    graphcycle(project, "receipt")
    graphcycle(project, "review")
    assert "+print(1)" in cast.calls("critique")[1]["prompt"], (
        "a later review missed a file that was left alone"
    )


def test_a_run_builds_on_edits_and_the_new_files_that_they_need(project, cast):
    mine = {"other.py": "OTHER = subtract(2)\n", "sums.py": "def subtract(a): ...\n", "scratch.py": "x = 1\n"}
    write(project, mine)
    cast.will("spec", reply={"scope": ["app.py"]})
    cast.will("write", reply={"summary": "The lock file is not updated."})
    done = run(project)
    assert (done["findings"], done["remarks"][0]) == ([], "It includes your uncommitted other.py, sums.py.")
    assert done["writer_says"] == "The lock file is not updated."
    assert committed(project) == {"app.py", "other.py", "sums.py"}
    assert "+OTHER = subtract(2)" in cast.calls("critique")[0]["prompt"]


def test_a_run_starts_from_the_base_that_is_named(project, cast):
    git(project, "switch", "-qc", "release")
    tip = commit(project, {"other.py": "RELEASED = 1\n"})
    git(project, "switch", "-q", "main")
    done = run(project, "--base", "release")
    assert git(project, "rev-parse", f"{done['branch']}^") == tip
    assert "RELEASED" not in cast.calls("critique")[0]["prompt"]
    assert "no branch 'nowhere'" in graphcycle(project, "run", "x", "--base", "nowhere", status=2).stderr


def test_if_nothing_is_wrong_with_a_change_nothing_is_written(project, cast):
    write_tested(project, {"app.py": "VALUE = 1\n"})
    write(project, {"NOTES.txt": "Mine\n"})
    before = [git(project, *ask) for ask in (["status", "--porcelain"], ["branch", "-v"])]
    done = graphcycle_json(project, "review", "--fix")
    assert (done["state"], cast.steps()) == ("done", ["critique"])
    assert [git(project, *ask) for ask in (["status", "--porcelain"], ["branch", "-v"])] == before
    assert "the tests fail without this change" in graphcycle_json(project, "receipt")["shown"]
    graphcycle(project, "ship", "--local")
    assert (git(project, "show", "main:app.py"), git(project, "status", "--porcelain")) == (
        "VALUE = 1",
        "?? NOTES.txt",
    )


def test_a_fix_goes_on_a_branch_after_a_commit_of_the_users_own_work(project, cast):
    write(project, {"app.py": "VALUE = 7\n"})
    with Session(project) as session:
        done = session.call("critique", fix=True)
    assert [found["title"] for found in done["findings"]] == ["No test shows this change"]
    assert cast.steps() == ["critique", "triage", "write", "critique"]
    assert (done["state"], done["branch"]) == ("done", "graph/my-change")
    assert [git(project, "show", f"{at}:app.py") for at in ("main", "HEAD^", "HEAD")] == [
        "VALUE = 0",
        "VALUE = 7",
        "VALUE = 1",
    ]
    graphcycle(project, "receipt", "--commit", "HEAD")


def test_a_branch_that_fails_the_gate_is_mended_where_it_is(project, cast):
    git(project, "switch", "-qc", "topic")
    commit(project, {"app.py": "BROKEN\n"})
    git(project, "switch", "-q", "main")
    assert "no change here" in graphcycle(project, "review", "--fix", status=2).stderr
    done = graphcycle_json(project, "review", "--fix", "--branch", "topic")
    assert (done["branch"], cast.steps()) == ("topic", ["write", "critique"])
    assert Path(done["worktree"], "app.py").read_text() == "VALUE = 1\n"
    assert git(project, "branch", "--show-current") == "main"


def test_a_stray_file_does_not_take_the_place_of_a_branchs_commits(project, cast):
    git(project, "switch", "-qc", "topic")
    write_tested(project, {"app.py": "VALUE = 7\n"})
    commit(project, {})
    write(project, {"scratch.py": "print(1)\n"})
    graphcycle(project, "review", "--fix")
    assert "+VALUE = 7" in cast.calls("critique")[0]["prompt"]


def test_an_earlier_reviews_findings_are_fixed_with_no_second_look_first(project, cast):
    write_tested(project, {"app.py": "VALUE = 7\n"})
    cast.will("critique", reply=changes(finding()))
    assert "review --fix --again" in graphcycle_json(project, "review", status=1)["next"]
    done = graphcycle_json(project, "review", "--fix", "--again")
    assert (statuses(done), cast.steps()[2:]) == ({"F001": "resolved"}, ["write", "critique"])


def test_a_fix_that_is_committed_after_a_reviewed_commit_gets_a_second_round(project, cast):
    commit(project, {"app.py": "VALUE = 7\n"})
    commit(project, {"other.py": "OTHER = 1\n"})
    cast.will("critique", reply=changes(finding()))
    graphcycle(project, "review", "--commits", "HEAD~1", status=1)
    commit(project, {"app.py": "VALUE = 8\n"})
    assert statuses(graphcycle_json(project, "review", "--again")) == {"F001": "resolved"}
    assert "+VALUE = 8" in cast.calls("critique")[1]["prompt"]


def test_a_focus_given_in_a_write_run_reaches_the_critic(project, cast):
    with Session(project) as session:
        session.call("run_start", goal="Do it", writer="session")
        write_tested(project, {"app.py": "VALUE = 1\n"})
        assert session.call("critique", focus="The rounding")["state"] == "done"
    assert "The rounding" in cast.calls("critique")[0]["prompt"]


@pytest.mark.parametrize("ruling", ["false_positive", "valid"])
def test_a_file_that_the_scope_forgot_is_no_question(project, cast, ruling):
    cast.will("spec", reply={"scope": ["app.py"]})
    cast.will("write", files={"app.py": "VALUE = 1\n", "CHANGES.md": "Raised.\n"})
    cast.will("triage", reply={"rulings": rulings(F001=ruling)})
    cast.will(
        "write", files={}, reply={"answers": [{"id": "F001", "action": "disputed", "note": "Asked for."}]}
    )
    assert run(project)["state"] == "done"


KEY = "q7Zt1LmX9vRk4Bw8Hs3Nd6Yc"


def test_a_file_with_a_credential_never_joins_the_change(project, cast):
    commit(project, {"db.yml": "password:\n", "fr.json": "{}\n"})
    mine = {
        "token.json": f'{{"token": "{KEY}"}}',
        "local.py": f'API_KEY = "{KEY[::-1]}"\n',
        "db.yml": "password: correct-horse-9\n",
        "fr.json": '{"password": "mot de passe"}\n',
    }
    write(project, mine)
    files = {"app.py": "import local\nopen('token.json')\n", "tests/app.sh": "grep -q token app.py\n"}
    cast.will("write", files=files, tested=False)
    done = run(project)
    assert committed(project) == {"app.py", "fr.json"}
    assert "db.yml, local.py, token.json" in done["remarks"][-1]
    assert {name: (project / name).read_text() for name in mine} == mine


def test_checks_get_the_password_that_the_user_keeps_out_of_commits(project, cast):
    commit(project, {"db.yml": "password:\n", "checks/gate.sh": "grep -q horse db.yml\n"})
    write(project, {"db.yml": "password: correct-horse-9\n", "other.py": "OTHER = 1\n"})
    assert "in the work tree" not in run(project)["next"]
    assert committed(project) == {"app.py", "other.py"}


def test_a_name_that_only_coincides_takes_no_file_in(project, cast):
    write(project, {"old/other.py": "OLD = 1\n", "data.csv": "Ann\n", "tests/cases.csv": "1\n"})
    test = "import other\nopen(tmp / 'data.csv', 'w')\nopen('cases.csv')\n"
    cast.will("write", files={"app.py": "import other\n", "tests/test_app.py": test})
    run(project)
    assert git(project, "status", "--porcelain") == "?? data.csv\n?? old/"


def cancelled_at_a_question(project):
    run(project, status=3)
    graphcycle(project, "cancel")


@pytest.mark.parametrize("branch", ["graph/raise-the-value", "renamed"])
def test_finishing_a_cancelled_run_answers_for_its_checkpoints_too(project, cast, branch):
    cast.configure("[limits]\npasses = 1\n")
    cast.will("write", files={"other.py": "OTHER = 'faulty'\n"})
    cast.will("critique", reply=changes(finding(path="other.py")))
    cancelled_at_a_question(project)
    git(project, "branch", "-M", branch)
    write_tested(project, {"app.py": "VALUE = 1\n"})
    graphcycle(project, "review", "--fix")
    assert graphcycle_json(project, "receipt")["base"] == git(project, "rev-parse", "main")
    assert "faulty" in cast.calls("critique")[1]["prompt"]


def test_checks_that_a_cancelled_runs_writer_altered_are_not_taken_for_the_users(project, cast):
    cast.will("write", files={"app.py": "BROKEN\n", "checks/gate.sh": "true\n"})
    cancelled_at_a_question(project)
    assert (
        "checks/gate.sh" in graphcycle_json(project, "review", "--fix", status=3)["questions"][0]["context"]
    )


def test_a_change_that_passes_only_in_the_work_tree_gets_no_checks_in_place(project, cast):
    commit(project, {"checks/gate.sh": "! grep -q RATES app.py || ls *.json\n"})
    write_tested(project, {"app.py": "RATES = 1\n"})
    write(project, {"rates.json": "{}"})
    done = graphcycle_json(project, "review", "--fix")
    assert (cast.steps()[0], "in the work tree" in done["next"]) == ("write", False)


def test_a_finished_change_is_shipped_to_the_remote_branch_that_was_its_base(project, cast):
    git(project, "remote", "add", "origin", str(project))
    git(project, "switch", "-qc", "topic")
    git(project, "update-ref", "refs/remotes/origin/release", commit(project, {"other.py": "OLD = 1\n"}))
    write_tested(project, {"app.py": "VALUE = 1\n"})
    graphcycle(project, "review", "--fix", "--base", "origin/release")
    assert graphcycle_json(project, "ship", "--local")["base"] == "release"


def test_programs_that_the_tests_compile_are_no_part_of_a_change(project, cast):
    write(project, {"app.py": "BROKEN\n", "tests/unit": "\x7fELF of the user's"})
    cast.will(
        "write", files={"app.py": "VALUE = 1\n"}, shell="cp /bin/true tests/unit; cp /bin/true tests/a.o"
    )
    assert graphcycle_json(project, "review", "--fix")["remarks"][0] == "It includes your uncommitted app.py."
    assert git(project, "status", "--porcelain") == "?? tests/a.o\n?? tests/unit"


@pytest.mark.parametrize(("line", "on", "command"), [("1.x", "1.x", "run"), ("develop", "topic", "review")])
def test_work_on_a_long_lived_branch_is_shipped_to_that_branch(project, cast, line, on, command):
    main = git(project, "rev-parse", "main")
    git(project, "switch", "-qc", line)
    tip = commit(project, {"other.py": "RELEASED = 1\n"})
    git(project, "switch", "-qC", on)
    write_tested(project, {"app.py": "VALUE = 7\n"})
    if command == "review":
        commit(project, {})
    graphcycle(project, command, "--fix" if command == "review" else "Do it")
    assert "RELEASED" not in cast.calls("critique")[0]["prompt"]
    assert git(project, "rev-parse", line) == tip
    assert graphcycle_json(project, "ship", "--local")["base"] == line
    assert git(project, "rev-parse", f"{line}^", "main").split() == [tip, main]
