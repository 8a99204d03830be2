"""Hosts, drivers and agents that die, stall or misbehave."""

import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from graphcycle.app.driver_launch import SPARE
from graphcycle.app.project import open_project
from tests.runs.helpers import answer, driver_of, run, stopped
from tests.support.cast import FILES, changes, finding, rulings
from tests.support.in_process import Session
from tests.support.mcp import Client
from tests.support.processes import eventually
from tests.support.repos import commit, git, graphcycle, graphcycle_json, make_repo, write


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_slow_step_returns_in_time_and_a_retry_joins_the_same_run(project, cast):
    cast.will("write", hold="go")
    with Client(project, env={"MCP_TOOL_TIMEOUT": "3000"}) as session:
        first = session.call("run_start", goal="Do it")
        assert (first["state"], "run_status" in first["next"]) == ("running", True)
        assert session.call("run_start", goal="Do it")["run"] == first["run"]
        cast.release("go")
        eventually(lambda: session.call("run_status", wait_seconds=60)["state"] == "done")
    assert len(cast.calls("write")) == 1


def test_a_run_outlives_its_host_and_goes_on_from_the_other(project, cast):
    cast.configure(arbiter=None)
    cast.will("write", hold="go")
    cast.will("critique", reply=changes(finding()))
    with Client(project) as claude:
        claude.start("run_start", goal="Do it")
        cast.reached("write")
        claude.process.kill()
    cast.release("go")
    with Client(project, "codex", "other") as codex, Client(project) as claude:
        assert codex.call("run_status", wait_seconds=60)["state"] == "waiting"
        assert "Another session holds" in codex.refusal("triage", rulings=rulings(F001="valid"))
        assert "`triage`" in codex.call("run_control", action="resume")["next"]
        assert "Another session holds" in claude.refusal("triage", rulings=rulings(F001="valid"))
        assert codex.call("triage", rulings=rulings(F001="valid"))["state"] == "done"


@pytest.mark.quick
def test_a_run_that_waits_for_a_session_goes_on_from_a_terminal(project, cast):
    cast.will("critique", reply=changes(finding()))
    with Session(project) as session:
        assert session.call("run_start", goal="Do it", arbiter="session")["state"] == "waiting"
    assert graphcycle_json(project, "resume")["state"] == "done"
    assert cast.calls("triage")[0]["agent"] == "judge"


def test_the_spec_is_written_while_the_bases_tests_run_and_the_writer_waits_for_both(project, cast, tmp_path):
    waiting = f"until [ -e {tmp_path}/specified ]; do sleep 0.02; done; touch {tmp_path}/tested"
    commit(project, {"checks/test.sh": f"{waiting}\n{FILES['checks/test.sh']}"})
    cast.will("spec", shell=f"touch {tmp_path}/specified")
    cast.will("write", shell=f"cp {tmp_path}/tested {tmp_path}/in-time")
    assert run(project)["state"] == "done"
    assert (tmp_path / "in-time").exists()


def test_a_command_loads_its_driver_ahead_and_leaves_none_if_it_is_refused(project, cast):
    def drivers():
        found = psutil.process_iter(["cmdline"])
        return [each.info["cmdline"] for each in found if str(folder) in (each.info["cmdline"] or ())]

    folder = open_project(project).folder
    assert "nobody" in graphcycle(project, "run", "Do it", "--writer", "nobody", status=None).stderr
    eventually(lambda: not drivers())
    (folder / "spare-of-a-killed-command").touch()
    cast.will("write", hold="go")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(run, project)
        cast.reached("write")
        seen, state = drivers(), graphcycle_json(project, "status")["state"]
        cast.release("go")
    assert seen and all(SPARE in argv for argv in seen)
    assert (state, result.result()["state"], list(folder.glob("spare*"))) == ("running", "done", [])


def test_a_killed_driver_leaves_no_orphan_and_its_writer_resumes_with_its_work(project, cast):
    cast.will("write", files={"half.py": "HALF = 1\n"}, hold="never")
    with Client(project) as session:
        waiting = session.start("run_start", goal="Do it")
        writer = cast.reached("write")
        eventually(lambda: any(file.read_text() for file in project.glob("half.py")))
        driver_of(writer).kill()
        assert waiting.result()["state"] == "interrupted"
        assert gone(writer["pid"])
        assert session.call("run_control", action="resume")["state"] == "done"
    assert git(project, "show", "HEAD:half.py") == "HALF = 1"


def test_cancel_ends_the_agent_and_keeps_its_files(project, cast):
    cast.will("write", hold="never")
    with Client(project) as session:
        waiting = session.start("run_start", goal="Do it")
        writer = cast.reached("write")
        eventually(lambda: (project / "app.py").read_text() == "VALUE = 1\n")
        eventually(lambda: any(line.startswith("R1: write (author) · ") for line in session.progress))
        assert graphcycle_json(project, "cancel")["state"] == waiting.result()["state"] == "cancelled"
    assert gone(writer["pid"])
    assert (project / "app.py").read_text() == "VALUE = 1\n"


