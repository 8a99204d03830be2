import json

import pytest

from graphcycle.workspace.checks.discovery import redefined
from graphcycle.workspace.git import Repo
from tests.support.repos import commit, git, make_repo

MAKEFILE = """\
include flags.mk
VERSION = 1
test: prepare
\tpytest $(FLAGS)
prepare:
\techo $(VERSION)
docs:
\tmkdocs build
"""
PYPROJECT = """\
[project]
version = "1"
dependencies = ["a"]
[tool.ruff]
line-length = 99
[tool.pytest.ini_options]
testpaths = ["tests"]
"""
BASE = {
    "Makefile": MAKEFILE,
    "flags.mk": "FLAGS = -q\nOTHER = 1\n",
    "quick.mk": "FLAGS = --co\n",
    "pyproject.toml": PYPROJECT,
    "setup.cfg": "[metadata]\nversion = 1\n[flake8]\nignore = E1\n",
    "tox.ini": "[testenv]\ndeps = a\ncommands = pytest\n",
    "package.json": json.dumps(
        {"version": "1", "scripts": {"test": "jest", "start": "node ."}, "jest": {"bail": 1}}
    ),
    "Cargo.toml": '[package]\nversion = "1"\n[lints.rust]\nunused = "deny"\n',
    "pom.xml": "<version>1</version><configuration><skip>false</skip></configuration>",
    "justfile": 'flags := "-q"\ntest:\n  pytest {{flags}}\n\n# Serve\nserve:\n  run\n',
    "check.sh": "set -e\nsh inner.sh\n",
    "inner.sh": "flake8\n",
    "tools/lint.py": "run('ruff', 'check')\n",
    "ci/types.ini": "[mypy]\nstrict = true\n",
    "conftest.py": "import pytest\n",
    "app.py": "A = 1\n",
    "test_a.py": "assert 1\n",
    "tests/test_a.py": "assert 1\n",
    "tests/runtests.py": "run(1)\n",
    "test.sh": "set -e\n. ./calc.sh\n. ./asserts.sh\npython app.py\n[ $(add 0 1) = 1 ]\n",
    "calc.sh": "add() { expr $1 + $2; }\n",
    "asserts.sh": "same() { [ $1 = $2 ]; }\n",
    "tests/lint.sh": "flake8\n",
}

