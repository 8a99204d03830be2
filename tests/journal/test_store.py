"""What every store does. A test that takes `journal` runs on each."""

import select
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcycle.app.project import open_project
from graphcycle.errors import Refused
from graphcycle.journal import seal
from graphcycle.journal.sqlite.store import SqliteStore
from graphcycle.rules.events import Topic
from graphcycle.workspace.secrets import masking
from tests.journal.notes import NOTE, TOPICS, contents, fill, note, writer


def keys(states):
    return [state["key"] for state in states]


def test_reading_a_journal_that_was_never_written_creates_nothing(home):
    journal = SqliteStore(home / "graphcycle/projects/new")
    assert (journal.get(NOTE, "N1"), journal.find(NOTE), journal.events(NOTE, "N1")) == (None, [], [])
    assert (journal.count(NOTE), journal.head()) == (0, 0)
    assert not (home / "graphcycle").exists()


def test_any_field_of_any_fact_is_masked_unless_it_is_known_to_be_exact(journal, repo, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", word := "hunter22")
    masking.afresh(repo)
    new = Topic("new", lambda _, event: event.data, lambda _: ())
    fact = {"command": word, "path": word, "unheard_of": [{"a": word}], "then": [(word, {"text": word})]}
    with journal.write() as tx:
        stored = tx.append(new, "N1", ("added", fact))
    assert stored == {**fact, "unheard_of": [{"a": "[secret]"}], "then": [[word, {"text": "[secret]"}]]}


def test_streams_are_found_in_the_order_in_which_they_began(journal):
    for key in "ABC":
        note(journal, key, tags=["open"])
    note(journal, "A", "again")
    note(journal, "B", tags=["closed"])
    assert keys(journal.find(NOTE)) == ["A", "B", "C"]
    assert keys(journal.find(NOTE, "open")) == ["A", "C"]
    assert keys(journal.find(NOTE, after=1, limit=1)) == ["B"]
    assert keys(journal.find(NOTE, newest_first=True, limit=2)) == ["C", "B"]
    assert [(event.seq, event.data["text"]) for event in journal.events(NOTE, "A")] == [
        (1, "text"),
        (4, "again"),
    ]


def test_topics_share_neither_keys_nor_labels(journal):
    note(journal, "A", tags=["open"])
    other = Topic("other", NOTE.apply, NOTE.labels)
    assert (journal.get(other, "A"), journal.find(other, "open"), journal.count(other)) == (None, [], 0)


def test_an_exception_rolls_back_and_is_passed_on_unchanged(journal):
    with pytest.raises(FileNotFoundError), journal.write() as transaction:
        transaction.append(NOTE, "A", ("noted", {"text": "lost"}))
        assert (transaction.count(NOTE), journal.count(NOTE)) == (1, 0)
        raise FileNotFoundError
    assert journal.head() == 0
    assert note(journal, "A", "kept")["texts"] == ["kept"]


def test_an_event_that_the_fold_rejects_leaves_no_trace(journal):
    with journal.write() as transaction:
        with pytest.raises(KeyError):
            transaction.append(NOTE, "A", ("noted", {}))
        transaction.append(NOTE, "B", ("noted", {"text": (1, {2: 3})}))
    assert journal.find(NOTE) == [{"key": "B", "seq": 1, "texts": [[1, {"2": 3}]], "tags": []}]


def test_a_transaction_can_be_neither_nested_nor_used_after_its_end(journal):
    with journal.write() as transaction, pytest.raises(RuntimeError, match="already"):
        note(journal, "A")
    with pytest.raises(RuntimeError, match="ended"):
        transaction.append(NOTE, "A", ("noted", {"text": "late"}))


def test_keys_count_up_and_pass_over_those_that_are_taken_or_were_erased(journal):
    for key in ("T1", "T3", "T4", "T6"):
        note(journal, key)
    with journal.write() as transaction:
        transaction.erase(NOTE, "T6")
        assert [transaction.next_key(NOTE, "T") for _ in range(3)] == ["T5", "T7", "T8"]


def test_a_record_over_the_limit_is_refused(journal, monkeypatch):
    monkeypatch.setattr(seal, "SIZE_LIMIT", 1000)
    with pytest.raises(Refused, match="no record over"):
        note(journal, "A", "x" * 1001)
    assert journal.head() == 0


def test_no_text_key_or_label_is_readable_and_every_file_is_private(home, repo, journal):
    note(journal, "canary-key", "canary-text", tags=["canary-label"])
    files = contents(home / "graphcycle")
    assert "journal.db-wal" in {path.name for path in files}
    assert not [path for path, content in files.items() if b"canary" in content]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert stat.S_IMODE(open_project(repo).folder.stat().st_mode) == 0o700


def test_a_commit_in_another_process_wakes_a_watcher(repo, journal):
    with journal.watch() as watcher:
        assert not watcher.wait(0)
        writer(repo, "A", 1).communicate()
        assert select.select([watcher], [], [], 60)[0]
        assert (watcher.drain(), watcher.drain()) == (True, False)


def test_a_backup_brings_back_events_and_attachments(home, journal):
    state, picture = note(journal, "A"), journal.keep(b"a picture")
    assert journal.back_up(home / "backup", TOPICS) == {"events": 1, "lost": []}
    with journal.write() as transaction:
        transaction.erase(NOTE, "A", [picture])
    assert (journal.purge(TOPICS), journal.find(NOTE), journal.verify(TOPICS)["ok"]) == ([], [], True)
    with pytest.raises(Refused, match="deleted"):
        journal.kept(picture)
    kept = journal.restore(home / "backup", TOPICS)["kept"]
    assert (journal.find(NOTE), journal.kept(picture)) == ([state], b"a picture")
    assert [event.key for event in journal.export()] == ["A"]
    assert (journal.restore(Path(kept), TOPICS)["events"], journal.find(NOTE)) == (2, [])


def test_a_note_is_sealed_and_is_read_back(home, journal):
    note(journal, "A")
    journal.note("R1", "call").write(b"canary")
    assert (journal.note("R1", "call").read(), journal.note("R2", "call").read()) == (b"canary", None)
    assert not [held for held in contents(home / "graphcycle").values() if b"canary" in held]


def test_commits_are_durable(repo):
    database = fill(repo, 1).open()
    assert (database.value("PRAGMA journal_mode"), database.value("PRAGMA synchronous")) == ("wal", 2)


def test_eight_processes_that_start_at_once_write_one_valid_chain(repo, journal):
    writers = [writer(repo, f"writer {number}", 100) for number in range(8)]
    outputs = [process.communicate() for process in writers]
    assert [errors for _, errors in outputs] == [""] * 8
    assert {key for output, _ in outputs for key in output.split()} == {f"N{n}" for n in range(1, 801)}
    report = journal.verify(TOPICS)
    assert (report["ok"], report["events"], report["streams"]) == (True, 800, 800)
    assert [state["texts"] for state in journal.find(NOTE, "writer 3")] == [[n] for n in range(100)]


def test_threads_share_one_journal(journal):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: note(journal, "A", number), range(100)))
    assert sorted(journal.get(NOTE, "A")["texts"]) == list(range(100))


