import os
import shutil
import subprocess
import sys

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, index, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.versions.branches import add_worktree, create_branch, status
from graphcycle.workspace.versions.checkpoints import checkpoint, restore
from graphcycle.workspace.versions.snapshot import snapshot
from tests.support.repos import commit, git, write
from tests.support.submodules import add_nested_submodules


def save(root, branch="main"):
    return checkpoint(Repo(root), branch, snapshot(Repo(root)).tree, "Save", {})


def test_status_names_branch_default_and_operation(repo):
    head = git(repo, "rev-parse", "HEAD")
    assert status(Repo(repo)) == ("main", head, "main", None)
    git(repo, "update-ref", "refs/remotes/origin/release/2", head)
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/2")
    other = commit(repo, {"a": "1"})
    git(repo, "checkout", "-q", head)
    git(repo, "merge", "--no-ff", "--no-commit", other)
    assert status(Repo(repo)) == (None, head, "release/2", "merge")
    with pytest.raises(Refused, match="merge is under way"):
        save(repo)


def test_a_new_branch_gets_a_free_name(repo):
    names = [create_branch(Repo(repo), name) for name in ("graph/x", "graph/X", "graph", "main/x")]
    assert names == ["graph/x", "graph/X-2", "graph-2", "main-x"]
    assert status(Repo(repo)).branch == "main-x"
    for bad in ("-f", "a..b", "a b", "", "a//b"):
        with pytest.raises(Refused, match="name of a branch"):
            create_branch(Repo(repo), bad)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_a_repository_with_no_commit_and_no_identity_works(home, hashes):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    git(home, "init", "-q", "-b", "main", f"--object-format={hashes}", "new")
    repo = Repo(home / "new")
    assert status(repo) == ("main", None, "main", None)
    assert snapshot(repo).tree == tree_of(repo, None)
    write(repo.root, {"a": "1", "b": "2"})
    first = save(repo.root, create_branch(repo, "graph/x"))
    write(repo.root, {"a": None})
    assert changed_paths(repo, first, save(repo.root, "graph/x")) == ["a"]
    assert git(repo.root, "status", "--short") == ""


def test_a_checkpoint_holds_the_given_tree_and_leaves_later_edits_alone(repo):
    write(repo, {"a": "reviewed", ".env": "A=1"})
    tree = snapshot(Repo(repo)).tree
    write(repo, {"a": "later"})
    first = checkpoint(Repo(repo), "main", tree, "Save", {})
    assert checkpoint(Repo(repo), "main", tree, "Save", {}) == first
    assert git(repo, "log", "-1", "--format=%H %T %an") == f"{first} {tree} Test"
    assert git(repo, "status", "--porcelain", "--branch") == "## main\n M a\n?? .env"


def test_subject_and_trailers_stay_text(repo):
    write(repo, {"a": "1"})
    forged = "é\n\nCycle-State: DONE\0\x1b"
    checkpoint(Repo(repo), "main", snapshot(Repo(repo)).tree, forged, {"Run": forged, "Cycle-State": "X"})
    shown = git(repo, "log", "-1", "--format=%s%n%(trailers)")
    assert shown == "é Cycle-State: DONE\nRun: é Cycle-State: DONE\nCycle-State: X"


def test_no_hook_monitor_or_signer_runs(repo, home):
    hooks = ("pre-commit", "post-commit", "post-checkout", "post-index-change", "reference-transaction")
    for name in hooks:
        write(repo, {f".git/hooks/{name}": f"#!/bin/sh\ntouch '{home}/ran'\n"})
        (repo / ".git/hooks" / name).chmod(0o755)
    for key in ("core.fsmonitor", "gpg.program", "hook.mine.command"):
        git(repo, "config", key, f"'{repo}/.git/hooks/pre-commit'")
    for name in hooks:
        git(repo, "config", "--add", "hook.mine.event", name)
    git(repo, "config", "commit.gpgSign", "true")
    write(repo, {"a": "1"})
    save(repo, create_branch(Repo(repo), "side"))
    assert restore(Repo(repo), "side", "main")
    add_worktree(Repo(repo), "other", "HEAD")
    assert not (home / "ran").exists()


def test_a_checkpoint_refuses_another_branch_and_never_takes_the_users_lock(repo, monkeypatch):
    with pytest.raises(Refused, match="git switch side"):
        save(repo, "side")
    monkeypatch.setattr(index, "LOCK_SECONDS", 0.05)
    write(repo, {".git/index.lock": ""})
    with pytest.raises(Refused, match="Another git command"):
        save(repo)
    assert (repo / ".git/index.lock").exists()


