"""What only a shared journal has: other machines, and a server that can be lost, rolled back or read."""

import os
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphcycle.app import topics
from graphcycle.app.project import open_project
from graphcycle.app.team import mail, roster
from graphcycle.errors import Refused
from graphcycle.journal.postgres import connection, link, membership
from graphcycle.journal.reach import Unreachable
from graphcycle.rules.events import Topic
from graphcycle.rules.identity import HUMAN, Caller
from tests.journal.notes import NOTE, TOPICS, contents, fill, flip_payload, note, query, shared
from tests.support.postgres import PASSWORD, Relay
from tests.support.processes import eventually
from tests.support.repos import make_repo

pytestmark = pytest.mark.usefixtures("known_notes")
DEADLINE = 60


def joined(home, url, name="ben"):
    clone = make_repo(home / name, {})
    folder = open_project(clone).folder
    with membership.joining(folder, url, home / "team.key", TOPICS) as (_, address):
        membership.join(folder, address, name)
    return open_project(clone).journal


@pytest.fixture
def ann(repo, postgres):
    fill(repo).rebuild(TOPICS)
    journal = shared(repo, postgres.url)
    yield journal
    journal.close()


@pytest.fixture
def ben(home, ann, postgres):
    journal = joined(home, postgres.url)
    yield journal
    journal.close()


def on_server(postgres, journal, statement):
    return postgres.sql(statement.replace("OURS", "journal = %s"), [journal.copy.rows.seal.journal_id])


def test_the_whole_history_moves_and_each_event_names_its_machine(home, repo, postgres):
    before = fill(repo)
    picture, states = before.keep(b"a picture"), before.find(NOTE)
    ann = shared(repo, postgres.url)
    ben = joined(home, postgres.url)
    assert (ben.find(NOTE), ben.kept(picture)) == (states, b"a picture")
    note(ben, "N1")
    assert [event.machine for event in ann.events(NOTE, "N1")] == ["ann"] * 4 + ["ben"]
    assert (home / "team.key").read_text() != (home / "graphcycle/key").read_text()
    assert (home / "team.key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(Refused, match="has been shared"):
        note(before, "N1")


def test_the_server_holds_nothing_readable_and_projects_do_not_meet(home, ann, postgres):
    note(ann, "canary-key", "canary-text", tags=["canary-label"])
    ann.keep(b"canary-file")
    other = shared(make_repo(home / "other/repo", {}), postgres.url)
    assert (other.count(NOTE), note(other, "N1")["seq"], ann.count(NOTE)) == (0, 1, 4)
    held = repr([postgres.sql(f"SELECT * FROM graphcycle_{table}") for table in ("events", "files")])
    assert not [word for word in ("canary", "noted", "'ann'", '"ann"') if word in held]


def test_a_password_comes_from_libpq_and_is_neither_stored_nor_shown(home, repo, postgres):
    url = postgres.url.replace("team@", f"guarded:{PASSWORD}@")
    for wrong, cure in (
        (url, "PGPASSWORD"),
        (f"{url} {PASSWORD}?x", "not a"),
        (url.replace("-", "@"), "not a"),
    ):
        with pytest.raises(Refused, match=cure) as refusal:
            shared(repo, wrong)
        assert "canary" not in str(refusal.value)
    assert not (home / "team.key").exists()
    os.environ["PGPASSWORD"] = PASSWORD
    journal = shared(repo, url)
    note(journal, "A")
    assert "canary" not in f"{journal.address} {contents(home / 'graphcycle')}"


def test_writers_on_two_machines_make_one_chain(ann, ben):
    def write(journal):
        for _ in range(30):
            with journal.write() as tx:
                tx.append(NOTE, tx.next_key(NOTE, "N"), ("noted", {"text": journal.machine}))

    writers = [threading.Thread(target=write, args=(journal,)) for journal in (ann, ben, ann, ben)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, writers))
    assert (ann.count(NOTE), ann.find(NOTE) == ben.find(NOTE)) == (123, True)
    assert (ann.verify(TOPICS)["ok"], ben.verify(TOPICS)["ok"]) == (True, True)


