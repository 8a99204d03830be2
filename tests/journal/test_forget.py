"""`journal forget`, `export` and `recover` on real runs, tasks and mail."""

import json
import os
import signal
import subprocess
import sys

import pytest

from graphcycle.app.project import open_project
from graphcycle.app.runs import repos
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.rules.identity import HUMAN, Caller
from tests.journal.notes import contents, flip_payload, query
from tests.support.repos import git, graphcycle, graphcycle_json, write

pytestmark = pytest.mark.in_process
ANN, BEN = Caller("claude", "a"), Caller("codex", "b")


def exported(root, **options):
    return graphcycle(root, "journal", "export", **options).stdout


def titles(root):
    return {task["id"]: task["title"] for task in graphcycle_json(root, "task", "list")["tasks"]}


def test_one_flipped_bit_among_six_tasks_costs_one_task(home, repo):
    for number in range(1, 7):
        graphcycle(repo, "task", "add", f"Task {number}", *["--after", "T2"] * (number == 6))
    flip_payload(open_project(repo).journal, 2)
    assert exported(repo, status=2).count('"added"') == 5
    assert graphcycle_json(repo, "journal", "backup", home / "backup")["lost"] == ["task T2", "event 2"]
    assert "Lost to damage: task T2" in graphcycle(repo, "journal", "recover").stdout
    for _ in range(2):
        assert sorted(titles(repo)) == ["T1", "T3", "T4", "T5", "T6"]
        assert "needed T2, now gone" in graphcycle(repo, "task", "show", "T6").stdout
        graphcycle(repo, "journal", "restore", home / "backup")
    assert graphcycle_json(repo, "task", "add", "Another")["id"] == "T7"


def test_a_forgotten_message_is_gone_and_its_id_is_not_given_out_again(repo):
    project = open_project(repo)
    for text in ("Hello", "the password is swordfish"):
        mail.send(project, HUMAN, text)
    assert "Nothing was forgotten" in graphcycle(repo, "journal", "forget", "M2", "M9", status=2).stderr
    for _ in range(2):
        assert graphcycle_json(repo, "journal", "forget", "m2")["forgotten"] == ["M2"]
    events = list(map(json.loads, exported(repo).splitlines()))
    assert [(event["kind"], event["key"]) for event in events] == [("sent", "M1"), ("erased", "message M2")]
    assert mail.send(project, HUMAN, "Next")["id"] == "M3"
    assert graphcycle_json(repo, "journal", "verify", "--refold")["ok"]


def test_a_forgotten_review_takes_its_snapshot_and_refs_and_leaves_the_others(project, cast):
    cache = repos.untouched(open_project(project)).store

    def is_cached(name):
        oid = git(project, "hash-object", name)
        return (cache / oid[:2] / oid[2:]).exists()

    for number, name in enumerate(("private.txt", "public.txt"), 1):
        write(project, {"private.txt": None} if number == 2 else {})
        write(project, {name: f"{name} swordfish\n"})
        graphcycle(project, "review", "--focus", f"Look at {name}")
        git(project, "update-ref", f"refs/graphcycle/kept/R{number}/1", "HEAD")
    write(project, {"private.txt": "private.txt swordfish\n"})
    assert is_cached("private.txt")
    assert graphcycle_json(project, "journal", "forget", "R1")["removed"] == ["refs/graphcycle/kept/R1/1"]
    assert (is_cached("private.txt"), is_cached("public.txt")) == (False, True)
    assert "private.txt" not in exported(project)
    assert "no run 'R1'" in graphcycle(project, "show", "R1", status=2).stderr
    graphcycle(project, "show", "R2")


def test_a_forgotten_task_takes_its_runs_and_its_file_and_stops_what_waited_for_it(home, project, cast):
    with open(home / "graphcycle/config.toml", "a") as settings:
        settings.write(f"\n[board]\nfolder = '{home}/board'\n")
    graphcycle(project, "task", "add", "Add sub", "--text", "swordfish")
    graphcycle(project, "loop", "--once")
    graphcycle(project, "task", "add", "Later", "--after", "T1")
    assert any(b"swordfish" in held for held in contents(home / "board").values())
    assert "Forget T1" in graphcycle(project, "journal", "forget", "R1", status=2).stderr
    done = graphcycle_json(project, "journal", "forget", "T1")
    assert (done["forgotten"], done["left"]) == (["T1", "R1"], ["graph/t1-add-sub"])
    assert "swordfish" not in exported(project)
    assert not any(b"swordfish" in held for held in contents(home / "board").values())
    graphcycle(project, "loop", "--once", status=None)
    assert graphcycle_json(project, "task", "show", "T2")["column"] == "blocked"


@pytest.mark.parametrize("point", ["before-commit", "after-commit"])
def test_a_removal_that_is_killed_is_finished_by_repeating_it(repo, point):
    graphcycle(repo, "task", "add", "swordfish")
    git(repo, "update-ref", "refs/graphcycle/kept/T1", "HEAD")
    journal = open_project(repo).journal
    [(sealed,)] = query(journal, "SELECT payload FROM events")
    dying = {**os.environ, "GRAPHCYCLE_CRASH_AT": point}
    argv = [sys.executable, "-m", "graphcycle", "journal", "forget", "T1"]
    assert subprocess.run(argv, cwd=repo, env=dying).returncode == -signal.SIGKILL
    assert graphcycle_json(repo, "journal", "forget", "T1")["removed"] == ["refs/graphcycle/kept/T1"]
    assert not any(sealed in held for held in contents(journal.home).values())
    assert graphcycle_json(repo, "journal", "verify", "--refold")["ok"]


def test_an_agent_exports_only_its_own_mail(repo):
    project = open_project(repo)
    for caller, name in ((ANN, "ann"), (BEN, "ben")):
        roster.join(project, caller, name)
    mail.send(project, ANN, "from Ann", to="human")
    mail.send(project, BEN, "to Ann", to="ann")
    mail.send(project, HUMAN, "secret for Ben", to="ben")
    mail.send(project, BEN, "secret from Ben", to="human")
    handoffs.offer(project, HUMAN, "ben", "secret note")
    assert exported(repo).count("secret") == 3
    os.environ.update(CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="a")
    seen = exported(repo)
    assert ("from Ann" in seen, "to Ann" in seen, "secret" in seen) == (True, True, False)
