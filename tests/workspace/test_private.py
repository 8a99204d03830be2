import pytest

from graphcycle.workspace.git import Repo, private, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.checkpoints import checkpoint
from graphcycle.workspace.git.snapshot import snapshot
from tests.support.repos import commit, git, write
from tests.support.submodules import add_nested_submodules

OWN = {"local_settings.py": "1", "data/customers.csv": "2", "app.db": "3", "node_modules/a/b.js": "4"}


def changed(root):
    return changed_paths(Repo(root), tree_of(Repo(root), "HEAD"), snapshot(Repo(root)).tree)


@pytest.mark.parametrize("rules", [None, "", "*.db\n!app.db\n"])
@pytest.mark.parametrize("staged", [False, True])
def test_what_was_ignored_enters_no_commit_and_outlasts_a_switch(repo, rules, staged):
    commit(repo, {".gitignore": "local_settings.py\ndata/\n*.db\nnode_modules\n"})
    write(repo, OWN)
    git(repo, "switch", "-qc", "work")
    private.pin(Repo(repo))
    write(repo, {".gitignore": rules, "data/schema.py": "new", "node_modules/c.js": "5", "app.db": "3"})
    if staged:
        git(repo, "add", "-A")
    tree, left_out = snapshot(Repo(repo))
    assert changed(repo) == [".gitignore", "data/schema.py"]
    assert left_out == ["app.db", "data/customers.csv", "local_settings.py", "node_modules/"]

    checkpoint(Repo(repo), "work", tree, "Work", {})
    private.pin(Repo(repo))  # The next run begins under the writer's rules.
    assert changed(repo) == []
    git(repo, "switch", "-q", "main")
    assert {name: (repo / name).read_text() for name in OWN} == OWN


def test_a_pin_ends_when_the_user_commits_the_file(repo):
    write(repo, {"notes.txt": "1"})
    private.pin(Repo(repo), also=["notes.txt"])
    assert changed(repo) == []
    commit(repo, {})
    write(repo, {"notes.txt": "2"})
    assert changed(repo) == ["notes.txt"]


@pytest.mark.parametrize("flag", ["skip-worktree", "assume-unchanged"])
def test_a_skipped_edit_survives_a_checkpoint_and_stays_private_without_its_flag(repo, flag):
    commit(repo, {"db.ini": "password="})
    git(repo, "update-index", f"--{flag}", "db.ini")
    write(repo, {"db.ini": "password=hunter22", "a": "1"})
    private.pin(Repo(repo))
    checkpoint(Repo(repo), "main", snapshot(Repo(repo)).tree, "Work", {})
    assert (git(repo, "status", "--short"), git(repo, "show", "HEAD:db.ini")) == ("", "password=")
    git(repo, "update-index", f"--no-{flag}", "db.ini")
    git(repo, "add", "db.ini")
    assert snapshot(Repo(repo)) == (tree_of(Repo(repo), "HEAD"), ["db.ini"])


def test_pins_hold_in_submodules_and_for_large_folders(repo, monkeypatch):
    add_nested_submodules(repo)
    monkeypatch.setattr(private, "MOST_LISTED", 1)
    rules = ["lib/deep/.gitignore", ".gitignore"]
    write(repo, dict.fromkeys(rules, "own\n") | dict.fromkeys(["lib/deep/own", "own/a", "own/b"], "1"))
    private.pin(Repo(repo))
    write(repo, dict.fromkeys(rules))
    assert snapshot(Repo(repo)) == (tree_of(Repo(repo), "HEAD"), ["lib/deep/own", "own/"])
