"""The environment of a check: no credentials, no terminal, the project's own programs, fresh bytecode."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from graphcycle.rules.checks import folder_of
from graphcycle.workspace.sandbox import caches
from graphcycle.workspace.sandbox.policy import WARMS, Reach

NEVER_PASSED = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|AZURE_OPENAI|CODEX|GEMINI|OPENROUTER|MCP)(_.*)?|CLAUDECODE|AWS_BEARER_TOKEN_.*"
    r"|(GOOGLE|MISTRAL|GROQ|XAI|DEEPSEEK|COHERE|TOGETHER)_API_KEY|GRAPHCYCLE_(HOST|SESSION|RUN)"
    r"|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)|PYTHONINSPECT"
)
NOT_PASSED_WHEN_CONFINED = re.compile(
    r".*(_TOKEN|_API_?KEY|_ACCESS_KEY(_ID)?|_CLIENT_SECRET|_CREDENTIALS|ASKPASS|_authToken)"
    r"|AWS_CONTAINER_.*|(TWINE|UV_PUBLISH)_PASSWORD|(OP|BW)_SESSION.*|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS"
    r"|TMUX|VSCODE_.*|XDG_RUNTIME_DIR",
    re.IGNORECASE,
)
PROXY = re.compile(r"(?i).*_proxy")
OFFLINE = {
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "PIP_RETRIES": "0",
    "npm_config_fetch_retries": "0",
}
"""Or these would fail with all that they need in their caches, or take minutes to."""
NEEDED_TO_FETCH = re.compile(
    r"(?i)PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG(UAGE)?|.*_proxy|.*(CERTS?(_FILE|_DIR)?|CA_BUNDLE|CAINFO)"
    r"|(LC|XDG|PIP|UV|POETRY|PDM|CONDA|PYENV|NPM_CONFIG|PNPM|BUN|COREPACK|NVM|VOLTA|ASDF|MISE|NIX)_.*"
    r"|(CARGO|RUSTUP|CGO|GRADLE|MAVEN|DOTNET|NUGET|GEM|RBENV|GIT_CONFIG|PKG_CONFIG|CMAKE)_.*|VIRTUAL_ENV|JAVA_HOME"
    r"|GO(PATH|ROOT|PROXY|FLAGS|CACHE|MODCACHE|PRIVATE|(NO)?SUMDB|NOPROXY|INSECURE|TOOLCHAIN|ENV)|PYTHON(PATH|HOME)"
    r"|CC|CXX|(C|CXX|CPP|LD|RUST)FLAGS|(LD_)?LIBRARY_PATH|CPATH|SDKROOT|DEVELOPER_DIR|NODE_(OPTIONS|PATH)"
    r"|YARN_(?!CACHE_FOLDER).*"
)
"""What a package manager needs to find its tools, caches and mirrors. Any other variable may be a secret."""
HOLDS_LOGIN = re.compile(r"(?i)passw|secret|token|_auth|_key|GIT_CONFIG_(COUNT|VALUE)")
SETTINGS = {
    "GRAPHCYCLE_WORKER": "1",
    "CI": "true",  # Jest, Vitest and others then run once, and write no snapshots.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",  # Or a check that times out shows nothing.
    "npm_config_update_notifier": "false",
}
PROJECT_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")
NOT_SOURCE = {"node_modules", "site-packages", "target"}


def inherited(confined: bool) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not NEVER_PASSED.fullmatch(name) and not (confined and NOT_PASSED_WHEN_CONFINED.fullmatch(name))
    }


def offline(variables: Mapping[str, str]) -> dict[str, str]:
    """With no proxy, which could not be reached, and which some clients ask even for loopback."""
    return {name: value for name, value in variables.items() if not PROXY.fullmatch(name)} | OFFLINE


def for_fetch(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: re.sub(r"://[^/\s]*@", "://", value)
        for name, value in variables.items()
        if NEEDED_TO_FETCH.fullmatch(name) and not HOLDS_LOGIN.search(f"{name} {_options(value)}")
    }


def _options(value: str) -> str:
    """As in `MAVEN_OPTS=-Dhttp.proxyPassword=…`."""
    return " ".join(re.findall(r"(?<!\S)-[\w.-]+=", value))


def added(
    command: str, root: Path, scratch: Path, reach: Reach | None, variables: Mapping[str, str]
) -> dict[str, str]:
    """Set inside the sandbox only: nothing in the project may take part in starting it.

    With no `reach`, the command is not confined.
    """
    tops = [root / part, root] if (part := folder_of(command)) else [root]
    own = [str(top / folder) for top in tops for folder in PROJECT_PROGRAMS if (top / folder).is_dir()]
    settings = {
        **variables,
        **SETTINGS,
        "PATH": os.pathsep.join([*own, *os.get_exec_path({**os.environ, **variables})]),
    }
    if reach and reach != "loopback":
        settings["TMPDIR"] = str(scratch)  # Tools keep compiled code there, and other checks write to /tmp.
    if reach:
        given = {**os.environ, **variables}
        given = for_fetch(given) if reach == "fetching" else given
        settings |= caches.prepare(command, root, reach, given)
        # No hard link reaches the cache's mount, and uv cannot copy a mirror's linked folders.
        settings["UV_LINK_MODE"] = "copy" if reach in (*WARMS, "fetching") else "symlink"
        # A daemon that is already running would do the work outside the sandbox.
        settings["GRADLE_OPTS"] = f"{given.get('GRADLE_OPTS', '')} -Dorg.gradle.daemon=false".strip()
    compiles = "compileall" in command or "py_compile" in command
    if compiles or "PYTHONPYCACHEPREFIX" in os.environ or _has_stale_bytecode(root):
        # Not the default, since it also makes Python compile every library again.
        settings["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    return settings


def _has_stale_bytecode(root: Path) -> bool:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in NOT_SOURCE and not name.startswith(".")]
        if folder.endswith("__pycache__") and any(_is_stale(Path(folder, name)) for name in files):
            return True
    return False


def _is_stale(bytecode: Path) -> bool:
    """Python trusts bytecode with the source's size and whole second, even after a later edit."""
    try:
        source = (bytecode.parent.parent / f"{bytecode.name.partition('.')[0]}.py").stat()
        if source.st_ctime_ns < bytecode.stat().st_mtime_ns or not bytecode.is_file():
            return False
        with bytecode.open("rb") as file:
            return int.from_bytes(file.read(12)[8:], "little") == int(source.st_mtime)
    except OSError:
        return False