def test_a_commit_wakes_another_machine_also_after_the_server_was_killed(ann, ben, postgres):
    with ben.watch() as watcher:
        for text in ("before", "after"):
            note(ann, "A", text)
            assert select.select([watcher], [], [], DEADLINE)[0]
            assert watcher.drain() and ben.get(NOTE, "A")["texts"][-1] == text
            with postgres.down():
                with pytest.raises(Unreachable, match=r"Cannot reach .*port=\d+.*refused"):
                    ben.get(NOTE, "A")
                assert not watcher.wait(0)
    assert ben.get(NOTE, "A")["texts"] == ["before", "after"]


def guessed(journal, key):
    journal.change(lambda tx: tx.append(NOTE, key, ("noted", {"text": "text"})))


@pytest.mark.parametrize("note", [note, guessed])
@pytest.mark.parametrize("fault", ["answer lost", "commit lost", "commit late"])
def test_a_broken_commit_is_made_once_or_said_not_to_be(repo, postgres, fault, note):
    with Relay(postgres) as relay:
        journal = shared(repo, relay.url)
        relay.fault = fault
        if fault == "commit lost":
            with pytest.raises(Unreachable, match="Nothing was recorded"):
                note(journal, "A")
            assert journal.head() == 0
        note(journal, "A")
        assert (relay.fault, journal.get(NOTE, "A")["texts"], journal.verify()["ok"]) == (
            None,
            ["text"],
            True,
        )


def test_a_server_that_goes_silent_is_given_up_on(repo, postgres, monkeypatch):
    with Relay(postgres) as relay:
        journal = shared(repo, relay.url)
        journal.head()
        monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.1)
        relay.is_silent = True
        with pytest.raises(Unreachable, match="said nothing"):
            journal.head()


def test_a_send_takes_one_round_trip_and_three_from_a_copy_that_is_behind(home, repo, postgres):
    with Relay(postgres) as relay:
        shared(repo, relay.url)
        joined(home, postgres.url)
        here, there = open_project(repo), open_project(home / "ben")

        def trips(to):
            relay.trips = 0
            return mail.send(here, HUMAN, "Hello", to)["id"], relay.trips

        assert here.journal.head() == 0
        roster.join(there, Caller("codex", "b"))
        assert (trips("codex-1"), trips("codex-1")) == (("M1", 2), ("M2", 1))
        mail.send(there, HUMAN, "Hello")
        assert trips("codex-1") == ("M4", 3)


def test_a_change_on_a_guess_waits_for_a_writer_and_is_not_put_on_a_rolled_back_server(ann, ben, postgres):
    def change():
        return ann.change(lambda tx: tx.append(NOTE, "A", ("noted", {"text": "ann"})))

    with ThreadPoolExecutor() as beside:
        with ben.write() as tx:
            changed = beside.submit(change)
            eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            tx.append(NOTE, "A", ("noted", {"text": "ben"}))
        assert changed.result()["texts"] == ["ben", "ann"]
    on_server(postgres, ann, "DELETE FROM graphcycle_events WHERE OURS AND seq > 7")
    with pytest.raises(Refused, match="rolled back"):
        change()
    assert on_server(postgres, ann, "SELECT max(seq) FROM graphcycle_events WHERE OURS") == [(7,)]


def test_a_rolled_back_server_is_noticed_and_gets_its_events_back(ann, ben, postgres):
    note(ann, "A")
    on_server(postgres, ann, "DELETE FROM graphcycle_events WHERE OURS AND seq > 7")
    for use in (ann.head, ben.head, lambda: note(ben, "B")):
        with pytest.raises(Refused, match="rolled back"):
            use()
    assert ann.recover(TOPICS)["lost"] == []
    assert (ben.get(NOTE, "A")["seq"], ben.verify(TOPICS)["ok"]) == (11, True)


def test_a_fork_is_noticed_and_what_it_dropped_is_named_and_kept(ann, ben, postgres):
    note(ann, "A")
    on_server(postgres, ann, "DELETE FROM graphcycle_events WHERE OURS AND seq > 10")
    note(ben, "B")
    assert "forked" in ann.verify()["problem"]
    done = ann.recover(TOPICS)
    assert (done["lost"], ann.find(NOTE)) == (["events 11 to 11 as this machine had them"], ben.find(NOTE))
    assert os.path.exists(f"{done['kept']}/journal.db")


