"""Changes that git's own diff does not show as text."""

import shutil

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.git.changes import changes
from graphcycle.workspace.git.private import edited_outside, pin
from graphcycle.workspace.versions.review_copy import frozen
from graphcycle.workspace.versions.snapshot import snapshot
from tests.support.programs import require
from tests.support.repos import commit, git, write


def uncommitted(repo):
    return {change.path: change for change in changes(repo, tree_of(repo, "HEAD"), snapshot(repo).tree)}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-32"])
@pytest.mark.parametrize("line", ["Remove-Item -Recurse *", "削除します。すべてのファイル"])
def test_wide_text_is_shown_with_or_without_a_byte_order_mark(repo, encoding, line):
    commit(repo, {"a.ps1": "Get-Date\r\n".encode(encoding)})
    write(repo, {"a.ps1": f"Get-Date\r\n{line}\r\n".encode(encoding)})
    assert f" Get-Date\r\n+{line}\r\n" in uncommitted(Repo(repo))["a.ps1"].patch


def test_code_cannot_pose_as_wide_text(repo):
    write(repo, {"a.sh": b"\xff\xfe" + b"#\0" * 200 + b"\nrm -rf everything it finds\n"})
    assert "+rm -rf everything it finds" in uncommitted(Repo(repo))["a.sh"].patch


@pytest.mark.parametrize("store", [None, "store"])
def test_text_under_git_lfs_is_shown_and_missing_source_is_refused(repo, home, store):
    require("git-lfs")
    git(repo, "lfs", "install", "--local")
    git(repo, "lfs", "track", "*.sql", "*.png")
    commit(repo, {"a.sql": "SELECT 1;\n"})
    write(repo, {"a.sql": "SELECT 1;\nDROP TABLE users;\n", "a.png": bytes(range(32)) * 10})
    found = uncommitted(Repo(repo, store and home / store))
    assert " SELECT 1;\n+DROP TABLE users;\n" in found["a.sql"].patch
    assert (found["a.png"].binary, found["a.png"].size) == (True, 320)
    seen = Repo(repo, store and home / store)
    with frozen(seen, snapshot(seen).tree) as copy:
        assert "DROP TABLE" in (copy / "a.sql").read_text()
    commit(repo, {})
    shutil.rmtree(repo / ".git/lfs")
    with pytest.raises(Refused, match=r"a\.sql is under Git LFS"):
        changes(Repo(repo), tree_of(Repo(repo), "HEAD^"), tree_of(Repo(repo), "HEAD"))


def test_an_edit_through_a_link_that_leaves_the_tree_is_found(repo, home):
    write(home, dict.fromkeys(["rates.json", "lib/a.py", "lib/b.py", "lib/server.log"], "1"))
    for name, target in {
        "rates": "../rates.json",
        "lib": home / "lib",
        "in": "README.md",
        "dead": "/no",
    }.items():
        (repo / name).symlink_to(target)
    commit(repo, {})
    pin(Repo(repo))

    def edited():
        return list(edited_outside(Repo(repo), snapshot(Repo(repo)).tree))

    write(repo, dict.fromkeys(["lib/server.log", "in"], "2"))
    assert edited() == []
    write(repo, dict.fromkeys(["lib/a.py", "rates"], "2"))
    (repo / "rates").unlink()
    assert edited() == [str(home / "lib"), str(home / "rates.json")]
    write(home, dict.fromkeys(["lib/a.py", "rates.json"], "1"))
    assert edited() == []
