"""Finding the project's virtualenv when it lies outside the project."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from graphcycle.workspace.processes import process
from graphcycle.workspace.trial.environment import mention_of

ASKING_SECONDS = 30
# These choose a virtualenv by the project's path, so in another place they would start an empty one.
MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}
REQUIREMENTS = ("uv.lock", "requirements.txt", *MANAGERS)


def outside(root: Path, trees: list[Path]) -> list[Path]:
    """At most one. It has the project installed, or may need the project's new requirements."""
    has_requirements = any((root / name).exists() for name in REQUIREMENTS)
    for folder, is_chosen in _candidates(root):
        if not folder.is_absolute() or not (folder / "pyvenv.cfg").is_file():
            continue
        real = folder.resolve()
        holder = next((tree for tree in trees if real.is_relative_to(tree)), None)
        if holder and (root / real.relative_to(holder)).exists():
            return []
        if holder or (is_chosen and has_requirements) or _loads(folder, trees):
            return [folder]
    return []


def _candidates(root: Path) -> Iterator[tuple[Path, bool]]:
    """Each with whether the user chose it, rather than just has it on PATH."""
    for variable in ("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"):
        yield Path(os.environ.get(variable, "")), not (root / ".venv").exists()
    for marker, question in MANAGERS.items():
        if (root / marker).is_file() and not (root / ".venv").exists():
            answer = process.run(question, root, timeout=ASKING_SECONDS)
            yield Path(os.fsdecode(answer.stdout).strip()), True
    if python := shutil.which("python3"):
        yield Path(python).parent.parent, False


def _loads(folder: Path, trees: list[Path]) -> bool:
    mention = mention_of(dict.fromkeys(map(str, trees), ""))
    patterns = ("*.pth", "*.egg-link", "*.dist-info/direct_url.json")
    pointers = (file for pattern in patterns for file in folder.glob(f"lib/*/site-packages/{pattern}"))
    return any(mention.search(os.fsdecode(file.read_bytes())) for file in pointers)
