"""Starting Codex as a worker, and finding out whether it is ready to be one."""

import json
import os
from functools import partial
from pathlib import Path

from graphcycle.agents import environment, programs, remembered, streamed
from graphcycle.agents.codex import settings
from graphcycle.agents.codex.turn import CodexTurn
from graphcycle.agents.exchange import Outcome, Request
from graphcycle.agents.vendor import Shortfall, Vendor
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace import sandbox
from graphcycle.workspace.processes.scratch import scratch

MAX_PROMPT = 1_048_576
DISABLED = (
    *("plugins", "hooks", "apps", "memories", "goals", "image_generation", "browser_use", "computer_use"),
    "sleep_tool",
    "shell_snapshot",  # It would bring back the variables that the user's profile exports.
    "unbounded_connection_retries",
)


class Codex(Vendor):
    program = "codex"
    package = "@openai/codex"
    tested_version = "0.177.4"

    def ask(self, seat: Seat, request: Request) -> Outcome:
        length = len(request.prompt)
        if length > MAX_PROMPT:
            raise Refused(f"The prompt has {length:,} characters, and Codex takes {MAX_PROMPT:,}.")
        if not _keeps_profile(request.cwd):
            raise Refused(settings.PROFILE_REFUSED)
        return streamed.resume_or_start(_run, seat, request)

    def login_problem(self, seat: Seat, cwd: Path) -> str | None:
        """`codex login status` knows only stored logins."""
        provider = settings.provider(settings.of_user())
        if provider and (key := str(provider.get("env_key", ""))):
            if os.environ.get(key) or (settings.folder() / ".env").exists():
                return None
            return f"Codex's model provider takes its key from {key}, which is not set here. Export it."
        needs_no_login = provider is not None and not provider.get("requires_openai_auth")
        if os.environ.get("CODEX_API_KEY") or needs_no_login:
            return None
        watched = [settings.folder() / "auth.json", *settings.files(cwd)]
        return remembered.problem("login", "codex", watched, partial(_stored_login_problem, cwd))

    def sandbox_problem(self, cwd: Path) -> str | None:
        if not _keeps_profile(cwd):
            return settings.PROFILE_REFUSED
        if sandbox.available(cwd) or not programs.query(["codex", "sandbox", "--", "true"], cwd).status:
            return None
        return f"Codex can run no command. {sandbox.problem(cwd)}\nOr give its seats to another agent."

    def flags_problem(self) -> str | None:
        with scratch() as folder:
            seat, _, writer = streamed.fullest_calls(folder)
            config = settings.for_worker(writer, environment.for_worker(), folder)
            passed = _argv(seat, writer, config, folder)
            if unlisted := programs.unlisted_flags(passed, ["codex", "exec", "--help"], folder):
                return unlisted
            # Codex refuses an unknown feature or setting, and this also tries the workers' sandbox.
            done = programs.query(_sandboxed(config, "true"), folder)
        return f"cannot start a worker's sandbox: {programs.complaint(done)}" if done.status else None

    def shortfalls(self) -> list[Shortfall]:
        return []


def _stored_login_problem(cwd: Path) -> str | None:
    done = programs.query(["codex", "login", "status"], cwd)
    if b"not logged in" in (done.stdout + done.stderr).lower():
        return "Codex is not logged in. Run `codex login`."
    return programs.failed("codex login status", done)


def _run(seat: Seat, request: Request) -> CodexTurn:
    turn = CodexTurn(seat, request)
    env = environment.for_worker()
    with scratch() as folder:
        schema = folder / "schema.json"
        schema.write_text(json.dumps(request.schema))
        config = settings.for_worker(request, env, folder)
        if request.writable:
            wider = settings.with_loopback(config, request.cwd)
            config = wider if _proxy_holds(wider, request.cwd) else config
        turn.run(_argv(seat, request, config, schema), env, request.prompt.encode())
    if turn.thread_id:
        turn.version = programs.version("codex")
        turn.read_transcript(turn.thread_id)
    return turn


def _keeps_profile(cwd: Path) -> bool:
    """Only `codex exec` applies all of a company's rules. This provider has no key, so nothing is sent."""

    def ask() -> bool:
        with scratch() as folder:
            request = Request("critique", "", {}, cwd, False, [])
            config = settings.for_worker(request, environment.for_worker(), folder)
            nobody = {"name": "nobody", "base_url": "http://127.0.0.1:0", "env_key": "GRAPHCYCLE_NO_KEY"}
            config |= {
                "model_provider": "nobody",
                "model_providers.nobody": nobody,
                "analytics.enabled": False,
            }
            argv = [
                "codex",
                "exec",
                "--json",
                "--skip-git-repo-check",
                "--ephemeral",
                *_overrides(config),
                ".",
            ]
            return not settings.PROFILE_DROPPED.search(
                programs.query(argv, cwd).stdout.decode(errors="replace")
            )

    return remembered.answer("profile", "codex", settings.files(cwd), ask)


def _proxy_holds(config: Json, cwd: Path) -> bool:
    """The proxy is experimental, and a company can switch it off. Without it, the network would be open."""

    def ask() -> bool:
        return not programs.query(_sandboxed(config, "printenv", "CODEX_NETWORK_PROXY_ACTIVE"), cwd).status

    return remembered.answer("proxy", "codex", settings.files(cwd), ask)


def _sandboxed(config: Json, *command: str) -> list[str]:
    return ["codex", "sandbox", *_overrides(config), "-P", config["default_permissions"], "--", *command]


def _argv(seat: Seat, request: Request, config: Json, schema: Path) -> list[str]:
    argv = ["codex", "exec", "--json", "--skip-git-repo-check", "--ignore-rules"]
    argv += [f"--cd={request.cwd}", f"--output-schema={schema}"]
    if seat["model"]:
        argv.append(f"--model={seat['model']}")
    if effort := seat["effort"] or settings.effort(request):
        config = {**config, "model_reasoning_effort": effort}
    argv += _overrides(config)
    if request.thread:
        argv += ["resume", request.thread["id"]]
    return [*argv, "-"]


def _overrides(config: Json) -> list[str]:
    return [
        *(f"--disable={feature}" for feature in DISABLED),
        *(f"--config={key}={settings.inline_toml(value)}" for key, value in config.items()),
    ]
