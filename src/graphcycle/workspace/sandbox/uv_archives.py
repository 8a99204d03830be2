"""Which of the user's unpacked wheels a fetch finds in its mirror of uv's cache.

uv copies from no linked folder, and a link to each file of a whole cache would take gigabytes.
"""

import re
from collections import defaultdict
from pathlib import Path

from graphcycle.rules.checks import folder_of
from graphcycle.workspace.packages import python_name
from graphcycle.workspace.sandbox.policy import read_text

NAME_PACKAGES = ("uv.lock", "pyproject.toml", "setup.*", "*requirements*.txt", "*.in", "requirements/*")
DEFAULT_BACKEND = "setuptools wheel"
WORD = re.compile(r"\w[\w.-]*")
REQUIRED = re.compile(r"(?m)^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)")


def unwanted(cache: Path, command: str, root: Path) -> str:
    """A pattern for all but the packages that the command or the project names, and what those require."""
    cached = defaultdict(list)
    for record in cache.glob("archive-v*/*/*.dist-info"):
        cached[python_name(record.name.partition("-")[0])].append(record)
    folders = {root, root / (folder_of(command) or "")}
    texts = [read_text(file) for folder in folders for name in NAME_PACKAGES for file in folder.glob(name)]
    names, wanted = list(set(WORD.findall(" ".join([command, DEFAULT_BACKEND, *texts])))), []
    while names:
        for record in cached.pop(python_name(names.pop()), ()):
            wanted.append(re.escape(record.parent.name))
            names += REQUIRED.findall(read_text(record / "METADATA"))
    return rf"archive-v\d+/(?!({'|'.join(sorted(wanted))})(/|$)).*"