def test_an_agent_past_its_deadline_is_ended_and_asked_about(project, cast):
    cast.will("spec", hold="never")
    cast.will("spec", hold="never")
    assert run(project, "--timeout", "arbiter=1", status=3)["state"] == "needs_human"
    assert all(gone(call["pid"]) for call in cast.calls())
    # An agent that was ended before it took its part has left that part for the next.
    cast.release("never")
    assert graphcycle_json(project, "resume", "--timeout", "600")["state"] == "done"


def test_a_worker_cannot_start_a_run_or_answer(project, cast, home):
    command = f"{sys.executable} -m graphcycle"
    cast.will(
        "write",
        shell=f"{command} run nested --worktree 2> {home}/said; {command} answer 2>> {home}/said; true",
    )
    run(project)
    assert "inside another run" in (home / "said").read_text()
    assert "Only a human" in (home / "said").read_text()


@pytest.mark.quick
def test_a_usage_limit_pauses_and_another_agent_can_take_the_seat(project, cast):
    for _ in range(2):
        cast.will(
            "critique",
            agent="reviewer",
            status=1,
            stdout="You've hit your usage limit. Try again at 3:45 PM.",
        )
    paused = run(project, status=3)
    assert (paused["state"], "3:45 PM" in paused["questions"][0]["text"], "round" in paused) == (
        "paused",
        True,
        False,
    )
    assert graphcycle_json(project, "resume", status=3)["state"] == "paused"
    done = graphcycle_json(project, "resume", "--critic", "second")
    assert (done["round"], cast.calls()[-1]["agent"]) == (1, "second")


@pytest.mark.in_process
def test_a_switched_branch_stops_the_run_and_a_commit_in_mid_run_is_kept(project, cast):
    cast.will("write", shell="echo mine > mine.txt && git add mine.txt && git commit -qm Mine")
    cast.will("spec", shell="git switch -q main")
    assert "git switch graph/raise-the-value" in run(project, status=3)["questions"][0]["context"]
    assert (cast.steps(), git(project, "status", "--porcelain")) == (["spec"], "")
    git(project, "switch", "-q", "graph/raise-the-value")
    assert answer(project, "retry")["state"] == "done"
    assert git(project, "log", "--format=%s").splitlines()[1] == "Mine"
    assert "+mine" in cast.calls("critique")[0]["prompt"]


@pytest.mark.in_process
def test_an_edit_in_a_submodule_goes_on_once_it_is_committed_there(project, cast, home):
    library = make_repo(home / "library", {"lib.py": "LIB = 0\n"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    commit(project, {})
    cast.will("write", files={"lib/lib.py": "LIB = 1\n"})
    assert "Commit them in the submodule" in run(project, status=3)["questions"][0]["context"]
    inner = commit(project / "lib", {})
    assert answer(project, "retry")["state"] == "done"
    assert git(project, "rev-parse", "HEAD:lib") == inner


def test_a_deleted_worktree_is_named_with_the_way_back(project, cast):
    asking = run(project, "--worktree", "--approve-spec", status=3)
    git(project, "worktree", "remove", asking["worktree"])
    assert "git worktree add" in answer(project, "approve")["questions"][0]["context"]
    git(project, "worktree", "add", "-q", "--force", asking["worktree"], asking["branch"])
    assert answer(project, "retry")["state"] == "done"


def test_a_run_is_joined_with_no_more_options_and_goes_on_after_its_repository_has_moved(project, cast):
    run(project, "--approve-spec", status=3)
    assert run(project, status=3)["run"] == "R1"
    assert "already writing" in graphcycle(project, "run", "Raise the value", "--elevated", status=2).stderr
    stopped(project)
    moved = project.rename(project.with_name("renamed"))
    assert answer(moved, "approve")["state"] == "done"
    graphcycle(moved, "receipt")


@pytest.mark.in_process
def test_a_linked_worktree_and_a_detached_head_work(project, cast, home):
    git(project, "worktree", "add", "-q", "--detach", str(home / "linked"))
    assert run(home / "linked")["branch"] == "graph/raise-the-value"
    assert stopped(project)["state"] == "done"


@pytest.mark.parametrize(
    "trouble", ["no commit yet", "merge is in progress", "There is no agent", "goal is empty"]
)
def test_a_start_that_cannot_work_is_refused_by_its_cause(project, cast, trouble):
    if trouble == "no commit yet":
        git(project, "checkout", "-q", "--orphan", "fresh")
    write(project, {".git/MERGE_HEAD": commit(project, {})} if "merge" in trouble else {})
    words = {"There is no agent": ["x", "--writer", "nobody"], "goal is empty": [" "]}.get(trouble, ["x"])
    assert trouble in graphcycle(project, "run", *words, status=2).stderr
    assert "graph/" not in git(project, "branch")
