import hashlib
import random
import shutil

import pytest

from graphcycle.app.project import open_project
from graphcycle.errors import Refused
from graphcycle.rules.events import Topic
from tests.journal.notes import NOTE, TOPICS, contents, fill, flip, flip_payload, note, query, sql
from tests.support.repos import make_repo


def damage_in(journal):
    report = journal.verify()
    assert report == journal.verify(TOPICS)
    assert report["ok"] == (report["damage"] is None)
    return report["damage"], report["position"]


def assert_refuses_and_changes_nothing(journal):
    before = contents(journal.home)
    with pytest.raises(Refused, match="journal verify"):
        note(journal, "N1")
    journal.close()
    assert contents(journal.home).items() >= before.items()


SWAP = "UPDATE events SET seq = -seq WHERE seq IN (5, 6);UPDATE events SET seq = 11 + seq WHERE seq < 0"
FORGE = "INSERT INTO events SELECT 11, at, stream, topic, kind, payload, closes, mac FROM events LIMIT 1"


@pytest.mark.parametrize(
    ("script", "position", "lost"),
    [
        ("DELETE FROM events WHERE seq = 1", 1, ["N1"]),
        ("DELETE FROM events WHERE seq = 4", 4, ["N1"]),
        ("DELETE FROM events WHERE seq = 9", 9, ["N3"]),
        ("DELETE FROM events", 1, ["N1", "N2", "N3"]),
        (SWAP, 5, ["N2", "N3"]),
        ("UPDATE events SET kind = 'other' WHERE seq = 3", 3, ["N3"]),
        ("UPDATE events SET at = at + 1 WHERE seq = 10", 10, ["N1"]),
        ("UPDATE events SET stream = 1 WHERE seq = 6", 6, ["N3"]),
        ("UPDATE events SET stream = 0 WHERE seq = 6", 6, ["N3"]),
        ("UPDATE events SET closes = 0 WHERE seq = 3", 3, []),
        ("UPDATE events SET mac = x'00' WHERE seq = 3", 3, []),
        ("UPDATE events SET payload = 7 WHERE seq = 5", 5, ["N2"]),
        ("UPDATE events SET payload = 7 WHERE seq = 5; DROP TABLE streams", 5, ["N2"]),
        ("UPDATE events SET topic = CAST(x'ff' AS TEXT) WHERE seq = 6", 6, ["N3"]),
        (FORGE, 11, []),
    ],
)
def test_an_edited_event_is_reported_with_its_position_and_costs_only_its_stream(
    repo, script, position, lost
):
    journal = fill(repo)
    untouched = [state for state in journal.find(NOTE) if state["key"] not in lost]
    sql(journal, script)
    assert damage_in(journal) == ("events", position)
    assert_refuses_and_changes_nothing(journal)
    named = [loss for loss in journal.recover(TOPICS)["lost"] if not loss.startswith("event")]
    assert (sorted(named), journal.find(NOTE)) == ([f"note {key}" for key in lost], untouched)
    with journal.write() as transaction:
        assert transaction.next_key(NOTE, "N") == "N4"
    note(journal, "N1")
    assert damage_in(journal) == (None, None)


def test_a_cut_tail_takes_its_streams_back_and_they_are_named(repo):
    journal = fill(repo)
    sql(journal, "DELETE FROM events WHERE seq > 8")
    assert damage_in(journal) == ("events", 9)
    lost = ["the latest events of note N1", "the latest events of note N3", "events 9 to 10"]
    assert journal.recover(TOPICS)["lost"] == lost
    assert journal.get(NOTE, "N3")["texts"] == ["text 2", "text 5"]


def test_a_ruined_page_costs_only_the_streams_on_it(repo):
    journal = open_project(repo).journal
    with journal.write() as transaction:
        for number in range(1, 201):
            transaction.append(NOTE, f"N{number}", ("noted", {"text": "x" * 200}))
    [(payload,)] = query(journal, "SELECT payload FROM events WHERE seq = 100")
    journal.close()
    content = bytearray(journal.path.read_bytes())
    page = content.rindex(payload) // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    journal.path.write_bytes(content)
    *streams, _ = journal.recover(TOPICS)["lost"]
    assert "note N100" in streams
    assert len(streams) == 200 - journal.count(NOTE) < 15


