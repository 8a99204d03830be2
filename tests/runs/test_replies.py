"""What a slip in a reply costs: no call if it has one reading, and else one short call that loses nothing."""

import json

import pytest

from tests.support.cast import changes, finding, rulings, statuses, stopped
from tests.support.hosts import asks_for
from tests.support.in_process import Session
from tests.support.repos import commit, graphcycle_json, write
from tests.support.script import reply, say

CLEAN = {"verdict": "approved", "summary": "Read it.", "findings": [], "previous": []}
BLOCKER = finding("Leak", "blocker")


def places(run):
    return {found["title"]: (found.get("path"), found.get("line")) for found in run["findings"]}


@pytest.fixture
def edited(project):
    commit(project, {"AGENTS.md": "THE RULES\n"})
    write(project, {"app.py": "VALUE = 1\n" * 6})
    return project


@pytest.mark.quick
def test_a_fenced_review_with_odd_places_and_only_minor_findings_is_an_approval(edited, cast):
    minor = [finding("Prefixed", "minor", "b/app.py"), finding("Untested", "minor", "tests/test_app.py")]
    cast.will("critique", stdout=f"Done.\n```json\n{json.dumps({**CLEAN, **changes(*minor)})}\n```")
    done = graphcycle_json(edited, "review")
    assert (done["verdict"], len(cast.calls("critique"))) == ("approved", 1)
    assert places(done) == {"Prefixed": ("app.py", 1), "Untested": (None, None)}


@pytest.mark.quick
def test_a_nit_past_the_last_line_loses_its_place_and_the_blocker_beside_it_stands(edited, cast):
    cast.will("critique", reply={"findings": [BLOCKER, finding("Nit", "nit", line=40)]})
    done = graphcycle_json(edited, "review", status=1)
    assert places(done) == {"Leak": ("app.py", 1), "Nit": ("app.py", None)}
    assert (done["verdict"], len(cast.calls("critique"))) == ("changes_requested", 1)


@pytest.mark.quick
def test_a_repair_gets_only_what_the_fault_concerns_and_its_approval_loses_nothing(edited, cast):
    cast.will("critique", reply=changes(finding("Answered"), finding("Forgotten")))
    graphcycle_json(edited, "review", status=1)
    write(edited, {"app.py": "VALUE = 2\n"})
    cast.will("critique", reply=changes(BLOCKER, F001="still_open"))
    done = graphcycle_json(edited, "review", "--again", status=1)
    assert statuses(done) == {"F001": "open", "F002": "resolved", "F003": "open"}
    repair = cast.calls("critique")[2]["prompt"]
    assert "leaves out F002" in repair and "Forgotten, in detail." in repair
    assert not any(text in repair for text in ("VALUE = 2", "THE RULES", "Answered, in", "Leak, in"))


@pytest.mark.quick
def test_a_finding_outlasts_two_bad_replies_and_a_change_of_critic(edited, cast):
    cast.will("critique", stdout=json.dumps(changes(BLOCKER))[:-9])
    cast.will("critique", stdout="Sorry.")
    [question] = graphcycle_json(edited, "review", status=3)["questions"]
    graphcycle_json(edited, "answer", question["id"], "use-second")
    done = stopped(edited)
    assert list(places(done)) == ["Leak"] and "+VALUE = 1" in cast.calls("critique")[2]["prompt"]


@pytest.mark.quick
def test_what_was_no_review_is_asked_for_again_in_full(edited, cast):
    cast.will("critique", stdout="Starting review...")
    assert graphcycle_json(edited, "review")["verdict"] == "approved"
    assert "+VALUE = 1" in cast.calls("critique")[1]["prompt"]


@pytest.mark.quick
def test_a_writer_that_did_nothing_gets_its_whole_task_again_and_an_arbiter_only_its_slip(project, cast):
    commit(project, {"AGENTS.md": "THE RULES\n"})
    cast.will("write", files={})
    cast.will("critique", reply=changes(finding("One"), finding("Two")))
    cast.will("triage", reply={"rulings": rulings(F001="Valid")})
    assert graphcycle_json(project, "run", "Do it")["state"] == "done"
    writer, arbiter = (cast.calls(step)[1]["prompt"] for step in ("write", "triage"))
    assert "THE RULES" in writer and "no file differs" in writer
    assert "THE RULES" not in arbiter and "Two, in detail." in arbiter


@pytest.mark.quick
def test_a_sessions_refused_review_keeps_its_findings_too(edited, cast):
    with Session(edited) as author, Session(edited, "codex", "critic") as critic:
        asked = author.start("critique", critic="session")
        critic.call("step")
        assert "$.verdict" in critic.refusal("step", reply={"verdict": "so-so", "issues": [BLOCKER]})
        critic.call("step", reply={"review": {**CLEAN, "verdict": "LGTM"}})
        assert list(places(asked.result())) == ["Leak"]


@pytest.mark.parametrize(
    ("critic", "step"),
    [
        ("claude", reply({**CLEAN, "findings": [{**BLOCKER, "severity": "critical"}]})),
        ("codex", say(f"```json\n{json.dumps({**CLEAN, 'findings': [BLOCKER]})}\n```")),
    ],
)
def test_the_hosts_replies_are_read_alike(edited, hosts, critic, step):
    hosts[critic].script(step, when=asks_for("verdict"))
    done = graphcycle_json(edited, "review", "--critic", critic, status=1)
    assert list(places(done)) == ["Leak"] and len(hosts[critic].requests) == 1
