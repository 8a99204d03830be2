"""`graphcycle ship`, with no code host."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.board.boards import Board
from tests.support.cast import changes, finding, write_tested
from tests.support.programs import require
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write


def refusal(root, *args):
    return graphcycle(root, "ship", *args, status=2).stderr


def hook(root, name, script, folder=".git/hooks"):
    write(root, {f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
    (root / folder / name).chmod(0o755)


@pytest.mark.quick
def test_the_checkpoints_of_two_runs_become_one_commit_on_the_base(project, cast):
    start = git(project, "rev-parse", "main")
    assert "No run has written" in refusal(project)
    cast.will("write", reply={"summary": "VALUE is now 1."})
    cast.will("critique", reply=changes(finding()))
    branch = graphcycle_json(project, "run", "Raise the value")["branch"]
    graphcycle(project, "run", "Raise it again")
    checkpoints = git(project, "rev-parse", "HEAD")
    assert "graphcycle ship --local" in refusal(project)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        assert "Only a human" in refusal(project, "--local")
    write(project, {"other.py": "OTHER = 'unreviewed'\n"})
    assert "changed since: other.py" in refusal(project, "--local")
    git(project, "checkout", "other.py")

    shipped = graphcycle_json(project, "ship", "--local")
    assert git(project, "rev-list", "--parents", "-1", "main") == f"{shipped['commit']} {start}"
    assert git(project, "rev-parse", branch, "refs/graphcycle/checkpoints/R2").split() == [
        shipped["commit"],
        checkpoints,
    ]
    assert (git(project, "diff", checkpoints, "main"), git(project, "status", "-sb")) == ("", "## main")
    assert git(project, "log", "-1", "--format=%B") == (
        "Raise the value\n\nVALUE is now 1.\n\nWrote it.\n\n- It works\n\nRun: R1, R2"
    )
    assert graphcycle_json(project, "ship", "--local") == shipped
    assert graphcycle_json(project, "receipt")["fresh"]


@pytest.mark.quick
def test_a_base_that_has_moved_gets_a_merge_and_nothing_of_the_users_is_lost(project):
    graphcycle(project, "run", "Raise the value", "--worktree")
    before = commit(project, {"app.py": "VALUE = 'mine'\n"})
    assert "conflicts with main in app.py" in refusal(project, "--local")
    git(project, "revert", "--no-edit", before)
    before = commit(project, {"later.txt": "Later\n"})
    write(project, {"app.py": "VALUE = 'uncommitted'\n", "other.py": "OTHER = 'uncommitted'\n"})
    git(project, "config", "merge.autoStash", "true")
    assert "would be overwritten" in refusal(project, "--local")
    assert (
        git(project, "rev-parse", "main"),
        git(project, "for-each-ref", "refs/graphcycle/checkpoints"),
    ) == (before, "")
    git(project, "checkout", "app.py")
    assert (
        "No check has run on the two together" in graphcycle(project, "ship", "--local", "-m", "Mine").stdout
    )
    assert git(project, "log", "-1", "--format=%s", "main^2") == "Mine"
    assert (git(project, "rev-parse", "main^"), git(project, "status", "--porcelain")) == (
        before,
        "M other.py",
    )


@pytest.mark.quick
def test_the_users_own_change_ships_with_the_users_own_words(project, cast):
    write_tested(project, {"app.py": "VALUE = 1\n"})
    write(project, {"NOTES.txt": "Mine\n"})
    graphcycle(project, "review", "--fix")
    assert "graphcycle ship --local" in refusal(project)
    assert git(project, "branch", "--format=%(refname)") == "refs/heads/main"
    shipped = graphcycle_json(project, "ship", "--local")
    assert graphcycle_json(project, "ship", "--local") == shipped
    assert git(project, "log", "--format=%s").splitlines() == ["Update app.py, tests/main-0.sh", "Start"]
    assert git(project, "status", "-sb") == "## main\n?? NOTES.txt"

    write(project, {"NOTES.txt": None})
    git(project, "switch", "-qc", "topic")
    write_tested(project, {"other.py": "OTHER = 1\n"})
    commit(project, {}, "Raise the other\n\nFixes #7.\n\nSigned-off-by: Test <test@example.invalid>")
    commit(project, {"README.md": "Other\n"}, "Say so")
    cast.will("critique", reply=changes(finding()))
    graphcycle(project, "review", "--fix", "--base", "main")
    graphcycle(project, "ship", "--local")
    assert git(project, "log", "--format=%B", f"{shipped['commit']}..main") == (
        "Raise the other\n\nFixes #7.\n\nSay so\n\nWrote it.\n\n"
        "Signed-off-by: Test <test@example.invalid>\nRun: R2"
    )
    assert git(project, "branch", "--show-current") == "topic"


@pytest.mark.in_process
def test_what_ships_is_signed_and_has_passed_the_hooks_which_are_confined(project, home):
    key = home / ".ssh/key"
    key.parent.mkdir()
    subprocess.run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    write(home, {"signers": f"test@example.invalid {key.with_suffix('.pub').read_text()}"})
    start = commit(project, {".gitignore": "tools/\n"})
    hook(project, "lint", "git diff --cached --name-only; exit 1", "tools")
    (project / ".git/hooks/pre-commit").symlink_to("../../tools/lint")
    signing = {"commit.gpgsign": "yes", "gpg.format": "ssh", "gpg.ssh.allowedSignersFile": home / "signers"}
    for name, value in {**signing, "user.signingKey": home / "missing"}.items():
        git(project, "config", name, value)
    graphcycle(project, "run", "Raise the value")

    said = refusal(project, "--local")
    assert "app.py" in said and "The pre-commit hook refused" in said
    assert "could not be signed" in refusal(project, "--local", "--no-verify")
    git(project, "config", "user.signingKey", key)
    git(project, "config", "core.hooksPath", "tools")
    hook(project, "pre-commit", "echo '# Formatted' >> app.py; git add app.py", "tools")
    assert "no receipt covers that:\napp.py" in refusal(project, "--local")
    assert (git(project, "rev-parse", "main"), git(project, "status", "--porcelain")) == (start, "")

    stashes = (
        'git stash store "$(git stash create)" || exit; [ "$(git branch --show-current)" != main ] || exit'
    )
    hook(project, "pre-commit", f'{stashes}\n! touch "{project}/left" && ! grep -q . "{key}"', "tools")
    hook(project, "commit-msg", 'git interpret-trailers --in-place --trailer "Change-Id: I1" "$1"', "tools")
    graphcycle(project, "ship", "--local")
    assert git(project, "log", "-1", "--format=%G? %(trailers)", "main") == "G Run: R1\nChange-Id: I1"
    assert git(project, "stash", "list") == git(project, "status", "--porcelain") == ""


@pytest.mark.quick
def test_the_board_merges_a_stack_here_and_a_conflict_goes_to_the_writer(project, cast, home):
    git(project, "remote", "add", "origin", home / "elsewhere.git")
    git(project, "branch", "release")
    board = Board(project)
    assert "There is no branch" in graphcycle(project, "task", "add", "A", "--base", "none", status=2).stderr
    board.add("First", brief="Brief", base="release")
    board.add("Second", brief="Brief", after=["T1"])
    assert (
        "is not for main"
        in graphcycle(project, "task", "add", "B", "--base=main", "--after=T1", status=2).stderr
    )
    board.tick()
    board.tick()
    paid, main = len(cast.calls()), git(project, "rev-parse", "main")
    board.move("T1", "in-review")
    board.move("T2", "in-review")
    assert "Only a ready task" in refusal(project, "T2", "--local")
    board.tick()
    assert (board.columns("T1", "T2"), len(cast.calls())) == (["complete", "complete"], paid)
    assert git(project, "log", "--format=%s", "release").splitlines() == ["Second", "First", "Start"]
    assert git(project, "rev-parse", "main") == main and not Path(board["T2"]["worktree"]).exists()

    board.add("Third", brief="Brief")
    board.tick()
    commit(project, {"app.py": "VALUE = 'mine'\n"})
    assert "`graphcycle loop` restacks it" in refusal(project, "T3")
    cast.will("write", files={"app.py": "VALUE = 'both'\n", "tests/both.sh": "grep -q both app.py\n"})
    board.tick()
    assert "conflict markers" in cast.calls("write")[-1]["prompt"]
    shipped = graphcycle_json(project, "ship", board["T3"]["run"])
    assert (board.columns("T3"), shipped["merge"]) == (["complete"], git(project, "rev-parse", "main"))
    assert git(project, "log", "--format=%s").splitlines() == ["Third", "Change", "Start"]
    assert (project / "app.py").read_text() == "VALUE = 'both'\n"


@pytest.mark.in_process
def test_a_task_is_built_and_merged_in_an_unlocked_git_crypt_repository(project, home):
    os.environ["PATH"] += f":{require('git-crypt').parent}"
    git(project, "crypt", "init")
    gate = "grep -q plain vault.txt\n"
    commit(
        project,
        {".gitattributes": "vault.txt filter=git-crypt\n", "vault.txt": "plain\n", "checks/gate.sh": gate},
    )
    hook(project, "pre-commit", "echo Not today; exit 1")
    board = Board(project)
    board.add("First", brief="Brief")
    board.tick()
    assert (Path(board["T1"]["worktree"]) / "vault.txt").read_text() == "plain\n"
    assert "Not today" in refusal(project, "T1") and board.columns("T1") == ["ready"]
    hook(project, "pre-commit", f"git status >/dev/null && {gate}")
    graphcycle(project, "ship", "T1")
    board.tick()
    assert board["T1"]["tidied"] == "worktree removed"
    assert (project / ".git/git-crypt/keys/default").is_file()
    assert git(project, "cat-file", "blob", "main:vault.txt").startswith("\0GITCRYPT")


@pytest.mark.quick
def test_a_refactor_that_found_nothing_has_nothing_to_ship(project):
    done = graphcycle_json(project, "run", "Tidy", "--mode", "refactor", "--scope", "app.py")
    assert "Ship" not in done["next"] and "nothing to ship" in refusal(project, "--local")
