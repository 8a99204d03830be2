import pytest

from graphcycle.workspace.git import Repo, private, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.secrets import ignored
from graphcycle.workspace.trial import equip
from graphcycle.workspace.versions.checkpoints import checkpoint, restore
from graphcycle.workspace.versions.leftovers import would_lose
from graphcycle.workspace.versions.snapshot import snapshot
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
    assert set(ignored.limits(repo, is_writer=False).hidden) == {repo / name for name in left_out[:3]}
    git(repo, "switch", "-q", "main")
    assert {name: (repo / name).read_text() for name in OWN} == OWN


def test_a_pin_ends_when_the_user_commits_the_file(repo):
    write(repo, {"notes.txt": "1"})
    private.pin(Repo(repo), unrelated=["notes.txt"])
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


def stage_then_edit(root):
    write(root, {"README.md": "staged", "new": "only staged", ".env": "A=1"})
    git(root, "add", "-A")
    write(root, {"README.md": "saved", "new": None})


def test_restore_commits_a_staged_version_that_differs_from_its_file(repo):
    start = git(repo, "rev-parse", "HEAD")
    stage_then_edit(repo)
    restore(Repo(repo), "main", start)
    shown = [git(repo, "show", name) for name in ("@~2:README.md", "@~2:new", "@~:README.md", "@:README.md")]
    assert shown == ["staged", "only staged", "saved", "# Example"]
    assert not git(repo, "log", "--all", "--", ".env")


def test_a_checkpoint_keeps_a_staged_version_under_a_ref_that_it_names(repo):
    stage_then_edit(repo)
    checkpoint(Repo(repo), "main", snapshot(Repo(repo)).tree, "Work", {})
    ref = git(repo, "log", "-1", "--format=%(trailers:key=Staged-Version,valueonly)")
    assert [git(repo, "show", f"{name}:README.md") for name in (ref, "HEAD")] == ["staged", "saved"]


@pytest.mark.parametrize(
    "name", ["app/build/ops.py", "data/rates.json", "coverage/a.py", "b/.env", "own.ini"]
)
def test_a_work_tree_is_dispensable_only_while_it_holds_no_only_copy(repo, home, name):
    commit(repo, {".gitignore": "build\ndata\ncoverage\n*.ini\nnode_modules\ntarget\n__pycache__\n"})
    git(repo, "worktree", "add", "-q", side := home / "side")
    for root in (repo, side):
        write(root, {"own.ini": f"path={root}", "data/a.csv": "1", ".env": "A=1"})
    write(side, dict.fromkeys(["node_modules/a.js", "target/CACHEDIR.TAG", "a/__pycache__/b.pyc"], ""))
    assert would_lose(Repo(side), repo) is None
    write(side, {name: "by the writer"})
    assert would_lose(Repo(side), repo) == f"no commit holds {name}"


def test_a_new_work_tree_gets_skipped_edits_and_keeps_them_private(repo, home):
    commit(repo, {"db.ini": "password=", ".gitignore": "own.csv\n"})
    git(repo, "update-index", "--skip-worktree", "db.ini")
    write(repo, {"db.ini": "password=hunter22", "own.csv": "1"})
    git(repo, "worktree", "add", "-q", side := home / "side")
    equip(side, repo, confined=False)
    assert (side / "db.ini").read_text() == "password=hunter22"
    assert would_lose(Repo(side), repo) is None
    write(side, {".gitignore": None})
    assert changed(side) == [".gitignore"]


DATA = {
    "customers.csv": "customers.csv",
    "notes.md": "notes.md",
    "exports/2026/a.json": "exports",
    "exports/load.py": "exports",
    "exports/b.png": "exports",
    "instance/app.sqlite3": "instance",
    **{f"uploads/{n}.png": "uploads" for n in range(11)},
}
NEEDED = ["local_settings.py", "config/app.yml", "tests/fixtures/big.csv", "rates.csv"]
WORKED_IN = ["lib/a.js", "lib/b.js", "lib/c.json", "build/a.csv", "tmp/pids/a", "tmp/people.csv"]
OPEN = ["node_modules/a/b.csv", "env/pyvenv.cfg", "env/a.csv", "src/a.o", "src/b.js", "db/test.sqlite3"]


def test_a_reader_gets_no_ignored_file_but_packages_and_a_writer_only_what_tests_need(repo):
    own = [*DATA, *NEEDED, *WORKED_IN, *OPEN]
    tracked = ["uploads/README.md", "config/a", "tests/fixtures/a", "src/b.ts", "db/schema.rb"]
    rules = {".gitignore": "\n".join(own), ".worktreeinclude": "rates.csv"}
    commit(repo, dict.fromkeys(tracked, "") | rules)
    write(repo, dict.fromkeys(own, "1") | {".worktreeinclude": "*"})

    def limits(is_writer):
        found = ignored.limits(repo, is_writer=is_writer)
        return [{str(path.relative_to(repo)) for path in paths} for paths in found]

    assert limits(is_writer=False) == [{*DATA.values(), *NEEDED, "lib", "build", "tmp"}, set()]
    assert limits(is_writer=True) == [{*DATA.values(), "tmp/people.csv"}, set(NEEDED)]


def test_a_writer_keeps_the_ignored_files_that_it_made(repo):
    commit(repo, {".gitignore": "*.csv\n"})
    private.pin(Repo(repo))
    write(repo, {"made/a.csv": "1"})
    private.note_made(Repo(repo), 0)
    assert ignored.limits(repo, is_writer=True) == ([], [])
