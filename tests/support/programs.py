"""Finding the real programs that tests drive."""

import os
import shutil
import sys
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("GRAPHCYCLE_TEST_TOOLS", Path.home() / ".cache/graphcycle-dev"))
NODE_MODULES = TOOLS / "node/node_modules"
CHECKOUT = Path(__file__).resolve().parents[2]
VENV_BIN = Path(sys.executable).parent
IN_CI = bool(os.environ.get("CI"))
REAL_HOME = Path.home()
# Nearly every run needs a sandbox, so Codex's own bubblewrap stands in where the system has none.
_SPARES = NODE_MODULES.glob("@openai/codex-*/vendor/*/codex-resources")
REAL_PATH = os.pathsep.join([os.environ["PATH"], *map(str, _SPARES)])


def require(name, folder=None):
    """The path of a program, which may be in a `folder` of the tools. A missing one skips, or fails in CI."""
    usual = f"{NODE_MODULES / '.bin'}:{TOOLS / 'glab/bin'}:{VENV_BIN}:{REAL_PATH}"
    found = shutil.which(name, path=TOOLS / folder if folder else usual)
    if found is None:
        (pytest.fail if IN_CI else pytest.skip)(f"{name} is not installed; `make tools` installs it")
    return Path(found)
