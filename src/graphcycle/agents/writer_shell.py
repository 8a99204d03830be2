"""What a writer's shell needs in order to run the project's checks as the gate does."""

import os
from pathlib import Path

from graphcycle.agents.exchange import Request
from graphcycle.workspace.checks import environment
from graphcycle.workspace.sandbox import policy


def variables(request: Request, scratch: Path) -> dict[str, str]:
    """For the shell alone, since the PATH among them leads into the work tree."""
    policy.link_user_caches()
    return environment.added("", request.cwd, scratch, True, {})


def caches(request: Request) -> policy.Policy:
    """The tool caches that a check may write, and what stays read-only inside them.

    The shared temp folders are left out: a writer has one of its own.
    """
    allowed = policy.for_check(request.cwd, request.hidden)
    shared = {Path(name).resolve() for name in ("/tmp", "/var/tmp", os.environ.get("TMPDIR") or "/tmp")}
    opened = {path for path, access in allowed.items() if access == "write"} - {request.cwd, *shared}
    inside = {path for path, access in allowed.items() if access == "read" and opened & set(path.parents)}
    return {path: allowed[path] for path in sorted(opened | inside)}
