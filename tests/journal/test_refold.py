"""Projections that another version of a fold made."""

import os
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcycle import locks
from graphcycle.app.hosts.hook_events import Occasion
from graphcycle.app.project import open_project
from graphcycle.app.team import mail, roster
from graphcycle.errors import Refused
from graphcycle.journal import refold
from graphcycle.journal.hook_query import has_any
from graphcycle.journal.sqlite.store import SqliteStore
from graphcycle.rules.events import Topic, refuse_unknown
from graphcycle.rules.fold_versions import FOLD_VERSIONS
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.rules.team.members import MEMBER
from tests.journal.notes import NOTE, TOPICS, fill, note, query, sql


def version(number):
    """Each version has a field and labels of its own."""
    if number == 1:
        return NOTE
    return Topic(
        "note",
        lambda state, event: {**NOTE.apply(state, event), "version": number},
        lambda state: [f"{tag} v{state['version']}" for tag in state["tags"]],
        number,
    )


NEW = version(2)


def add(journal, topic, key, **data):
    with journal.write() as transaction:
        return transaction.append(topic, key, ("noted", {"text": "text", **data}))


def keys(states):
    return [state["key"] for state in states]


def progress(journal):
    return query(journal, "SELECT version, stale_through FROM folds WHERE topic = 'note'")


def assert_sound(journal, topic=NEW):
    for topics in (None, {"note": topic}):
        assert journal.verify(topics)["problem"] is None


def during_each_batch(monkeypatch, action):
    """`action` runs after a batch is folded and before it is stored."""
    next_batch = refold.next_batch

    def interrupted(*given):
        batch = next_batch(*given)
        action()
        return batch

    monkeypatch.setattr(refold, "BATCH_STREAMS", 1)
    monkeypatch.setattr(refold, "next_batch", interrupted)


def test_a_stream_is_refolded_when_it_is_read_or_appended_to(repo):
    journal = fill(repo)
    assert journal.get(NEW, "N2") == {**journal.get(NOTE, "N2"), "version": 2}
    assert_sound(journal)
    assert add(journal, NEW, "N2")["texts"] == ["text 1", "text 4", "text 7", "text"]
    assert progress(journal) == [(2, 10)]
    assert_sound(journal)


@pytest.mark.parametrize("in_transaction", [False, True])
def test_the_first_look_up_refreshes_the_labels_for_good(repo, monkeypatch, in_transaction):
    journal = fill(repo)
    with journal.write() if in_transaction else nullcontext(journal) as reader:
        assert (keys(reader.find(NEW, "tag 1 v2")), reader.count(NEW, "tag 1")) == (["N1", "N2"], 0)
    assert (progress(journal), journal.head()) == ([(2, 0)], 10)
    assert_sound(journal)
    monkeypatch.delattr(refold, "fold")
    assert keys(journal.find(NEW, "all v2")) == ["N1", "N2", "N3"]


def test_others_write_while_labels_are_refreshed_and_nothing_of_theirs_is_lost(repo, monkeypatch):
    journal = fill(repo)
    other, written = SqliteStore(journal.folder), []
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0)
    # The first batch holds N3, so it is out of date by the time it is stored.
    during_each_batch(monkeypatch, lambda: written.append(add(other, NEW, "N3", tags=["late"])))
    with journal.write(NEW) as transaction:
        assert [keys(transaction.find(NEW, label)) for label in ("all v2", "late v2")] == [
            ["N1", "N2"],
            ["N3"],
        ]
    assert len(written) == 3
    assert journal.get(NEW, "N3") == written[-1]
    assert_sound(journal)


def test_a_refresh_that_is_cut_short_is_sound_and_goes_on_later(repo, monkeypatch):
    journal, batches = fill(repo), iter([True, False])

    def die_in_the_second():
        if not next(batches):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        during_each_batch(patch, die_in_the_second)
        journal.find(NEW)
    assert progress(journal) == [(2, 2)]
    assert_sound(journal)
    assert (journal.count(NEW, "all v2"), progress(journal)) == (3, [(2, 0)])


