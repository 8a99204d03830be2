import pytest

from graphcycle.workspace.experiments.commands import started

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
