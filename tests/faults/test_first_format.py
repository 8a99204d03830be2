"""A journal that an earlier graphcycle wrote. `first_format.py` made it."""

import ast
import json
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import graphcycle as package
from graphcycle.app import journal_admin
from graphcycle.app.project import open_project
from graphcycle.app.topics import TOPICS
from graphcycle.hooks.main import WORK
from graphcycle.rules.team.handoffs import FOLLOWS
from tests.faults.first_format import FOLDER, HOME
from tests.journal.notes import query
from tests.support.repos import graphcycle, graphcycle_json

SOURCE = Path(package.__file__).parent
AGAIN = "Tell more in tests/faults/first_format.py, and run it."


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
    assert {each for each in paths if not each.startswith(str(HOME))} == set()


def _words(node):
    return [each.value for each in ast.walk(node) if isinstance(getattr(each, "value", None), str)]


def _kinds_in(node):
    """Where the source names a kind: in a fold's table or test, in an append, and in a (kind, data) pair."""
    match node:
        case ast.AnnAssign(target=ast.Name("_FOLD"), value=ast.Dict(keys)):
            yield from (key.value for key in keys)
        case ast.Compare(left=ast.Attribute(ast.Name("event"), "kind"), comparators=[other]):
            yield from _words(other)
        case ast.Call(ast.Attribute(attr="append"), [_, _, ast.Constant(str(kind)), _]):
            yield kind
        case ast.Tuple([ast.Constant(str(kind)), ast.Dict()]):
            yield kind


def test_it_holds_every_kind_of_event_that_the_code_has(old):
    held = defaultdict(set)
    for event in journal_admin.export(old):
        held[event["topic"]].add(event["kind"])
    assert set(held) == {topic.name for topic in TOPICS}, AGAIN
    folds = {Path(topic.apply.__code__.co_filename): held[topic.name] for topic in TOPICS}
    anywhere = set().union(*held.values())
    lacking = {*FOLLOWS, *(kind for kind, *_ in WORK.values())} - anywhere
    for path in SOURCE.rglob("*.py"):
        named = {kind for node in ast.walk(ast.parse(path.read_bytes())) for kind in _kinds_in(node)}
        # Topics share some names, so what a topic's own module names must be in that topic.
        lacking |= {f"{kind} ({path.name})" for kind in named - folds.get(path, anywhere)}
    assert not lacking, AGAIN
