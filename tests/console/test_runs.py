"""Runs, the team and the task chat; and that nobody's text becomes markup."""

import json
import shlex
from urllib.parse import quote

import psutil
import pytest
from playwright.sync_api import expect

from graphcycle.app import commit_task, lookup, questions
from graphcycle.app.board import chat, tasks
from graphcycle.app.hosts import hook_messages
from graphcycle.app.runs import plans
from graphcycle.app.runs.start import Starter, Work, start_work
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.app.views import analytics, run_view
from graphcycle.errors import Conflict, Refused
from graphcycle.rules.identity import HUMAN, Caller
from tests.console.driving import as_human
from tests.support.cast import changes, finding, rulings
from tests.support.hosts import asks_for
from tests.support.mcp import Client
from tests.support.processes import eventually
from tests.support.script import read_file, reply

AGENT = Caller("claude", "one")
STARTER = Starter(HUMAN, settings={"elevated": "off"})
MARKUP = (
    "\"'></textarea></title><img class=planted src=/x><script>document.title='planted'</script>"
    " [a](javascript:alert(1)) ![b](https://example.test/b.png)"
)


def stopped(opened, run):
    return run_view.follow(opened, run["id"], lambda run: None)


def replied(opened):
    eventually(lambda: chat.conversation(opened, "T1")["state"] == "idle")
    return chat.conversation(opened, "T1")


def will_chat(cast, reply, answers=(), title=None, text=None, hold="."):
    """An agent that keeps its request, scribbles on the code, and replies once `hold` exists."""
    said = {"reply": reply, "answers": list(answers), "title": title, "text": text}
    script = 'echo >app.py; cd "$0"; cat >request; until [ -e "$1" ]; do sleep 0.02; done; printf %s "$2"'
    command = ["sh", "-c", script, str(cast.folder), hold, json.dumps(said)]
    cast.configure(f"[agents.talker]\ncommand = {json.dumps(command)}", arbiter="talker")


def test_a_run_is_followed_overridden_and_answered_and_its_receipt_goes_stale(
    opened, cast, console, page, visit
):
    cast.will("write", files={"app.py": "FIRST = 1\nSECOND = 2\n"})
    cast.will("critique", reply=changes(finding("Too big", line=2), finding("Too small")))
    cast.will("triage", reply={"rulings": rulings(F001="valid", F002="false_positive")})
    cast.will("write", files={}, reply={"blocked": "The two conflict."}, hold="go")
    start_work(opened, STARTER, Work("Set two values"))
    visit("/runs/R1")
    expect(page.locator("#F001 .cited")).to_have_text("SECOND = 2")
    expect(page.locator("#F001 .thread")).to_contain_text("Ruled valid.")
    expect(page.locator(".lying .current")).to_contain_text("write")
    assert "No receipt yet" in as_human(console, "/runs/R1?tab=receipt").text
    cast.release("go")
    expect(page.locator(".question")).to_contain_text("The two conflict.")
    expect(page.locator("#top .count")).to_have_text("1")

    page.locator("#F001").get_by_text("Override", exact=True).click()
    page.locator("#F001").get_by_label("Ruling").select_option("minor")
    page.locator("#F001").get_by_label("Reason").fill("It is internal.")
    page.get_by_role("button", name="Override F001").click()
    expect(page.locator("#F001 .thread")).to_contain_text("It is internal.")
    stale = {"finding": "F001", "ruling": "nit", "reason": "No matter", "seen": "1"}
    assert as_human(console, "/runs/R1/override", stale).status == 409
    assert "not UTF-8" in as_human(console, "/runs/R1/override", stale | {"reason": "a\0b"}).text

    cast.will("write", files={"app.py": "FIRST = 1\nSECOND = 1\n"})
    page.get_by_text("Try again, with").first.click()
    page.get_by_role("button", name="Answer and continue").click()
    expect(page.locator(".lying .current")).to_have_text("done")
    expect(page.locator("main")).to_contain_text("Wrote it.")
    expect(page.locator("#F001 .cited")).to_have_text("SECOND = 2")
    visit("/runs/R1?tab=changes")
    # A finding sits under its line only while that line still reads as it did.
    expect(page.locator(".code:has(+ #F002) > :last-child")).to_have_text("FIRST = 1")
    expect(page.locator("#elsewhere #F001")).to_have_count(1)
    page.get_by_text("Since round 1").click()
    expect(page.locator(".del")).to_have_text("SECOND = 2")
    assert "Fresh receipt" in as_human(console, "/runs/R1?tab=receipt").text
    (opened.root / "other.py").write_text("OTHER = 1\n")
    stale = as_human(console, "/runs/R1?tab=receipt").text
    assert "Stale receipt" in stale and "changed since: other.py" in stale
    assert analytics.by_agent(opened) == [
        {"agent": "reviewer", "valid": 1, "invalid": 1, "undecided": 0, "share": 0.5}
    ]


