"""What the human says about a task is kept, can be undone, and reaches the work or is marked as late."""

import pytest
from playwright.sync_api import expect

from graphcycle.app import questions
from graphcycle.app.board import chat, tasks
from graphcycle.app.views import task_history
from graphcycle.errors import Conflict, Refused
from graphcycle.rules.board.events import reworked
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.board.state import pending
from graphcycle.rules.identity import HUMAN
from tests.board.boards import AGENT, Board
from tests.console.driving import CLICK_TWICE, as_human
from tests.console.test_runs import replied, will_chat


@pytest.fixture
def board(project):
    return Board(project)


def test_a_double_click_overwrites_nothing_and_an_overwritten_text_can_be_got_back(board, page, visit):
    board.add("A title", text="Old text")
    visit("/tasks/T1")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("What is wanted").fill("My text")
    board.edit("T1", text="Their text")
    expect(page.locator("#earlier")).to_be_visible()
    page.get_by_role("button", name="Save task").evaluate(CLICK_TWICE)
    expect(page.locator(".conflict td")).to_have_text(["What is wanted, and why", "Their text", "My text"])
    with page.expect_response("**/edit") as again:
        page.get_by_role("button", name="Save task").click()
    assert (again.value.status, board["T1"]["text"]) == (409, "Their text")

    page.get_by_role("button", name="Use mine").click()
    expect(page.locator("#description > .pad")).to_have_text("My text")
    page.get_by_text("Earlier texts").click()
    page.locator("#earlier form", has_text="Their text").get_by_role("button").click()
    expect(page.locator("#description > .pad")).to_have_text("Their text")
    texts = [wording.text for wording in task_history.wordings(board.project.journal, "T1")]
    assert texts == ["Old text", "Their text", "My text", "Their text"]


def test_a_draft_is_never_hidden_and_can_be_discarded(board, page, visit):
    board.add("A title", text="Old text")
    visit("/tasks/T1")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("What is wanted").fill("Second thoughts")
    page.get_by_text("Edit", exact=True).click()
    expect(page.get_by_text("Save your changes, or discard them.")).to_be_visible()
    page.get_by_role("button", name="Discard changes").click()
    visit("/tasks/T1")
    expect(page.get_by_label("What is wanted")).to_be_hidden()
    expect(page.get_by_label("What is wanted")).to_have_value("Old text")


def test_the_answers_on_the_screen_are_those_that_are_given(board, page, visit):
    board.add()
    for asked in ("First?", "Second?"):
        board.ask("T1", asked)
    tasks.save_answer(board.project, HUMAN, "T1-Q1", "1", "")
    visit("/")
    first, second = page.locator("#question-T1-Q1"), page.locator("#question-T1-Q2")
    first.get_by_text("Right").click()
    first.get_by_label("Your own words").fill("On reflection")
    second.get_by_text("Left").click()
    second.get_by_role("button", name="Answer and unblock").click()
    expect(page.locator(".question")).to_have_count(0)
    given = [(asked["answer"]["option"], asked["answer"]["text"]) for asked in board["T1"]["questions"]]
    assert given == [("option-2", "On reflection"), ("option-1", "")]


def test_a_saved_answer_conflicts_only_with_another_to_the_same_question(board, console):
    board.add()
    for asked in ("First?", "Second?"):
        board.ask("T1", asked)
    for asked in ("T1-Q1", "T1-Q2"):
        tasks.save_answer(board.project, HUMAN, asked, "1", "", version=0)
    seen = task_history.saved_at(board.project.journal, "T1", "T1-Q1")
    tasks.save_answer(board.project, HUMAN, "T1-Q1", "2", "", version=seen)
    stale = {"answer-T1-Q1.option": "option-1", "answer-T1-Q1.seen": seen}
    moving = {"column": "outstanding", "seen": board["T1"]["version"]}
    assert as_human(console, "/tasks/T1/move", moving | stale).status == 409
    assert board["T1"]["column"] == "blocked"


def test_an_edit_to_a_built_task_offers_rework_and_feedback_outlasts_a_restack(board, page, visit):
    board.pretend(board.add(), "ready")
    visit("/tasks/T1")
    page.get_by_text("Edit", exact=True).click()
    expect(page.locator("#edit")).to_contain_text("will not reach the work")
    page.get_by_label("Title").fill("Another title")
    page.get_by_role("button", name="Save task").click()
    expect(page.locator("#toast")).to_contain_text("does not reach the work")
    page.get_by_role("button", name="Rework it").click()
    expect(page.locator(".heading .badge")).to_have_text("outstanding")
    expect(page.locator("#catch-up")).to_have_count(0)

    board.pretend(board.add(), "ready")
    visit("/tasks/T2")
    page.get_by_role("button", name="Request changes").click()
    page.get_by_label("What should change?").fill("Keep the old flag.")
    board.report("T2", reworked("Its base has moved.", LOOP))
    page.get_by_role("button", name="Send back").click()
    expect(page.locator("#mover")).to_be_hidden()
    assert [said["text"] for said in pending(board["T2"])] == ["Its base has moved.", "Keep the old flag."]


def test_only_the_humans_words_after_the_build_came_too_late(board):
    def is_late():
        return task_history.came_too_late(board.project.journal, board["T1"])

    tasks.note(board.project, HUMAN, board.add(), "In time")
    with pytest.raises(Refused, match="has not begun"):
        tasks.rework(board.project, HUMAN, "T1", "Again")
    board.pretend("T1", "complete")
    tasks.note(board.project, AGENT, "T1", "An agent's")
    board.edit("T1", priority="high")
    assert not is_late()
    tasks.note(board.project, HUMAN, "T1", "Too late")
    assert is_late()
    with pytest.raises(Refused, match="already merged"):
        tasks.rework(board.project, HUMAN, "T1", "Again")


def test_a_proposal_outlasts_a_wrong_id_a_blank_text_and_a_change_of_priority(board, cast, console):
    board.add("Old title", text="Keep me")
    questions.ask(board.project, "T1", "Which?", "", ["Red"])
    answers = [{"question": id, "option": "1", "text": ""} for id in ("T1-Q9", "T1-Q1")]
    will_chat(cast, "Here.", answers, title="New title", text="")
    chat.say(board.project, HUMAN, "T1", "Help")
    said = replied(board.project)
    assert "no question T1-Q9" in said["messages"][-1]["text"] and len(said["proposals"]) == 2
    board.edit("T1", priority="high")
    for number in (1, 2):
        assert as_human(console, f"/tasks/T1/proposals/{number}", {"accept": "yes"}).text == "Accepted"
    assert [board["T1"][name] for name in ("title", "text", "priority")] == ["New title", "Keep me", "high"]


def test_a_proposal_replaces_a_later_edit_only_by_choice_and_says_that_it_is_late(board, cast, console):
    board.add("Old title")
    will_chat(cast, "Here.", title="The agent's")
    chat.say(board.project, HUMAN, "T1", "Help")
    replied(board.project)
    seen = board.edit("T1", title="Mine")["version"]
    board.edit("T1", title="Mine, later")
    with pytest.raises(Conflict):
        chat.settle(board.project, HUMAN, "T1", 1, True, "console", over=seen)
    assert "Replace that edit" in as_human(console, "/tasks/T1?tab=chat").text
    board.pretend("T1", "ready")
    chosen = {"accept": "yes", "over": board["T1"]["version"]}
    assert "does not reach the work" in as_human(console, "/tasks/T1/proposals/1", chosen).text
    assert board["T1"]["title"] == "The agent's"
