"""Which checks of a monorepo a change has no bearing on."""

import pytest

from graphcycle.rules.checks import folder_of
from graphcycle.workspace import parts
from graphcycle.workspace.git import Repo
from tests.support.repos import git, make_repo

FILES = {
    "api/pyproject.toml": '[project]\nname = "shop"\ndependencies = ["Shop_Core>=1"]\n',
    "api/schema.json": "{}",
    "api/plugin/pyproject.toml": "",
    "core/pyproject.toml": '[project]\nname = "shop-core"\n',
    "web/package.json": '{"name": "web", "main": "./core.js", "dependencies": {"@shop/ui": "*"}}',
    "web/vite.config.js": 'outDir: "../api/static"\n',
    "web/README.md": "See ../api/schema.json\n",
    "libs/ui/package.json": '{"name": "@shop/ui"}',
    "libs/ui/src/a.ts": 'import "../../../icons/src/index.js"\n',
    "icons/package.json": "{}",
    "icons/src/index.ts": "",
    "e2e/package.json": "{}",
    "scripts/check.sh": "",
}
CHECKED = ["api", "api/plugin", "core", "web", "icons", "e2e", "scripts"]


@pytest.mark.parametrize(
    ("changed", "idle"),
    [
        (["web/a.ts"], ["api", "api/plugin", "core", "icons"]),
        (["api/a.py"], ["core", "web", "icons"]),
        (["api/plugin/a.py"], ["core", "web", "icons"]),
        (["core/a.py"], ["api/plugin", "web", "icons"]),
        (["icons/src/index.ts"], ["api", "api/plugin", "core"]),
        (["web/a.ts", "core/a.py"], ["api/plugin", "icons"]),
        (["api/pyproject.toml", "uv.lock"], ["web", "icons"]),
        (["Cargo.lock"], []),
        (["web/a.ts", "Makefile"], []),
        (["libs/ui/src/a.ts"], []),
        (["website/a.ts"], []),
    ],
)
def test_a_part_is_idle_unless_it_or_what_it_depends_on_has_changed(home, changed, idle):
    root = make_repo(home / "shop", FILES)
    commands = ["make test", *(f"cd {folder} && make test" for folder in CHECKED)]
    found = parts.idle(Repo(root), git(root, "rev-parse", "HEAD^{tree}"), changed, commands)
    assert list(map(folder_of, found)) == idle


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("cd ./api/ && go test ./...", "api"),
        ("cd 'my app' && make", "my app"),
        ("cd api && make && cd ../web && make", None),
        ("cd api && pytest ../tests", None),
        ("cd .. && make", None),
        ("cd /srv && make", None),
        ("make", None),
    ],
)
def test_a_command_belongs_to_the_folder_that_it_stays_in(command, folder):
    assert folder_of(command) == folder
