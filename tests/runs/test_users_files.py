"""Whatever a writer does, the user's files stay private and can be got back."""

import os
from pathlib import Path

import pytest

from graphcycle.agents.command import CommandTurn
from graphcycle.workspace.processes import memory, process
from graphcycle.workspace.secrets import ignored, masking
from tests.runs.helpers import answer, run
from tests.support.cast import changes, finding, rulings, write_tested
from tests.support.in_process import Session
from tests.support.programs import require
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write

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


def test_an_ignored_file_stays_private_when_a_writer_renames_its_folder(project, cast):
    commit(project, {".gitignore": "config/people.txt\n", "config/a.py": ""})
    write(project, {"config/people.txt": "Ann Customer"})
    cast.will("write", shell="mv config conf", files={"tests/a.sh": "test -e conf/a.py"}, tested=False)
    assert run(project)["left_out"] == ["conf/people.txt"]
    assert "Ann Customer" not in git(project, "log", "--all", "-p")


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
    monkeypatch.setattr(masking, "RECENT_SECONDS", 2**40)
    cast.will("write", shell="echo password=walrus42 > own.ini", reply={"summary": "It is walrus42."})
    assert run(project)["state"] == "done"
    assert sum("diff-index" in argv for argv in commands) <= 3 + 2 * len(cast.calls())
    assert "It is [secret]." in graphcycle(project, "journal", "export").stdout


KEY = "sk_live_" + "q7Zt2LmX9vRk4Bw8Hs3Nd6Yc"


@pytest.mark.parametrize("command", [("run", "Do it"), ("review", "--fix")])
def test_no_run_begins_on_a_key_that_the_user_typed_into_source(project, cast, command):
    write(project, {"other.py": f'STRIPE = "{KEY}"\n'})
    said = graphcycle(project, *command, status=2).stderr
    assert "other.py hold a key" in said and KEY not in said and not cast.calls()
    commit(project, {})
    assert run(project)["state"] == "done"


@pytest.mark.parametrize("typed", [KEY, "hunter22hunter22x"], ids=["by its shape", "from .env"])
def test_a_key_that_the_user_types_during_a_run_is_left_to_them(project, cast, typed):
    write(project, {".env": "PASSWORD=hunter22hunter22x"})
    cast.will("spec", shell=f"""echo 'OTHER = "{typed}"' > other.py""")
    assert "other.py" in str(run(project, status=3)["questions"])
    assert cast.steps() == ["spec"] and typed in (project / "other.py").read_text()
    write(project, {"other.py": "OTHER = 'mine'\n"})
    assert answer(project, "retry")["state"] == "done"
    history = git(project, "log", "--all", "-p")
    assert "mine" in history and typed not in history


def test_large_data_that_an_unconfined_writer_destroys_is_kept(project, cast, monkeypatch):
    monkeypatch.setattr("graphcycle.workspace.trial.survey.LARGEST_FILE", 2)
    monkeypatch.setattr("graphcycle.workspace.trial.rescue.LARGEST_CHANGED", 2)
    commit(project, {".gitignore": "data\n*.db\n"})
    write(project, own := {"data/a/gone.bin": "first", "app.db": "second"})
    cast.will("write", shell="rm -r data; echo > app.db")
    [kept] = run(project)["kept"]
    assert {name: Path(kept["where"], name).read_text() for name in kept["paths"]} == own


def test_a_change_under_git_crypt_is_sent_to_no_critic_and_never_called_reviewed(project, cast):
    os.environ["PATH"] += f":{require('git-crypt').parent}"
    git(project, "crypt", "init")
    commit(project, {".gitattributes": "vault.py filter=git-crypt\n", "vault.py": "PASSWORD = 'walrus42'\n"})
    assert ignored.limits(project, is_writer=False).hidden == [project / "vault.py"]
    said = {"summary": "Kept walrus42."}
    cast.will("write", files={"app.py": "VALUE = 1\n"}, shell="echo 'HIDDEN = 1' >> vault.py", reply=said)
    assert "vault.py: it is encrypted" in run(project, status=3)["questions"][0]["context"]
    done = answer(project, "accept")
    assert "NOT reviewed, for being encrypted: vault.py" in done["next"] and done["left_out"] == ["vault.py"]
    sent = "".join(call["prompt"] for call in cast.calls()) + done["writer_says"]
    assert [word for word in ("HIDDEN", "GITCRYPT", "walrus42") if word in sent] == []
    write(project, {"app.py": "VALUE = 2\n", "vault.py": "HIDDEN = 2\n"})
    assert "NOT reviewed" in graphcycle_json(project, "review")["next"]


def test_the_result_says_what_became_of_the_untracked_files(project, cast):
    write(project, dict.fromkeys(["rates.json", "guide.md", "mine.md", "dev.db", "idle.txt"], "1"))
    cast.will("spec", shell="echo 2 > mine.md", reply={"scope": []})
    written = {"app.py": "VALUE = 'rates.json'\n", "guide.md": "2", "dev.db": "2"}
    cast.will("write", files=written | {"tests/a.sh": "grep -q rates app.py"}, tested=False)
    assert run(project)["remarks"][1:] == [
        "It has taken in your untracked guide.md, rates.json, which the change needs.",
        "Your untracked dev.db, mine.md changed during the run, and is in no commit.",
    ]
    assert git(project, "status", "--short").split()[1::2] == ["dev.db", "idle.txt", "mine.md"]


def test_a_retry_does_not_take_a_sessions_ignored_file_into_the_environment(project, cast):
    gate = "! grep -q NEEDS app.py || test -e made.ini\n"
    commit(project, {".gitignore": "*.ini\n", "checks/gate.sh": gate})
    cast.configure("[limits]\ngate_failures = 1\n")
    with Session(project) as session:
        session.call("run_start", goal="Do it", writer="session", scope=["app.py"])
        write_tested(project, {"app.py": "NEEDS = 1\n", "made.ini": "1"})
        assert session.call("quality_gate")["state"] == "needs_human"
    assert answer(project, "retry")["state"] == "needs_human"
    write(project, {"made.ini": "now the user's"})
    assert answer(project, "retry")["state"] == "done"


def test_a_command_with_a_password_is_refused_with_the_cure_however_it_is_given(project, cast):
    os.environ["PGPASSWORD"] = "walrus42"
    commit(project, {".graphcycle.toml": '[checks]\ngate = ["true"]\n', "ci.yml": "DB_PASSWORD=public12"})
    said = graphcycle(project, "run", "Do it", "--worktree", "--test", "psql -W walrus42", status=2).stderr
    assert '"$PGPASSWORD"' in said and "graph/" not in git(project, "branch")
    run(project, status=3)
    said += graphcycle(project, "answer", "R1", "command", "DB_PASSWORD=other123 true", status=2).stderr
    assert "Export it" in said
    typed = 'DB_PASSWORD=public12 sh checks/test.sh && [ -n "$PGPASSWORD" ]'
    assert answer(project, "command", typed)["state"] == "done"
    said += graphcycle(project, "journal", "export").stdout
    assert "walrus42" not in said and "other123" not in said
