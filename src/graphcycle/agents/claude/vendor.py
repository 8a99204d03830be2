"""Starting Claude Code as a worker, and finding out whether it is ready to be one."""

import hashlib
import json
import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from graphcycle.agents import environment, programs, remembered, streamed, writer_shell
from graphcycle.agents.claude import settings
from graphcycle.agents.claude.turn import ClaudeTurn
from graphcycle.agents.exchange import READER, Outcome, Request
from graphcycle.agents.turn import parse
from graphcycle.agents.vendor import Shortfall, Vendor
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.processes.scratch import scratch

ALWAYS = [
    "--print",
    *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--safe-mode", "--restricted", "--strict-mcp-config", "--disable-slash-commands"),
    *("--permission-prompts", "none"),
    *("--system-prompt-snapshot", "off"),  # Or a resumed thread is told of its first folder and tools.
]
VARIABLES = {
    "CLAUDE_CODE_MAX_RETRIES": "3",
    "CLAUDE_CODE_RETRY_WATCHDOG": "1",  # Or it gives up on a long Retry-After without saying how long.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # One that ends late would start a second turn.
    "ENABLE_TOOL_SEARCH": "false",  # There is no tool to search for.
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",  # The engine commits, and a worker cannot.
    "MAX_STRUCTURED_OUTPUT_RETRIES": "1",  # The engine records an invalid reply, and asks for the repair.
}


class Claude(Vendor):
    program = "claude"
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"

    def ask(self, seat: Seat, request: Request) -> Outcome:
        return streamed.resume_or_start(_run, seat, request)

    def login_problem(self, seat: Seat, cwd: Path) -> str | None:
        """Ask as a worker would, since a login in the project's settings does not reach one."""
        user = settings.of_user()
        if user.get("apiKeyHelper"):
            return None
        keys = sorted(name for name in environment.for_worker() if name.startswith(("ANTHROPIC_", "CLAUDE_")))
        watched = [settings.folder() / name for name in (".credentials.json", "settings.json")]
        return remembered.problem(
            f"login {keys}", "claude", watched, partial(_stored_login_problem, user, cwd)
        )

    def flags_problem(self) -> str | None:
        with scratch() as folder:
            seat, critic, writer = streamed.fullest_calls(folder)
            passed = [*_argv(seat, critic, folder, shell=True), *_argv(seat, writer, folder, shell=True)]
            return programs.unlisted_flags(passed, ["claude", "--help"], folder)

    def shortfalls(self) -> list[Shortfall]:
        if settings.can_confine_shell():
            return []
        cure = "Install bubblewrap and socat to let it run commands."
        return [Shortfall("as a writer it gets no shell", cure)]


def _stored_login_problem(user: Json, cwd: Path) -> str | None:
    done = programs.query(["claude", "--restricted", "auth", "status"], cwd, settings.variables(user))
    match parse(done.stdout.decode(errors="replace")):
        case {"loggedIn": False}:
            return "Claude Code is not logged in. Run `claude auth login`."
    return programs.failed("claude auth status", done)


def _run(seat: Seat, request: Request) -> ClaudeTurn:
    turn = ClaudeTurn(seat, request)
    user = settings.of_user()
    env = environment.for_worker({**settings.variables(user), **VARIABLES})
    shell = request.writable and settings.can_confine_shell()
    # `client_composed` keeps a leading `/` and any `@path` as plain text.
    message = {
        "type": "user",
        "client_composed": True,
        "message": {"role": "user", "content": request.prompt},
    }
    with scratch() as folder, ExitStack() as cleanup:
        file = _writers_settings_file(request.cwd) if shell else folder / "settings.json"
        cleanup.callback(file.unlink, missing_ok=True)
        file.write_text(json.dumps(settings.for_worker(user, request, env, shell)))
        if shell:
            env["CLAUDE_ENV_FILE"] = str(_shell_profile(request, folder))
        turn.run(_argv(seat, request, file, shell), env, json.dumps(message).encode() + b"\n")
    return turn


def _writers_settings_file(tree: Path) -> Path:
    """The model is told its path. If that changed, a resumed thread would get 10,000 characters again."""
    return programs.own_folder("claude") / hashlib.sha256(bytes(tree)).hexdigest()[:16]


def _shell_profile(request: Request, folder: Path) -> Path:
    """Claude Code runs it before each command, inside the sandbox."""
    variables = writer_shell.variables(request, folder)
    file = folder / "profile.sh"
    file.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))
    return file


def _argv(seat: Seat, request: Request, settings_file: Path, shell: bool) -> list[str]:
    # Claude Code's own sessions search with the shell too.
    tools = ["Read", "Bash"] if shell else ["Read", "Grep", "Glob"]
    if request.writable:
        tools += ["Edit", "Write"]
    schema = {key: value for key, value in request.schema.items() if key != "$schema"}
    options = {
        "--tools": ",".join(tools),
        "--permission-mode": "acceptEdits" if request.writable else "dontAsk",
        "--settings": settings_file,
        "--system-prompt": None if request.writable else READER.read_text("utf-8"),
        "--json-schema": json.dumps(schema),
        "--model": seat["model"],
        "--effort": seat["effort"],
        "--max-budget-usd": None if request.budget_usd is None else f"{max(request.budget_usd, 1e-4):.4f}",
        "--resume": request.thread["id"] if request.thread else None,
    }
    return ["claude", *ALWAYS, *(f"{flag}={value}" for flag, value in options.items() if value)]
