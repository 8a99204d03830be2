import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.versions.review_copy import frozen
from graphcycle.workspace.versions.snapshot import snapshot
from tests.support.repos import commit, git, write


@pytest.fixture(autouse=True)
def private_temp(home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(home))
    monkeypatch.setattr(tempfile, "tempdir", str(home))


def test_the_copy_is_the_whole_tree_as_stored_and_is_removed_afterwards(repo):
    head = commit(repo, {".gitattributes": "a export-ignore filter=x\n", "a": "stored"})
    git(repo, "config", "filter.x.smudge", "echo smudged")
    write(repo, {"a": "edited"})
    with frozen(Repo(repo), tree_of(Repo(repo), head)) as copy:
        assert sorted(os.listdir(copy)) == [".gitattributes", "README.md", "a"]
        assert (copy / "a").read_text() == "stored"
    assert not copy.parent.exists()


def test_no_link_leads_out_of_the_copy(repo, home):
    inside = {"alias": "README.md", "here": "."}
    outside = {"absolute": str(home / ".gitconfig"), "up": "..", "sly": "here/..", "loop": "loop", "no": "x"}
    for name, target in (inside | outside).items():
        (repo / name).symlink_to(target)
    with frozen(Repo(repo), snapshot(Repo(repo)).tree) as copy:
        assert {path.name: os.readlink(path) for path in copy.iterdir() if path.is_symlink()} == inside
        assert {name: (copy / name).read_text() for name in outside} == outside


def test_the_next_use_removes_what_a_killed_process_left_and_nothing_in_use(repo):
    killed = (
        "import os; from graphcycle.workspace.processes.scratch import scratch\n"
        "with scratch() as folder: print(folder, flush=True); os.kill(os.getpid(), 9)"
    )
    tree = tree_of(Repo(repo), "HEAD")
    with frozen(Repo(repo), tree) as in_use:
        left = subprocess.run([sys.executable, "-c", killed], capture_output=True, text=True).stdout.strip()
        assert Path(left).parent == in_use.parents[1]
        assert Path(left).exists()
        with frozen(Repo(repo), tree):
            assert not Path(left).exists()
        assert (in_use / "README.md").exists()


def test_a_link_in_place_of_the_scratch_folder_is_refused(repo, home):
    (home / f"graphcycle-scratch-{os.getuid()}").symlink_to(repo)
    with pytest.raises(Refused, match="not a private folder"):
        snapshot(Repo(repo))
    assert (repo / ".git/HEAD").exists()


@pytest.mark.parametrize("shallow", [False, True])
def test_git_shows_a_copy_as_uncommitted_work_on_its_base(repo, home, shallow):
    commit(repo, {"kept.py": "1\n", "edited.py": "1\n", "removed.py": "1\n"})
    if shallow:
        git(home, "clone", "--quiet", "--depth=1", repo.as_uri(), "clone")
        repo = home / "clone"
    write(repo, {"edited.py": "2\n", "new.py": "3\n"})
    (repo / "removed.py").unlink()
    private = Repo(repo, home / "objects")
    with frozen(private, snapshot(private).tree, "HEAD") as copy:
        assert git(copy, "diff", "--name-status").split() == [
            "M",
            "edited.py",
            "A",
            "new.py",
            "D",
            "removed.py",
        ]
        assert git(copy, "log") == git(repo, "log", "--no-decorate")
        assert git(copy, "remote") == ""


def test_a_copy_of_a_repository_with_no_commit_has_a_git_too(home):
    git(home, "init", "--quiet", "--object-format=sha256", "new")
    write(home / "new", {"a.py": "1\n"})
    new = Repo(home / "new")
    with frozen(new, snapshot(new).tree, "HEAD") as copy:
        assert git(copy, "diff", "--name-only") == "a.py"
