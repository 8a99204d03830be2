"""Questions, tasks and live updates, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from graphcycle.app import commit_task, questions
from graphcycle.app.board import draft_reviews, tasks, views
from graphcycle.console.screens import board
from graphcycle.journal.sqlite import attachments
from graphcycle.rules.identity import HUMAN
from tests.console.driving import as_human, ask
from tests.support.repos import graphcycle


def task(opened, id="T1"):
    return commit_task.named(opened.journal, id)


def blocked(opened, *texts):
    tasks.add(opened, HUMAN, "Pick a colour")
    for text in texts:
        questions.ask(opened, "T1", text, "It shows on every page.", ["Red", "Blue"])


def lift(page, id, column):
    page.hover(f"#card-{id}")
    page.mouse.down()
    page.hover(f"#column-{column} h2")
    page.hover(f"#column-{column}")


def test_saving_keeps_a_task_blocked_and_the_last_answer_unblocks_it(opened, page, visit):
    blocked(opened, "Which colour?", "Which shade?")
    visit("/")
    assert page.title().startswith("(1) Needs you")
    first, second = page.locator("#question-T1-Q1"), page.locator("#question-T1-Q2")
    expect(first.locator(".option", has_text="Recommended")).to_contain_text("Red")
    expect(page.get_by_role("button", name="Answer and unblock")).to_have_count(0)
    first.get_by_text("Blue").click()
    first.get_by_role("button", name="Save").click()
    expect(first).to_contain_text("answer saved")
    expect(first.get_by_label("Blue")).to_be_checked()
    assert task(opened)["column"] == "blocked"

    second.get_by_role("button", name="Answer and unblock").click()
    expect(second.get_by_role("alert")).to_contain_text("Choose an option")
    second.get_by_label("Your own words").fill("Navy")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    expect(page.locator(".question")).to_have_count(0)
    given = [each["answer"] for each in task(opened)["questions"]]
    assert [(each["option"], each["text"]) for each in given] == [("option-2", ""), (None, "Navy")]
    assert (task(opened)["column"], given[0]["by"]) == ("outstanding", "human (console)")


def test_a_question_answered_elsewhere_keeps_what_was_typed(opened, page, visit):
    blocked(opened, "Which colour?")
    visit("/")
    page.get_by_label("Your own words").fill("Green, I think")
    questions.answer(opened, "T1-Q1", "1", "", "terminal")
    expect(page.get_by_role("alert")).to_contain_text("dealt with elsewhere")
    page.get_by_role("button", name="Answer and unblock").click()
    expect(page.get_by_role("alert")).to_contain_text("already answered")
    expect(page.get_by_label("Your own words")).to_have_value("Green, I think")
    assert task(opened)["questions"][0]["answer"]["option"] == "option-1"


def test_a_drag_shows_what_the_table_allows_and_only_a_legal_drop_moves(opened, page, visit):
    tasks.add(opened, HUMAN, "Drag me")
    visit("/board")
    lift(page, "T1", "complete")
    for column, why in views.moves(opened.journal, HUMAN, task(opened)).items():
        target = page.locator(f"#column-{column}")
        expect(target).to_have_attribute("data-drop", "refused" if why else "allowed")
        assert not why or why.endswith(target.locator(".hint").text_content())
    page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("T1 cannot move to complete")
    assert task(opened)["column"] == "outstanding"

    lift(page, "T1", "paused")
    expect(page.locator("#column-paused")).to_have_attribute("data-drop", "allowed")
    page.mouse.up()
    expect(page.locator("#column-paused")).to_contain_text("Drag me")
    assert task(opened)["history"][-1]["by"] == "human"


def test_a_change_waits_for_the_end_of_a_drag_and_makes_it_a_conflict(opened, page, visit):
    tasks.add(opened, HUMAN, "Drag me")
    visit("/board")
    lift(page, "T1", "abandoned")
    expect(page.locator("#column-abandoned")).to_have_attribute("data-drop", "allowed")
    tasks.move(opened, HUMAN, "T1", "paused")
    page.evaluate("import('/static/live.js').then((live) => live.refresh())")
    expect(page.locator("#column-outstanding")).to_contain_text("Drag me")
    page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("in the meantime")
    expect(page.locator("#column-paused")).to_contain_text("Drag me")


def test_another_process_shows_at_once_and_typing_goes_on_undisturbed(opened, project, page, visit):
    visit("/board")
    page.evaluate("for (let timer = setTimeout(Object); timer; timer--) clearInterval(timer)")  # No polling.
    page.keyboard.press("n")
    page.keyboard.type("Typed here")
    for _ in " here":
        page.keyboard.press("ArrowLeft")
    graphcycle(project, "task", "add", "From a terminal")
    expect(page.locator("#column-outstanding")).to_contain_text("From a terminal")
    page.keyboard.type(" right")
    page.keyboard.press("Enter")
    expect(page.locator("#card-T2")).to_contain_text("Typed right here")


def test_the_keyboard_alone_filters_and_moves(opened, page, visit):
    for title in ("Apples", "Pears"):
        tasks.add(opened, HUMAN, title)
    visit("/")
    page.keyboard.press("2")
    expect(page.locator("#board")).to_be_visible()
    expect(page.locator("#connection")).to_have_text("Live")
    for key in "jjm":
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Paused")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#column-paused").get_by_label("Move T2")).to_be_focused()
    page.keyboard.type("/APP")
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator(".card")).to_contain_text("Apples")


def test_a_stale_edit_gets_a_conflict_and_keeps_what_was_typed(opened, page, visit):
    tasks.add(opened, HUMAN, "Old title", "Old text")
    visit("/tasks/T1")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("What is wanted").fill("My text")
    tasks.edit(opened, HUMAN, "T1", title="Their title", text="Their text")
    expect(page.locator("#description > .pad")).to_have_text("Their text")
    # The draft, and the version that it rests on, outlive a look at another screen.
    visit("/tasks/T1?tab=brief")
    visit("/tasks/T1")
    with page.expect_response("**/edit") as sent:
        page.get_by_role("button", name="Save task").click()
    assert sent.value.status == 409
    expect(page.get_by_role("alert")).to_contain_text("edited in the meantime")
    expect(page.get_by_label("What is wanted")).to_have_value("My text")
    expect(page.locator(".conflict td")).to_have_text(["What is wanted, and why", "Their text", "My text"])
    assert task(opened)["text"] == "Their text"

    page.get_by_role("button", name="Use mine").click()
    expect(page.locator("#description > .pad")).to_have_text("My text")
    assert task(opened)["title"] == "Their title"


def test_a_screenshot_is_shown_while_it_has_its_hash(opened, console, page, visit):
    picture = page.screenshot(clip={"x": 0, "y": 0, "width": 40, "height": 30})
    shot = {"name": "home.png", "sha256": opened.journal.keep(picture), "type": "image/png"}
    tasks.add(opened, HUMAN, "Draw it")
    tasks.report(opened, "T1", ("screenshots_taken", {"tree": "0" * 40, "shots": [shot]}))
    visit("/tasks/T1?tab=evidence")
    expect(page.get_by_alt_text("home.png")).to_have_js_property("naturalWidth", 40)
    assert ask(console.port, f"/tasks/T1/shots/{shot['sha256']}").status == 403
    (file,) = (opened.folder / attachments.FOLDER).iterdir()
    file.write_text("<script></script>" * 10)
    assert as_human(console, f"/tasks/T1/shots/{shot['sha256']}").status == 404


def test_a_long_column_is_cut_until_all_is_asked_for(opened, console, monkeypatch):
    monkeypatch.setattr(board, "CARDS", 2)
    for title in ("First", "Second", "Third"):
        tasks.add(opened, HUMAN, "Waiting")
        tasks.move(opened, HUMAN, tasks.add(opened, HUMAN, title)["id"], "paused")
    cut, whole, found = (as_human(console, f"/board?{query}").text for query in ("", "all=1", "q=first"))
    assert [page.count('class="card"') for page in (cut, whole, found)] == [4, 6, 1]
    assert cut.count("Show all 3") == 2 and "First" not in cut


@pytest.mark.quick
def test_a_draft_review_waits_under_needs_you(opened, project, github, page, visit):
    github.teammate_pushes("asked", {"app.py": "VALUE = 'asked'\n"})
    github.pull(github.open("asked", title="<b>Faster</b>", author="maintainer"))["asked"].append("user")
    draft_reviews.tick(opened, 1)
    visit("/")
    page.locator("#drafts").get_by_text("<b>Faster</b>").click()
    expect(page).to_have_url(re.compile("/runs/R1"))
