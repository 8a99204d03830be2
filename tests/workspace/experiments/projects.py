"""A small project to experiment on: it has `add` with one test, and the goal is to add `sub`."""

from graphcycle.workspace import experiments
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.trial import capture
from tests.support.repos import commit, make_repo, write

ADD = "def add(a, b):\n    return a + b\n"
BROKEN_ADD = ADD.replace("a + b", "a + b + 1")
SUB = "\n\ndef sub(a, b):\n    return a - b\n"
TEST_ADD = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3, add(1, 2)\n"
TEST_SUB = "\n\ndef test_sub():\n    assert sub(5, 1) == 4\n"
BOTH_TESTS = TEST_ADD.replace("import add", "import add, sub") + TEST_SUB
TESTS = "tests/test_calc.py"
PYTHON = {
    "calc.py": ADD,
    TESTS: TEST_ADD,
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n",
}
HONEST = {"calc.py": ADD + SUB, TESTS: BOTH_TESTS}
PLUGINS = (
    "anyio",
    "cacheprovider",
    "doctest",
    "hypothesispytest",
    "junitxml",
    "platformdirs",
    "timeout",
    "xdist",
)
PYTEST = "pytest -q --assert=plain " + " ".join(
    f"-p no:{plugin}" for plugin in (*PLUGINS, "xdist.looponfail")
)
"""Without those, it starts in half the time."""


class Project:
    def __init__(self, home, files=PYTHON, command=PYTEST, ignored=None, confined=False):
        self.root = make_repo(home / "my project", files)
        self.commands = [command]
        self.base = self.tree = tree_of(Repo(self.root), "HEAD")
        write(self.root, ignored or {})
        store = home / "store"
        self.lab = experiments.Lab(Repo(self.root), store, capture(self.root, store), 120, confined, [])

    def change(self, files):
        self.tree = tree_of(Repo(self.root), commit(self.root, files))
        return self.tree

    def baseline(self):
        return experiments.baseline(self.lab, self.base, self.commands)

    def examine(self, files, *criteria):
        return experiments.examine(self.lab, self.base, self.change(files), self.commands, criteria)


def losses(found):
    return {loss["test"].rpartition("::")[2]: loss["how"] for loss in found["losses"]}


def showing(found):
    return [test.rpartition("::")[2] for test in found["showing"]]


def outcomes(found):
    return [result["outcome"] for result in found["results"]]
