"""The environment variables that would lead a check back to the user's tree or build folders."""

import os
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from graphcycle.workspace.sandbox.environment import inherited
from graphcycle.workspace.trial.environment import mover
from graphcycle.workspace.trial.installers import BASE_PACKAGES

NOT_THE_PROJECTS = re.compile(r"HOME|TMPDIR|(OLD)?PWD|_|XDG_.*|GRAPHCYCLE_.*")
CARGO_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
PYTHON_MANIFESTS = ("pyproject.toml", "setup.py")


def moved(top: Path, origins: Mapping[str, str]) -> dict[str, str]:
    move = mover(origins, top)
    # Only those that a confined check inherits, or a login that is kept from it would come back this way.
    given = {name: value for name, value in inherited(True).items() if not NOT_THE_PROJECTS.fullmatch(name)}
    variables = {name: move(value) for name, value in given.items() if move(value) != value}
    if ".venv" in origins.values():
        variables["VIRTUAL_ENV"] = str(top / ".venv")
    if os.path.isabs(given.get("UV_PROJECT_ENVIRONMENT", "")):
        variables.setdefault("UV_PROJECT_ENVIRONMENT", str(top / ".venv"))
    # The programs of the Python that this virtualenv extends must see its packages too.
    for base in top.glob(f".venv/lib/*/site-packages/{BASE_PACKAGES}"):
        variables["PYTHONPATH"] = _first_on_python_path(base.parent, variables)
    # In a shared folder, cargo would take the user's build for ours, and later ours for the user's.
    if (top / "Cargo.toml").exists() or not given.keys().isdisjoint(CARGO_FOLDERS):
        variables |= dict.fromkeys(CARGO_FOLDERS, str(top / "target"))
    return variables


def with_redirect(
    variables: dict[str, str], top: Path, trees: list[Path], tracked: Collection[str]
) -> dict[str, str]:
    """Covers each Python that was not copied: conda's, pyenv's, or one named by its whole path."""
    if not any(name.endswith(PYTHON_MANIFESTS) for name in tracked):
        return variables
    folder = top / ".git/python"
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("redirect.py"), folder / "sitecustomize.py")
    (folder / "moves.txt").write_bytes(b"\0".join(map(bytes, [top, *trees])))
    return variables | {"PYTHONPATH": _first_on_python_path(folder, variables)}


def _first_on_python_path(folder: Path, variables: Mapping[str, str]) -> str:
    rest = {**os.environ, **variables}.get("PYTHONPATH")
    return f"{folder}{os.pathsep}{rest}" if rest else str(folder)
