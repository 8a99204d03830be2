"""Whether a work tree still holds a given tree."""

from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.versions.snapshot import snapshot


def changed_since(repo: Repo, tree: str) -> list[str]:
    now = snapshot(repo).tree
    if now == tree:
        return []
    return changed_paths(repo, tree, now) or ["(the tree's structure)"]
