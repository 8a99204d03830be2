import pytest

from graphcycle.workspace.checks import run_tests
from tests.support.programs import require
from tests.support.repos import write


@pytest.fixture
def run(repo):
    """Write some files, then run a command on them in the sandbox."""
    require("bwrap")

    def run_in_repo(command, files=None, **options):
        write(repo, files or {})
        return run_tests(command, repo, **{"timeout": 200, "confined": True, "hidden": [], **options})

    return run_in_repo
