import pytest

from graphcycle.workspace.experiments.commands import started
from graphcycle.workspace.syntax.titled_tests import named, titled_tests

RUNS = (
    "./app.py",
    "CI=1 ./app.py other.py",
    "uv run app.py",
    "timeout 9 .venv/bin/python3 -u app.py other.py",
    "python -m app",
    "cd tools && python ../app.py",
)
READS = (
    "mypy app.py && pytest",
    "ruff check app.py; pytest",
    "python -m py_compile app.py",
    "uv run pylint app.py",
    "pytest --cov app.py",
    "node --check app.py",
    "python app.py | grep ready",
)


@pytest.mark.parametrize("command", RUNS + READS)
def test_a_file_that_the_test_command_only_reads_is_still_code(command):
    assert started(command, ["app.py", "other.py"]) == ({"app.py"} if command in RUNS else set())


SCRIPT = """describe("sums", () => {
  it('isn\\'t 1', () => {});
  it.each([1, 2])(
    "adds %s to $row.name", // Each.
    (n: number) => log("%s", n),
  );
  test(`adds ${n}`, () => {});
  it("adds 1 to é", () => {});
});
"""
LINES = {"isn't 1": [1], "adds 2 to b": [2, 3, 4, 5], "adds 2": [6], "adds 1 to é": [7], "sums": []}


@pytest.mark.parametrize("name", LINES)
def test_a_test_is_found_by_the_title_that_fits_it_best(name):
    found = named(titled_tests("a.test.ts", SCRIPT), name)
    assert [line for test in found for line in test.lines] == LINES[name]
