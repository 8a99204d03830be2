"""Real package managers, with no network. A canary in the tree shows which code is loaded."""

import json
import os
import shutil
import sys
import sysconfig
import tarfile
import zipfile

import pytest

from graphcycle.workspace.trial import capture, equip
from tests.support.programs import REAL_HOME, require
from tests.support.repos import commit, git, make_repo, write
from tests.workspace.trial.helpers import (
    NODE_CANARY,
    PYTHON_CANARY,
    check,
    contents,
    output,
    shell,
    stamps,
    store,
    tree_now,
    tree_with,
    trial_of,
)

PYPROJECT = """
[build-system]
requires = ["{0}"]
build-backend = "{1}"
[project]
name = "calc"
version = "1"
requires-python = ">=3.11"
scripts = {{ calc = "calc:main" }}
"""
UV_PROJECT = PYPROJECT.format("uv_build", "uv_build")
FINDER_PROJECT = PYPROJECT.format("setuptools", "setuptools.build_meta") + (
    '[tool.setuptools]\npackages = ["calc"]\npackage-dir = { calc = "source" }\n'
)
MAIN = 'def main():\n    print("fine")\n'
NEEDS_WHEEL = 'dependencies = ["extra"]\n[tool.uv.sources]\nextra = { path = "extra-1-py3-none-any.whl" }\n'


@pytest.fixture(autouse=True)
def offline(home, monkeypatch):
    for name in ("UV_OFFLINE", "PIP_NO_INDEX", "npm_config_offline", "CARGO_NET_OFFLINE"):
        monkeypatch.setenv(name, "true")
    (home / ".cache/uv").mkdir(parents=True)


def on_path(monkeypatch, program):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{require(program).parent}")


def python_project(root, style, virtualenv=".venv"):
    """Gives the file that the editable install loads."""
    code = "src/calc/__init__.py" if style == "pth" else "source/__init__.py"
    manifest = UV_PROJECT if style == "pth" else FINDER_PROJECT
    make_repo(root, {"pyproject.toml": manifest, code: MAIN, ".gitignore": "*.egg-info\n__pycache__\n"})
    shell(root, f"uv venv -q '{virtualenv}'")
    install = f"uv pip install -q --python '{virtualenv}' -e ."
    if style == "pth":
        shell(root, install)
    else:
        shell(root, f"{install} --no-build-isolation", PYTHONPATH=sysconfig.get_path("purelib"))
        assert list((root / virtualenv).glob("lib/*/site-packages/__editable__*finder.py"))
    return code


