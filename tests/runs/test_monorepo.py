"""In a monorepo, the checks of the changed parts run."""

import json
import re

import pytest

from tests.support.repos import commit, graphcycle, graphcycle_json, make_repo, write

pytestmark = pytest.mark.in_process

MAKEFILE = "lint:\n\truff check .\ntest:\n\tpytest -q\n"
FILES = {
    ".gitignore": "node_modules\n",
    "backend/pyproject.toml": "",
    "backend/Makefile": MAKEFILE,
    "backend/test_old.py": "def test_old():\n    pass\n",
    "frontend/package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "frontend/.eslintrc": "{}",
}
BACKEND_CHANGE = {"backend/calc.py": "", "backend/test_calc.py": "def test_it():\n    __import__('calc')\n"}


def statuses(root):
    receipt = graphcycle_json(root, "receipt")
    return {
        check["command"]: check["status"] for what in ("gate", "tests") for check in receipt[what]["checks"]
    }


def test_a_backend_change_takes_one_question_and_runs_no_frontend_check(home, cast):
    root = make_repo(home / "shop", FILES)
    write(root, {"frontend/node_modules/.bin/eslint": "#!/bin/sh\n"})
    (root / "frontend/node_modules/.bin/eslint").chmod(0o755)
    cast.will("write", files=BACKEND_CHANGE)
    [question] = graphcycle_json(root, "run", "Add calc", status=None)["questions"]
    graphcycle(root, "answer", question["id"], question["recommended"])
    graphcycle(root, "resume")
    assert statuses(root) == {
        "cd backend && make lint": "passed",
        "cd backend && make test": "passed",
        "cd frontend && eslint .": "not needed",
        "cd frontend && npm test": "not needed",
    }
    assert "2 checks of unchanged parts not run" in graphcycle(root, "receipt").stdout


def test_a_part_whose_gate_fails_on_the_base_is_asked_about_only_once_a_change_bears_on_it(home, cast):
    gates = ["cd backend && true", "cd frontend && false"]
    root = make_repo(home / "shop", FILES)
    commit(root, {".graphcycle.toml": f"[checks]\ngate = {gates}\ntest = ['cd backend && pytest -q']\n"})
    cast.will("write", files=BACKEND_CHANGE)
    assert graphcycle_json(root, "run", "Add calc")["state"] == "done"
    cast.will("write", files={"README.md": "At the top.\n"})
    [question] = graphcycle_json(root, "run", "Describe it", status=None)["questions"]
    assert ("untouched tree" in question["text"], gates[1] in question["context"]) == (True, True)
    assert cast.steps().count("write") == 2
    graphcycle(root, "answer", question["id"], "excuse")
    graphcycle(root, "resume")
    assert list(statuses(root).values()) == ["passed", "waived", "passed"]


def test_a_part_is_tried_on_the_base_only_while_that_can_tell_something(home, cast):
    gates = ["cd backend && true", "cd frontend && true"]
    root = make_repo(home / "shop", FILES)
    commit(root, {".graphcycle.toml": f"[checks]\ngate = {gates}\ntest = ['cd backend && pytest -q']\n"})

    def tried_by(*command):
        graphcycle(root, *command)
        return set(re.findall(r"(?:baseline|base_tests): \$ (.*)", graphcycle(root, "logs").stdout))

    write(root, BACKEND_CHANGE)
    assert tried_by("review", "--fix") == {gates[0], "cd backend && pytest -q"}
    graphcycle(root, "ship", "--local")
    for name, unknown in (("sums", {gates[1]}), ("means", set())):
        test = f"def test_it():\n    __import__('{name}')\n"
        cast.will("write", files={f"backend/{name}.py": "", f"backend/test_{name}.py": test})
        assert tried_by("run", f"Add {name}") == unknown