def test_a_flipped_byte_is_reported_with_its_position(repo):
    journal = fill(repo)
    sound = journal.path.read_bytes()
    flip_payload(journal, 6)
    assert damage_in(journal) == ("events", 6)
    with pytest.raises(Refused, match="event 6"):
        journal.events(NOTE, "N3")
    journal.close()
    journal.path.write_bytes(sound)
    assert (damage_in(journal), note(journal, "new")["seq"]) == ((None, None), 11)


def test_an_event_from_another_journal_under_the_same_key_is_foreign(home, repo):
    journal, other = fill(repo), fill(make_repo(home / "other", {}))
    sql(journal, f"ATTACH '{other.path}' AS o; REPLACE INTO events SELECT * FROM o.events WHERE seq = 1")
    assert damage_in(journal) == ("events", 1)


def test_nothing_is_appended_past_a_cut_tail_even_by_a_process_that_was_already_running(repo):
    journal = fill(repo)
    assert journal.head() == 10
    other = type(journal)(journal.folder)
    sql(other, "DELETE FROM events WHERE seq = 10")
    with pytest.raises(Refused, match="ends at event 9, but 10 were recorded"):
        note(journal, "N1")
    assert query(journal, "SELECT max(seq) FROM events") == [(9,)]


def test_an_older_file_is_neither_read_nor_appended_to(repo):
    journal = fill(repo, 4)
    older = journal.path.read_bytes()
    fill(repo, 3).path.write_bytes(older)
    assert damage_in(journal) == ("events", 5)
    assert_refuses_and_changes_nothing(journal)
    with pytest.raises(Refused, match="older copy"):
        journal.get(NOTE, "N1")


def test_a_longer_journal_of_another_project_is_not_taken_for_this_one(home, repo):
    journal = fill(repo, 3)
    shutil.copy(fill(make_repo(home / "other", {}), 5).path, journal.path)
    assert damage_in(journal) == ("events", 3)
    assert_refuses_and_changes_nothing(journal)


@pytest.mark.parametrize(
    ("harm", "sound"),
    [
        pytest.param(lambda journal: journal.path.unlink(), 0, id="deleted"),
        pytest.param(lambda journal: journal.path.write_bytes(b""), 0, id="emptied"),
        pytest.param(lambda journal: journal.path.write_bytes(b"junk" * 2000), 0, id="overwritten"),
        pytest.param(lambda journal: (journal.folder / "anchor").unlink(), 10, id="no anchor"),
        pytest.param(lambda journal: flip(journal.folder / "anchor", 7), 10, id="altered anchor"),
    ],
)
def test_a_ruined_file_is_refused_until_it_is_recovered(repo, harm, sound):
    journal = fill(repo)
    harm(journal)
    assert damage_in(journal)[0] == "events"
    assert_refuses_and_changes_nothing(journal)
    journal.recover(TOPICS)
    assert note(journal, "new")["seq"] == sound + 1


def test_a_file_cut_short_keeps_the_events_that_are_still_in_it(repo):
    journal = fill(repo, 200)
    journal.path.write_bytes(journal.path.read_bytes()[:-5000])
    damage, position = damage_in(journal)
    assert damage == "events"
    assert 100 < position <= 200
    assert journal.recover(TOPICS)["events"] >= position - 1


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE streams SET state = (SELECT state FROM streams WHERE stream = 1) WHERE stream = 2",
        "UPDATE streams SET name = x'00' WHERE stream = 2",
        "DELETE FROM streams WHERE stream = 3",
        "INSERT INTO streams SELECT 99, x'00', labels, state FROM streams LIMIT 1",
        "DELETE FROM labels WHERE stream = 2",
        "INSERT OR IGNORE INTO labels SELECT label, 2 FROM labels",
        "UPDATE counts SET streams = streams + 1",
        "DELETE FROM counts",
        "DROP TABLE labels",
    ],
)
def test_a_wrong_projection_is_reported_and_rebuilt(repo, script):
    journal = fill(repo)
    before = journal.find(NOTE, "tag 1")
    sql(journal, script)
    assert damage_in(journal)[0] == "projections"
    assert journal.verify()["events"] == 10
    journal.rebuild(TOPICS)
    assert (damage_in(journal), journal.find(NOTE, "tag 1")) == ((None, None), before)


def test_a_projection_that_was_once_right_is_reported(home, repo):
    journal = fill(repo)
    shutil.copy(journal.path, home / "old.db")
    note(journal, "N2")
    sql(journal, f"ATTACH '{home}/old.db' AS old; REPLACE INTO streams SELECT * FROM old.streams")
    assert damage_in(journal) == ("projections", 2)
    for use in (lambda: journal.get(NOTE, "N2"), lambda: journal.find(NOTE), lambda: note(journal, "N2")):
        with pytest.raises(Refused, match="out of date"):
            use()


