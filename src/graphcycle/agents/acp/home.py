"""An agent's private folder for one call. It has the user's login and model, but none of their hooks.

The user's own folder stays hidden: a worker that could write there could plant a hook for their next session.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path

from graphcycle.agents.acp.profiles import Login, Profile, Settings, Stored
from graphcycle.agents.programs import own_folder
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.workspace import jsonc
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.sandbox.policy import expand


def files_of(stored: Stored) -> list[Path]:
    folder = next(expand(stored.folder), None)
    return [folder / name for name in stored.files] if folder else []


def users_settings(settings: Settings) -> Json:
    """Those that carry over to a worker."""
    files = [*files_of(settings), Path(os.environ.get(settings.file_variable, ""))]
    texts = {str(file): file.read_text("utf-8", "replace") for file in files if file.is_file()}
    texts[settings.text_variable] = os.environ.get(settings.text_variable, "")
    found: Json = {}
    for source, text in texts.items():
        try:
            found = merged(found, jsonc.loads(text))
        except ValueError as error:
            raise Refused(f"{source} is not valid JSON: {error}. Correct it, and try again.") from None
    return reduce(merged, (_only(found, key.split(".")) for key in settings.kept), {})


def _only(table: Json, path: list[str]) -> Json:
    key, *rest = path
    if key not in table or (rest and not isinstance(table[key], dict)):
        return {}
    return {key: _only(table[key], rest) if rest else table[key]}


def merged(weaker: Json, stronger: Json) -> Json:
    tables = [
        key for key in stronger if isinstance(stronger[key], dict) and isinstance(weaker.get(key), dict)
    ]
    return weaker | stronger | {key: merged(weaker[key], stronger[key]) for key in tables}


@contextmanager
def private(profile: Profile, settings: Json, provider: str) -> Iterator[Path]:
    with scratch(own_folder("homes")) as home:
        if profile.settings.private:
            _write(home / profile.settings.private, json.dumps(settings).encode())
        logins = {file: file.read_bytes() for file in files_of(profile.login) if file.is_file()}
        copies = home / profile.login.private
        for file, content in logins.items():
            _write(
                copies / file.name, _of_provider(content, provider) if profile.login.by_provider else content
            )
        yield home
        for file, content in logins.items():
            with suppress(OSError, ValueError):
                _keep_renewal(profile.login, file, content, copies / file.name)


def _of_provider(logins: bytes, provider: str) -> bytes:
    with suppress(ValueError):
        if isinstance(table := json.loads(logins), dict):
            return json.dumps(_only(table, [provider])).encode()
    return b"{}"


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _keep_renewal(login: Login, file: Path, given: bytes, copy: Path) -> None:
    if copy.is_symlink() or not copy.is_file() or file.read_bytes() != given:
        return
    before = json.loads(given)
    after = _renewed(before, json.loads(copy.read_bytes()), login.renewed)
    if after != before:
        staged = file.resolve().with_name(f"{file.name}.{os.getpid()}")
        staged.touch(0o600)
        staged.write_text(json.dumps(after, indent=2))
        staged.replace(file.resolve())


def _renewed(before: object, after: object, fields: list[str]) -> object:
    """The worker's shell can write to its copy too, so nothing but the tokens is taken from it."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return before
    return {
        key: after.get(key, value) if key in fields else _renewed(value, after.get(key), fields)
        for key, value in before.items()
    }
