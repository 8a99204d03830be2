"""Whatever a writer does, the user's files stay private and can be got back."""

from pathlib import Path

import pytest

from graphcycle.agents.command import CommandTurn
from graphcycle.workspace.processes import memory, process
from tests.runs.helpers import answer, run
from tests.support.cast import changes, finding, rulings, write_tested
from tests.support.in_process import Session
from tests.support.repos import commit, git, graphcycle, write

pytestmark = pytest.mark.in_process


def scope(cast, **part):
    cast.will("spec", reply={"scope": ["app.py"]}, **part)


def test_a_writer_that_replaces_the_ignore_rules_exposes_nothing(project, cast):
    own = {"local_settings.py": "OWN_SETTING = 1", "data/customers.csv": "Ann Customer", "app.db": "own rows"}
    commit(project, {".gitignore": "local_settings.py\ndata/\n*.db\n"})
    write(project, own)
    cast.will("write", files={"app.py": "VALUE = 1\n", ".gitignore": "*.pyc\n"})
    assert run(project)["left_out"] == sorted(own)
    seen = git(project, "log", "--all", "-p") + "".join(call["prompt"] for call in cast.calls())
    assert [text for text in own.values() if text in seen] == []
    git(project, "switch", "main")
    assert {name: (project / name).read_text() for name in own} == own


def test_a_key_filled_into_a_tracked_secret_file_enters_no_commit(project, cast):
    commit(project, {".env.development": "API_KEY=\n"})
    write(project, {".env.development": "API_KEY=walrus42\n"})
    assert run(project)["left_out"] == [".env.development"]
    assert "walrus42" not in git(project, "log", "--all", "-p")
    assert "walrus42" in (project / ".env.development").read_text()


def test_the_users_edits_are_not_held_against_the_scope_and_are_kept_from_a_writer(project, cast):
    commit(project, {"notes.md": "old\n"})
    scope(cast, shell="echo first > notes.md")
    cast.will("critique", reply=changes(finding()))
    cast.will("triage", shell="echo second > notes.md")
    cast.will("write")
    cast.will("write", files={"app.py": "VALUE = 2\n", "notes.md": "old\n"})
    done = run(project)
    assert not any("scope" in each["title"] for each in done["findings"])
    assert "Do not undo them" in cast.calls("write")[0]["prompt"]
    assert [git(project, "show", f"{kept['where']}:notes.md") for kept in done["kept"]] == ["first", "second"]
    assert done["kept"][-1]["where"] in graphcycle(project, "status").stdout


def test_what_an_interrupted_writer_left_is_not_taken_for_the_users(project, cast, monkeypatch):
    play = CommandTurn.run

    def break_off_once(turn, *arguments):
        play(turn, *arguments)
        if cast.steps() == ["spec", "write"]:
            raise RuntimeError("Broken off")

    monkeypatch.setattr(CommandTurn, "run", break_off_once)
    scope(cast)
    cast.will("write", files={"other.py": "OTHER = 1\n"})
    cast.will("write")
    cast.will("write", files={"other.py": "OTHER = 0\n"})
    run(project, status=3)
    done = answer(project, "retry")
    assert "kept" not in done
    assert "Outside the scope: other.py" in [each["title"] for each in done["findings"]]


def test_an_untracked_file_that_a_writer_destroys_is_kept_in_a_folder_that_the_result_names(project, cast):
    commit(project, {".gitignore": "*.csv\n"})
    write(project, own := {"gone.csv": "1", "data/changed.csv": "2", "NOTES.txt": "4"})
    write(project, {"same.csv": "3"})
    cast.will("write", shell="rm gone.csv NOTES.txt; echo > data/changed.csv")
    [kept] = run(project)["kept"]
    assert {name: Path(kept["where"], name).read_text() for name in kept["paths"]} == own


def test_an_edit_through_a_link_that_leaves_the_tree_is_not_done_unseen(project, cast, home):
    write(home, {"shared.py": "RATE = 1\n"})
    (project / "shared.py").symlink_to(home / "shared.py")
    commit(project, {})
    cast.will("write", shell="echo 'RATE = 2' > shared.py")
    cast.will("write", shell="echo 'RATE = 1' > shared.py")
    assert str(home / "shared.py") in run(project, status=3)["questions"][0]["context"]
    assert answer(project, "undo")["state"] == "done"


def test_an_edit_during_triage_is_kept_from_a_session_that_writes(project, cast):
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding()))
    with Session(project) as session:
        session.call("run_start", goal="Do it", writer="session", scope=["app.py"])
        write_tested(project, {"app.py": "VALUE = 1\n"})
        assert session.call("quality_gate")["node"] == "triage"
        write(project, {"notes.md": "mine"})
        [kept] = session.call("triage", rulings=rulings(F001="valid"))["kept"]
        write(project, {"app.py": "VALUE = 2\n"})
        assert session.call("quality_gate")["state"] == "done"
    assert git(project, "show", f"{kept['where']}:notes.md") == "mine"


def test_a_job_looks_for_secrets_once_and_again_after_its_agent(project, cast, monkeypatch):
    commit(project, {".gitignore": "*.ini\n"})
    commands, real = [], process.run
    monkeypatch.setattr(process, "run", lambda argv, *a, **k: commands.append(argv) or real(argv, *a, **k))
    monkeypatch.setattr(memory, "SECONDS", 1000)
    cast.will("write", shell="echo password=walrus42 > own.ini", reply={"summary": "It is walrus42."})
    assert run(project)["state"] == "done"
    assert sum("diff-index" in argv for argv in commands) <= 2 + 2 * len(cast.calls())
    assert "It is [secret]." in graphcycle(project, "journal", "export").stdout
