import itertools
import os
import shutil
import sys
import time

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, read, tree_of
from graphcycle.workspace.git.changes import changed_paths, changes
from graphcycle.workspace.versions.review_copy import frozen
from graphcycle.workspace.versions.snapshot import UNTRACKED_LIMIT, snapshot
from tests.support.repos import commit, git, make_repo, write
from tests.support.submodules import add_nested_submodules


def uncommitted(root, store=None):
    repo = Repo(root, store)
    found = changes(repo, tree_of(repo, "HEAD"), snapshot(repo).tree)
    return {change.path: change.status for change in found}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_clean_tree_is_the_tree_of_head(repo):
    commit(repo, {".gitignore": "*.log\n"})
    write(repo, {"build.log": "ignored"})
    assert snapshot(Repo(repo)) == (tree_of(Repo(repo), "HEAD"), [])


def test_it_equals_what_git_would_commit(repo):
    names = ["edited", "gone", "staged", "undone", "unstaged", "file", "folder/a", "linked/a", "tool", "old"]
    commit(repo, {name: name for name in names} | {".gitignore": "*.log\n", ".gitattributes": "*.txt text\n"})
    write(repo, {"staged": "2", "undone": "2", "brief": "", "intended": "3", "forced.log": "4"})
    git(repo, "add", "-f", "staged", "undone", "brief", "forced.log")
    git(repo, "add", "-N", "intended")
    git(repo, "rm", "-q", "--cached", "unstaged")
    git(repo, "mv", "old", "new")
    shutil.rmtree(repo / "folder")
    shutil.rmtree(repo / "linked")
    write(repo, {"edited": "2", "gone": None, "undone": "undone", "brief": None, "file": None, "folder": "5"})
    write(repo, {"file/a": "6", "crlf.txt": "a\r\n"})
    (repo / "linked").symlink_to("file")
    (repo / "tool").chmod(0o755)
    tree = snapshot(Repo(repo)).tree
    git(repo, "add", "-A")
    assert tree == git(repo, "write-tree")


@pytest.mark.parametrize("flag", ["--no-assume-unchanged", "--assume-unchanged"])
def test_anything_may_take_the_place_of_anything(repo, home, flag):
    source = make_repo(home / "source", {"inner": "1"})
    make = {
        "file": lambda path: path.write_text(path.name),
        "folder": lambda path: write(path, {"inner": path.name}),
        "link": lambda path: path.symlink_to(source),
        "repository": lambda path: shutil.copytree(source, path),
        "unborn": lambda path: (git(repo, "init", "-q", path.name), write(path, {"inner": "2"})),
        "nothing": lambda path: None,
    }
    cases = {f"{old}-{new}": (old, new) for old, new in itertools.permutations(make, 2) if old != "unborn"}
    for name, (old, _) in cases.items():
        make[old](repo / name)
    commit(repo, {})
    git(repo, "config", "core.ignoreStat", str(flag == "--assume-unchanged"))
    git(repo, "update-index", flag, *git(repo, "ls-files").split())
    for name, (old, new) in cases.items():
        if old != "nothing":
            (repo / name).rename(home / name)
        make[new](repo / name)
    tree = snapshot(Repo(repo)).tree
    for name, (_, new) in cases.items():
        for path in (name, f"{name}/inner"):
            if new == "link":
                expected = bytes(source) if path == name else None
            else:
                expected = (repo / path).read_bytes() if (repo / path).is_file() else None
            assert read(Repo(repo), tree, path) == expected, path


def test_any_file_name_is_hashed_reviewed_and_read(repo, monkeypatch):
    monkeypatch.setenv("LANG", "C")
    names = {name: name for name in ("new\nline", "-rf", "*[a]?", ' "q" ', "é😀", "a\\b", ":!x")}
    if sys.platform == "linux":
        names[r"caf\xe9"] = os.fsdecode(b"caf\xe9")
    write(repo, {name: shown for shown, name in names.items()})
    assert uncommitted(repo) == dict.fromkeys(names, "added")
    tree = snapshot(Repo(repo)).tree
    assert all(read(Repo(repo), tree, shown) == shown.encode() for shown in names)
    with frozen(Repo(repo), tree) as copy:
        assert set(os.listdir(copy)) == {"README.md", *names.values()}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_skip_is_left_out_and_named(repo, flag):
    commit(repo, {"edited": "1", "gone": "2", "same": "3"})
    git(repo, "update-index", flag, "edited", "gone", "same")
    write(repo, {"edited": "4", "gone": None})
    assert snapshot(Repo(repo)) == (tree_of(Repo(repo), "HEAD"), ["edited"])


def test_a_flag_that_git_sets_by_itself_hides_nothing(repo):
    git(repo, "config", "--global", "core.ignoreStat", "true")
    commit(repo, {"edited": "1", "gone": "2", "same": "3"})
    write(repo, {"edited": "4", "gone": None})
    assert uncommitted(repo) == {"edited": "modified", "gone": "deleted"}


