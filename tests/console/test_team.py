"""Mail, members and handoffs: the right reader, every character, and nothing left out."""

import html

import pytest
from playwright.sync_api import expect

from graphcycle.app import needs_you
from graphcycle.app.board import tasks
from graphcycle.app.runs import plans
from graphcycle.app.runs.start import Starter
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.console import text
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.workspace.processes import detached
from tests.board.boards import AGENT
from tests.console.driving import CLICK_TWICE, as_human

OTHER = Caller("codex", "other")
FRAGILE = (
    "src/app/__init__.py build/*/tmp/* 2*3*4 C:\\dir\\*.py `date` &lt;\n"
    "- old\n+ new\n    indented\n\n[1]: https://example.test"
)


@pytest.fixture
def builder(opened):
    roster.join(opened, AGENT, "builder")


def test_text_is_shown_as_written_and_edited_as_stored(opened, builder, page, visit):
    mail.send(opened, AGENT, f"{FRAGILE}\u202eyp.exe", "human")
    tasks.add(opened, HUMAN, "#42 crash \u202e", FRAGILE)
    tasks.note(opened, AGENT, "T1", FRAGILE)
    visit("/")
    assert page.locator("#message-M1 .verbatim").inner_text() == f"{FRAGILE}\\u202eyp.exe"
    visit("/tasks/T1")
    assert page.locator(".verbatim").all_inner_texts() == [FRAGILE, FRAGILE]
    assert page.title().startswith("(1) T1 #42 crash \\u202e")
    assert page.get_by_label("Title").input_value() == "#42 crash \u202e"


@pytest.mark.parametrize("unseen", "\x1b\x85\xad\u200b\u200d\u200f\u2028\u202e\u2066\ufeff\U000e0041")
def test_no_filter_lets_an_unseen_character_through(unseen):
    for show in (text.shown, text.written, text.ticks, text.markdown):
        assert ascii(unseen)[1:-1] in show(f"a{unseen}b")
    assert "\u202e" not in text.markdown("&#x202e;")
    assert text.visible("👩\u200d💻 می\u200cرود\r\n") == "👩\u200d💻 می\u200cرود\r\n"


def test_a_brief_is_rendered_and_has_its_source(opened, console):
    tasks.add(opened, HUMAN, "Build it")
    tasks.report(opened, "T1", ("recorded", {"fields": {"brief": FRAGILE}}))
    shown = as_human(console, "/tasks/T1?tab=brief").text
    assert "<li>old</li>" in shown and FRAGILE in html.unescape(shown)


def test_a_double_click_acknowledges_one_mail_and_a_reply_is_shown(opened, builder, page, visit):
    for words in ("One", "Two"):
        mail.send(opened, AGENT, words, "human")
    visit("/")
    page.get_by_role("button", name="Acknowledge").first.evaluate(CLICK_TWICE)
    expect(page.locator("#message-M1")).to_have_count(0)
    page.get_by_label("Reply to M2").fill("Thanks")
    page.keyboard.press("Enter")
    expect(page.locator("#message-M2")).to_contain_text("You replied just now: Thanks")
    assert [message["id"] for message in mail.unread(opened.journal, HUMAN)] == ["M2"]


def test_a_message_goes_where_the_page_says(opened, builder, page, visit):
    mail.send(opened, AGENT, "Anyone?")
    visit("/team")
    page.get_by_label("To", exact=True).select_option("builder")
    for words in ("First", "A follow-up"):
        page.get_by_label("Message").fill(words)
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_label("Message")).to_have_value("")
    page.locator("#message-M1 summary").click()
    page.get_by_label("Reply to M1").fill("Here")
    page.get_by_role("button", name="Reply to the room").click()
    expect(page.locator("#message-M4")).to_contain_text("replying to M1")
    with opened.journal.write() as tx:
        roster.record_end(tx, AGENT)
    visit("/team")
    expect(page.locator("[name=to] :checked")).to_have_text("To builder (ended)")
    page.get_by_label("Message").fill("Still there?")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#toast")).to_contain_text("That session has ended")
    expect(page.locator("#message-M5")).to_contain_text("that session had ended")
    readers = [message["to_name"] for message in opened.journal.find(MESSAGE)]
    assert readers == ["room", "builder", "builder", "room", "builder"]


def test_a_refusal_is_shown_even_if_its_form_has_gone(opened, page, visit):
    handoffs.offer(opened, AGENT, "codex", "Take it.")
    visit("/team")

    def receive_first(route):
        handoffs.receive(opened, OTHER, "H1")
        route.continue_()

    page.route("**/withdraw", receive_first, times=1)
    page.get_by_role("button", name="Withdraw H1").click()
    expect(page.locator("#toast")).to_contain_text("has already received H1")


def test_long_lists_put_first_what_matters_and_say_what_they_leave_out(opened, builder, console):
    handoffs.offer(opened, AGENT, "codex", "Still open")
    for number in range(3):
        handoffs.withdraw(opened, AGENT, handoffs.offer(opened, AGENT, "codex", "Gone")["id"])
        roster.join(opened, Caller("codex", str(number)))
        mail.send(opened, AGENT, "Look", "human")
    roster.report(opened, AGENT, "working", None, None)
    team, needs = (as_human(console, f"{path}?limit=2").text for path in ("/team", "/"))
    assert all(f'id="{id}"' in team for id in ("handoff-H1", "member-builder", "to-builder"))
    assert all(f'id="more-{name}"' in team for name in ("members", "handoffs", "messages"))
    assert 'Mail for you <span class="count">3<' in needs and "the 1 not shown" in needs
    assert "not shown" not in as_human(console, "/team").text + as_human(console, "/").text


def test_an_interrupted_run_counts_as_needing_the_human(opened, monkeypatch):
    monkeypatch.setattr(detached, "launch", lambda *_, **__: True)
    plans.start_plan(opened, Starter(HUMAN), plans.Brief("plan", "Plan it"))
    assert (len(needs_you.waiting(opened)["interrupted"]), needs_you.count(opened)) == (1, 1)


def test_on_a_phone_the_message_box_comes_first_and_drop_hints_are_whole(opened, builder, page, visit):
    for number in range(12):
        roster.join(opened, Caller("codex", str(number)))
    tasks.add(opened, HUMAN, "Drag me")
    page.set_viewport_size({"width": 390, "height": 800})
    visit("/team")
    expect(page.get_by_label("Message")).to_be_in_viewport()
    visit("/board")
    page.hover("#card-T1")
    page.mouse.down()
    page.hover("#column-branched h2")
    page.hover("#column-branched")
    expect(page.locator("#column-complete")).to_have_attribute("data-drop", "refused")
    assert page.locator(".hint").evaluate_all(
        "(all) => all.every((it) => it.scrollHeight <= it.clientHeight)"
    )