def test_a_paused_run_is_resumed_and_cancelled(opened, cast, page, visit):
    cast.will("draft", stdout="You've hit your usage limit", status=1)
    cast.will("draft", hold="never")
    stopped(opened, plans.start_plan(opened, STARTER, plans.Brief("plan", "Plan it")))
    visit("/runs/R1")
    page.get_by_role("button", name="Resume").click()
    cast.reached("draft", times=2)
    page.get_by_role("button", name="Cancel run").click()
    page.get_by_role("button", name="Cancel the run", exact=True).click()
    expect(page.locator(".heading .badge")).to_have_text("cancelled")
    assert lookup.named(opened.journal, "R1")["ended"] == "cancelled"


def test_a_review_that_waits_for_a_session_shows_its_steps_and_takes_a_stand_in(opened, cast, console):
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding()))
    cast.will("rebut", reply=changes(F001="still_open"))
    (opened.root / "app.py").write_text("VALUE = 1\n")
    with Client(opened.root) as session:
        session.call("critique")
        assert session.call("triage", rulings=rulings(F001="debatable"))["state"] == "waiting"
    shown = as_human(console, "/runs/R1").text
    assert "Let an agent stand in" in shown and "Ruled debatable." in shown
    assert as_human(console, "/runs/R1/resume", {"stand_in": "yes"}).status == 200
    assert stopped(opened, {"id": "R1"})["ended"] == "done"
    (opened.root / "other.py").write_text("OTHER = 1\n")
    assert "other.py" in as_human(console, "/runs/R1").text.partition("and unreviewed</dt>")[2][:80]


def test_the_human_sends_replies_acknowledges_and_withdraws(opened, page, visit):
    roster.join(opened, AGENT, "builder")
    visit("/team")
    page.get_by_label("To", exact=True).select_option("builder")
    page.get_by_label("Message").fill("How far are you?")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#message-M1 .badge")).to_have_text("unacknowledged")
    mail.acknowledge(opened, AGENT, ["M1"])
    mail.send(opened, AGENT, "Half way.", reply_to="M1")
    handoffs.offer(opened, AGENT, "codex", "Take it from here.")
    expect(page.locator("#message-M1 .badge")).to_have_text("acknowledged")
    page.get_by_label("Reply to M2").fill("Thanks")
    page.keyboard.press("Enter")
    expect(page.locator("#message-M3")).to_contain_text("Thanks")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#message-M2 .badge")).to_have_text("acknowledged")
    page.get_by_role("button", name="Withdraw H1").click()
    expect(page.locator("#handoff-H1 .badge")).to_have_text("withdrawn")
    assert [each["text"] for each in mail.unread(opened.journal, AGENT)] == ["Thanks"]


