import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, base_branch, remotes
from tests.support.repos import commit, git, graphcycle


def tip(root, named=None, **options):
    return base_branch.furthest(Repo(root), base_branch.find(Repo(root), named, **options).copies)


def test_the_default_is_found_whatever_it_and_the_remote_are_called(repo, home):
    git(repo, "branch", "-m", "stable")
    git(repo, "switch", "-qc", "graph/work")
    assert base_branch.default_name(Repo(repo)) == "stable"
    git(repo, "switch", "-qc", "topic")
    assert base_branch.default_name(Repo(repo)) == "stable"

    git(repo, "switch", "-q", "stable")
    git(home, "clone", "-q", "--origin", "work", repo, clone := home / "clone")
    git(clone, "switch", "-qc", "master")
    git(clone, "branch", "-D", "stable")
    assert base_branch.find(Repo(clone)) == ("stable", [git(repo, "rev-parse", "stable")])
    git(clone, "update-ref", "-d", "refs/remotes/work/stable")
    assert base_branch.default_name(Repo(clone)) == "master"

    git(repo, "reflog", "expire", "--expire=all", "--all")
    with pytest.raises(Refused, match="Name one with --base"):
        base_branch.find(Repo(repo))


def test_the_copy_that_is_ahead_is_taken_and_the_local_one_if_they_have_diverged(repo, home):
    git(home, "clone", "-q", repo, clone := home / "clone")
    start, theirs = tip(clone), commit(repo, {"theirs": "1"})
    assert (tip(clone), tip(clone, ask_remote=True)) == (start, theirs)
    git(clone, "fetch", "-q")
    assert tip(clone) == tip(clone, "origin/main") == theirs
    assert commit(clone, {"mine": "1"}) == tip(clone)
    for bad in ("nowhere", "HEAD", "origin/HEAD", "main~1", "--all", "a\0b", "*"):
        with pytest.raises(Refused, match="There is no branch"):
            base_branch.find(Repo(clone), bad)
    assert base_branch.fork_point(Repo(clone), "HEAD", "origin/main") == start


def test_work_that_is_merged_on_the_remote_is_not_reviewed_again(project, home, cast):
    git(home, "clone", "-q", project, clone := home / "clone")
    commit(project, {"other.py": "OTHER = 'merged'\n"})
    git(clone, "fetch", "-q")
    git(clone, "switch", "-qc", "topic", "origin/main")
    commit(clone, {"app.py": "VALUE = 'topic'\n"})
    for options in (("--branch", "topic"), ("--base", "main")):
        graphcycle(clone, "review", *options)
    assert [("'topic'" in call["prompt"], "'merged'" in call["prompt"]) for call in cast.calls()] == [
        (True, False)
    ] * 2


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("upstream.gh-resolved", "base", ("upstream", "upstream")),
        ("origin.gh-resolved", "acme/shop", ("acme/shop", "git@github.com:acme/shop.git")),
        ("origin.glab-resolved-base", "base:a/b/shop", ("a/b/shop", "git@github.com:a/b/shop.git")),
        ("upstream.glab-resolved", "base", ("upstream", "upstream")),
        ("upstream.glab-resolved-head", "head", ("origin", "origin")),
    ],
)
def test_the_repository_for_pull_requests_is_the_one_that_the_user_chose(repo, key, value, expected):
    git(repo, "remote", "add", "origin", "git@github.com:me/shop.git")
    git(repo, "remote", "add", "upstream", "https://github.com/public/shop")
    git(repo, "config", f"remote.{key}", value)
    assert (remotes.for_branches(Repo(repo)).name, remotes.for_base(Repo(repo))) == ("origin", expected)
