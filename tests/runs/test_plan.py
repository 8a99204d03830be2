import re

import pytest

from tests.runs.helpers import answer, every_byte, stopped
from tests.support.cast import changes, finding, stance, statuses
from tests.support.in_process import Session
from tests.support.repos import git, graphcycle, graphcycle_json, write

REQUIREMENT = "# Goal\n\nLimit logins at the café.\n"


def plan(project, *options, status=0, text=REQUIREMENT):
    return graphcycle_json(
        project, "plan", "limits", "--requirement", "-", *options, input=text, status=status
    )


def gap(title="A gap", severity="major"):
    return finding(title, severity, None, None)


@pytest.mark.quick
def test_an_approved_plan_is_published_and_becomes_a_runs_spec(project, cast, home):
    write(home, {"notes.md": "Use the gateway."})
    cast.will("critique", reply=changes(gap(), gap("A typo", "nit")))
    cast.will("critique", reply={"previous": [stance("F001", "resolved"), stance("F002", "still_open")]})
    before = every_byte(project)
    done = plan(project, "--context", home / "notes.md")
    published = project / "docs/plans/limits.md"
    assert set(every_byte(project).items()) - set(before.items()) == {
        (published, every_byte(project)[published])
    }
    assert cast.steps() == ["draft", "critique", "draft", "critique"]
    assert all("Use the gateway." in call["prompt"] and not call["writable"] for call in cast.calls())
    order = (
        "drafted_by: author",
        "round: 2",
        "requirement_sha256",
        "Version 2.",
        "F002 (nit) A typo",
        "café",
    )
    assert re.search(".*".join(map(re.escape, order)), published.read_text(), re.S)
    assert "Version 1." in graphcycle(project, "show", "limits", "--round", 1).stdout
    assert "-Version 1.\n+Version 2." in graphcycle(project, "show", "limits", "--diff", 1, 2).stdout

    with Session(project) as session:
        assert session.call("run_start", plan="limits")["state"] == "done"
    assert "Version 2." in cast.calls("write")[0]["prompt"]
    assert graphcycle_json(project, "receipt")["plan"]["run"] == done["run"]
    assert git(project, "status", "--porcelain") == ""


@pytest.mark.quick
def test_a_changed_requirement_voids_the_approval_and_an_edited_plan_is_kept(project, cast, home):
    source, published = home / "need.md", project / "docs/plans/limits.md"
    source.write_text(REQUIREMENT)
    graphcycle(project, "plan", "limits", "--requirement", source)
    source.write_text("Something else.")
    assert "voids its approval" in graphcycle(project, "run", "--plan", "limits", status=2).stderr
    graphcycle(project, "plan", "limits", "--requirement", source)
    assert "Something else." in published.read_text()
    published.write_text("Mine.")
    assert "not be overwritten" in graphcycle(project, "plan", "limits", "--text", "Third.", status=2).stderr
    assert "edited by hand" in graphcycle(project, "plan", "limits", "--requirement", source, status=2).stderr
    assert "edited after" in graphcycle(project, "run", "--plan", "limits", status=2).stderr
    assert (published.read_text(), len(cast.calls())) == ("Mine.", 4)


@pytest.mark.quick
def test_a_requirement_has_one_hash_however_it_was_saved(project, cast, home):
    first = plan(project)
    (home / "need.md").write_bytes(
        ("\ufeff" + REQUIREMENT.replace("\n", " \r\n").replace("é", "e\u0301") + "\r\n").encode()
    )
    assert (
        graphcycle_json(project, "plan", "Limits", "--requirement", home / "need.md")["run"] == first["run"]
    )
    assert len(cast.calls()) == 2


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a", " \n", "is empty"),
        ("a", "x" * 200_001, "is over"),
        ("a", b"\xff\xfeG\0", "not UTF-8"),
        ("a", None, "Cannot read"),
        ("../x", "Fine", "cannot name a plan"),
    ],
    ids=["empty", "huge", "undecodable", "missing", "traversal"],
)
def test_bad_input_is_refused_before_any_call(project, cast, home, name, content, cause):
    write(home, {} if content is None else {"need.md": content})
    assert cause in graphcycle(project, "plan", name, "--requirement", home / "need.md", status=2).stderr
    assert cast.steps() == []