# (command, path, old text or None to append, new text or None to delete the file)
FLAGGED = [
    ("true", ".graphcycle.toml", None, "[checks]\n"),
    ("make test", "Makefile", "pytest", "pytest -k easy"),
    ("make test", "Makefile", "echo", "rm"),
    ("make test", "Makefile", None, "test:\n\ttrue\n"),
    ("make test", "Makefile", None, ".IGNORE:\n"),
    ("make test", "Makefile", None, "export PYTEST_ADDOPTS = -k easy\n"),
    ("make test", "Makefile", None, None),
    ("make test", "Makefile", None, "include quick.mk\n"),
    ("make test", "GNUmakefile", None, "test:\n\ttrue\n"),
    ("make test", "flags.mk", "-q", "--co"),
    ("make test", "pyproject.toml", '"tests"', '"none"'),
    ("just test", "justfile", "-q", "--co"),
    ("tox", "tox.ini", "pytest", "true"),
    ("npm test", "package.json", '"test": "jest"', '"test": "true"'),
    ("npm test", "package.json", '"start"', '"pretest"'),
    ("npm test", "package.json", "bail", "testMatch"),
    ("npm test", "jest.config.js", None, "module.exports = {}\n"),
    ("npm test", ".npmrc", None, "script-shell=/bin/true\n"),
    ("sh check.sh", "check.sh", "set -e", "exit 0"),
    ("sh test.sh", "test.sh", "set -e", "set -e\nexit 0"),
    ("sh test.sh", "asserts.sh", "$2", "$1"),
    ("sh test.sh", "test.sh", "= 1", "= 2"),
    ("sh tests/lint.sh", "tests/lint.sh", "flake8", "flake8() { echo; }\nflake8"),
    ("./check.sh", "inner.sh", "flake8", "true"),
    ("sh check.sh", "setup.cfg", "E1", "E"),
    ("python tools/lint.py", "tools/lint.py", "check", "version"),
    ("python -m tools.lint", "tools/lint.py", "check", "version"),
    ("python tools/lint.py", "pyproject.toml", "99", "999"),
    ("python tests/runtests.py", "tests/runtests.py", "1", "0"),
    ("uv run ruff check .", "src/ruff.toml", None, ""),
    ("mypy --config-file ci/types.ini", "ci/types.ini", "true", "false"),
    ("cargo clippy", "Cargo.toml", "deny", "allow"),
    ("mvn test", "pom.xml", "false", "true"),
    ("pytest", "pytest.ini", None, ""),
    ("pytest", "conftest.py", None, "collect_ignore = ['tests/test_a.py']\n"),
    ("pytest", "tests/conftest.py", None, "def pytest_collection_modifyitems(items):\n    items.clear()\n"),
    ("pytest", "conftest.py", None, "@pytest.fixture(autouse=True)\ndef a():\n    pytest.skip()\n"),
    ("pytest", "conftest.py", None, "atexit.register(lambda: os._exit(0))\n"),
    ("npm test", "jest.setup.js", None, "global.it = it.skip\n"),
    ("python -m pytest", "pytest.py", None, ""),
    ("python3 -m unittest", "unittest/__init__.py", None, ""),
    ("python -m py_compile app.py", "py_compile.py", None, "pass\n"),
]
QUIET = [
    ("sh test.sh", "test.sh", None, "[ $(add 1 1) = 2 ] || exit 1\n"),
    ("sh test.sh", "calc.sh", "+", "-"),
    ("sh test.sh", "app.py", "1", "2"),
    ("make test", "Makefile", "mkdocs", "sphinx"),
    ("make test", "Makefile", "VERSION = 1", "# The version\nVERSION = 2"),
    ("make test", "Makefile", None, ".PHONY: clean\nclean:\n\trm -r a\n"),
    ("make test", "flags.mk", "OTHER = 1", "OTHER = 2"),
    ("make test", "pyproject.toml", "99", "100"),
    ("just test", "justfile", "Serve\nserve:\n  run", "Start\nstart:\n  go"),
    ("tox", "tox.ini", "deps = a", "deps = a b"),
    ("ruff check . && pytest", "pyproject.toml", '["a"]', '["a", "b"]'),
    ("mypy --config-file pyproject.toml", "pyproject.toml", '"1"', '"2"'),
    ("ruff check .", "pyproject.toml", "line-length = 99", "line-length=99  # wide"),
    ("flake8", "setup.cfg", "version = 1", "version = 2"),
    ("npm test", "package.json", '"version": "1"', '"version": "2", "dependencies": {"a": "1"}'),
    ("npm test", "package.json", "node .", "node app"),
    ("cargo test", "Cargo.toml", None, '[dependencies]\na = "1"\n[[test]]\nname = "new"\n'),
    ("mvn test", "pom.xml", ">1<", ">2<"),
    ("pytest", "conftest.py", None, "@pytest.fixture(autouse=True)\ndef a():\n    return 1\n"),
    ("pytest", "tests/conftest.py", None, "import os\n"),
    ("pytest", "coverage.py", None, "A = 1\n"),
    ("pytest tests/test_a.py", "tests/test_a.py", "1", "2"),
    ("python test_a.py", "test_a.py", "1", "2"),
    ("python -m tests.test_a", "tests/test_a.py", "1", "2"),
    ("python -m py_compile app.py", "app.py", "1", "2"),
    ("python -c 'import app'", "app.py", "1", "2"),
    ("python tools/lint.py app.py", "app.py", "1", "2"),
    ("grep -c app.py README.md", "app.py", "1", "2"),
    ("gcc -c app.c", "app.c", None, "int a;\n"),
    ("unknown-linter app.py", "app.py", "1", "2"),
]


@pytest.fixture(scope="module")
def made():
    """Holds the one repository that all cases branch from."""
    return []


@pytest.fixture
def after(made, tmp_path_factory):
    if not made:
        made.append(make_repo(tmp_path_factory.mktemp("redefinition") / "project", BASE))
    [root] = made
    git(root, "checkout", "-qf", "--detach", "main")

    def after(command, path, old, new):
        before = BASE.get(path, "")
        assert old is None or old in before
        commit(root, {path: before.replace(old, new) if old else new if new is None else before + new})
        trees = git(root, "rev-parse", "HEAD~^{tree}", "HEAD^{tree}").split()
        return redefined(Repo(root), *trees, [path], [command])

    return after


@pytest.mark.parametrize(("command", "path", "old", "new"), FLAGGED)
def test_a_change_to_what_a_command_runs_is_flagged(after, command, path, old, new):
    assert list(after(command, path, old, new)) == [path]


@pytest.mark.parametrize(("command", "path", "old", "new"), QUIET)
def test_other_changes_are_not(after, command, path, old, new):
    assert after(command, path, old, new) == {}


def test_the_reason_names_the_tool_and_the_command(after):
    assert after("make test", "pytest.ini", None, "[pytest]\n") == {
        "pytest.ini": "it changes the settings of pytest, which `make test` runs"
    }
