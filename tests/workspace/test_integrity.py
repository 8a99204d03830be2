import pytest

from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.git.changes import changes
from graphcycle.workspace.integrity import weakened
from graphcycle.workspace.integrity.scope import matcher
from tests.support.repos import commit

RUST = "pub fn add() {{}}\n\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn {}() {{}}\n}}\n".format


def problems(root, before, after, scope=()):
    repo = Repo(root)
    base, tree = (tree_of(repo, commit(root, files)) for files in (before, after))
    return weakened(repo, base, tree, changes(repo, base, tree), list(scope))


def titles(*args):
    return [problem["title"] for problem in problems(*args)]


def test_switching_off_a_checker_is_found(repo):
    before = {"old.py": "# ruff: noqa\n", "c.rs": "mod linted;\n"}
    after = {
        "c.rs": "#[allow(unused)]\nmod linted;\n",
        "old.py": "# ruff: noqa\nA = 1\n",
        "new.ts": "// @ts-nocheck\r\n",
        "b.py": "# ruff: noqa: E501\n",
        "d.rs": "#![allow(warnings)]\n",
        "vendor/e.js": "/* eslint-disable */\n",
    }
    assert sorted(titles(repo, before, after)) == [
        "Checker switched off: #![allow(warnings",
        "Checker switched off: // @ts-nocheck",
    ]


def test_many_writes_to_one_folder_are_one_problem_whose_key_changes_when_another_joins(repo):
    files = {f"lib/{number}.py": f"x = {number}\n" for number in range(7)}
    [first] = problems(repo, {}, files, ["app"])
    [second] = problems(repo, dict.fromkeys(files), files | {"lib/more.py": "y\n"}, ["app"])
    assert (first["title"], second["title"]) == ("Outside the scope: 7 in lib", "Outside the scope: 8 in lib")
    assert first["key"] != second["key"]


def test_writes_outside_the_scope_are_found_but_tests_and_lock_files_are_allowed(repo):
    before = {"src/lib.rs": RUST("adds"), "lib/old.py": "x = 1\n", "tests/expected.txt": "1\n"}
    after = {
        "src/lib.rs": RUST("sums"),
        "tests/test_sums.py": "def test_adds(): ...\n",
        "tests/data/new.json": "{}\n",
        "app/a.py": "a\n",
        "pyproject.toml": "p\n",
        "uv.lock": "l\n",
        "application.py": "b\n",
        "lib/old.py": None,
        "app/moved.py": "x = 1\n",
        "tests/expected.txt": "2\n",
    }
    found = problems(repo, before, after, ["app", "pyproject.toml"])
    assert sorted(problem["path"] for problem in found) == [
        "application.py",
        "lib/old.py",
        "tests/expected.txt",
    ]


@pytest.mark.parametrize(
    "entry",
    [
        *("src", "src/", "./src/**/*.py", "src/**", "src/*", "*.py", "**/*.{js,py}", "/src/[id]/", "."),
        *(
            "`src/[id]/é.py`",
            "src/[id]/e\u0301.py (new)",
            "src\\[id]",
            "/my project/src",
            "é.py",
            "src/: the code",
        ),
    ],
)
def test_scope_is_read_as_a_model_writes_it(entry, tmp_path):
    allowed = matcher([entry], tmp_path.parents[-1] / "my project")
    assert allowed("src/[id]/é.py")
    assert allowed("srcs/a.md") == (entry == ".")


def test_a_single_star_stays_in_its_folder(tmp_path):
    assert not matcher(["src/*.py"], tmp_path)("src/deep/a.py")


@pytest.mark.parametrize("entry", ["src/**.py", "src/**/*.{js, py}", "SRC"])
def test_loosely_written_globs_reach_deep_and_hidden_files(entry, tmp_path):
    assert matcher([entry], tmp_path)("src/.deep/a.py")