def test_a_journal_that_cannot_be_written_gives_the_same_answers(repo, monkeypatch):
    journal = fill(repo)
    sql(journal, "DROP TABLE folds; PRAGMA user_version = 1")
    before = journal.path.read_bytes()

    def answers():
        return (
            journal.find(NEW, "tag 1 v2", after=1),
            journal.find(NEW, "all v2", limit=2, newest_first=True),
            journal.find(NEW, limit=1),
            [journal.count(NEW, label) for label in (None, "all", "tag 0 v2")],
        )

    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        read_only = answers()
        assert_sound(journal)
    assert journal.path.read_bytes() == before
    assert (answers(), read_only[3]) == (read_only, [3, 0, 1])


def test_an_older_fold_reads_but_refuses_to_write_and_says_why(repo):
    journal = fill(repo)
    before = journal.find(NOTE, "tag 1")
    journal.find(NEW)
    with pytest.raises(Refused, match=r"note rules are version 2, .* has version 1\. Upgrade .* restart"):
        note(journal, "N1")
    assert (journal.head(), journal.find(NOTE, "tag 1")) == (10, before)
    audit = journal.verify(TOPICS)
    assert (audit["ok"], audit["unknown_topics"]) == (True, ["note"])


def test_an_older_fold_names_an_event_that_it_cannot_read(repo):
    journal = fill(repo)
    add(journal, NEW, "N1")
    older = Topic("note", lambda state, event: refuse_unknown(event.fact), NOTE.labels)
    with pytest.raises(Refused, match=r"cannot read event 1\..*Upgrade"):
        journal.get(older, "N1")


def test_a_quick_look_gives_no_answer_from_another_fold_s_labels(repo, monkeypatch):
    journal = fill(repo)
    monkeypatch.setitem(FOLD_VERSIONS, "note", 2)
    assert has_any(repo, [("note", "all v2")]) is None
    add(journal, NEW, "N4")
    assert has_any(repo, [("note", "all v2")]) is None
    journal.find(NEW)
    assert [has_any(repo, [("note", label)]) for label in ("all v2", "all")] == [True, False]


def test_hooks_are_right_while_labels_are_stale(repo, monkeypatch):
    project, member = open_project(repo), Caller("claude", "member")
    roster.join(project, member)
    mail.send(project, HUMAN, "Hello", member.id)
    for topic in (MEMBER, MESSAGE):
        monkeypatch.setitem(FOLD_VERSIONS, topic.name, topic.version + 1)
        monkeypatch.setattr(topic, "version", topic.version + 1)
    head = project.journal.head()
    Occasion("claude", "stranger", [str(repo)]).ended()
    assert (project.journal.head(), list(project.folder.rglob("*stranger*"))) == (head, [])
    assert "unread" in Occasion(*member[:2], [str(repo)]).prompted()
    assert has_any(repo, [("message", "absent"), ("member", "absent")]) is False


def test_a_stream_that_lost_its_last_event_is_not_refreshed_into_a_sound_one(repo):
    journal = fill(repo)
    sql(journal, "DELETE FROM events WHERE seq = 8")
    with pytest.raises(Refused, match="damaged"):
        journal.find(NEW, "all v2")


@pytest.mark.parametrize("script", ["UPDATE folds SET stale_through = 0", "DELETE FROM folds"])
def test_altered_progress_is_reported_and_rebuilt(repo, script):
    journal = fill(repo)
    add(journal, NEW, "N1")
    sql(journal, script)
    assert journal.verify()["damage"] == "projections"
    journal.rebuild({"note": NEW})
    assert (progress(journal), journal.count(NEW, "all v2")) == ([(2, 0)], 3)


moves = st.tuples(
    st.sampled_from(["append", "find", "upgrade"]), st.sampled_from("ABC"), st.sampled_from("xy")
)


@settings(max_examples=25)
@given(st.lists(moves, max_size=15))
def test_any_mix_of_upgrades_appends_and_look_ups_agrees_with_a_model(tmp_path_factory, story):
    folder = tmp_path_factory.mktemp("state")
    journal, topic, tags = SqliteStore(folder / "projects/one", folder), NOTE, {}
    for move, key, tag in story:
        if move == "append":
            add(journal, topic, key, tags=[tag])
            tags[key] = tag
        elif move == "upgrade":
            topic = version(topic.version + 1)
        else:
            (label,) = topic.labels({"tags": [tag], "version": topic.version})
            assert keys(journal.find(topic, label)) == [key for key in tags if tags[key] == tag]
    assert_sound(journal, topic)
