"""Each real package manager locks and installs a new package, from a registry on loopback."""

import json
import os
import shutil
from typing import NamedTuple

import pytest

from graphcycle.workspace.checks import run_fetch
from graphcycle.workspace.trial import capture, locking
from tests.support import registry
from tests.support.networks import in_own_network
from tests.support.programs import REAL_HOME, require
from tests.support.repos import commit, make_repo, write
from tests.workspace.trial.helpers import output, shell, stamps, store, tree_now, tree_with, trial_of


class Manager(NamedTuple):
    program: tuple
    before: dict
    install: str
    after: dict
    lock: str
    uses_it: str


def node(program, install, lock, run="node"):
    """The new package goes to a member of a workspace."""
    before = {
        "package.json": json.dumps({"private": True, "workspaces": ["app"], "dependencies": {"one": "1"}}),
        "pnpm-workspace.yaml": "packages: [app]\n",
        "app/package.json": json.dumps({"name": "app", "version": "1.0.0"}),
    }
    after = {
        "app/package.json": json.dumps({"name": "app", "version": "1.0.0", "dependencies": {"two": "1"}})
    }
    return Manager(program, before, install, after, lock, f"cd app && {run} -p 'require(\"two\").NAME'")


def pyproject(*names):
    """The packages are in an extra, which no manager installs unasked."""
    project = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n'
    source = f'[[tool.poetry.source]]\nname = "own"\nurl = "{registry.URL}/simple"\n'
    extra = f"dependencies = []\noptional-dependencies.test = {list(names)}\n"
    return {"pyproject.toml": f"{project}{extra}[tool.poetry]\npackage-mode = false\n{source}"}


PYTHON_USES_IT = "python -c 'import one, two; print(two.NAME)'"
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
GO = "module calc\n\ngo 1.19\n"
MANAGERS = {
    "uv": Manager(
        ("uv",), pyproject("one"), "uv sync --extra test", pyproject("one", "two"), "uv.lock", PYTHON_USES_IT
    ),
    "poetry": Manager(
        ("poetry", "poetry/bin"),
        pyproject("one"),
        "uv venv && uv pip install one && poetry lock",
        pyproject("one", "two"),
        "poetry.lock",
        PYTHON_USES_IT,
    ),
    "pip": Manager(
        ("uv",),
        {"requirements.in": "one\n"},
        "uv venv && uv pip compile requirements.in -o requirements.txt && uv pip install one",
        {"requirements.in": "one\ntwo\n"},
        "requirements.txt",
        PYTHON_USES_IT,
    ),
    "npm": node(("npm",), "npm install --no-audit", "package-lock.json"),
    "pnpm": node(("pnpm",), "CI=true pnpm install", "pnpm-lock.yaml"),
    "yarn 1": node(("yarn", "yarn/node_modules/.bin"), "yarn install", "yarn.lock"),
    "yarn 4": node(("yarn", "berry/node_modules/.bin"), "yarn install", "yarn.lock", "yarn node"),
    "cargo": Manager(
        ("cargo",),
        {"Cargo.toml": CARGO, "src/main.rs": 'fn main() { println!("{}", two::NAME) }'},
        "cargo generate-lockfile",
        {"Cargo.toml": f'{CARGO}two = "1"\n'},
        "Cargo.lock",
        "cargo run -q",
    ),
    "go": Manager(
        ("go",),
        {
            "go.mod": GO,
            "main.go": 'package main\nimport "example.test/two"\nfunc main() { println(two.Name) }',
        },
        "true",
        {"go.mod": f"{GO}\nrequire example.test/two v1.0.0\n"},
        "go.sum",
        "go run .",
    ),
}


@pytest.fixture(params=MANAGERS)
def manager(request, monkeypatch):
    manager = MANAGERS[request.param]
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{require(*manager.program).parent}")
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    return manager


def installed_app(home, manager):
    registry.serve()
    root = make_repo(home / "app", {".gitignore": "node_modules\n", **manager.before})
    shell(root, manager.install)
    return root


def users_caches(home):
    ours = ("graphcycle", "trials", "registry", "my app")
    paths = (path for path in home.rglob("*") if path.is_file())
    theirs = (path for path in paths if not any(name in str(path.relative_to(home)) for name in ours))
    return {path: path.stat().st_mtime_ns for path in theirs}