def test_a_chats_proposals_take_effect_only_when_accepted(opened, cast, page, visit):
    tasks.add(opened, HUMAN, "Pick a colour")
    questions.ask(opened, "T1", "Which colour?", "", ["Red", "Blue"])
    answer = {"question": "T1-Q1", "option": "option-2", "text": "For contrast."}
    will_chat(cast, "Blue reads **better**.", [answer], "Use blue", hold="go")
    visit("/tasks/T1?tab=chat")
    page.get_by_label("Message").fill("Which is easier to read?")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#chat-state")).to_contain_text("reading")
    with pytest.raises(Refused, match="still replying"):
        chat.say(opened, HUMAN, "T1", "And?")
    cast.release("go")
    expect(page.locator(".proposal")).to_have_count(2)
    request = json.loads((cast.folder / "request").read_text())
    assert not request["writable"] and "Which colour?" in request["prompt"]
    assert (opened.root / "app.py").read_text() == "VALUE = 0\n"
    before = commit_task.named(opened.journal, "T1")
    assert (before["column"], before["title"]) == ("blocked", "Pick a colour")
    with pytest.raises(Refused, match="human"):
        chat.settle(opened, AGENT, "T1", 1, True, "console")

    page.locator("#proposal-1").get_by_role("button", name="Accept").click()
    expect(page.locator(".heading .badge")).to_have_text("outstanding")
    assert commit_task.named(opened.journal, "T1")["questions"][0]["answer"]["text"] == "For contrast."
    page.locator("#proposal-2").get_by_role("button", name="Accept").click()
    expect(page.locator("h1")).to_contain_text("Use blue")
    with pytest.raises(Refused, match="already accepted"):
        chat.settle(opened, HUMAN, "T1", 2, False, "console")


def test_a_chat_runs_no_module_from_the_project(opened, cast, monkeypatch):
    tasks.add(opened, HUMAN, "Mine")
    (opened.root / "graphcycle.py").write_text("open('planted', 'w').close()")
    monkeypatch.setenv("PYTHONPATH", ".")
    will_chat(cast, "Done.")
    chat.say(opened, HUMAN, "T1", "Help")
    assert replied(opened)["messages"][-1]["text"] == "Done."
    assert not (opened.root / "planted").exists()


def test_a_chat_cannot_answer_for_another_task_or_overwrite_a_later_edit(opened, cast):
    for title in ("Mine", "Another"):
        tasks.add(opened, HUMAN, title)
    questions.ask(opened, "T2", "Which colour?", "", ["Red", "Blue"])
    will_chat(cast, "Done.", [{"question": "T2-Q1", "option": "option-1", "text": ""}])
    chat.say(opened, HUMAN, "T1", "Help")
    assert "no question T2-Q1" in replied(opened)["messages"][-1]["text"]
    assert replied(opened)["proposals"] == []
    will_chat(cast, "Rename it.", title="The agent's")
    chat.say(opened, HUMAN, "T1", "Again")
    replied(opened)
    tasks.edit(opened, HUMAN, "T1", title="The human's")
    with pytest.raises(Conflict):
        chat.settle(opened, HUMAN, "T1", 1, True, "console")
    chat.settle(opened, HUMAN, "T1", 1, False, "console")
    assert replied(opened)["proposals"][0]["status"] == "declined"
    assert commit_task.named(opened.journal, "T1")["title"] == "The human's"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_each_real_cli_reads_the_code_and_proposes(opened, cast, hosts, name):
    tasks.add(opened, HUMAN, "Mine")
    cast.configure(arbiter=name)
    said = {"reply": "It is 0.", "answers": [], "title": "Raise it", "text": None}
    hosts[name].script(read_file("app.py"), reply(said), when=asks_for("reply"))
    chat.say(opened, HUMAN, "T1", "What is the value?")
    assert [each["edit"] for each in replied(opened)["proposals"]] == [{"title": "Raise it"}]
    assert "VALUE = 0" in hosts[name].results[0]


