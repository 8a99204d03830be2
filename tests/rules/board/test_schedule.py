from graphcycle.rules.board import schedule
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.schedule import Load
from graphcycle.rules.board.settings import BoardSettings
from tests.rules.board.streams import BRANCHED, added

SETTINGS = BoardSettings(parallel=3, max_ready=4, max_blocked=4)
IDLE = Load(ready=0, blocked=0, busy=set(), to_check=set())
BOARD = [
    added(id="T1"),
    added(BRANCHED, id="T2"),
    added(id="T3", priority="urgent"),
    added(BRANCHED, id="T4", priority="low"),
]


def taken(**load):
    def oldest(label, most):
        return [task for task in BOARD if label in TASK.labels(task)][:most]

    return [task["id"] for task in schedule.to_take_up(SETTINGS, IDLE._replace(**load), oldest)]


def test_priority_comes_first_and_then_rework():
    assert taken() == ["T3", "T2", "T1"]


def test_work_under_way_takes_up_slots():
    assert taken(busy={"T3", "T9"}) == ["T2"]


def test_a_full_board_holds_back_new_work_but_not_rework():
    assert taken(ready=4) == taken(blocked=4) == ["T2", "T4"]
    assert "4 ready and 0 blocked" in schedule.held_back(SETTINGS, IDLE._replace(ready=4))
    assert schedule.held_back(SETTINGS, IDLE._replace(ready=3, blocked=3)) is None


def test_work_that_awaits_its_check_counts_towards_the_caps():
    assert taken(ready=3) == ["T3", "T2", "T4"]
    assert taken(ready=3, to_check={"T9"}) == ["T2", "T4"]
