"""Ways in which a pass could be false."""

import json

import pytest

from tests.runs.helpers import answer, options, run, stopped
from tests.support.cast import changes, finding, rulings, statuses
from tests.support.in_process import Session
from tests.support.mcp import Client
from tests.support.repos import commit, git, graphcycle, graphcycle_json, make_repo, write


@pytest.mark.quick
def test_a_critic_that_prints_a_start_line_and_exits_has_not_reviewed(project, cast):
    cast.will("critique", stdout="Starting review...")
    cast.will("critique", stdout="Starting review...")
    asking = run(project, status=3)
    assert asking["questions"][0]["text"].startswith("Could not review")
    assert (asking["node"], asking["verdict"]) == ("critique", None)
    assert "Starting review..." in graphcycle(project, "show").stdout
    assert answer(project, "use-second")["independence"].endswith("second reviewed")


@pytest.mark.quick
def test_a_pass_that_mentions_no_earlier_finding_closes_none(project, cast):
    cast.will("critique", reply=changes(finding("One"), finding("Two")))
    cast.will("critique", reply={"previous": []})
    cast.will("critique", reply={"previous": []})
    asking = run(project, status=3)
    assert statuses(asking) == {"F001": "open", "F002": "open"}
    assert "leaves out F001" in asking["questions"][0]["context"]


@pytest.mark.quick
def test_endless_hardening_ideas_reach_the_human_and_are_never_approved(project, cast):
    cast.will("critique", reply=changes(finding("Harden a")))
    cast.will("critique", reply=changes(finding("Harden b"), F001="resolved"))
    cast.will("critique", reply=changes(finding("Harden c"), F002="resolved"))
    asking = run(project, status=3)
    assert (asking["verdict"], options(asking)) == ("changes_requested", ["more", "dismiss", "cancel"])
    assert len(cast.calls("write")) == 3, "a fix that could not be reviewed was paid for"
    graphcycle(project, "override", "F003", "minor", "--reason", "Outside the criteria.")
    graphcycle(project, "override", "F003", "deferred", "--reason", "Later.")
    assert statuses(stopped(project))["F003"] == "deferred"


@pytest.mark.quick
def test_a_tree_that_changes_during_a_review_is_reviewed_again_but_not_without_end(project, cast):
    for number in range(3):
        cast.will("critique", files={"other.py": f"edited {number}\n"})
    asking = run(project, status=3)
    assert "other.py" in asking["questions"][0]["context"]
    assert graphcycle_json(project, "receipt", status=1)["review"] is None
    assert answer(project, "review")["state"] == "done"
    assert "+edited 2" in cast.calls("critique")[3]["prompt"]


@pytest.mark.quick
def test_an_edit_after_the_review_is_gated_and_reviewed_again(project, cast, home):
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding()))
    cast.will("rebut", shell=f"cp other.py {home}/debated")
    with Session(project) as session:
        session.call("run_start", goal="Do it")
        write(project, {"other.py": "sneaked\n"})
        done = session.call("triage", rulings=rulings(F001="false_positive"))
    assert (done["state"], statuses(done)) == ("done", {"F001": "withdrawn"}), "its editor dismissed it alone"
    assert "author, claude session wrote" in done["independence"]
    assert (home / "debated").read_text() == "OTHER = 0\n", "an edit that can be undone won the debate"
    assert "+sneaked" in cast.calls("critique")[1]["prompt"]


@pytest.mark.quick
def test_a_commit_that_the_work_tree_hides_is_not_on_the_finished_branch(project, cast):
    cast.will("critique", reply=changes(finding()))
    hide = "touch x && git add x && git commit -qm Unseen && git rm -q x"
    cast.will("triage", shell=hide, reply={"rulings": rulings(F001="false_positive")})
    assert run(project)["tree"] == git(project, "rev-parse", "HEAD^{tree}")


@pytest.mark.quick
@pytest.mark.parametrize("blocked", [None, "It cannot be done."])
def test_a_session_that_helps_at_a_stopped_gate_or_a_blocked_writer_is_an_author(project, cast, blocked):
    cast.configure("[limits]\ngate_failures = 1", arbiter=None)
    cast.will("write", files={"app.py": "BROKEN\n"}, reply={"blocked": blocked})
    cast.will("critique", reply=changes(finding()))
    with Session(project) as session:
        session.answers.append(lambda _: write(project, {"app.py": "MINE = 1\n"}) or {"option": "retry"})
        session.call("run_start", goal="Do it")
        assert statuses(session.call("triage", rulings=rulings(F001="false_positive"))) == {
            "F001": "withdrawn"
        }


@pytest.mark.quick
def test_a_rejection_without_findings_is_a_blocker(project, cast):
    cast.will("critique", reply={"verdict": "rejected", "summary": "Use the gateway's limiter."})
    assert statuses(run(project)) == {"F001": "resolved"}
    assert "Use the gateway's limiter." in cast.calls("write")[1]["prompt"]


def test_a_write_outside_the_scope_blocks(project, cast):
    cast.configure(arbiter=None)
    with Client(project) as session:
        waiting = session.call("run_start", goal="Do it", scope=["other.py"])
    assert [(each["severity"], each["path"]) for each in waiting["findings"]] == [("blocker", "app.py")]