def write_wheel(root):
    with zipfile.ZipFile(root / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "print('extra')\n")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        wheel.writestr(
            "extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("extra-1.dist-info/RECORD", "")


def assert_loads_the_trial(root, canary, commands):
    base, changed, before = tree_now(root), tree_with(root, canary), stamps(root)
    with trial_of(root, changed) as trial:
        for command in commands:
            for confined in (True, False):
                assert "gccanary" in check(trial, command, confined)["output"], (command, confined)
        trial.switch(base)
        for command in commands:
            assert output(trial, command).endswith("fine")
    assert stamps(root) == before


@pytest.mark.parametrize("style", ["pth", "finder"])
@pytest.mark.parametrize("where", ["inside", "active elsewhere", "linked"])
def test_an_editable_install_loads_the_trial(home, monkeypatch, style, where):
    root = home / "calc"
    virtualenv = root / ".venv" if where == "inside" else home / "envs/calc"
    code = python_project(root, style, virtualenv)
    if where == "linked":
        write(root, {".git/info/exclude": ".venv\n"})
        (root / ".venv").symlink_to(virtualenv)
    else:
        monkeypatch.setenv("VIRTUAL_ENV", str(virtualenv))
        monkeypatch.setenv("PATH", f"{virtualenv}/bin:{os.environ['PATH']}")
    before = stamps(virtualenv)
    # Setting PYTHONPATH shows that the copy is right without the help of `sitecustomize`.
    assert_loads_the_trial(root, {code: PYTHON_CANARY}, ["PYTHONPATH= ${VIRTUAL_ENV:-.venv}/bin/calc"])
    assert stamps(virtualenv) == before


@pytest.mark.parametrize("style", ["pth", "finder"])
def test_a_python_that_was_not_copied_loads_the_trial_and_keeps_its_own_sitecustomize(home, style):
    root, virtualenv = home / "my calc", home / "envs/calc"
    code = python_project(root, style, virtualenv)
    write(home, {"site/sitecustomize.py": "print('customized')\n"})
    assert_loads_the_trial(root, {code: PYTHON_CANARY}, [f"{virtualenv}/bin/calc"])
    with trial_of(root, tree_with(root, {code: None})) as trial:
        result = check(trial, f'PYTHONPATH="$PYTHONPATH:{home}/site" {virtualenv}/bin/calc', confined=False)
    assert result["outcome"] != "passed"
    assert result["output"].startswith("customized")


def test_a_standard_virtualenv_works_from_a_path_with_a_space_and_keeps_its_bytecode(home, monkeypatch):
    root = make_repo(home / "calc", {"calc.py": MAIN, ".gitignore": ".venv\n"})
    shell(root, "python3 -m venv --without-pip .venv")
    [site] = root.glob(".venv/lib/*/site-packages")
    script = f"#!{root}/.venv/bin/python\nimport calc, library\ncalc.main()\n"
    write(root, {site / "calc.pth": f"{root}\n", site / "library.py": "", ".venv/bin/calc": script})
    shell(root, "chmod +x .venv/bin/calc; .venv/bin/python -c 'import library'")
    monkeypatch.setenv("HOME", str(home / "a home"))
    assert_loads_the_trial(root, {"calc.py": PYTHON_CANARY}, ["calc", ". .venv/bin/activate; calc"])
    with trial_of(root) as trial:
        assert output(trial, "python -v -c 'import library' 2>&1 | grep -c 'library.*pyc matches'") == "1"


def test_uv_runs_installs_a_changed_lock_once_and_updates_a_stale_one(home):
    root = home / "my calc"
    code = python_project(root, "pth")
    write_wheel(root)
    shell(root, "uv sync -q")
    commit(root, {})
    assert_loads_the_trial(root, {code: PYTHON_CANARY}, ["uv run -q calc"])
    environment, base = capture(root, store()), tree_now(root)
    write(root, {"pyproject.toml": UV_PROJECT + NEEDS_WHEEL})
    stale = tree_now(root)
    shell(root, "uv lock -q")
    with trial_of(root, stale, environment) as trial:
        assert trial.relock(stale, ["pyproject.toml"]) == ({"uv.lock": (root / "uv.lock").read_bytes()}, [])
        trial.switch(tree_now(root))
        assert output(trial, "python -m extra; calc") == "extra\nfine"
        trial.switch(base)
        assert check(trial, "python -m extra")["outcome"] != "passed"
        # With the wheel gone, only what was kept from the first install can provide it, in any slot.
        with trial_of(
            root, tree_with(root, {"extra-1-py3-none-any.whl": None, code: PYTHON_CANARY}), environment
        ) as other:
            assert output(other, "python -m extra") == "extra"
            assert "gccanary" in check(other, "calc")["output"]


def test_requirements_are_installed_only_if_the_python_in_use_lacks_them(repo):
    write_wheel(repo)
    with trial_of(repo, tree_with(repo, {"requirements.txt": "./extra-1-py3-none-any.whl\n"})) as trial:
        assert output(trial, f"python -c 'import extra, pytest'; {sys.executable} -m extra") == "extra\nextra"
        trial.switch(tree_with(repo, {"requirements.txt": "pytest\n"}))
        assert (trial.install_failure, (trial.root / ".venv").exists()) == (None, False)


def test_with_no_lock_file_a_new_dependency_is_installed(home):
    root = home / "calc"
    python_project(root, "pth")
    write_wheel(root)
    with trial_of(root, tree_with(root, {"pyproject.toml": UV_PROJECT + NEEDS_WHEEL})) as trial:
        assert output(trial, "python -m extra; calc") == "extra\nfine"
        trial.switch(tree_with(root, {"pyproject.toml": "not = [toml"}))
        assert trial.install_failure["outcome"] != "passed"


def node_workspace(root, manager):
    version = "workspace:*" if manager == "pnpm" else "*"
    library = {"name": "lib", "version": "1.0.0", "bin": {"lib": "index.js"}}
    app = {"name": "app", "dependencies": {"lib": version}, "scripts": {"test": "lib"}}
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"name": "top", "workspaces": ["packages/*"]}),
        "pnpm-workspace.yaml": "packages: [packages/*]\n",
        "packages/lib/package.json": json.dumps(library),
        "packages/lib/index.js": '#!/usr/bin/env node\nconsole.log("fine")\n',
        "packages/app/package.json": json.dumps(app),
    }
    make_repo(root, files)
    shell(root, f"{manager} install")
    commit(root, {})
    return root


def depend_on_tarball(root):
    write(root.parent, {"package/package.json": '{"name": "ms", "version": "1.0.0"}', "package/index.js": ""})
    with tarfile.open(root / "ms.tgz", "w:gz") as tarball:
        tarball.add(root.parent / "package", "package")
    manifest = json.loads((root / "package.json").read_text()) | {"dependencies": {"ms": "file:ms.tgz"}}
    write(root, {"package.json": json.dumps(manifest)})


@pytest.mark.parametrize(
    ("manager", "lock_only"), [("npm", "--package-lock-only"), ("pnpm", "--lockfile-only")]
)
def test_a_node_workspace_loads_the_trial_and_follows_its_lock(home, monkeypatch, manager, lock_only):
    on_path(monkeypatch, manager)
    root = node_workspace(home / "my app", manager)
    canary = {"packages/lib/index.js": f"#!/usr/bin/env node\n{NODE_CANARY}"}
    assert_loads_the_trial(
        root,
        canary,
        ["cd packages/app; PATH=node_modules/.bin:$PATH lib", "cd packages/app; node -r lib -e 0"],
    )
    environment = capture(root, store())
    depend_on_tarball(root)
    with trial_of(root, environment=environment) as trial:
        shell(root, f"{manager} install {lock_only}")
        trial.switch(tree_now(root))
        assert output(trial, f"node -r ms -e 0 && cd packages/app && {manager} --silent test") == "fine"
    assert not (root / "node_modules/ms").exists()


