from itertools import product

import pytest

from graphcycle.rules.board import order, stops, table
from graphcycle.rules.board.events import moved, reworked
from graphcycle.rules.board.names import COLUMNS
from graphcycle.rules.questions import asked
from tests.rules.board.streams import added, fold, run_seen

OPENED = ("pull_request_opened", {"number": 1, "url": "url", "commit": "c1"})
CAUSES = [
    [run_seen("done")],
    [reworked("More", "loop")],
    [asked(stops.cancelled("R1"))],
    [("delivery_failed", {"why": "No remote"})],
    [OPENED, ("pull_request_merged", {"merge_commit": "m"})],
]


@pytest.mark.parametrize("column", COLUMNS)
def test_whatever_has_happened_a_task_comes_to_rest_without_a_circle(column):
    for chosen in product((False, True), repeat=len(CAUSES)):
        facts = [fact for wanted, cause in zip(chosen, CAUSES, strict=True) if wanted for fact in cause]
        task, visited = added(*facts, column=column), [column]
        while move := table.consequence(task, answered=False):
            task = fold(task, move)
            assert task["column"] not in visited
            visited.append(task["column"])


def test_an_agent_may_make_no_move():
    for source, target in product(COLUMNS, COLUMNS):
        assert table.refusal(added(column=source), target, "agent", table.Known(feedback=True))


@pytest.mark.parametrize(
    ("screenshots", "why"),
    [
        ({"no_ui": "no UI file changed"}, None),
        ({"shots": []}, "there is no screenshot"),
        ({"shots": [{"name": "a", "sha256": "1"}, {"name": "b", "sha256": "2"}]}, None),
        (
            {"shots": [{"name": "a", "sha256": "1"}, {"name": "b", "sha256": "1"}]},
            "a and b are the same picture",
        ),
    ],
)
def test_ready_needs_distinct_screenshots_or_a_reason_for_none(screenshots, why):
    task = added(("screenshots_taken", {"tree": "t", **screenshots}))
    assert table.has_screenshots(task, table.NOTHING) == why


def test_an_abandoned_prerequisite_is_asked_about_until_it_is_back():
    task, under = added(after=["T2"]), added(moved("abandoned", "human"), id="T2")
    task = fold(task, *order.from_prerequisites(task, lambda id: under))
    assert (task["waits_for"], task["questions"][0]["cause"]) == (["T2"], stops.ORPHAN)
    assert order.from_prerequisites(task, lambda id: under) == []
    back = fold(under, moved("ready", "human"))
    task = fold(task, *order.from_prerequisites(task, lambda id: back))
    assert (task["waits_for"], task["questions"][0]["status"]) == ([], "withdrawn")
