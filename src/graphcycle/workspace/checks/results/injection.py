"""Putting the injected files in the way of whatever runner a command starts."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from graphcycle.workspace.checks.results.model import Selection

INJECTED = Path(__file__).with_name("injected")
PYTHON = Path(sys.executable).resolve()
"""Runs the wrappers, since a Go or Rust project need not have a Python."""

SHIMMED = ("pytest", "python", "python3", "uv", "poetry", "node", "go", "cargo")
"""`shim.sh` stands before these on PATH."""


def install(
    folder: Path, root: Path, only: Selection | None, stop_at_first_failure: bool, given: Mapping[str, str]
) -> dict[str, str]:
    """Fill `folder`, and return the variables to set on top of the `given` ones.

    The files are copied because the sandbox may hide the place where this package is installed.
    """
    shutil.copytree(INJECTED, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    (folder / "reports").mkdir()
    request = {
        "root": str(root),
        "python": str(PYTHON),
        "stop": stop_at_first_failure,
        "only": None if only is None else {"files": sorted(only.files), "ids": sorted(only.ids)},
    }
    (folder / "request.json").write_text(json.dumps(request))

    # Named in PYTEST_PLUGINS instead, the plugin would break any run that cannot import it.
    distribution = folder / "python-path/graphcycle_results-1.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: graphcycle-results\nVersion: 1\n")
    (distribution / "entry_points.txt").write_text("[pytest11]\ngraphcycle_results = graphcycle_pytest\n")

    preload = f"--require {json.dumps(str(folder / 'node/preload.cjs'), ensure_ascii=False)}"
    _write_shims(folder, preload, given["PATH"])

    def joined(separator: str, *parts: str | None) -> str:
        return separator.join(part for part in parts if part)

    passed_by_tox = "testenv.pass_env+=PYTHONPATH,GRAPHCYCLE_RESULTS"
    return {
        "GRAPHCYCLE_RESULTS": str(folder),
        "PATH": joined(os.pathsep, str(folder / "bin"), given["PATH"]),
        "PYTHONPATH": joined(os.pathsep, str(folder / "python-path"), given.get("PYTHONPATH")),
        "NODE_OPTIONS": joined(" ", preload, given.get("NODE_OPTIONS")),
        "TOX_OVERRIDE": joined(";", given.get("TOX_OVERRIDE"), passed_by_tox),
        "PYTEST_CURRENT_TEST": "",  # If inherited, every run would look like one inside a test.
    }


def _write_shims(folder: Path, preload: str, path: str) -> None:
    values = {"gc_folder": str(folder), "gc_python": str(PYTHON), "gc_preload": preload}
    settings = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
    script = f"#!/bin/sh\n{settings}{(INJECTED / 'shim.sh').read_text()}"
    (folder / "bin").mkdir()
    for program in SHIMMED:
        if shutil.which(program, path=path):  # A missing program must still look missing.
            shim = folder / "bin" / program
            shim.write_text(script)
            shim.chmod(0o755)