def test_a_projection_from_a_history_that_a_restore_dropped_is_reported(home, repo):
    journal = fill(repo)
    journal.back_up(home / "backup", TOPICS)
    note(journal, "N2", "dropped")
    kept = journal.restore(home / "backup", TOPICS)["kept"]
    note(journal, "N2", "instead")
    sql(journal, f"ATTACH '{kept}/journal.db' AS old; REPLACE INTO streams SELECT * FROM old.streams")
    assert damage_in(journal) == ("projections", 2)


def test_folding_again_finds_a_projection_that_other_rules_made(repo):
    journal = fill(repo)
    for other in (
        Topic(NOTE.name, lambda *given: NOTE.apply(*given) | {"more": 1}, NOTE.labels),
        Topic(NOTE.name, NOTE.apply, list),
    ):
        report = journal.verify({"note": other})
        assert (report["damage"], report["position"]) == ("projections", 1)


def test_an_attachment_is_sealed_and_comes_back_with_a_backup(home, repo):
    journal = fill(repo)
    digests = [journal.keep(content) for content in (b"a picture", b"another")]
    assert digests[0] == hashlib.sha256(b"a picture").hexdigest()
    journal.back_up(home / "backup", TOPICS)
    first, second = stored = list((journal.folder / "attachments").iterdir())
    assert not any(b"picture" in each.read_bytes() or each.name in digests[0] for each in stored)
    first.replace(second)
    for digest in digests:
        with pytest.raises(Refused, match="deleted or altered"):
            journal.kept(digest)
    journal.restore(home / "backup", TOPICS)
    journal.rebuild(TOPICS)
    assert list(map(journal.kept, digests)) == [b"a picture", b"another"]


def test_a_stream_begun_again_for_want_of_its_projection_is_cut_only_by_recovery(repo):
    journal = fill(repo)
    sql(journal, "DELETE FROM streams WHERE stream = 2")
    note(journal, "N2")
    assert damage_in(journal) == ("projections", 2)
    with pytest.raises(Refused, match=r"N2 was begun again.*journal recover"):
        journal.rebuild(TOPICS)
    assert journal.recover(TOPICS)["lost"] == ["note N2"]
    assert journal.get(NOTE, "N2")["texts"] == ["text 1", "text 4", "text 7"]


def test_a_planted_label_finds_nothing(repo):
    journal = fill(repo)
    sql(journal, "INSERT OR IGNORE INTO labels SELECT label, 2 FROM labels")
    with pytest.raises(Refused, match="projection"):
        journal.find(NOTE, "tag 0")


def test_recovery_keeps_no_half_of_a_transaction(repo):
    journal = fill(repo, 2)
    with journal.write() as transaction:
        for key in "ABC":
            transaction.append(NOTE, key, ("noted", {"text": key}))
    sql(journal, "DELETE FROM events WHERE seq = 5; DELETE FROM streams")
    assert journal.recover(TOPICS)["events"] == 2
    assert journal.get(NOTE, "A") is None


def test_a_flip_anywhere_in_the_file_is_reported_or_harmless(repo):
    journal = fill(repo)

    def everything():
        found = [
            (journal.find(NOTE, tag), journal.count(NOTE, tag)) for tag in (None, "all", "tag 0", "tag 1")
        ]
        return found, [journal.events(NOTE, key) for key in ("N1", "N2", "N3")]

    expected, reported = everything(), 0
    journal.close()
    sound = journal.path.read_bytes()
    for offset in random.Random(1).sample([offset for offset, byte in enumerate(sound) if byte], 300):
        journal.close()
        journal.path.write_bytes(sound)
        flip(journal.path, offset)
        try:
            ok = journal.verify()["ok"]
        except Refused:
            ok = False
        if ok:
            assert everything() == expected, offset
        reported += not ok
    assert reported > 150


def test_a_process_that_is_running_follows_a_restore(home, repo):
    journal = fill(repo, 3)
    journal.back_up(home / "backup", TOPICS)
    note(journal, "later")
    type(journal)(journal.folder).restore(home / "backup", TOPICS)
    assert journal.get(NOTE, "later") is None
    assert note(open_project(repo).journal, "next")["seq"] == 4
    assert damage_in(journal) == (None, None)
