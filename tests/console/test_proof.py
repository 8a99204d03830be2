"""A run's pages say what is true, show what was proven, and can start the next step."""

import re
from html import unescape

import pytest
from playwright.sync_api import expect

from graphcycle.app import lookup
from graphcycle.app.board import claims
from graphcycle.app.runs import reviews, start
from graphcycle.app.seating import Wishes
from graphcycle.app.views import run_view
from graphcycle.rules.identity import HUMAN
from tests.board.boards import Board
from tests.console.driving import as_human
from tests.console.test_showcase import AUDIT
from tests.support.cast import changes, finding, rulings, write_tested
from tests.support.in_process import Session
from tests.support.programs import NODE_MODULES
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write


def text_of(console, path):
    reply = as_human(console, path)
    assert reply.status == 200, reply.text
    return " ".join(unescape(re.sub("<[^>]*>", " ", reply.text)).split())


def faults_of(page):
    """On a phone, in the dark."""
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    if not page.evaluate("'axe' in window"):
        page.evaluate((NODE_MODULES / "axe-core/axe.min.js").read_text(encoding="utf-8"))
    faults = page.evaluate(AUDIT)
    page.set_viewport_size({"width": 1300, "height": 800})
    page.emulate_media(color_scheme="light")
    return faults


def ended(opened, run):
    return run_view.follow(opened, run, lambda run: None)


@pytest.mark.in_process
def test_a_run_is_started_watched_sent_back_from_a_line_and_shipped(project, opened, cast, page, visit):
    cast.configure(probes=True)
    cast.will("spec", reply={"criteria": [{"text": "It is one", "check": "grep -q 1 app.py"}]})
    cast.will("write", files={"app.py": "VALUE = 1\nSPARE = 2\n"}, hold="go")
    repro = {"files": [], "command": "true"}
    cast.will("critique", reply=changes({**finding(path="other.py"), "repro": repro}))
    cast.will("triage", reply={"rulings": rulings(F001="false_positive")})
    visit("/runs")
    page.get_by_role("button", name="New review").click()
    expect(page.locator("#reviewing")).to_be_visible()
    assert faults_of(page) == []
    page.keyboard.press("Escape")
    page.get_by_role("button", name="New run").click()
    page.get_by_label("Goal").fill("Raise *the* value")
    assert faults_of(page) == []
    page.get_by_role("button", name="Start the run").click()
    page.locator("#run-R1 a").click()
    expect(page.locator("#activity")).to_contain_text("author: write")
    cast.release("go")
    ended(opened, "R1")
    expect(page.locator("#account")).to_contain_text("Done on graph/raise-the-value")
    for said in ("It is one", "before: fails", "did not reproduce", "1 line could be broken"):
        expect(page.locator("#proof")).to_contain_text(said)
    expect(page.locator("#goal")).to_contain_text("Raise *the* value")
    assert faults_of(page) == []

    visit("/runs/R1?tab=changes")
    expect(page.locator("#elsewhere")).to_contain_text("A fault")
    row = page.locator(".code > div", has=page.locator(".unpinned"))
    expect(row).to_contain_text("SPARE = 2")
    row.click(position={"x": 70, "y": 10})
    page.get_by_label("What should change").fill("Drop this.")
    assert faults_of(page) == []
    page.get_by_role("button", name="Send as rework").click()
    assert "In app.py, line 2: Drop this." in cast.reached("write", 2)["prompt"]
    assert ended(opened, "R2")["branch"] == "graph/raise-the-value"

    visit("/runs/R2")
    page.get_by_role("button", name="Ship", exact=True).click()
    expect(page.locator("#shipping")).to_be_visible()
    assert faults_of(page) == []
    page.get_by_role("button", name="Merge here").click()
    expect(page.locator("#toast")).to_contain_text("Merged into main")
    assert git(project, "show", "main:app.py") == "VALUE = 2"