@pytest.mark.quick
def test_a_plan_folder_outside_the_repository_is_refused(project, cast):
    write(project, {".graphcycle.toml": '[plans]\nfolder = "../out"\n'})
    assert "outside the repository" in graphcycle(project, "plan", "a", "--text", "x", status=2).stderr


@pytest.mark.quick
def test_a_surviving_blocker_needs_the_human_and_an_override_buys_only_a_review(project, cast):
    cast.will("critique", reply=changes(gap()))
    cast.will("draft")
    for _ in range(2):
        cast.will(
            "draft", reply={"answers": [{"id": "F001", "action": "disputed", "note": "It is covered."}]}
        )
        cast.will("critique", reply=changes(F001="still_open"))
    context = plan(project, status=3)["questions"][0]["context"]
    assert ("writer, disputed: It is covered." in context, "critic, still_open" in context) == (True, True)
    graphcycle(project, "override", "F001", "minor", "--reason", "Acceptable.")
    assert statuses(stopped(project)) == {"F001": "resolved"}
    assert cast.steps()[-2:] == ["critique", "critique"]


@pytest.mark.quick
def test_a_finding_that_returns_keeps_its_history(project, cast):
    cast.will("critique", reply=changes(gap("First")))
    cast.will("critique", reply=changes(gap("Second"), F001="resolved"))
    cast.will("critique", reply=changes(F001="still_open", F002="resolved"))
    cast.will("critique", reply=changes(gap("first."), F001="resolved"))
    assert statuses(plan(project, status=3)) == {"F001": "open", "F002": "resolved"}


@pytest.mark.quick
def test_the_round_cap_never_approves(project, cast):
    cast.will("critique", reply=changes(gap()))
    assert plan(project, "--rounds", 1, status=3)["verdict"] == "changes_requested"
    assert not (project / "docs").exists()
    assert answer(project, "more")["verdict"] == "approved"


@pytest.mark.quick
def test_an_override_that_the_critic_has_not_seen_approves_nothing(project, cast):
    cast.will("critique", reply=changes(gap()))
    cast.will("critique", reply=changes(F001="still_open"), hold="go")
    with Session(project) as session:
        asked = session.start("run_start", mode="plan", goal="Do it", draft="# Mine")
        cast.reached("critique", 2)
        graphcycle(project, "override", "F001", "minor", "--reason", "Acceptable.")
        cast.release("go")
        assert asked.result()["round"] == 3
    assert "Acceptable." in cast.calls()[-1]["prompt"]


@pytest.mark.quick
def test_closing_a_finding_takes_every_critic(project, cast):
    cast.will("critique", agent="reviewer", reply=changes(gap(severity="major")))
    cast.will("critique", agent="second", reply=changes({**gap(severity="blocker"), "problem": "Worse."}))
    cast.will("critique", agent="second", reply=changes(F001="still_open"))
    with Session(project) as session:
        done = session.call(
            "run_start", mode="plan", goal="Do it", name="a", draft="# Mine", critic=["reviewer", "second"]
        )
    assert [(each["severity"], each["status"]) for each in done["findings"]] == [("blocker", "resolved")]
    assert (done["round"], len(cast.calls("draft")), "# Mine" in cast.calls()[0]["prompt"]) == (3, 2, True)
    assert all(text in cast.calls("draft")[0]["prompt"] for text in ("A gap, in detail.", "Worse."))


def test_a_kill_after_every_step_repeats_no_call(project, cast, monkeypatch):
    cast.will("critique", reply=changes(gap()))
    cast.will("critique", reply=changes(F001="still_open"))
    monkeypatch.setenv("GRAPHCYCLE_CRASH_AT", "after-commit:1:graphcycle.app.driver")
    shown, kills = plan(project, status=3), 0
    while shown["state"] == "interrupted":
        shown, kills = graphcycle_json(project, "resume", "--effort", "high", status=None), kills + 1
    assert (shown["verdict"], kills, cast.steps()) == ("approved", 6, ["draft", "critique"] * 3)
    graphcycle(project, "journal", "verify", "--refold")


@pytest.mark.quick
def test_a_requirement_that_changes_during_the_review_is_not_published(project, cast, home):
    write(home, {"need.md": REQUIREMENT})
    cast.will("critique", shell=f"echo More. >> {home}/need.md")
    stop = graphcycle_json(project, "plan", "limits", "--requirement", home / "need.md", status=3)
    assert "voids the approval" in stop["questions"][0]["context"]
    assert not (project / "docs").exists()