def test_a_state_that_holds_a_tuple_or_one_list_twice_still_verifies(journal):
    def apply(state, event):
        if state is None:
            shared = []
            return {"a": shared, "b": shared, "pair": (1, 2)}
        state["a"].append(event.seq)
        return state

    topic = Topic("odd", apply, lambda state: [])
    with journal.write() as transaction:
        transaction.append(topic, "A", ("made", {}))
        transaction.append(topic, "A", ("grown", {}))
    assert journal.verify({"odd": topic})["ok"]


TAGS = ["", "a", "a\0b", "é", "\udcff"]
appends = st.tuples(
    st.sampled_from(["", "A", "a", "\udcff"]),
    st.text(max_size=5),
    st.lists(st.sampled_from(TAGS), max_size=3),
)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.lists(appends, max_size=4), st.booleans()), min_size=1, max_size=8))
def test_any_history_agrees_with_a_model_before_and_after_a_rebuild(home, journal, transactions):
    if not (home / "empty").exists():
        with journal.write():
            pass
        journal.back_up(home / "empty", TOPICS)
    journal.restore(home / "empty", TOPICS)
    model, head = {}, 0
    for batch, commits in transactions:
        try:
            with journal.write() as transaction:
                for key, text, tags in batch:
                    transaction.append(NOTE, key, ("noted", {"text": text, "tags": tags}))
                if not commits:
                    raise Refused
        except Refused:
            continue
        for key, text, tags in batch:
            head += 1
            state = model.setdefault(key, {"key": key, "seq": head, "texts": []})
            state.update(texts=[*state["texts"], text], tags=tags)
    for _ in range(2):
        assert (journal.head(), journal.find(NOTE)) == (head, list(model.values()))
        for tag in TAGS:
            tagged = [state for state in model.values() if tag in state["tags"]]
            assert (journal.find(NOTE, tag), journal.count(NOTE, tag)) == (tagged, len(tagged))
        assert journal.verify(TOPICS)["ok"]
        journal.rebuild(TOPICS)