def test_damage_on_either_side_is_mended_from_the_other(home, ann, postgres):
    on_server(postgres, ann, "UPDATE graphcycle_events SET sealed = 'x' WHERE OURS AND seq = 4")
    assert ann.verify()["position"] == 4
    with pytest.raises(Refused, match="Event 4 is damaged on the server"):
        joined(home, postgres.url, "early")
    flip_payload(ann.copy.journal, 7)
    assert ann.recover(TOPICS)["lost"] == []
    assert (ann.verify(TOPICS)["ok"], joined(home, postgres.url).count(NOTE)) == (True, 3)


def test_a_member_with_older_rules_refuses(ann, ben):
    newer = Topic(NOTE.name, NOTE.apply, NOTE.labels, version=2)
    with ann.write() as tx:
        tx.append(newer, "A", ("noted", {"text": "new"}))
    for use in (ben.head, lambda: note(ben, "B")):
        with pytest.raises(Refused, match="member with a newer graphcycle"):
            use()
    topics.TOPICS[NOTE.name] = newer
    assert ben.get(newer, "A")["texts"] == ["new"]


def test_what_one_machine_forgets_leaves_the_server_and_the_others(home, ann, ben, postgres):
    picture = ann.keep(b"a picture")
    assert ben.kept(picture)
    copies = query(ben.copy.journal, "SELECT payload FROM events WHERE stream = 2")
    with ann.write() as tx:
        tx.erase(NOTE, "N2", [picture])
    ann.purge(TOPICS)
    assert not list(home.glob("graphcycle/**/kept-*"))
    assert (ben.get(NOTE, "N2"), joined(home, postgres.url, "cy").count(NOTE)) == (None, 2)
    assert not [held for held in contents(home / "graphcycle").values() for (copy,) in copies if copy in held]
    assert on_server(postgres, ann, "SELECT name FROM graphcycle_files WHERE OURS") == []
    with pytest.raises(Refused, match="deleted"):
        ben.kept(picture)
    assert ben.verify(TOPICS)["ok"]


def test_a_backup_restores_into_either_store_and_needs_no_server(home, repo, ann, ben, postgres):
    picture = ben.keep(b"a picture")
    ann.back_up(home / "backup", TOPICS)
    note(ben, "later")
    ann.restore(home / "backup", TOPICS)
    assert "rolled back" in ben.verify()["problem"]
    ben.recover(TOPICS)
    assert (ben.get(NOTE, "later"), ben.events(NOTE, "N1")[0].machine) == (None, "ann")
    with postgres.down():
        assert "only the server has" in ann.back_up(home / "offline", TOPICS)["lost"][0]
        membership.leave(open_project(repo).folder, home / "offline", TOPICS)
        alone = open_project(repo).journal
        assert (alone.kept(picture), note(alone, "A")["seq"]) == (b"a picture", 11)
    assert {event.machine for event in alone.export()} == {""}


def test_a_claim_is_one_machines_and_once_lost_it_writes_nothing(ann, ben, postgres):
    with ann.claim("T1"):
        assert ben.claim("T1") is None
        with ann.write() as tx:
            tx.append(NOTE, "A", ("noted", {"text": "text"}))
            assert ann.is_present("T1")
            assert postgres.sql("SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'")
        # It waits for each to end. Ben's idle connection is among them, and must not end in mid-question.
        postgres.sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'")
        with eventually(lambda: ben.claim("T1")):
            for _ in range(2):
                with pytest.raises(Unreachable):
                    note(ann, "A")
    assert ann.get(NOTE, "A")["texts"] == ["text"]


def test_a_watcher_is_present_for_as_long_as_it_is_open(ann, ben, monkeypatch):
    monkeypatch.setattr(link, "COMEBACK_SECONDS", 0)
    with ann.watch("R1"):
        eventually(lambda: ben.is_present("R1"))
        assert not ben.is_present("R2")
    eventually(lambda: not ben.is_present("R1"))
