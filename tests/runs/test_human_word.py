"""The human speaks while each kind of call is under way."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from graphcycle.app.board import tasks
from graphcycle.app.project import open_project
from graphcycle.app.runs import steer
from graphcycle.rules.identity import HUMAN
from tests.board.boards import Board
from tests.runs.helpers import run
from tests.support.cast import changes, finding, rulings, statuses
from tests.support.repos import graphcycle, graphcycle_json, write

pytestmark = pytest.mark.quick


def during(cast, step, times, work, speak):
    """The part that is played then must have `hold="go"`."""
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        cast.reached(step, times)
        speak()
        cast.release("go")
        return working.result()


def ruling(project, word="withdrawn", id="F001"):
    return lambda: steer.override(open_project(project), HUMAN, "R1", id, word, "It is meant so.")


@pytest.mark.parametrize(
    ("step", "times", "after"),
    [("triage", 1, []), ("rebut", 1, []), ("critique", 2, []), ("write", 2, ["write", "rebut"])],
)
def test_a_withdrawal_stands_whatever_call_is_under_way(project, cast, step, times, after):
    cast.will("write")
    cast.will("critique", reply=changes(finding()))
    said = {
        "triage": {},
        "rebut": changes(F001="still_open"),
        "critique": changes(F001="still_open"),
        "write": {},
    }
    if step == "rebut":
        cast.will("triage", reply={"rulings": rulings(F001="debatable")})
    cast.will(step, reply=said[step], hold="go")
    cast.will("write", files={"app.py": "VALUE = 1\n"}, when="Undo the fix for F001")
    done = during(cast, step, times, lambda: run(project), ruling(project))
    held = [number for number, name in enumerate(cast.steps()) if name == step][times - 1]
    assert (statuses(done)["F001"], cast.steps()[held + 1 :]) == ("withdrawn", after)
    assert step == "critique" or (project / "app.py").read_text() == "VALUE = 1\n"


@pytest.mark.parametrize("step", ["draft", "critique"])
def test_a_withdrawal_stands_in_a_plan(project, cast, step):
    cast.will("draft")
    cast.will("critique", reply=changes(finding(path=None, line=None)))
    cast.will(step, reply=changes(F001="still_open") if step == "critique" else {}, hold="go")
    plan = ("plan", "limits", "--text", "Limit logins.")
    done = during(cast, step, 2, lambda: graphcycle_json(project, *plan), ruling(project))
    assert statuses(done)["F001"] == "withdrawn"
    assert step == "critique" or "Version 1." in (project / "docs/plans/limits.md").read_text()


def test_overruling_a_failing_test_waives_it(project, cast):
    cast.will("write", files={"app.py": "WRONG\n"})
    cast.will("triage", hold="go")
    done = during(cast, "triage", 1, lambda: run(project), ruling(project))
    assert (statuses(done), cast.steps()[-1]) == ({"F001": "withdrawn"}, "triage")
    assert "`sh checks/test.sh` waived" in done["next"]


def test_lowering_a_reviews_last_blocker_can_be_taken_back(project, cast):
    write(project, {"app.py": "VALUE = 1\n"})
    cast.will("critique", reply=changes(finding()))
    graphcycle(project, "review", status=1)
    for severity, verdict in (("minor", "approved"), ("major", "changes_requested")):
        ruling(project, severity)()
        assert graphcycle_json(project, "status")["verdict"] == verdict


def test_a_deferred_finding_that_is_fixed_after_all_leaves_no_task(project, cast):
    cast.will("write")
    cast.will("critique", reply=changes(finding("Later", "minor"), finding("Now")))
    cast.will("triage", reply={"rulings": rulings(F001="deferred", F002="valid")})
    cast.will("write", hold="go")
    assert (
        statuses(during(cast, "write", 2, lambda: run(project), ruling(project, "valid")))["F001"]
        == "resolved"
    )
    assert Board(project).columns("T1") == ["abandoned"]


@pytest.mark.parametrize("step", ["spec", "write", "critique"])
def test_a_note_reaches_the_writer_whatever_call_is_under_way(project, cast, step):
    board = Board(project)
    id = board.add(brief="Brief")
    cast.will(step, hold="go")
    during(cast, step, 1, board.tick, lambda: tasks.note(board.project, HUMAN, id, "Use metres."))
    assert board.columns(id) == ["ready"]
    assert "Use metres." in cast.calls("write")[-1]["prompt"]


def test_a_title_that_changes_during_a_run_is_rework(project, cast):
    board = Board(project)
    id = board.add(brief="Brief")
    cast.will("write", hold="go")
    during(cast, "write", 1, board.tick, lambda: tasks.edit(board.project, HUMAN, id, title="In metres"))
    board.tick()
    assert "In metres" in cast.calls("write")[-1]["prompt"]
