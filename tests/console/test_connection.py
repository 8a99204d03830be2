"""Over a bad connection nothing is lost or doubled, and the page says how things stand."""

import threading

import pytest
from playwright.sync_api import expect

from graphcycle.app.board import tasks, views
from graphcycle.app.project import open_project
from graphcycle.console import writes
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.team.mail import MESSAGE
from tests.console.driving import as_human, served
from tests.console.proxy import Proxy
from tests.support.processes import eventually
from tests.support.repos import make_repo


@pytest.fixture
def proxy(console, page, monkeypatch):
    monkeypatch.setattr(writes, "PATIENCE_SECONDS", 3)
    with Proxy(console.port) as proxy:
        yield proxy


def enter(page, console, proxy, path):
    page.goto(console.link(proxy.address).replace("/?", f"{path}?"))
    expect(page.locator("#connection")).to_have_text("Live")


def sent(project):
    return [message["text"] for message in project.journal.find(MESSAGE)]


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def test_a_write_is_done_once_whatever_befalls_its_requests(opened, console, page, proxy):
    enter(page, console, proxy, "/team")
    proxy.will("POST /messages", "502", "drop reply", "refuse")
    send(page, "First")
    expect(page.get_by_label("Message")).to_have_value("")
    assert (sent(opened), proxy.planned) == (["First"], [])

    enter(page, console, proxy, "/board")
    proxy.will("POST /tasks", "delay", "drop reply")
    page.get_by_role("button", name="New task").click()
    page.get_by_label("Title").fill("Only one")
    page.get_by_role("button", name="Add task").click()
    expect(page.locator("#add")).to_have_attribute("aria-busy", "true")
    expect(page.locator("#adding")).to_be_hidden()
    proxy.release()
    eventually(lambda: "delay" in proxy.answered_in_vain)
    assert [task["title"] for task in views.listed(opened)] == ["Only one"]


def test_a_write_with_no_answer_keeps_its_text_and_its_key_over_a_reload(opened, console, page, proxy):
    enter(page, console, proxy, "/team")
    proxy.will("POST", "drop reply", *["502"] * 4)
    send(page, "Did it arrive?")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    proxy.will("GET /team", None, "502")
    page.reload()
    expect(page.locator("#send")).to_contain_text("may have arrived")
    expect(page.get_by_label("Message")).to_have_value("Did it arrive?")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_label("Message")).to_have_value("")
    assert sent(opened) == ["Did it arrive?"]


def test_a_key_stands_for_one_request_to_one_start_of_the_console(opened, console):
    key = f"{console.keys.start}.1"
    replies = [as_human(console, "/messages", {"text": text}, idempotency_key=key) for text in "AAB"]
    assert [reply.status for reply in replies] == [200, 200, 422] and "did arrive" in replies[2].text
    assert "started again" in as_human(console, "/messages", {"text": "C"}, idempotency_key="old.1").text
    assert sent(opened) == ["A"]


def test_slow_work_shows_as_such_and_is_begun_once(opened, console, page, proxy, monkeypatch):
    move, may_end, begun = tasks.move, threading.Event(), []

    def slowly(*args, **options):
        begun.append(args)
        may_end.wait(60)
        return move(*args, **options)

    monkeypatch.setattr(tasks, "move", slowly)
    tasks.add(opened, HUMAN, "Slow")
    enter(page, console, proxy, "/board")
    page.get_by_label("Move T1").click()
    page.get_by_role("button", name="Paused").click()
    expect(page.locator("#mover")).to_contain_text("Still working")
    expect(page.get_by_role("button", name="Paused")).to_be_disabled()
    may_end.set()
    expect(page.locator("#toast")).to_have_text("T1 moved to paused")
    assert len(begun) == 1


def test_a_silent_connection_is_not_called_live_and_a_502_does_not_end_updates(opened, console, page, proxy):
    enter(page, console, proxy, "/board")
    proxy.flowing.clear()
    proxy.will("GET /events", "502")
    proxy.will("GET /board", "502")
    tasks.add(opened, HUMAN, "Meanwhile")
    expect(page.locator("#connection")).to_contain_text("Offline")
    proxy.flowing.set()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("#card-T1")).to_be_visible()
    assert proxy.planned == []


def test_a_draft_stays_with_its_project_when_another_takes_the_port(opened, console, page, proxy, home):
    enter(page, console, proxy, "/team")
    page.get_by_label("Message").fill("For the first project")
    other = open_project(make_repo(home / "other", {"README.md": "Other\n"}))
    with served(other) as second:
        proxy.target = second.port
        # As opening the new link in another tab does.
        page.evaluate("(key) => localStorage.setItem('key', key)", second.keys.key)
        page.context.add_cookies(
            [{"name": second.keys.cookie_name, "value": "browser", "url": proxy.address}]
        )
        page.evaluate("void import('/static/live.js').then((live) => live.refresh())")
        expect(page.locator(".project")).to_have_text("other")
        expect(page.locator("#connection")).to_have_text("Live")
        expect(page.get_by_label("Message")).to_have_value("")
    proxy.target = console.port
    enter(page, console, proxy, "/team")
    expect(page.get_by_label("Message")).to_have_value("For the first project")
