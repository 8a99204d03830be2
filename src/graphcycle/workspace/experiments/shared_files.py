"""Files that belong to both sides: a manifest with a runner's settings, or code with tests inside it."""

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection

from graphcycle.workspace.syntax.doctests import with_examples_of
from graphcycle.workspace.syntax.inline_tests import with_tests_of

RUNNER_KEYS = ("jest", "mocha", "ava", "vitest")
TEST_SCRIPT = re.compile(r"(?i)(^|[:_-])(pre|post)?(tests?|spec|unit|e2e)($|[:_-])")
PYTEST_SECTIONS = ("pytest", "tool:pytest")


def is_shared(path: str) -> bool:
    return path.endswith(".rs") or posixpath.basename(path) in SETTINGS


def with_test_part(path: str, code: bytes, tests: bytes) -> bytes:
    """One version of a file, with the test side's part taken from another. Unchanged if that is the same."""
    splice = SETTINGS.get(posixpath.basename(path))
    if splice is None:
        return with_examples_of(code, tests) if path.endswith(".py") else with_tests_of(path, code, tests)
    try:
        text = splice(code.decode("utf-8-sig"), tests.decode("utf-8-sig"))
    except (ValueError, TypeError, AttributeError, configparser.Error):
        return code  # The tool that reads it will say what is wrong with it.
    return code if text is None else text.encode()


def differs_only_in_tests(path: str, old: bytes, new: bytes) -> bool:
    """Splicing writes a file afresh, so both versions go through it before they are compared."""
    if with_test_part(path, old, new) == old:
        return False
    there_and_back = with_test_part(path, with_test_part(path, new, old), new)
    return with_test_part(path, old, new).split() == there_and_back.split()


def _take(target: dict[str, object], source: dict[str, object], keys: Collection[str]) -> bool:
    """Whether that changed anything."""
    if all(target.get(key) == source.get(key) for key in keys):
        return False
    for key in keys:
        target.pop(key, None)
    target.update({key: source[key] for key in sorted(keys) if key in source})
    return True


def _pyproject(code: str, tests: str) -> str | None:
    import tomlkit  # Slow to load, and few changes need it.

    settings = tomllib.loads(code)
    changed = _take(settings.setdefault("tool", {}), tomllib.loads(tests).get("tool", {}), ["pytest"])
    return tomlkit.dumps(settings) if changed else None


def _package(code: str, tests: str) -> str | None:
    settings, other = json.loads(code), json.loads(tests)
    scripts, other_scripts = settings.setdefault("scripts", {}), other.get("scripts", {})
    names = {name for name in (*scripts, *other_scripts) if TEST_SCRIPT.search(name)}
    changed = [_take(scripts, other_scripts, names), _take(settings, other, RUNNER_KEYS)]
    return json.dumps(settings, indent=2) if any(changed) else None


def _ini(code: str, tests: str) -> str | None:
    def sections(text: str) -> dict[str, dict[str, str]]:
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections()}

    own, other = sections(code), sections(tests)
    if all(own.get(name) == other.get(name) for name in PYTEST_SECTIONS):
        return None
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict({name: keys for name, keys in own.items() if name not in PYTEST_SECTIONS})
    parser.read_dict({name: keys for name, keys in other.items() if name in PYTEST_SECTIONS})
    parser.write(text)
    return text.getvalue()


SETTINGS: dict[str, Callable[[str, str], str | None]] = {
    "pyproject.toml": _pyproject,
    "package.json": _package,
    "setup.cfg": _ini,
    "tox.ini": _ini,
}
