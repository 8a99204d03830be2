"""The projects that the benchmark knows, and the code that its agents write in them."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple


class Language(NamedTuple):
    module: str
    test: str
    """Both are templates of a file."""
    packages: tuple[tuple[str, str, str], ...]
    """Two that none of the projects has: the name, its import, and a use that gives back `text`."""
    add_package: Callable[[str, str], str]


def _with_requirement(manifest, name):
    if "\ndependencies = [\n" not in manifest:
        manifest = re.sub(r"\nrequires-python.*\n", r"\g<0>dependencies = [\n]\n", manifest, count=1)
    return manifest.replace("\ndependencies = [\n", f'\ndependencies = [\n    "{name}",\n', 1)


def _with_dependency(manifest, name):
    parsed = json.loads(manifest)
    parsed.setdefault("dependencies", {})[name] = "^2.0.0"
    return json.dumps(parsed, indent=2) + "\n"


PYTHON = Language(
    '{imports}def {name}(text: str) -> str:\n    return {value} + "{suffix}"\n',
    "from {package}.{name} import {name}\n\n\n"
    'def test_{name}() -> None:\n    assert {name}("a") == "a{suffix}"\n',
    (
        ("humanize", "import humanize\n\n\n", "humanize.natural_list([text])"),
        ("semver", "import semver\n\n\n", "text[: semver.Version(1).major]"),
    ),
    _with_requirement,
)
TYPESCRIPT = Language(
    '{imports}export function {name}(text: string) {{\n  return {value} + "{suffix}";\n}}\n',
    'import {{ test, expect }} from "vitest";\nimport {{ {name} }} from "{package}/{name}";\n\n'
    'test("{name}", () => {{\n  expect({name}("a")).toBe("a{suffix}");\n}});\n',
    (
        ("klona", 'import { klona } from "klona";\n\n', "klona(text)"),
        ("dequal", 'import { dequal } from "dequal";\n\n', "text.repeat(Number(dequal(1, 1)))"),
    ),
    _with_dependency,
)


class Layout(NamedTuple):
    name: str
    language: Language
    package: str
    module: str
    test: str
    manifest: str
    install: str
    """What the user ran after cloning, and would run again if a question called for it."""
    migrate: str = ""
    """For a project whose tests need PostgreSQL."""

    def function(self, name, suffix="!", package=None):
        """The file of a function that appends `suffix`, with the help of the package of that number."""
        _, imports, value = ("", "", "text") if package is None else self.language.packages[package]
        text = self.language.module.format(name=name, suffix=suffix, imports=imports, value=value)
        return {self.module.format(name): text}

    def tested(self, name, suffix="!", package=None):
        test = self.language.test.format(name=name, suffix=suffix, package=self.package)
        return self.function(name, suffix, package) | {self.test.format(name): test}

    def asking_for(self, root, *packages):
        """The manifest in `root`, with the packages of those numbers."""
        text = (root / self.manifest).read_text()
        for package in packages:
            text = self.language.add_package(text, self.language.packages[package][0])
        return {self.manifest: text}


LAYOUTS = {
    "src/itsdangerous": Layout(
        "itsdangerous (uv)",
        PYTHON,
        "itsdangerous",
        "src/itsdangerous/{}.py",
        "tests/test_itsdangerous/test_{}.py",
        "pyproject.toml",
        "uv sync",
    ),
    "test/scule.test.ts": Layout(
        "scule (pnpm)",
        TYPESCRIPT,
        "../src",
        "src/{}.ts",
        "test/{}.test.ts",
        "package.json",
        "CI=true pnpm install --no-frozen-lockfile",
    ),
    "backend/app/alembic": Layout(
        "full-stack-fastapi-template (monorepo, PostgreSQL)",
        PYTHON,
        "app",
        "backend/app/{}.py",
        "backend/tests/test_{}.py",
        "backend/pyproject.toml",
        "uv sync --all-packages",
        "cd backend && ../.venv/bin/alembic upgrade head",
    ),
}
"""By a path that only that project has."""
