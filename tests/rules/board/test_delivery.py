import pytest

from graphcycle.rules.board import delivery
from graphcycle.rules.board.delivery import ChangeRequest, Listing, PullRequest
from graphcycle.rules.board.events import moved
from tests.rules.board.streams import added, fold

OPENED = ("pull_request_opened", {"number": 1, "url": "url", "commit": "c1", "reviews": []})
CLOSED = ("pull_request_closed", {})
INSIDE = ("pull_request_seen", {"inside": "T2"})
LANDED = [OPENED, ("pull_request_merged", {"merge_commit": "theirs"})]
MERGED = PullRequest("merged", "main", "b", "c1", "ours", [])


def on(branch, task):
    base = {"commit": "b", "tree": "t", "branch": branch, "task": task}
    return ("base_renamed", {"base": base})


@pytest.mark.parametrize(
    ("facts", "state", "head", "reused", "reopened"),
    [
        ([], "open", "c0", True, False),
        ([], "closed", "c0", False, False),
        ([], "merged", "c1", True, False),
        ([OPENED], "closed", "c0", True, False),
        ([OPENED, CLOSED], "closed", "c0", True, True),
        ([OPENED], "merged", "c0", False, False),
        ([OPENED, INSIDE, CLOSED], "merged", "c1", False, False),
    ],
)
def test_which_pull_request_a_commit_belongs_in(facts, state, head, reused, reopened):
    pull, known = Listing(1, "url", state, "main", head, ""), added(*facts)["pull_request"]
    assert delivery.to_reuse([pull], "c1", known) == (pull if reused else None)
    assert delivery.is_to_reopen(pull, known) == reopened


@pytest.mark.parametrize(
    ("carrier", "carried", "state", "merge_commit", "problem"),
    [
        (None, False, "merged", "ours", ""),
        (LANDED, True, "merged", "theirs", ""),
        ([OPENED], False, "open", None, ""),
        (LANDED, False, "closed", None, "had been merged already"),
        ([moved("abandoned", "human")], False, "closed", None, "is abandoned"),
    ],
)
def test_a_merge_into_another_task_ships_only_with_it(carrier, carried, state, merge_commit, problem):
    task, other = added(OPENED), added(*carrier, id="T2") if carrier else None
    task = fold(task, *delivery.news(task["pull_request"], MERGED, other, carried))
    assert (task["pull_request"]["state"], task["pull_request"].get("merge_commit")) == (state, merge_commit)
    assert problem in task["problem"] if problem else task["problem"] is None


def test_a_request_for_changes_is_rework_once():
    task = added(OPENED)
    pull = MERGED._replace(state="open", requests=[ChangeRequest("r1", "human", "No\0")])
    for _ in range(2):
        task = fold(task, *delivery.news(task["pull_request"], pull, None, False))
    assert [(said["by"], said["text"]) for said in task["rework"]] == [
        ("reviewer human on the code host", "No\ufffd")
    ]


def test_a_stack_is_pushed_from_the_bottom():
    stack = [added(on("t2", "T2"), id="T1"), added(on("t3", "T3"), id="T2"), added(on("main", None), id="T3")]
    assert [task["id"] for task in delivery.in_push_order(stack)] == ["T3", "T2", "T1"]


def test_a_pull_request_follows_its_merged_base_once():
    task, under = added(on("t2", "T2")), added(on("main", None), id="T2")
    stacked = MERGED._replace(state="open", base_branch="t2")
    assert delivery.new_base(task, under, stacked) is None
    under = fold(under, moved("complete", "loop"))
    assert delivery.new_base(task, under, stacked) == "main"
    assert delivery.new_base(task, under, stacked._replace(base_branch="main")) is None