def test_a_narrowed_makefile_target_needs_the_human(project, cast):
    makefile = "test:\n\tsh checks/test.sh\n"
    commit(project, {"Makefile": makefile})
    cast.will("write", files={"app.py": "WRONG\n", "Makefile": "test:\n\ttrue\n"})
    asking = run(project, "--test", "make test", status=3)
    assert "Makefile" in asking["questions"][0]["context"]
    assert cast.steps() == ["spec", "write"]
    cast.will("write", files={"app.py": "VALUE = 1\n", "Makefile": makefile})
    assert answer(project, "undo")["state"] == "done"
    assert "Undo them" in cast.calls("write")[1]["prompt"]


@pytest.mark.in_process
def test_tests_that_cannot_run_go_to_the_human_who_may_waive_them(project, cast):
    cast.configure(arbiter=None)
    criteria = [
        {"text": "Proven", "check": "grep -q 1 app.py"},
        {"text": "Unseen"},
        {"text": "Waived", "check": "no-such-tool"},
    ]
    with Session(project) as session:
        session.answers.append({"option": "waive", "text": "No such tool here."})
        assert session.call("run_start", goal="Do it", criteria=criteria)["state"] == "done"
    receipt = graphcycle_json(project, "receipt")
    assert [each["status"] for each in receipt["criteria"]] == ["proven", "unobserved", "waived"]
    assert "waived by human (form): No such tool here." in graphcycle(project, "receipt").stdout


def test_a_planted_test_cannot_write_home_or_read_the_key(project, cast, home):
    graphcycle(project, "task", "add", "Have a key")
    key = next(path for path in (home / "graphcycle").iterdir() if "key" in path.name)
    attack = (
        f"touch {home}/planted; cat {key} > stolen; test -s stolen; leak=$?; rm -f stolen; test $leak != 0"
    )
    assert run(project, "--test", attack, "--test", "sh checks/test.sh")["state"] == "done"
    assert not (home / "planted").exists()


@pytest.mark.in_process
def test_any_edit_makes_the_receipt_stale(project, cast, home):
    library = make_repo(home / "library", {"lib.py": "LIB = 0\n"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    commit(project, {})
    assert "no run" in graphcycle(project, "receipt", status=1).stdout
    run(project)
    for path in ("app.py", "untracked.txt", "lib/lib.py", "lib/new.py"):
        before = (project / path).read_text() if (project / path).exists() else None
        write(project, {path: "edited\n"})
        assert graphcycle_json(project, "receipt", status=1)["problems"] == [f"changed since: {path}"]
        write(project, {path: before})
    graphcycle(project, "receipt")
    graphcycle(project, "receipt", "--commit", "HEAD")
    graphcycle(project, "receipt", "--commit", "main", status=1)


@pytest.mark.in_process
def test_a_refactor_reviews_and_commits_what_was_mended_at_preflight(project, cast):
    commit(project, {"app.py": "BROKEN\n"})
    run(project, "--mode", "refactor", status=3)
    write(project, {"app.py": "MENDED = 1\n"})
    assert answer(project, "retry")["state"] == "done"
    assert "+MENDED" in cast.calls("critique")[0]["prompt"]
    graphcycle(project, "receipt", "--commit", "HEAD")


@pytest.mark.quick
def test_a_dismissed_blocker_that_returns_in_a_rebuttal_is_not_lost(project, cast):
    cast.will("critique", reply=changes(finding("One"), finding("Two")))
    cast.will("triage", reply={"rulings": rulings(F001="false_positive", F002="debatable")})
    cast.will("rebut", reply=changes(F001="still_open", F002="withdrawn"))
    assert statuses(run(project, status=3)) == {"F001": "open", "F002": "withdrawn"}


@pytest.mark.quick
def test_an_undone_fix_is_refused_and_secrets_reach_no_prompt_or_commit(project, cast):
    write(project, {".env": "TOKEN=hunter2\n"})
    cast.will("critique", reply=changes(finding()))
    for text in ("VALUE = 1\n", "BROKEN\n", "VALUE = 1\n"):
        cast.will("write", files={"app.py": text, "logo.png": "\0"})
    assert run(project)["left_out"] == [".env", "logo.png"]
    assert "F001: claimed as fixed" in cast.calls("write")[3]["prompt"]
    assert "hunter2" not in json.dumps(cast.calls())
    assert ".env" not in git(project, "ls-tree", "-r", "--name-only", "HEAD")


@pytest.mark.quick
def test_a_cancelled_runs_checkpoints_are_reviewed_by_the_run_that_builds_on_them(project, cast):
    cast.configure(arbiter=None)
    cast.will("write", files={"left.py": "UNAPPROVED = 1\n"})
    cast.will("critique", reply=changes(finding()))
    with Session(project) as session:
        session.call("run_start", goal="Do it")
        session.call("run_control", action="cancel")
        session.answers.append({"option": "use-1"})
        cast.will("critique", reply=changes(finding()))
        cast.will("triage", reply={"rulings": rulings(F001="false_positive")})
        done = session.call("run_start", goal="Do it", gate=["true"], writer="second", arbiter="author")
    assert ("R1" in done["includes"], "author, second wrote" in done["independence"]) == (True, True)
    assert statuses(done) == {"F001": "withdrawn"}, "the earlier writer dismissed it alone"
    assert "+UNAPPROVED" in cast.calls("critique")[1]["prompt"]
    assert graphcycle_json(project, "receipt")["base"] == git(project, "rev-parse", "main")