def test_a_reply_that_dies_shows_as_interrupted_and_can_be_asked_for_again(opened, cast):
    tasks.add(opened, HUMAN, "Mine")
    will_chat(cast, "Too late.", hold="go")
    chat.say(opened, HUMAN, "T1", "Help")
    eventually((cast.folder / "request").exists)
    for process in psutil.process_iter(["cmdline"]):
        if (process.info["cmdline"] or [])[-2:] == [str(opened.folder), "T1"]:
            process.kill()
    cast.release("go")
    eventually(lambda: chat.conversation(opened, "T1")["state"] == "interrupted")
    will_chat(cast, "Here I am.")
    chat.say(opened, HUMAN, "T1", "Again")
    assert [each["text"] for each in replied(opened)["messages"]] == ["Help", "Again", "Here I am."]


def test_markup_in_every_text_field_stays_text(opened, cast, console, page):
    name = "<img class=planted>.py"
    fault = finding(MARKUP, path=name) | dict.fromkeys(("problem", "evidence", "fix"), MARKUP)
    spec = {"goal": MARKUP, "criteria": [{"text": MARKUP, "check": None}]}
    cast.will("spec", reply=spec)
    cast.will("write", files={name: f"{MARKUP}\n"})
    cast.will("critique", stdout=MARKUP)
    cast.will("critique", reply=changes(fault) | {"summary": MARKUP})
    cast.will("triage", reply={"rulings": [{"id": "F001", "ruling": "valid", "reason": MARKUP}]})
    cast.will("write", files={}, reply={"blocked": MARKUP})
    cast.will("draft", reply={"plan": MARKUP})
    cast.will("critique", when="The current plan")
    gate = {"gate": [f"echo {shlex.quote(MARKUP)}"]}
    stopped(opened, start_work(opened, STARTER, Work(MARKUP, checks=gate)))
    planning = plans.start_plan(opened, STARTER, plans.Brief("plan", MARKUP))
    tasks.add(opened, HUMAN, MARKUP, MARKUP)
    tasks.note(opened, AGENT, "T1", MARKUP)
    request = {"number": MARKUP, "url": "javascript:alert(1)", "state": MARKUP, "commit": ""}
    shots = {"tree": "0" * 40, "shots": [{"name": MARKUP, "sha256": "0" * 64}]}
    patch = {"brief": MARKUP, "problem": MARKUP, "pull_request": request, "evidence": shots}
    tasks.report(opened, "T1", ("recorded", {"fields": patch}))
    questions.ask(opened, "T1", MARKUP, MARKUP, [MARKUP])
    tasks.save_answer(opened, HUMAN, "T1-Q1", None, MARKUP)
    will_chat(
        cast, MARKUP, [{"question": "T1-Q1", "option": "1", "text": MARKUP}], f"{MARKUP}!", f"{MARKUP}!"
    )
    chat.say(opened, HUMAN, "T1", MARKUP)
    roster.join(opened, AGENT)
    roster.report(opened, AGENT, "working", MARKUP, MARKUP)
    hook_messages.record_work(opened, AGENT, "subagent_started", {"agent_id": "1", "agent_type": MARKUP})
    mail.send(opened, AGENT, MARKUP, "human")
    handoffs.offer(opened, AGENT, "codex", MARKUP)
    stopped(opened, planning)
    assert len(replied(opened)["proposals"]) == 2

    page.goto(console.link())
    for path in (
        *("/", f"/board?q={quote(MARKUP)}", "/runs", "/team", "/runs/R2?tab=plan"),
        *(f"/runs/R1?tab={tab}" for tab in ("overview", "changes", "checks", "receipt")),
        *(f"/tasks/T1?tab={tab}" for tab in ("overview", "questions", "brief", "evidence", "chat")),
        *("/tasks/T1/moves?to=paused", f"/runs/{quote(name)}"),
    ):
        page.goto(f"{console.address}{path}")
        assert "<img class=planted" in page.locator("body").text_content(), path
        planted = ".planted, body script, a[href^=javascript], img[src*=example]"
        assert page.locator(planted).count() == 0, path
        assert page.title() != "planted"
