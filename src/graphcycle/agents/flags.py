"""Whether an installed CLI still takes everything that its adapter passes. No model is called."""

import re
from pathlib import Path
from uuid import uuid4

from graphcycle.agents import claude, codex, codex_settings, environment, programs
from graphcycle.agents.exchange import Request
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.processes.scratch import scratch


def problem(name: str) -> str | None:
    """Builds the command lines of a critic and of a resumed writer with every option set."""
    seat = Seat(agent=name, command=None, model="any", effort="low", timeout=1)
    with scratch() as folder:
        critic = Request("critique", "", {"type": "object"}, folder, False, [], budget_usd=1)
        writer = critic._replace(writable=True, thread={"id": str(uuid4())})
        if name == "claude":
            passed = [word for each in (critic, writer) for word in claude.argv(seat, each, folder, True)]
            return _unlisted(passed, ["claude", "--help"], folder)
        settings = codex_settings.for_worker(writer, environment.for_worker(), folder)
        unlisted = _unlisted(codex.argv(seat, writer, settings, folder), ["codex", "exec", "--help"], folder)
        # Codex refuses an unknown feature or setting, and this also tries the workers' sandbox.
        trial = ["codex", "sandbox", *codex.overrides(settings), "-P", settings["default_permissions"]]
        done = programs.query([*trial, "--", "true"], folder)
        return unlisted or (
            f"cannot start a worker's sandbox: {programs.complaint(done)}" if done.status else None
        )


def _unlisted(passed: list[str], help_command: list[str], folder: Path) -> str | None:
    listed = set(
        re.findall(r"--[\w-]+", programs.query(help_command, folder).stdout.decode(errors="replace"))
    )
    unknown = {word.partition("=")[0] for word in passed if word.startswith("--")} - listed
    return f"does not know {', '.join(sorted(unknown))}" if unknown else None
