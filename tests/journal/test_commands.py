import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphcycle.app.project import open_project
from graphcycle.app.upkeep import journal_admin
from graphcycle.cli.main import main
from tests.journal.notes import NOTE, TOPICS, contents, fill, flip_payload, note, sql
from tests.support.repos import graphcycle, graphcycle_json


@pytest.fixture
def command(repo, monkeypatch):
    """Runs `graphcycle journal …` in this process, where the topic of notes is known."""
    monkeypatch.chdir(repo)
    monkeypatch.setattr(journal_admin, "topics", lambda: TOPICS)

    def run(*args, status=0, **environment):
        result = CliRunner().invoke(
            main, ["journal", *map(str, args)], env=environment, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in args else result.output

    return run


def test_a_project_with_no_journal_is_sound_and_has_nothing_to_copy(home, command):
    assert command("verify", "--json")["events"] == 0
    assert command("export") == ""
    assert "nothing to back up" in command("backup", home / "backup", status=2)
    assert "no journal" in command("rebuild", status=2)


def test_verify_names_what_it_could_not_check_and_rebuild_will_not_drop_it(repo):
    journal = fill(repo)
    report = graphcycle_json(repo, "journal", "verify", "--refold")
    assert (report["ok"], report["events"], report["unknown_topics"]) == (True, 10, ["note"])
    before = contents(journal.home)
    assert "does not know" in graphcycle(repo, "journal", "rebuild", status=2).stderr
    assert contents(journal.home) == before


def test_export_prints_each_event_as_a_line_that_cannot_steer_a_terminal(repo):
    note(fill(repo, 2), "A", "é\n\x1b[2J\x7f\u202e")
    lines = graphcycle(repo, "journal", "export").stdout.splitlines()
    assert [line.isascii() and line.isprintable() for line in lines] == [True] * 3
    last = json.loads(lines[-1])
    assert last.pop("at") > 0
    assert last == {
        "seq": 3,
        "topic": "note",
        "key": "A",
        "kind": "noted",
        "data": {"text": "é\n\x1b[2J\x7f\u202e"},
    }


def test_after_damage_what_is_sound_can_be_exported_and_recovered(home, repo, command):
    journal = fill(repo)
    assert "nothing to recover" in command("recover", status=2)
    flip_payload(journal, 6)
    damaged = journal.path.read_bytes()
    assert "event 6 was altered" in command("verify", status=1)
    report = command("verify", "--json", status=1)
    assert (report["events"], report["position"], "journal recover" in report["next"]) == (5, 6, True)
    assert command("export", status=2).count('"seq"') == 9
    assert "event 6" in command("rebuild", status=2)
    assert "Lost to damage: note N3, event 6." in command("backup", home / "backup")
    done = command("recover", "--json")
    assert (done["lost"], Path(done["kept"], "journal.db").read_bytes()) == (["note N3", "event 6"], damaged)
    assert "is sound" in command("verify", "--refold")
    assert command("restore", home / "backup", "--json")["lost"] == []
    assert [state["key"] for state in journal.find(NOTE)] == ["N1", "N2"]


def test_verify_sends_a_wrong_projection_to_rebuild(repo, command):
    sql(fill(repo), "DELETE FROM counts")
    assert "journal rebuild" in command("verify", status=1)
    assert "events: 10" in command("rebuild")
    assert command("verify", "--json")["streams"] == 3


def test_a_backup_of_a_journal_in_use_is_restored_and_the_restore_can_be_undone(home, repo, command):
    journal = fill(repo)
    note(journal, "in the log")
    assert "Keep a copy of that key" in command("backup", home / "backups/one")
    assert "exists already" in command("backup", home / "backups/one", status=2)
    note(journal, "later")
    done = command("restore", home / "backups/one", "--json")
    assert (done["events"], journal.get(NOTE, "later")) == (11, None)
    assert command("restore", done["kept"], "--json")["events"] == 12
    assert journal.get(NOTE, "later")["seq"] == 12


def test_a_damaged_backup_gives_back_what_it_can_and_an_unreadable_one_changes_nothing(home, repo, command):
    journal = fill(repo)
    command("backup", home / "backup")
    flip_payload(type(journal)(home / "backup"), 5)
    assert "Lost to damage: note N2" in command("restore", home / "backup")
    journal.close()
    (home / "backup/journal.db").write_bytes(b"junk" * 2000)
    before = contents(journal.home)
    assert f"backup in {home}/backup is damaged" in command("restore", home / "backup", status=2)
    assert "holds no journal" in command("restore", home, status=2)
    assert contents(journal.home) == before


@pytest.mark.parametrize("args", [["restore", "."], ["rebuild"], ["recover"], ["forget", "M1"]])
def test_an_agent_cannot_replace_the_journal(command, args):
    assert "Only a human" in command(*args, status=2, CLAUDECODE="1")


def test_a_command_leaves_every_event_in_the_file_itself(repo):
    graphcycle(repo, "task", "add", "Anything")
    assert [path.name for path in open_project(repo).folder.glob("journal.db*")] == ["journal.db"]