@pytest.mark.quick
def test_the_page_the_terminal_and_the_tool_give_one_account(project, cast, console):
    write(project, {"NOTES.txt": "Mine\n"})
    cast.will("write", reply={"summary": "The lock file is stale."})
    cast.will("critique", reply=changes(finding()))
    cast.will("triage", reply={"rulings": rulings(F001="false_positive")})
    terminal = graphcycle(project, "run", "Do it").stdout
    with Session(project) as session:
        tool = str(session.call("run_status"))
    for said in ("NOTES.txt", "The lock file is stale.", "Ruled false_positive.", "graphcycle ship R1"):
        assert all(said in account for account in (terminal, tool, text_of(console, "/runs/R1"))), said
    receipt = text_of(console, "/runs/R1?tab=receipt")
    assert all(
        said in receipt for said in ("Ruled false_positive.", git(project, "rev-parse", "main"), "4 calls")
    )
    assert "stale" not in text_of(console, "/runs")
    write(project, {"app.py": "edited\n"})
    assert "stale" in text_of(console, "/runs")


@pytest.mark.quick
def test_a_review_is_named_for_its_subject_and_can_be_repeated_and_fixed(project, opened, cast, console):
    git(project, "switch", "-qc", "topic")
    write_tested(project, {"app.py": "VALUE = 7\n"})
    commit(project, {})
    git(project, "switch", "-q", "main")
    cast.will("critique", reply=changes(finding()))
    assert as_human(console, "/reviews", {"branch": "topic", "focus": "Rounding"}).text == "R1 started"
    ended(opened, "R1")
    shown = text_of(console, "/runs/R1")
    assert ("Review of topic: Rounding" in shown, " main " in shown, "--fix --again" in shown) == (
        True,
        False,
        True,
    )
    assert "Nothing has changed" in as_human(console, "/runs/R1/again", {}).text
    assert as_human(console, "/runs/R1/fix", {}).text == "R2 is fixing it"
    fixed = ended(opened, "R2")
    assert fixed["root"] in text_of(console, "/runs/R2")
    git(project, "worktree", "remove", fixed["root"])
    assert "Fresh receipt" in text_of(console, "/runs/R2?tab=receipt")


@pytest.mark.quick
def test_a_plan_names_its_file_until_it_is_superseded(project, console):
    graphcycle(project, "plan", "limits", "--text", "Limit logins.")
    assert "published as docs/plans/limits.md" in text_of(console, "/runs/R1")
    graphcycle(project, "plan", "limits", "--text", "Limit all requests.")
    assert "superseded" in text_of(console, "/runs")
    assert "R2 has superseded this plan" in text_of(console, "/runs/R1")


@pytest.mark.quick
def test_unfinished_edits_show_and_an_agent_stands_in_for_a_session_critic(project, opened, cast, console):
    with Session(project) as session:
        session.call("run_start", goal="Do it", writer="session")
        write(project, {"app.py": "HALF = 1\n"})
        assert "HALF" in text_of(console, "/runs/R1?tab=changes")
        session.call("run_control", action="cancel")
    reviews.start_review(opened, start.Starter(HUMAN, wishes=Wishes(critics=["session"])), reviews.Subject())
    assert lookup.state(opened, lookup.named(opened.journal, "R2")) == "waiting"
    assert as_human(console, "/runs/R2/resume", {"stand_in": "yes"}).status == 200
    ended(opened, "R2")
    assert graphcycle_json(project, "status", "R2")["verdict"] == "approved"


@pytest.mark.quick
def test_the_board_says_why_work_has_stopped_and_a_comment_is_rework(project, opened, cast, console):
    cast.configure("[board]\nmax_ready = 1")
    board = Board(project)
    id = board.add(brief="Brief")
    board.tick()
    assert all(said in text_of(console, "/board") for said in ("No loop is running", "1 ready and 0 blocked"))
    with claims.as_a_loop(opened):
        assert "A loop is running" in text_of(console, "/board")
    as_human(console, "/runs/R1/comment", {"path": "app.py", "line": "1", "text": "Round it."})
    board.tick()
    assert (board.columns(id), "In app.py, line 1: Round it." in cast.calls("write")[-1]["prompt"]) == (
        ["ready"],
        True,
    )
