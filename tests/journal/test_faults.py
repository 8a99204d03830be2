import fcntl
import os
import signal

import pytest

from graphcycle import locks
from graphcycle.app.project import open_project
from graphcycle.errors import Refused
from graphcycle.journal import crash
from graphcycle.journal.sqlite import schema
from tests.journal.notes import NOTE, TOPICS, contents, fill, note, query, sql, writer
from tests.support.programs import require
from tests.support.repos import make_repo


@pytest.mark.parametrize("point", crash.POINTS)
@pytest.mark.parametrize("nth", [1, 3])
def test_a_kill_around_a_commit_loses_nothing_acknowledged_and_is_not_damage(repo, point, nth):
    process = writer(repo, "doomed", 5, env={**os.environ, "GRAPHCYCLE_CRASH_AT": f"{point}:{nth}:doomed"})
    acknowledged = process.communicate()[0].split()
    assert (process.returncode, len(acknowledged)) == (-signal.SIGKILL, nth - 1)
    journal = open_project(repo).journal
    committed = nth - 1 if point == "before-commit" else nth
    report = journal.verify(TOPICS)
    assert (report["ok"], report["events"]) == (True, committed)
    assert note(journal, "next")["seq"] == committed + 1


def test_a_crash_point_spares_other_commands(repo):
    process = writer(repo, "spared", 1, env={**os.environ, "GRAPHCYCLE_CRASH_AT": "before-commit:1:doomed"})
    assert process.communicate() == ("N1\n", "")


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "is missing"), ("", "does not hold a key"), ("ab" * 32, "is not the key")],
    ids=["missing", "empty", "wrong"],
)
def test_a_missing_or_wrong_key_is_named_and_no_project_gets_a_new_one(home, repo, content, message):
    journal, other = fill(repo), open_project(make_repo(home / "other", {})).journal
    key = journal.home / "key"
    right = key.read_text()
    key.unlink() if content is None else key.write_text(content)
    before = contents(journal.home)
    for use in (journal.head, lambda: note(journal, "A"), lambda: journal.verify(TOPICS)):
        with pytest.raises(Refused, match=message):
            use()
    with pytest.raises(Refused, match=message):
        note(other, "A")
    assert contents(journal.home) == before
    key.write_text("\ufeff" + right.upper().replace("\n", "\r\n\r\n"))
    assert note(journal, "A")["seq"] == 11


def test_a_newer_format_is_refused_even_on_a_connection_that_is_open(repo):
    journal = fill(repo)
    assert journal.head() == 10
    query(journal, "PRAGMA user_version = 99")
    with pytest.raises(Refused, match=r"format 99.*Upgrade"):
        note(journal, "A")
    journal.close()
    with pytest.raises(Refused, match="format 99"):
        journal.head()
    assert query(journal, "SELECT count(*) FROM events") == [(10,)]


def test_an_older_format_is_migrated_unless_it_is_damaged(home, repo, monkeypatch):
    journal, cut = fill(repo), fill(make_repo(home / "cut", {}))
    sql(cut, "DELETE FROM events WHERE seq = 10")
    version = len(schema.MIGRATIONS)
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, ("ALTER TABLE streams ADD COLUMN extra",)])
    assert note(journal, "A")["seq"] == 11
    assert journal.verify(TOPICS)["ok"]
    with pytest.raises(Refused, match="damaged"):
        cut.head()
    assert [query(each, "PRAGMA user_version") for each in (journal, cut)] == [[(version + 1,)], [(version,)]]


def test_a_lock_that_is_never_freed_is_a_refusal_and_holds_up_no_reader(repo, monkeypatch):
    journal = fill(repo)
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.05)
    holder = journal.open()
    holder.rows("BEGIN IMMEDIATE")
    with pytest.raises(Refused, match="locked"):
        note(journal, "A")
    holder.close()
    folder = os.open(journal.folder, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with pytest.raises(Refused, match="locked"):
        note(journal, "A")
    assert journal.count(NOTE) == 3
    os.close(folder)
    assert note(journal, "A")["seq"] == 11


def mounted(*options):
    return [str(require("bwrap")), "--dev-bind", "/", "/", *map(str, options)]


def then(script):
    """A prefix that runs the writer, and afterwards a shell script in which "$1" is Python."""
    return ["sh", "-c", f'"$@"; {script}', "sh"]


@pytest.mark.parametrize("in_use", [False, True])
def test_a_read_only_state_folder_is_read_but_refuses_writes(repo, in_use):
    journal = fill(repo)
    if in_use:
        note(journal, "in the log")
    prefix = [*mounted("--ro-bind", journal.home, journal.home), *then('"$1" -m graphcycle journal export')]
    exported, errors = writer(repo, "A", 1, prefix=prefix).communicate()
    assert "Refused: Cannot use" in errors
    assert "read-only" in errors
    assert len(exported.splitlines()) == journal.head() == 10 + in_use


@pytest.mark.parametrize("kilobytes", [8, 32, 400])
def test_a_full_disk_is_named_and_loses_nothing(home, repo, kilobytes):
    state = home / "graphcycle"
    prefix = [
        *mounted("--size", kilobytes * 1024, "--tmpfs", state),
        *then(f"cp -a '{state}' '{home}/roomy'"),
    ]
    acknowledged, errors = writer(repo, "A", 1000, prefix=prefix).communicate()
    assert "Refused: Cannot use" in errors
    assert "the disk is full" in errors
    os.environ["GRAPHCYCLE_HOME"] = str(home / "roomy")
    journal = open_project(repo).journal
    assert [state["key"] for state in journal.find(NOTE)] == acknowledged.split()
    note(journal, "next")
    assert journal.verify(TOPICS)["ok"]
