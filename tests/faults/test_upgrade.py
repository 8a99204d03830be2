"""The first release, taken from git history and really run, beside today's code."""

import json
import subprocess
import sysconfig
import venv

import pytest

from tests.support.cast import changes, finding, stopped
from tests.support.mcp import Client
from tests.support.programs import CHECKOUT, IN_CI
from tests.support.repos import commit, graphcycle, graphcycle_json

FIRST_RELEASE = "8674828"


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """Its command. It needs a Python of its own, since drivers ignore PYTHONPATH."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "src"], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        (pytest.fail if IN_CI else pytest.skip)("This checkout lacks the first release's commit.")
    folder = tmp_path_factory.mktemp("first-release")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "paths.pth").write_text(f"{folder / 'src'}\n{sysconfig.get_path('purelib')}\n")
    python = folder / "bin/python"
    # Only that release has this module.
    subprocess.run([python, "-Ec", "import graphcycle.journal.peek"], check=True)
    return [python, "-m", "graphcycle"]


@pytest.fixture(autouse=True)
def settings_that_it_knows(cast):
    cast.configure(probes=True)


def left_waiting(first_release, project, *options):
    argv = [*first_release, "run", "Raise the value", "--json", *options]
    done = subprocess.run(argv, cwd=project, input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 3, done.stdout + done.stderr
    return json.loads(done.stdout)["questions"][0]["text"]


def the_gate_keeps_failing(cast, project):
    # The fourth failure would stop the run again, unless the answer has set the count back.
    for number in range(4):
        cast.will("write", files={"app.py": f"BROKEN = {number}\n"})


def the_writer_is_blocked(cast, project):
    cast.will("write", reply={"blocked": "There is no such value."})


def the_critic_hits_its_limit(cast, project):
    cast.will("critique", status=1, stdout="You've hit your usage limit. Try again at 3:45 PM.")


def a_finding_outlasts_the_passes(cast, project):
    cast.will("critique", reply=changes(finding()))


def setup_fails(cast, project):
    checks = (project / ".graphcycle.toml").read_text()
    commit(project, {".graphcycle.toml": checks + 'setup = ["false"]\n'})


def nothing(cast, project):
    pass


@pytest.mark.parametrize(
    ("trouble", "options", "asked", "answers"),
    [
        # The options `more`, `revise` and `skip` were stored with a `recorded` patch.
        (the_gate_keeps_failing, [], "The gate has failed 3 times", [["more"]]),
        (nothing, ["--approve-spec"], "the right spec", [["revise", "--text", "Shorter."], ["approve"]]),
        (setup_fails, ["--worktree"], "The setup command fails", [["skip"]]),
        (the_writer_is_blocked, [], "cannot meet the spec", [["retry"]]),
        (the_critic_hits_its_limit, [], "usage limit", [["use-second"]]),
        (a_finding_outlasts_the_passes, ["--passes", "1"], "After 1 review", [["more"]]),
    ],
    ids=["gate cap", "spec", "setup", "blocked", "limit", "pass cap"],
)
def test_a_run_that_it_left_waiting_is_answered_and_finished(
    first_release, project, cast, trouble, options, asked, answers
):
    trouble(cast, project)
    assert asked in left_waiting(first_release, project, *options)
    assert graphcycle_json(project, "journal", "verify", "--refold")["ok"]
    assert asked in graphcycle_json(project, "status")["questions"][0]["text"]
    for answer in answers:
        graphcycle(project, "answer", *answer)
        run = graphcycle_json(project, "resume", "R1", status=None)
    assert (run["state"], run["verdict"]) == ("done", "approved"), run
    assert graphcycle_json(project, "receipt", "R1")["fresh"]
    assert graphcycle_json(project, "journal", "verify", "--refold")["ok"]


def test_a_receipt_that_it_gave_stays_fresh_and_claims_no_experiment(first_release, project, cast):
    commit(project, {"checks/test.sh": "echo FAILED old; exit 1\n"})
    cast.will("spec", reply={"criteria": [{"text": "It works", "check": "true"}]})
    for command in (["task", "add", "Raise the value"], ["loop", "--once"]):
        subprocess.run([*first_release, *command], cwd=project, input="", check=True, timeout=120)
    receipt = graphcycle_json(project, "receipt", "R1")
    assert (receipt["tests"]["checks"][0]["status"], receipt["criteria"][0]["status"]) == (
        "inherited",
        "passed",
    )
    assert receipt["shown"].startswith("no experiment was run")


def test_its_running_server_refuses_to_write_once_newer_code_has_opened_the_journal(first_release, project):
    with Client(project, argv=[*first_release, "serve"]) as old:
        old.call("team_join", name="old")
        graphcycle(project, "task", "add", "Anything")
        events = graphcycle(project, "journal", "export").stdout
        assert "Upgrade graphcycle. Nothing was changed." in old.refusal("team_send", text="Hello")
    assert graphcycle(project, "journal", "export").stdout == events
    assert graphcycle_json(project, "journal", "verify", "--refold")["ok"]


def test_its_running_driver_stops_and_newer_code_carries_the_run_on(first_release, project, cast):
    cast.will("write", hold="go")
    argv = [*first_release, "run", "Raise the value"]
    with subprocess.Popen(argv, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
        cast.reached("write")
        events = graphcycle(project, "journal", "export").stdout
        assert graphcycle_json(project, "status")["state"] == "running"
        cast.release("go")
        assert stopped(project)["state"] == "interrupted"
    assert graphcycle(project, "journal", "export").stdout == events
    assert graphcycle_json(project, "resume")["verdict"] == "approved"
