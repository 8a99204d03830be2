"""What a writer's shell needs in order to run the project's checks as the gate does."""

from contextlib import suppress
from pathlib import Path

from graphcycle.agents.exchange import Request
from graphcycle.workspace.sandbox import environment, policy


def variables(request: Request, scratch: Path) -> dict[str, str]:
    """For the shell alone, since the PATH among them leads into the work tree."""
    return environment.added("", request.cwd, scratch, "loopback", {})


def cache() -> Path:
    """All that it writes to, but for its tree and a temp folder of its own."""
    folder = policy.own_cache("loopback")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
