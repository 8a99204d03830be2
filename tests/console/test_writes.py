"""What is typed is kept, and what is stale is refused."""

import shutil

import pytest
from playwright.sync_api import expect

from graphcycle.app import commit_task
from graphcycle.app.board import delivery, tasks
from graphcycle.app.team import roster
from graphcycle.rules.board import stops
from graphcycle.rules.identity import HUMAN
from tests.board.boards import AGENT, Board
from tests.console.driving import as_human


@pytest.fixture
def editing(opened, page, visit):
    tasks.add(opened, HUMAN, "Old title", "Old text")
    visit("/tasks/T1")
    page.get_by_text("Edit", exact=True).click()
    return page.get_by_role("button", name="Save task")


def test_only_a_field_that_differs_is_the_users_own(opened, page, editing):
    for title in ("Second thoughts", "Old title"):
        page.get_by_label("Title").fill(title)
    page.get_by_label("Priority").select_option("high")
    tasks.edit(opened, HUMAN, "T1", title="Their title", priority="low")
    expect(page.locator("h1")).to_contain_text("Their title")
    assert [page.get_by_label(each).input_value() for each in ("Title", "Priority")] == [
        "Their title",
        "high",
    ]
    editing.click()
    expect(page.get_by_role("alert")).to_contain_text("edited in the meantime")


def test_a_refusal_for_another_cause_does_not_excuse_a_conflict(opened, page, editing):
    page.get_by_label("What is wanted").fill("My text")
    page.get_by_label("Waits for").fill("T9")
    tasks.edit(opened, HUMAN, "T1", text="Their text")
    editing.click()
    expect(page.get_by_role("alert")).to_contain_text("no task 'T9'")
    page.get_by_label("Waits for").clear()
    editing.click()
    expect(page.get_by_role("alert")).to_contain_text("edited in the meantime")
    assert commit_task.named(opened.journal, "T1")["text"] == "Their text"


def test_a_draft_keeps_its_addressee_and_a_foreign_link_cannot_replace_the_key(opened, page, visit):
    roster.join(opened, AGENT, "builder")
    visit("/team")
    page.get_by_label("Message").fill("For you alone")
    page.get_by_label("To", exact=True).select_option("builder")
    visit("/team?limit=9#key=planted")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#toast, .problem").first).to_have_text("Sent to builder")


def test_words_that_decide_nothing_say_so(opened, console):
    tasks.add(opened, HUMAN, "Build it")
    tasks.report(opened, "T1", stops.asked(stops.failed("build", "No disk")))
    for question, then in (("T1-Q1", "unblock"), ("T1-Q2", "")):
        said = as_human(console, f"/questions/{question}", {"text": "Look again", "then": then}).text
        assert "Choose an option" in said
    assert commit_task.named(opened.journal, "T1")["column"] == "blocked"


def test_approving_pushes_what_the_page_showed_even_if_its_work_tree_has_gone(
    project, github, console, page, visit
):
    board = Board(project)
    board.add("Raise the value", brief="Brief")
    board.tick()
    shutil.rmtree(board["T1"]["worktree"])
    visit("/tasks/T1?tab=evidence")
    assert page.locator("#receipt h2").text_content() == "Fresh receipt"
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("button", name="Approve and push").click()
    expect(page.locator(".heading .badge")).to_have_text("in review")
    assert github.branches() == ["main"]
    delivery.tick(board.project)
    assert (github.tip(board["T1"]["branch"]), len(github.pulls)) == (board["T1"]["commit"], 1)
    visit("/tasks/T1")
    expect(page.locator("aside")).to_contain_text("#1, open")
