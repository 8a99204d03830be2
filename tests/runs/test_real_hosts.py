"""The real Claude Code and Codex in every role. Only the model is scripted."""

import json

import pytest

from tests.runs.helpers import answer
from tests.support.cast import FILES, changes, finding, rulings, stance, statuses
from tests.support.hosts import asks_for, in_session
from tests.support.plugin import install
from tests.support.repos import git, graphcycle, graphcycle_json, make_repo, write
from tests.support.script import mcp, read_file, reply, say, write_file

BOTH_WAYS = pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
CRITERIA = [{"text": "The value is raised", "check": "! grep 0 app.py"}]
SKILL = {"claude": "/graph:run", "codex": "$graph:run"}
WRITER, CRITIC, DRAFTER = asks_for("blocked"), asks_for("verdict"), asks_for("plan")


@pytest.fixture
def project(home):
    return make_repo(home / "my project", FILES)


def writes(project, text, *fixed):
    answers = [{"id": id, "action": "fixed", "note": "Done."} for id in fixed]
    said = reply({"summary": "Wrote it.", "answers": answers, "blocked": None})
    return read_file(project / "app.py"), write_file(project / "app.py", text), said


def reviews(**said):
    return reply({"verdict": "approved", "summary": "Read it.", "findings": [], "previous": [], **said})


@BOTH_WAYS
def test_one_host_drives_the_other_through_a_cycle(hosts, project, first, second):
    install(hosts, first)
    ruled = mcp("triage", {"rulings": rulings(F001="valid", F002="debatable")})
    hosts[first].script(
        mcp("run_start", {"goal": "Add rate limiting", "criteria": CRITERIA}),
        ruled,
        say("Done."),
        when=in_session,
    )
    edits = (
        *writes(project, "BROKEN\n"),
        *writes(project, "VALUE = 1\n"),
        *writes(project, "VALUE = 2\n", "F001"),
    )
    hosts[first].script(*edits, when=WRITER)
    hosts[second].script(
        reviews(**changes(finding("Real"), finding("Doubtful"))),
        reviews(previous=[stance("F002", "withdrawn")]),
        reviews(previous=[stance("F001", "resolved")]),
        when=CRITIC,
    )
    hosts.session(first, f"{SKILL[first]} add rate limiting", project)

    assert hosts[first].unplayed == hosts[second].unplayed == []
    assert "Do what each result's `next` says" in hosts[first].requests[0].text
    assert [
        json.loads(each[each.index("{") :])["state"] for each in hosts[first].results if '"next"' in each
    ] == [
        "waiting",
        "done",
    ]
    done = graphcycle_json(project, "show")
    assert statuses(done) == {"F001": "resolved", "F002": "withdrawn"}
    assert done["independence"].startswith(f"cross-vendor: {first} wrote, {second} reviewed")
    assert [each["outcome"] for each in done["checks"]].count("failed") == 1
    assert git(project, "show", "graph/add-rate-limiting:app.py") == "VALUE = 2"
    paid = [call for call in done["calls"] if call["agent"] != "session"]
    assert [call for call in paid if not (call["version"] and call["tokens_in"])] == []
    last_review = [each for each in hosts[second].requests if CRITIC(each)][-1].text
    assert "later round" in last_review
    assert last_review.count("You are the critic") == 3, "the critic's own thread was not resumed"
    assert "You are the writer" not in last_review
    graphcycle(project, "receipt")
    assert "app.py" in "".join(
        line for line in graphcycle(project, "logs").stdout.splitlines() if "write:" in line
    )


def test_gemini_reviews_what_codex_wrote(hosts, acp_agent, project):
    hosts.uninstall("claude")
    gemini = acp_agent("gemini")
    hosts.codex.script(reply({"goal": "Raise it", "criteria": CRITERIA, "scope": []}), when=asks_for("goal"))
    hosts.codex.script(*writes(project, "VALUE = 1\n"), *writes(project, "VALUE = 2\n", "F001"), when=WRITER)
    hosts.codex.script(reply({"rulings": rulings(F001="valid")}), when=asks_for("rulings"))
    gemini.script(reviews(**changes(finding())), reviews(previous=[stance("F001", "resolved")]), when=CRITIC)
    graphcycle(project, "run", "Raise it")
    done = graphcycle_json(project, "show")
    assert done["independence"].startswith("cross-vendor: codex wrote, gemini reviewed")
    assert statuses(done) == {"F001": "resolved"} and "+VALUE = 2" in gemini.requests[-1].prompt
    used = {(call["model"], call["tokens_in"]) for call in done["calls"] if call["agent"] == "gemini"}
    assert used == {("gemini-2.5-pro", 1000)}
    graphcycle(project, "receipt")


@BOTH_WAYS
def test_a_plan_is_reviewed_in_three_rounds(hosts, project, first, second):
    answers = [{"id": "F001", "action": "fixed", "note": "Added."}]
    drafts = (reply({"plan": f"# Plan {n}", "answers": answers * (n > 1)}) for n in (1, 2, 3))
    hosts[first].script(*drafts, when=DRAFTER)
    hosts[second].script(
        reviews(**changes(finding(path=None, line=None))),
        reviews(**changes(F001="still_open")),
        reviews(previous=[stance("F001", "resolved")]),
        when=CRITIC,
    )
    done = graphcycle_json(project, "plan", "limits", "--text", "Limit logins.", "--writer", first)
    assert (done["round"], done["independence"]) == (3, f"cross-vendor: {first} wrote, {second} reviewed")
    assert "# Plan 3" in (project / "docs/plans/limits.md").read_text()
    assert git(project, "status", "--porcelain") == "?? docs/"


def test_each_run_resumes_its_own_thread(hosts, project):
    write(project, {"app.py": "FIRST = 1\n", "other.py": "SECOND = 1\n"})
    hosts.claude.script(reply({"rulings": rulings(F001="valid")}))
    hosts.codex.script(
        reviews(**changes(finding())), reviews(), reviews(previous=[stance("F001", "resolved")])
    )
    graphcycle(project, "review", "app.py", status=1)
    graphcycle(project, "review", "other.py")
    write(project, {"app.py": "FIRST = 2\n"})
    graphcycle(project, "review", "--again", "R1")
    continued = hosts.codex.requests[-1].text
    assert (continued.count("You are the critic"), "SECOND" in continued) == (2, False)


def test_a_logged_out_agent_is_refused_and_one_cli_fills_every_seat(hosts, project):
    hosts.log_out("codex")
    assert "codex login" in graphcycle(project, "run", "Do it", status=2).stderr
    hosts.uninstall("codex")
    hosts.claude.script(reply({"goal": "Do it", "criteria": CRITERIA, "scope": []}))
    hosts.claude.script(*writes(project, "VALUE = 1\n"), reviews())
    graphcycle(project, "run", "Do it", "--approve-spec", status=3)
    assert answer(project, "approve")["independence"].startswith("same agent, separate thread")