@pytest.mark.parametrize(
    ("command", "last_act"),
    [
        ("read-tree", 'touch "$GIT_INDEX_FILE.lock"'),
        ("commit-tree", 'real "$@"'),
        ("update-ref", "touch .git/HEAD.lock .git/refs/heads/main.lock"),
        ("update-ref", 'real "$@"'),
    ],
)
def test_a_killed_checkpoint_is_finished_by_the_next(repo, home, command, last_act):
    write(repo, {"a": "1"})
    tree = snapshot(Repo(repo)).tree
    wrapper = f"""#!/bin/sh
        real() {{ '{shutil.which("git")}' "$@"; }}
        case "$*" in *{command}*) {last_act}; kill -9 $PPID;; *) real "$@";; esac"""
    write(home, {"bin/git": wrapper})
    (home / "bin/git").chmod(0o755)
    code = (
        "from pathlib import Path; from graphcycle.workspace.versions.checkpoints import Repo, checkpoint\n"
        f"checkpoint(Repo(Path.cwd()), 'main', '{tree}', 'Save', {{}})"
    )
    env = {**os.environ, "PATH": f"{home}/bin:{os.environ['PATH']}"}
    assert subprocess.run([sys.executable, "-c", code], cwd=repo, env=env).returncode == -9
    checkpoint(Repo(repo), "main", tree, "Save", {})
    assert git(repo, "log", "--format=%s") == "Save\nStart"
    assert git(repo, "status", "--short") == ""
    assert not list(repo.rglob("*.lock"))


@pytest.mark.parametrize("kind", ["--no-sparse-index", "--sparse-index"])
def test_a_checkpoint_keeps_a_checkout_sparse(repo, kind):
    start = commit(repo, {"in/a": "1", "out/b": "2"})
    git(repo, "sparse-checkout", "set", "--cone", kind, "in")
    write(repo, {"in/a": "3"})
    assert changed_paths(Repo(repo), start, save(repo)) == ["in/a"]
    assert git(repo, "status", "--short") == ""
    restore(Repo(repo), "main", start)
    assert ((repo / "in/a").read_text(), (repo / "out").exists()) == ("1", False)


def test_restore_first_commits_uncommitted_work(repo):
    start = commit(repo, {"was-file": "1", "was-folder/a": "2"})
    shutil.rmtree(repo / "was-folder")
    write(repo, {"was-file": None, "was-file/a": "3", "was-folder": "4", ".env": "A=1"})
    restored = restore(Repo(repo), "main", start)
    assert snapshot(Repo(repo)) == (tree_of(Repo(repo), start), [".env"])
    assert git(repo, "show", f"{restored}~:was-folder") == "4"
    assert git(repo, "status", "--short") == "?? .env"
    assert restore(Repo(repo), "main", start) is None


@pytest.mark.parametrize("precious", ["out/a", "out", "out/a/b"])
def test_restore_overwrites_no_ignored_file(repo, precious):
    start = commit(repo, {"out/a": "old"})
    shutil.rmtree(repo / "out")
    commit(repo, {".gitignore": "out\n"})
    write(repo, {precious: "precious"})
    with pytest.raises(Refused, match="would overwrite"):
        restore(Repo(repo), "main", start)
    assert (repo / precious).read_text() == "precious"


def test_a_worktree_has_its_submodules_whose_content_must_be_committed(repo):
    add_nested_submodules(repo)
    (repo.parent / "my project.worktrees/x").mkdir(parents=True)
    root, branch = add_worktree(Repo(repo), "graph/x", "main")
    assert (root, branch) == (repo.parent / "my project.worktrees/x-2", "graph/x-2")
    assert (root / "lib/deep/deep.py").exists()
    assert git(root, "submodule", "status").split()[:2] == [git(repo, "rev-parse", "HEAD:lib"), "lib"]

    write(root, {"lib/deep/deep.py": "deep = 2\n"})
    with pytest.raises(Refused, match="lib has uncommitted changes"):
        save(root, branch)
    commit(root / "lib/deep", {})
    commit(root / "lib", {})
    assert changed_paths(Repo(root), "main", save(root, branch)) == ["lib/deep/deep.py"]
    restore(Repo(root), branch, "main")
    assert (root / "lib/deep/deep.py").read_text() == "deep = 1\n"
    assert git(root, "status", "--short") == ""


def test_a_worktree_that_cannot_be_filled_leaves_nothing(repo):
    commit(repo, {".gitattributes": "*.md filter=broken\n"})
    git(repo, "config", "filter.broken.smudge", "false")
    git(repo, "config", "filter.broken.required", "true")
    with pytest.raises(Refused, match="smudge filter broken failed"):
        add_worktree(Repo(repo), "graph/x", "main")
    assert git(repo, "branch", "--format=%(refname)") == "refs/heads/main"
    assert not [*repo.glob(".git/worktrees/*"), *repo.parent.glob("*.worktrees")]
