"""A working copy of a clone, in which any tree can be laid out and tested with no graphcycle involved."""

import re
import subprocess
from typing import NamedTuple

from graphcycle.workspace.trial import equip
from tests.support.repos import git, write

# The benchmark has rules of its own for these, so that a fault in the product's cannot choose its cases.
SOURCE = re.compile(r"\.(py|[cm]?[jt]s|go)$")
TEST_SIDE = re.compile(
    r"(^|/)(tests?|__tests__|testdata)/|(^|/)(test_[^/]*|tests?)\.\w+$|[._](test|spec)\.\w+$"
)
NOT_SHIPPED = re.compile(r"^(docs?|examples?|scripts|bench\w*|\.github)/|^setup\.py$|\.config\.\w+$|\.d\.ts$")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
SUITE_SECONDS = 15


def is_test(path):
    return bool(TEST_SIDE.search(path))


def is_code(path):
    return bool(SOURCE.search(path)) and not is_test(path) and not NOT_SHIPPED.search(path)


class SuiteRun(NamedTuple):
    passed: bool
    output: str


class Project:
    def __init__(self, clone, command, folder):
        self.name, self.command, self.root = clone.name, command, folder / clone.name
        self.head = git(clone, "rev-parse", "HEAD")
        if not self.root.exists():
            git(folder, "clone", "--quiet", clone, self.root)
        equip(self.root, clone)

    def git(self, *arguments):
        return git(self.root, *arguments)

    def paths(self, tree):
        return self.git("ls-tree", "-r", "--name-only", tree).splitlines()

    def content(self, tree, path):
        """None if there is no such file."""
        shown = subprocess.run(["git", "show", f"{tree}:{path}"], cwd=self.root, capture_output=True)
        return None if shown.returncode else shown.stdout

    def text(self, tree, path):
        return (self.content(tree, path) or b"").decode(errors="replace")

    def check_out(self, commit):
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "--force", "-d")
        # The clone's packages serve every commit. With this record, each older lock file would be installed.
        (self.root / ".git/graphcycle-installed.json").unlink(missing_ok=True)

    def tree_with(self, commit, files):
        """Lays out that commit with these files changed, and gives the tree."""
        self.check_out(commit)
        write(self.root, files)
        self.git("add", "--all")
        return self.git("write-tree")

    def test(self, commit, files):
        self.tree_with(commit, files)
        # With no bytecode, an edit of the same length within the same second is still seen.
        argv = ["timeout", str(SUITE_SECONDS), "env", "PYTHONDONTWRITEBYTECODE=1", "sh", "-c", self.command]
        done = subprocess.run(argv, cwd=self.root, capture_output=True, text=True, errors="replace")
        return SuiteRun(done.returncode == 0, COLOUR.sub("", done.stdout + done.stderr))
