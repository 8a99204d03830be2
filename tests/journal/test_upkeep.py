"""A folder that moves, a cache that grows, and a driver that dies in a call."""

import os
import shutil
import subprocess
import sys

import pytest

from graphcycle.app.project import open_project
from graphcycle.app.runs import repos, steer
from graphcycle.app.upkeep import caches
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run import proof
from tests.journal.notes import flip_payload, query
from tests.runs.helpers import driver_of
from tests.support.cast import FILES, stopped
from tests.support.repos import git, graphcycle, graphcycle_json, make_repo, write


@pytest.mark.quick
@pytest.mark.parametrize("first_look", ["shop", "shop.worktrees/t1-add-sub"])
def test_worktrees_follow_a_parent_folder_that_is_moved(home, cast, first_look):
    graphcycle(make_repo(home / "old/shop", FILES), "task", "add", "Add sub")
    graphcycle(home / "old/shop", "loop", "--once")
    moved = (home / "old").rename(home / "new")
    root, worktree = moved / "shop", moved / "shop.worktrees/t1-add-sub"
    assert graphcycle_json(moved / first_look, "task", "show", "T1")["worktree"] == str(worktree)
    assert graphcycle_json(worktree, "receipt")["fresh"]
    assert str(worktree) in git(root, "worktree", "list")
    graphcycle(root, "task", "move", "T1", "outstanding", "--feedback", "More")
    graphcycle(root, "loop", "--once")
    assert graphcycle_json(root, "task", "show", "T1")["column"] == "ready"
    assert (cast.calls("write")[-1]["cwd"], (home / "old").exists()) == (str(worktree), False)


@pytest.mark.quick
def test_a_task_whose_run_is_lost_to_damage_is_asked_about_and_built_again(project, cast):
    graphcycle(project, "task", "add", "Add sub")
    graphcycle(project, "loop", "--once")
    journal = open_project(project).journal
    flip_payload(journal, query(journal, "SELECT min(seq) FROM events WHERE topic = 'run'")[0][0])
    assert "run R1" in graphcycle_json(project, "journal", "recover")["lost"]
    graphcycle(project, "answer", "T1", "again")
    graphcycle(project, "loop", "--once")
    task = graphcycle_json(project, "task", "show", "T1")
    assert (task["column"], task["run"]) == ("ready", "R2")


def test_the_snapshots_of_old_reviews_do_not_pile_up(project, cast):
    store, blobs = repos.untouched(open_project(project)).store, []
    for number in range(3):
        if number == 2:
            assert all(blob.exists() for blob in blobs)
            write(store, {"00/filler": b""})
            os.truncate(store / "00/filler", caches.SNAPSHOT_BYTES)
        write(project, {"data.txt": f"{number}\n"})
        oid = git(project, "hash-object", "data.txt")
        blobs.append(store / oid[:2] / oid[2:])
        graphcycle(project, "review")
    assert [blob.exists() for blob in blobs] == [False, False, True]


def test_the_cache_of_a_repository_that_is_long_gone_is_dropped(home, repo):
    here, gone, new = (open_project(root) for root in (repo, *(make_repo(home / name, {}) for name in "ab")))
    for project in (here, gone, new):
        repos.cache(project).mkdir(parents=True)
    for project in (here, gone):
        os.utime(repos.cache(project), (0, 0))
    for project in (gone, new):
        shutil.rmtree(project.root)
    caches.bound(here)
    assert [repos.cache(project).exists() for project in (here, gone, new)] == [True, False, True]


def interrupt_a_review(project, cast):
    write(project, {"app.py": "VALUE = 1\n"})
    cast.will("critique", hold="never")
    with subprocess.Popen([sys.executable, "-m", "graphcycle", "review"], cwd=project):
        driver_of(cast.reached("critique")).kill()
    assert stopped(project)["state"] == "interrupted"


def test_a_call_that_dies_with_its_driver_is_counted_when_the_run_is_cancelled(project, cast):
    interrupt_a_review(project, cast)
    cancelled = steer.cancel(open_project(project), HUMAN, "R1")
    assert (cancelled["ended"], proof.cost(cancelled)["calls"]) == ("cancelled", 1)


def test_a_call_that_dies_with_its_driver_is_counted_and_a_finished_reply_is_used(home, project, cast):
    interrupt_a_review(project, cast)
    dying = {**os.environ, "GRAPHCYCLE_CRASH_AT": "before-commit:1:graphcycle.app.driver"}
    assert graphcycle_json(project, "resume", env=dying, status=None)["state"] == "interrupted"
    done = graphcycle_json(project, "resume")
    assert (done["state"], done["cost"]["calls"], cast.steps()) == ("done", 2, ["critique"] * 2)
    assert not list(open_project(project).folder.glob("stash/*/*"))
