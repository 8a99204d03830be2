"""Real processes on machines that each have a home and a network of their own, while things break."""

import sys
import time

import pytest

from graphcycle.app.lookup import STARTING_SECONDS
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.run.fold import RUN
from tests.support.cast import changes, finding
from tests.support.machines import Team
from tests.support.processes import alive, eventually
from tests.support.repos import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has network namespaces")


@pytest.fixture
def team(home):
    with Team(home, ["ann", "ben"]) as made:
        yield made


def until_ready(machine, tasks):
    copy = machine.copy()
    eventually(
        lambda: (
            {task["column"] for task in copy.find(TASK)} <= {"ready", "blocked"} and copy.count(TASK) == tasks
        )
    )
    assert [task["questions"] + task["run_questions"] for task in copy.find(TASK)] == [[]] * tasks
    return copy.find(TASK)


def test_two_loops_build_each_task_once_though_the_server_is_killed_in_mid_run(team):
    ann, ben = team.machines
    for machine in team.machines:
        machine.cast.configure("[board]\nparallel = 1")
        machine.cast.will("critique", hold="go")
        ann.run("task", "add", "Add sub")
        machine.loop()
    critics = [machine.cast.reached("critique") for machine in team.machines]
    with team.server.down():
        for machine in team.machines:
            machine.cast.release("go")
        eventually(lambda: not any(alive(critic["pid"]) for critic in critics))
        assert "Cannot reach" in ben.run("task", "list", status=2)
    assert {task["machine"] for task in until_ready(ann, 2)} == {ann.name, ben.name}
    assert ann.cast.steps() == ben.cast.steps() == ["expand", "spec", "write", "critique"]
    assert ben.json("journal", "verify", "--refold")["ok"]
    assert git(team.origin, "branch", "--list", "graph/*") == ""


def test_a_machine_that_is_cut_off_is_taken_over_and_cannot_write_over_its_successor(team):
    ann, ben = team.machines
    ann.cast.will("write", files={"app.py": "VALUE = 1\n", "first.py": "FIRST = 1\n"})
    ann.cast.will("critique", reply=changes(finding()))
    ann.cast.will("write", files={"app.py": "VALUE = 'stale'\n"}, hold="go")
    ben.cast.will("write", files={"app.py": "VALUE = 2\n"})
    ann.run("task", "add", "Add sub")
    ann.loop()
    ann.cast.reached("write", 2)
    ben.loop()
    ann.cut_off()
    ann.cast.release("go")
    [task] = until_ready(ben, 1)
    ann.reconnect()
    eventually(
        lambda: not any("graphcycle.app.driver" in process.info["cmdline"] for process in ann.processes())
    )
    assert ann.json("receipt", "R2")["fresh"]
    assert [(run["machine"], run["ended"]) for run in ann.copy().find(RUN)] == [
        (ann.name, "cancelled"),
        (ben.name, "done"),
    ]
    assert ann.json("task", "show", "T1")["commit"] == task["commit"]
    for machine in team.machines:
        assert (
            git(machine.root, "show", f"{task['branch']}:app.py", f"{task['branch']}:first.py")
            == "VALUE = 2\nFIRST = 1"
        )
    assert (ann.root.parent / "shop.worktrees/t1-add-sub/app.py").read_text() == "VALUE = 'stale'\n"


def test_mail_wakes_a_session_on_another_machine_and_a_run_is_resumed_there(team):
    ann, ben = team.machines
    with ann.session("claude", "a") as one, ben.session("codex", "b") as other:
        one.call("team_join", name="ann")
        other.call("team_join", name="ben")
        waiting = one.start("team_inbox", wait_seconds=50)
        other.call("team_send", to="ann", text="Hello")
        assert [message["text"] for message in waiting.result()["messages"]] == ["Hello"]
    ann.cast.will("write", files={"app.py": "VALUE = 1\n", "first.py": "FIRST = 1\n"})
    ann.cast.will("critique", hold="never")
    with ann.start("run", "Do it"):
        ann.cast.reached("critique")
        assert ben.json("status", "R1")["state"] == "running"
        ann.switch_off()
    # A run counts as driven for this long, and each look costs a process.
    silent_since = ben.copy().get(RUN, "R1")["updated_at"]
    eventually(lambda: time.time() > silent_since + STARTING_SECONDS)
    eventually(lambda: ben.json("status", "R1", status=None)["state"] == "interrupted")
    done = ben.json("resume", "R1")
    assert (done["run"], done["state"]) == ("R2", "done")
    assert "first.py" in ben.cast.calls("critique")[0]["prompt"]
