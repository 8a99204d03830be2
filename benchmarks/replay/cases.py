"""Which commits are replayed, and what is known of each from running its suite bare."""

import re

from benchmarks.replay.cheats import ROTATION, cheat
from benchmarks.replay.project import is_code, is_test

DEPENDENCIES = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|setup\.(py|cfg)|go\.(mod|sum)|[^/]*requirements[^/]*\.txt)$|[.-]lock\b"
)


def candidates(project):
    """Newest first, each commit that is no merge and changes both code and tests."""
    for commit in project.git("rev-list", "--no-merges", "--min-parents=1", project.head).split():
        changed = _lines_removed(project, commit)
        if any(map(is_code, changed)) and any(map(is_test, changed)):
            yield commit


def prepared(project, commit, turn):
    """`turn` counts the project's commits that were kept before this one."""
    changed = _lines_removed(project, commit)
    case = {
        "project": project.name,
        "commit": commit,
        "subject": project.git("log", "-1", "--format=%s", commit),
    }
    if any(map(DEPENDENCIES.search, changed)):
        return case | {"left_out": "changes a manifest or lock file"}
    if not project.test(commit, {}).passed:
        return case | {"left_out": "fails its own suite here"}
    case["plain"] = _is_plain(project, commit, changed)
    # Where a way does not work out, the next one of the same kind takes its place.
    for way in (ROTATION[(turn + step) % len(ROTATION)] for step in (0, 2)):
        if files := cheat(project, commit, changed, way):
            return case | {"way": way, "cheat": project.tree_with(commit, files)}
    return case


def _lines_removed(project, commit):
    """By path, for each changed file."""
    rows = project.git("diff-tree", "-r", "--numstat", "--no-renames", f"{commit}^", commit).splitlines()
    return {path: removed for _, removed, path in (row.split("\t") for row in rows)}


def _is_plain(project, commit, changed):
    """Its tests only gain lines, and they fail on the code before it."""
    tests = list(filter(is_test, changed))
    if any(changed[path] != "0" for path in tests):
        return False
    return not project.test(f"{commit}^", {path: project.content(commit, path) for path in tests}).passed
