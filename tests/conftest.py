import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from graphcycle.agents.registry import VENDORS
from tests.support.programs import REAL_PATH, TOOLS, VENV_BIN
from tests.support.repos import make_repo

pytest_plugins = [
    "tests.support.cast",
    "tests.support.hosts",
    "tests.support.acp_agents",
    "tests.support.postgres",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SYSTEM_PROGRAMS = ("git", "node", "npm", "make", "bwrap")


@pytest.fixture(scope="session")
def system_path(tmp_path_factory):
    """A PATH with ordinary programs and no `claude`, `codex`, `gh` or `glab` of the developer's own."""
    folder = tmp_path_factory.mktemp("bin")
    folder.chmod(0o755)  # Some tests run as another user.
    wanted = [Path(found) for name in SYSTEM_PROGRAMS if (found := shutil.which(name, path=REAL_PATH))]
    for program in (*wanted, *Path("/usr/bin").iterdir(), *Path("/bin").iterdir()):
        link = folder / program.name
        if program.name not in (*VENDORS, "gh", "glab") and not link.is_symlink():
            link.symlink_to(program)
    return f"{VENV_BIN}:{folder}"


@pytest.fixture(autouse=True)
def home(system_path):
    """Every test runs in an environment built from nothing, with a throwaway home folder.

    The folder is not under the system's temp folder, which sandboxes leave writable.
    """
    (TOOLS / "homes").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=TOOLS / "homes"))
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    environment = {
        "HOME": str(folder),
        "PATH": system_path,
        "LANG": "C.UTF-8",
        "GRAPHCYCLE_HOME": str(folder / "graphcycle"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    with mock.patch.dict(os.environ, environment, clear=True):
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def in_process(request, home):
    """See `tests.support.in_process`, and for `quick` also `tests.support.scripted_checks`."""
    quick = request.node.get_closest_marker("quick")
    if not (quick or request.node.get_closest_marker("in_process")):
        yield
        return
    from tests.support import in_process, scripted_checks

    with pytest.MonkeyPatch.context() as monkeypatch:
        drivers = in_process.install(monkeypatch)
        if quick:
            scripted_checks.install(monkeypatch)
        yield
        drivers.join()


@pytest.fixture
def repo(home):
    return make_repo(home / "my project", {"README.md": "# Example\n"})


@pytest.fixture
def anyio_backend():
    return "asyncio"
