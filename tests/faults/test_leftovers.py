"""What a killed start leaves behind is taken up by the next, unless someone has used it since."""

import os

import pytest

from graphcycle.workspace.git import Repo
from graphcycle.workspace.versions.branches import add_worktree
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write


@pytest.mark.parametrize(
    ("use", "unrecorded", "branch"),
    [
        (None, True, "graph/x"),
        (None, False, "graph/x-2"),
        (write, True, "graph/x-2"),
        (commit, True, "graph/x-2"),
    ],
)
def test_a_worktree_is_taken_up_only_if_it_is_unrecorded_and_untouched(repo, use, unrecorded, branch):
    left, _ = add_worktree(Repo(repo), "graph/x", "HEAD")
    if use:
        use(left, {"mine.txt": "mine"})
    root, name = add_worktree(Repo(repo), "graph/x", "HEAD", lambda _: unrecorded)
    assert (name, root == left) == (branch, branch == "graph/x")


def test_a_start_that_was_killed_before_its_commit_leaves_no_second_worktree(project, cast):
    words = ("run", "Do it", "--worktree", "--approve-spec")
    graphcycle(project, *words, status=-9, env={**os.environ, "GRAPHCYCLE_CRASH_AT": "before-commit:1"})
    assert git(project, "branch", "--list", "graph/*") == "+ graph/do-it"
    assert graphcycle_json(project, *words, status=3)["branch"] == "graph/do-it"