def test_a_failed_install_is_reported_but_not_of_a_fixture(repo):
    with trial_of(repo, tree_with(repo, {"package.json": "{}", "pnpm-lock.yaml": ""})) as trial:
        assert trial.install_failure["outcome"] == "missing"
        trial.switch(
            tree_with(repo, {"tests/fixture/package.json": "{}", "tests/fixture/pnpm-lock.yaml": ""})
        )
        assert trial.install_failure is None


def test_cargo_stays_warm_and_right_and_leaves_the_users_build_alone(home, monkeypatch):
    on_path(monkeypatch, "cargo")
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(home / "target"))
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    main = 'fn main() { println!("%s") }\n'
    root = make_repo(home / "calc", {"Cargo.toml": manifest, "src/main.rs": main % "old"})
    shell(root, "cargo build -q")
    old, new, before = tree_now(root), tree_with(root, {"src/main.rs": main % "new"}), stamps(home / "target")
    with trial_of(root, new) as trial:
        assert output(trial, "cargo run -q") == "new"
        trial.switch(old)
        assert output(trial, "cargo run -q") == "old"
    with trial_of(root, old) as trial:
        assert "Compiling" not in output(trial, "cargo build")
    assert stamps(home / "target") == before


def new_worktree(root, start="HEAD"):
    worktree = root.with_name("task")
    git(root, "worktree", "add", "-q", str(worktree), start)
    return worktree


def test_an_equipped_work_tree_and_its_trial_load_their_own_code(home):
    root = home / "calc"
    code = python_project(root, "pth")
    worktree, before = new_worktree(root), stamps(root / ".venv")
    equip(worktree, root)
    assert git(worktree, "status", "--short") == ""
    write(worktree, {code: MAIN.replace("fine", "own, fine")})
    assert shell(worktree, ".venv/bin/calc") == "own, fine"
    assert_loads_the_trial(worktree, {code: PYTHON_CANARY}, ["PYTHONPATH= calc"])
    assert stamps(root / ".venv") == before


def test_a_work_tree_with_no_environment_does_not_load_the_main_trees_active_virtualenv(home, monkeypatch):
    root = home / "calc"
    code = python_project(root, "pth")
    monkeypatch.setenv("VIRTUAL_ENV", f"{root}/.venv")
    monkeypatch.setenv("PATH", f"{root}/.venv/bin:{os.environ['PATH']}")
    assert_loads_the_trial(new_worktree(root), {code: PYTHON_CANARY}, ["PYTHONPATH= calc"])


@pytest.mark.parametrize("can_install", [True, False])
def test_a_work_tree_that_starts_from_a_newer_lock_gets_its_packages(home, monkeypatch, can_install):
    root = node_workspace(home / "app", "npm")
    worktree = new_worktree(root)
    depend_on_tarball(worktree)
    shell(worktree, "npm install --package-lock-only")
    commit(worktree, {})
    with monkeypatch.context() as patch:
        if not can_install:
            write(home, {"bin/npm": "#!/bin/sh\nexit 1\n"})
            (home / "bin/npm").chmod(0o755)
            patch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
        equip(worktree, root)
    assert (worktree / "node_modules/ms").exists() == can_install
    with trial_of(worktree) as trial:
        assert output(trial, "node -r ms -r lib -e 0") == "fine"


def test_equipping_honours_worktreeinclude_and_adds_nothing_to_a_commit(repo, monkeypatch):
    monkeypatch.setattr("graphcycle.workspace.trial.survey.LARGEST_FILE", 100)
    commit(
        repo,
        {".gitignore": "*.log\ndata/\nlocal.py\n", ".worktreeinclude": "kept.log\n/data/copied\nnotes\n"},
    )
    worktree = new_worktree(repo)
    given = {"kept.log": "1", "data/copied": "2" * 200, ".env": "KEY=1\n", "local.py": "source"}
    write(repo, given | {"data/large": "3" * 200, "other.log": "", "notes": "", "csv/.keep": ""})
    write(repo, {".gitignore": "*.log\ndata/\nlocal.py\ncsv/\n"})
    write(worktree, {"local.py": "own"})
    before, tree = contents(worktree), tree_now(worktree)
    equip(worktree, repo)
    assert contents(worktree) == given | before | {"data/large": f"{repo}/data/large"}
    assert tree_now(worktree) == tree
    with trial_of(worktree) as trial:
        assert output(trial, "wc -c <data/large") == "200"
    shutil.rmtree(worktree / "data")
    equip(worktree, repo)
    assert not (worktree / "data").exists()
