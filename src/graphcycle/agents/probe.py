"""Whether an agent can work, found out quickly and for no tokens."""

import os
import shutil
from pathlib import Path

from graphcycle.agents import claude_settings, codex_settings, command, programs
from graphcycle.agents.turn import parse
from graphcycle.rules.run.seats import SESSION, VENDORS, Seat
from graphcycle.workspace.processes import process

PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"}


def installed(name: str) -> bool:
    return shutil.which(name) is not None


def missing(seat: Seat, cwd: Path) -> str | None:
    name = seat["agent"]
    program = command.argv(seat)[0]
    if installed(str(cwd / program) if os.sep in program else program):
        return None
    if seat["command"] or name not in VENDORS:
        return (
            f"`{program}` is missing or not executable. Fix `command` under [agents.{name}] in config.toml."
        )
    return f"`{name}` is not on PATH. Run `npm install -g {PACKAGES[name]}`, or choose another agent."


def problem(seat: Seat, cwd: Path) -> str | None:
    """Why the seat's agent cannot work, with the next step. Only a real call shows that a login is valid."""
    name = seat["agent"]
    if name == SESSION:
        return None
    if (advice := missing(seat, cwd)) or seat["command"] or name not in VENDORS:
        return advice
    return _claude_login(cwd) if name == "claude" else _codex_login(cwd)


def _claude_login(cwd: Path) -> str | None:
    """Ask as a worker would, since a login in the project's settings does not reach one."""
    user = claude_settings.of_user()
    if user.get("apiKeyHelper"):
        return None
    done = programs.query(["claude", "--restricted", "auth", "status"], cwd, claude_settings.variables(user))
    match parse(done.stdout.decode(errors="replace")):
        case {"loggedIn": False}:
            return "Claude Code is not logged in. Run `claude auth login`."
    return _broken("claude auth status", done)


def _codex_login(cwd: Path) -> str | None:
    """`codex login status` knows only stored logins."""
    provider = codex_settings.provider(codex_settings.of_user())
    if provider and (key := str(provider.get("env_key", ""))):
        if os.environ.get(key) or (codex_settings.folder() / ".env").exists():
            return None
        return f"Codex's model provider takes its key from {key}, which is not set here. Export it."
    if os.environ.get("CODEX_API_KEY") or (provider is not None and not provider.get("requires_openai_auth")):
        return None
    done = programs.query(["codex", "login", "status"], cwd)
    if b"not logged in" in (done.stdout + done.stderr).lower():
        return "Codex is not logged in. Run `codex login`."
    return _broken("codex login status", done)


def _broken(asked: str, done: process.Finished) -> str | None:
    if done.status == 0:
        return None
    return f"`{asked}` failed: {programs.complaint(done)}\nRun it yourself, and fix what it reports."
