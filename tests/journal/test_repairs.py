"""Repairs beside writers, and erasure, in the store alone."""

import os
import threading

import pytest

from graphcycle import locks
from graphcycle.journal.sqlite import remake, repair
from tests.journal.notes import NOTE, TOPICS, contents, fill, note, query, sql


@pytest.mark.parametrize("repair_name", ["rebuild", "restore", "purge"])
def test_a_writer_does_not_wait_while_a_repair_works(home, repo, monkeypatch, repair_name):
    journal = fill(repo)
    journal.back_up(home / "backup", TOPICS)
    with journal.write() as transaction:
        transaction.erase(NOTE, "N3")
    other, written = type(journal)(journal.folder), []
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.01)
    module, name = (repair, "_catch_up") if repair_name == "purge" else (remake, "_project")
    slow_part = getattr(module, name)

    def with_a_write_meanwhile(*given):
        done = slow_part(*given)
        if not written:
            written.append(note(other, "N1", "meanwhile"))
        return done

    monkeypatch.setattr(module, name, with_a_write_meanwhile)
    getattr(journal, repair_name)(*[home / "backup"] * (repair_name == "restore"), TOPICS)
    assert written
    assert (other.get(NOTE, "N1") == written[0]) == (repair_name != "restore")
    assert journal.verify(TOPICS)["ok"]


def test_readers_and_writers_go_on_through_many_swaps(repo):
    journal, done, faults, texts = fill(repo, 0), threading.Event(), [], []
    note(journal, "first")

    def work():
        try:
            while not done.is_set():
                fresh = type(journal)(journal.folder)
                texts.append(str(len(texts)))
                note(fresh, f"N{len(texts)}", texts[-1])
                assert fresh.count(NOTE) == len(texts) + 1
                fresh.close()
        except Exception as fault:
            faults.append(fault)

    worker = threading.Thread(target=work)
    worker.start()
    for _ in range(10):
        journal.rebuild(TOPICS)
    done.set()
    worker.join()
    assert (faults, journal.count(NOTE), journal.verify(TOPICS)["ok"]) == ([], len(texts) + 1, True)


def test_what_is_erased_leaves_no_sealed_copy_in_any_file(repo):
    journal, copies = fill(repo), []
    journal.rebuild(TOPICS)
    picture = journal.keep(b"a picture")
    for text in ("short", "long" * 3000, "short again"):
        note(journal, "N2", text)
        copies += query(journal, "SELECT state FROM streams WHERE stream = 2")
    copies += query(journal, "SELECT payload FROM events WHERE stream = 2")

    def holders():
        return {
            path.name
            for path, held in contents(journal.home).items()
            for (copy,) in copies
            if copy[:40] in held
        }

    with journal.write() as transaction:
        assert (transaction.erase(NOTE, "N2", [picture]), transaction.erase(NOTE, "N9")) == (True, False)
    assert holders() == {"journal.db", "journal.db-wal"}
    [kept] = journal.purge(TOPICS)
    assert (holders(), os.path.exists(kept), os.listdir(journal.folder / "attachments")) == (set(), False, [])
    assert [(event.key, event.data["why"]) for event in journal.export() if "N2" in event.key] == [
        ("note N2", "forgotten")
    ]
    for _ in range(2):
        assert (journal.verify(TOPICS)["ok"], journal.count(NOTE, "all")) == (True, 2)
        journal.rebuild(TOPICS)


def test_a_tombstone_cannot_be_made_or_moved_without_the_key(repo):
    journal = fill(repo)
    with journal.write() as transaction:
        transaction.erase(NOTE, "N2")
    sql(
        journal,
        "UPDATE events SET (at, stream, topic, kind, payload) = "
        "(SELECT at, stream, topic, kind, payload FROM events WHERE seq = 5) WHERE seq = 6",
    )
    assert journal.verify()["position"] == 6
