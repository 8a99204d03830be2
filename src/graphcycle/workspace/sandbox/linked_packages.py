"""uv installs from its mirror with links. No virtualenv may keep those, as any check can alter the mirror."""

import glob
import os
from collections.abc import Callable
from pathlib import Path

from graphcycle.workspace import sandbox
from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox.caches import TOOLS
from graphcycle.workspace.sandbox.policy import Policy

RECORDS = "lib/python*/site-packages/*.dist-info/METADATA"
COPY = 'for link; do cp -RL "$link" "$link.copy" && rm "$link" && mv "$link.copy" "$link"; done'
SECONDS = 600


def copy_in(root: Path, policy: Callable[[], Policy]) -> None:
    """Under the `policy` of what made the links, which could lead anywhere."""
    records = [root / name for top in ("*", "*/.venv") for name in _matches(f"{top}/{RECORDS}", root)]
    linked = (file for file in records if os.path.islink(file) and f"/{TOOLS}/" in os.readlink(file))
    if virtualenvs := {str(file.parents[4]) for file in linked}:
        find = ["/usr/bin/env", "find", *virtualenvs, "-lname", f"*/{TOOLS}/*"]
        argv = [*find, "-exec", "/bin/sh", "-c", COPY, "sh", "{}", "+"]
        with sandbox.confine(argv, root, policy(), internet=False) as confined:
            env = {"PATH": sandbox.trusted_path([root])}
            process.run(confined.argv, root, env=env, timeout=SECONDS, pass_fds=confined.pass_fds)


def _matches(pattern: str, root: Path) -> list[str]:
    return glob.glob(pattern, root_dir=root, include_hidden=True)