@in_own_network
def test_a_new_package_is_locked_and_installed_outside_the_users_tree(home, manager):
    registry.serve()
    root = make_repo(
        home / "my app", {".gitignore": "node_modules\n.yarn\n.pnp.*\n.venv\n", **manager.before}
    )
    shell(root, manager.install)
    commit(root, {})
    # An install from a lock file leaves pnpm no listings.
    shutil.rmtree(home / ".cache/pnpm", ignore_errors=True)
    environment, stale = capture(root, store()), tree_with(root, manager.after)
    before, cached = stamps(root), users_caches(home)
    for download in (*home.glob("registry/tarballs/one.*"), *home.glob("registry/simple/one/*.whl")):
        download.unlink()  # As if it needed a login.
    if manager.lock == "pnpm-lock.yaml":
        (home / "registry/npm/one").unlink()
    with trial_of(root, stale, environment) as trial:
        files, failures = trial.relock(stale, list(manager.after))
        assert (list(files), failures, stamps(root)) == ([manager.lock], [], before)
        assert b"two" in files[manager.lock]
        with_crlf = {name: content.replace(b"\n", b"\r\n") for name, content in files.items()}
        current = tree_with(root, manager.after | with_crlf)
        assert trial.relock(current, list(manager.after)) == ({}, [])
        trial.switch(current)
        assert trial.install_failure is None, trial.install_failure["output"]
        assert output(trial, manager.uses_it) == "two"
        if manager.lock == "pnpm-lock.yaml":
            assert output(trial, f"pnpm install --silent && {manager.uses_it}") == "two"
    assert users_caches(home) == cached


@pytest.mark.parametrize("manager", ["pnpm"], indirect=True)
@in_own_network
def test_a_new_package_that_only_the_users_store_has_is_installed_from_there(home, manager):
    root = installed_app(home, manager)
    commit(root, {})
    write(other := home / "other", manager.before | manager.after)
    shell(other, manager.install)
    (home / "registry/tarballs/two.tgz").unlink()
    tree = tree_with(root, manager.after | {manager.lock: (other / manager.lock).read_text()})
    with trial_of(root, tree) as trial:
        assert trial.install_failure is None, trial.install_failure["output"]
        assert output(trial, manager.uses_it) == "two"


@pytest.mark.parametrize("manager", ["pnpm"], indirect=True)
@in_own_network
def test_a_setup_command_keeps_what_pnpm_has_installed(home, manager):
    root = installed_app(home, manager)
    (home / "registry/tarballs/one.tgz").unlink()

    def set_up(command):
        result = run_fetch(command, root, timeout=60, confined=True, hidden=[])
        assert result["outcome"] == "passed", result["output"]

    before = stamps(root)
    set_up("true")
    assert stamps(root) == before
    set_up("pnpm install && node -e 'require(\"one\")'")
    shell(root, "pnpm add -w two")


@in_own_network
def test_packages_that_are_older_than_the_users_lock_file_are_renewed_in_the_trial(home):
    registry.serve()
    root = make_repo(home / "calc", pyproject("one"))
    shell(root, "uv sync --extra test")
    capture(root, store())
    write(root, pyproject("one", "two"))
    shell(root, "uv lock")
    with trial_of(root, tree_now(root)) as trial:
        assert output(trial, PYTHON_USES_IT) == "two"


BACKEND = """
import zipfile
def build_editable(folder, *settings, **more):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"
"""


@in_own_network
def test_uv_run_can_build_a_copy_of_the_project_though_the_cache_was_emptied(home):
    registry.serve()
    build = '[build-system]\nrequires = ["one"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    manifest = f'{build}[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n'
    root = make_repo(home / "calc", {"pyproject.toml": manifest, "backend.py": BACKEND})
    shell(root, "uv sync --no-cache")
    with trial_of(root) as trial:
        assert output(trial, "uv run --quiet echo fine") == "fine"


def test_a_lock_file_that_became_a_link_is_not_read(home):
    write(home, {"secret": "key", "top/Cargo.lock": "plain"})
    (home / "top/uv.lock").symlink_to(home / "secret")
    assert locking.contents(home / "top", ["uv.lock", "Cargo.lock", "go.sum"]) == {"Cargo.lock": b"plain"}
