"""A journal in the first format. Its bytes stand for what users have stored, so it is never made again."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from graphcycle.app.project import open_project
from graphcycle.app.topics import TOPICS
from graphcycle.app.upkeep import journal_admin
from tests.journal.notes import query
from tests.support.repos import graphcycle, graphcycle_json

FOLDER = Path(__file__).with_name("format-1")
HOME = "/tmp/example"


@pytest.fixture
def old(home, repo):
    project = open_project(repo)
    shutil.copy(FOLDER / "key", home / "graphcycle")
    for name in ("journal.db", "anchor"):
        shutil.copy(FOLDER / name, project.folder)
    assert query(project.journal, "PRAGMA user_version") == [(1,)]
    return project


def test_it_opens_whole_and_can_be_added_to(old, repo):
    report = graphcycle_json(repo, "journal", "verify", "--refold")
    exported = graphcycle(repo, "journal", "export").stdout
    events = list(map(json.loads, exported.splitlines()))
    assert (report["events"], report["unknown_topics"]) == (len(events), [])
    assert report["streams"] == len({(each["topic"], each["key"]) for each in events})
    assert graphcycle_json(repo, "status", "R1")["verdict"] == "approved"
    assert "Café is misspelt" in graphcycle(repo, "show", "R1").stdout
    for run in ("R2", "R3", "R4"):
        graphcycle(repo, "show", run)
    columns = {each["title"]: each["column"] for each in graphcycle_json(repo, "task", "list")["tasks"]}
    assert (columns["Store prices"], columns["Greet"]) == ("complete", "blocked")
    assert "Good morning." in graphcycle(repo, "team").stdout
    assert "Over to you." in graphcycle(repo, "handoff").stdout
    assert graphcycle_json(repo, "task", "add", "Another")["id"] == f"T{len(columns) + 1}"
    assert journal_admin.verify(old, refold=True)["ok"]


def test_it_holds_no_path_but_its_own(old):
    text = json.dumps(list(journal_admin.export(old))).replace("\\n", " ")
    paths = re.findall(r"(?<![\w.:/-])/\w[\w./-]*", text)
    assert f"{HOME}/shop" in paths
    assert {each for each in paths if not each.startswith(HOME)} == set()


def test_its_bytes_are_as_they_were_released():
    content = b"".join((FOLDER / name).read_bytes() for name in ("anchor", "journal.db", "key"))
    assert (
        hashlib.sha256(content).hexdigest()
        == "e8184eaf7e195e60b472a99c4bf2183f74bf1ac57e5b47be0577ddc7ecae0f3d"
    )


def test_every_kind_of_event_in_it_still_folds(old):
    states, kinds = {}, set()
    for stream in dict.fromkeys((event["topic"], event["key"]) for event in journal_admin.export(old)):
        topic, key = TOPICS[stream[0]], stream[1]
        for event in old.journal.events(topic, key):
            states[stream] = json.loads(json.dumps(topic.apply(states.get(stream), event)))
            kinds.add((topic.name, event.kind))
        assert old.journal.get(topic, key) == states[stream], f"Raise the version of the {topic.name} topic."
    assert len(kinds) == 68


WITH_A_NEW_FIELD = """
from graphcycle.cli.main import main
from graphcycle.app.views import run_view
from graphcycle.rules.run.fold import RUN

fold, view = RUN.apply, run_view.view
RUN.apply = lambda run, event: {"novelty": "made by the fold", **fold(run, event)}
RUN.version += 1
run_view.view = lambda here, run, *rest, **more: {**view(here, run, *rest, **more), "novelty": run["novelty"]}
main()
"""


def test_one_new_field_in_a_run_needs_no_rebuild(old, repo, cast):
    def newer(*words):
        argv = [sys.executable, "-c", WITH_A_NEW_FIELD, *words, "--json"]
        return json.loads(subprocess.check_output(argv, cwd=repo))

    assert newer("status", "R1")["novelty"] == "made by the fold"
    assert newer("journal", "verify", "--refold")["ok"]
    assert newer("status")["novelty"] == "made by the fold"
    assert query(old.journal, "SELECT stale_through FROM folds WHERE topic = 'run'") == [(0,)]
    assert newer("journal", "verify")["ok"]
    assert newer("journal", "verify", "--refold")["ok"]
    assert "A newer graphcycle" in graphcycle(repo, "run", "More", "--worktree", status=2).stderr