def test_a_same_size_edit_in_the_second_of_the_commit_is_seen_later(repo):
    moment = (int(time.time()) - 100,) * 2
    for content in ("1", "2"):
        write(repo, {"a": content})
        os.utime(repo / "a", moment)
        if content == "1":
            commit(repo, {})
    os.utime(repo / ".git/index", moment)
    assert uncommitted(repo) == {"a": "modified"}


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_files_outside_a_sparse_checkout_are_not_deleted(repo, index):
    commit(repo, {"in/a": "1", "out/b": "2", "out/c": "3"})
    git(repo, "sparse-checkout", "set", "--cone", index, "in")
    assert uncommitted(repo) == {}
    write(repo, {"out/b": "4", "out/new": "5"})
    assert uncommitted(repo) == {"out/b": "modified", "out/new": "added"}
    with frozen(Repo(repo), snapshot(Repo(repo)).tree) as copy:
        assert (copy / "out/c").read_text() == "3"


def test_a_conflicted_file_is_taken_as_it_stands(repo):
    start = commit(repo, {"a": "0\n"})
    theirs = commit(repo, {"a": "1\n"})
    git(repo, "checkout", "-q", start)
    commit(repo, {"a": "2\n"})
    git(repo, "read-tree", "-m", start, "HEAD", theirs)
    write(repo, {"a": "<<<<<<<\n"})
    assert read(Repo(repo), snapshot(Repo(repo)).tree, "a") == b"<<<<<<<\n"


def test_submodule_content_is_seen_and_with_a_store_no_byte_changes(repo, home):
    add_nested_submodules(repo)
    git(repo, "config", "submodule.lib.ignore", "all")
    git(repo, "update-index", "--split-index")
    stored = Repo(repo, home / "store")
    assert snapshot(stored).tree == tree_of(stored, "HEAD")
    write(repo, {"top": "1", "lib/new": "2", "lib/deep/deep.py": "deep = 2\n", "lib/deep/.env": "A=1"})
    os.utime(repo / "README.md", (1, 1))
    before = contents(repo)

    tree, secrets = snapshot(stored)
    expected = {"top": "added", "lib/new": "added", "lib/deep/deep.py": "modified"}
    assert (uncommitted(repo, stored.store), secrets) == (expected, ["lib/deep/.env"])
    assert changed_paths(stored, tree_of(stored, "HEAD"), tree) == sorted(expected)
    assert read(stored, tree, "lib/deep/deep.py") == b"deep = 2\n"
    with frozen(stored, tree) as copy:
        assert sorted(os.listdir(copy / "lib/deep")) == ["deep.py"]
        assert (copy / "lib/deep/deep.py").read_text() == "deep = 2\n"
    assert contents(repo) == before
    assert snapshot(Repo(repo)).tree == tree


def test_files_in_a_submodule_that_is_not_checked_out_are_seen(repo):
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    (repo / "lib").mkdir()
    git(repo, "commit", "-qm", "Add lib")
    assert uncommitted(repo) == {}
    write(repo, {"lib/planted.py": "1"})
    assert uncommitted(repo) == {"lib": "deleted", "lib/planted.py": "added"}


@pytest.mark.parametrize("state", ["untracked", "submodule"])
def test_an_inner_repository_is_seen_and_its_settings_run_nothing(repo, home, state):
    inner = make_repo(repo / "inner", {"a": "1", ".gitattributes": "* filter=x\n", ".gitignore": "*.log\n"})
    if state == "submodule":
        commit(repo, {})
    git(inner, "init", "-q", "empty")
    for key in ("filter.x.clean", "filter.x.smudge", "core.fsmonitor"):
        git(inner, "config", key, f"touch '{home}/ran'; cat")
    git(inner, "config", "filter.x.required", "true")
    git(inner, "config", "core.worktree", str(home))
    write(inner, {"a": "2", "a.log": "", "empty/b": "3", ".env": "A=1"})
    assert set(uncommitted(repo)) - {"inner/.gitattributes", "inner/.gitignore"} == {
        "inner/a",
        "inner/empty/b",
    }
    tree, secrets = snapshot(Repo(repo))
    assert secrets == ["inner/.env"]
    with frozen(Repo(repo), tree) as copy:
        assert (copy / "inner/a").read_text() == "2"
    assert not (home / "ran").exists()


def test_a_linked_worktree_has_its_own_snapshot_even_inside_the_main_one(repo, home):
    git(repo, "worktree", "add", "-q", "trees/side")
    write(repo, {"trees/side/a": "1"})
    assert uncommitted(repo / "trees/side", home / "store") == {"a": "added"}
    assert uncommitted(repo) == {}


def test_a_store_works_for_a_repository_at_an_awkward_path(home):
    root = make_repo(home / 'a:b "c" é\\', {"a": "1"})
    write(root, {"a": "2"})
    assert uncommitted(root, home / "store") == {"a": "modified"}


def test_new_secrets_reach_no_object_store(repo):
    commit(repo, {".env.test": "tracked"})
    write(repo, {".env": "A=1", "staged/.env": "B=2", ".env.example": "A=", ".env.test": "edited"})
    git(repo, "add", "staged")
    assert snapshot(Repo(repo)).secrets == [".env", "staged/.env"]
    assert uncommitted(repo) == {".env.example": "added", ".env.test": "modified"}
    assert git(repo, "hash-object", ".env") not in git(
        repo, "cat-file", "--batch-all-objects", "--batch-check"
    )


def test_gigabytes_of_untracked_data_are_refused_before_they_are_stored(repo):
    write(repo, {"data.bin": ""})
    os.truncate(repo / "data.bin", UNTRACKED_LIMIT + 1)
    with pytest.raises(Refused, match=r"data\.bin.*\.gitignore"):
        snapshot(Repo(repo))
