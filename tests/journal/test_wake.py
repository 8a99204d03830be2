import os
import select
import socket

import pytest

from graphcycle.app.project import open_project
from graphcycle.journal.sqlite import wake
from tests.journal.notes import fill, note, writer

DEADLINE = 60


@pytest.mark.parametrize("folder", ["state", "deep/" * 40])
def test_a_commit_in_another_process_wakes_every_watcher_with_no_polling(home, repo, monkeypatch, folder):
    os.environ["GRAPHCYCLE_HOME"] = str(home / folder)
    monkeypatch.setattr(wake, "POLL_SECONDS", 10 * DEADLINE)
    journal = open_project(repo).journal
    with journal.watch() as first, journal.watch() as second:
        assert not first.wait(0)
        writer(repo, "A", 1).communicate()
        assert select.select([second], [], [], DEADLINE)[0]
        assert (first.wait(DEADLINE), second.drain()) == (True, True)
        assert (first.wait(0.01), select.select([second], [], [], 0)[0]) == (False, [])
    assert not list((journal.folder / "wake").iterdir())


def test_a_transaction_with_no_append_wakes_nobody(repo):
    journal = fill(repo, 1)
    with journal.watch() as watcher:
        with journal.write():
            pass
        assert not select.select([watcher], [], [], 0)[0]


@pytest.mark.parametrize("can_bind", [True, False])
def test_a_commit_that_is_never_announced_is_still_noticed(repo, can_bind):
    journal = fill(repo, 1)
    if not can_bind:
        (journal.folder / "wake").touch()
    with journal.watch() as watcher:
        writer(repo, "A", 1, env={**os.environ, "GRAPHCYCLE_CRASH_AT": "after-commit:1"}).communicate()
        assert select.select([watcher], [], [], DEADLINE)[0]
        assert watcher.drain()


def test_a_dead_watcher_is_swept_away_and_a_deaf_one_holds_up_no_writer(repo, monkeypatch):
    journal = fill(repo, 1)
    with journal.watch(), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as dead:
        monkeypatch.chdir(journal.folder / "wake")
        dead.bind("dead")
        dead.close()
        for _ in range(1000):
            wake.notify(journal.folder)
        note(journal, "A")
        assert len(os.listdir()) == 1
