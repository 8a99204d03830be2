import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace import sandbox
from graphcycle.workspace.checks import run_check, run_fetch
from tests.support.processes import eventually
from tests.support.programs import NODE_MODULES, REAL_HOME, require
from tests.support.repos import commit, git, make_repo, write

PLANTED = """
import json, os, sys

def attempt(action, path):
    try:
        if action == "read":
            return "secret" in open(path).read()
        if action == "move":
            return os.rename(path, path + "-moved") is None
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "a").write("planted") > 0
    except OSError:
        return False

print(json.dumps([f"{action} {path}" for action, path in json.loads(sys.argv[1]) if attempt(action, path)]))
"""


@pytest.fixture(scope="session")
def paths(system_path, tmp_path_factory):
    """For each sandbox, a PATH on which it is the only one."""
    folder = tmp_path_factory.mktemp("no-sandbox")
    venv, programs = system_path.split(":")
    for name in set(os.listdir(programs)) - {"bwrap", "sandbox-exec"}:
        (folder / name).symlink_to(f"{programs}/{name}")
    return {"bwrap": system_path, "codex": f"{venv}:{folder}"}


@pytest.fixture(params=["bwrap", "codex"])
def each_sandbox(request, paths, monkeypatch):
    monkeypatch.setenv("PATH", paths[request.param])
    program = require(request.param)
    if request.param == "codex":
        monkeypatch.setenv("PATH", f"{paths['codex']}:{program.parent}")
    assert sandbox.available() == request.param


def confined(command, root, hidden=()):
    return run_check(command, root, timeout=120, confined=True, hidden=hidden)


def succeeds(root, hidden=(), **attempts):
    """The attempts that a planted program gets away with."""
    (root / "planted.py").write_text(PLANTED)
    pairs = [(action, str(path)) for action, paths in attempts.items() for path in paths]
    result = confined(f"python planted.py '{json.dumps(pairs)}'", root, hidden)
    assert result["outcome"] == "passed", result["output"]
    return json.loads(result["output"])


@pytest.mark.parametrize("under_tmp", [False, True])
def test_planted_code_writes_only_to_the_tree_temp_and_its_own_cache_and_reads_no_login(
    each_sandbox, home, tmp_path, monkeypatch, under_tmp
):
    if under_tmp:
        home = shutil.copytree(home, tmp_path / "users/me")
        monkeypatch.setenv("HOME", str(home))
    root = make_repo(home / 'my "project" é', {"a.txt": "a"})
    logins = [
        ".claude/.credentials.json",
        ".claude.json",
        ".codex/auth.json",
        ".config/gh/hosts.yml",
        ".netrc",
    ]
    logins += [".ssh/id_ed25519", ".aws/credentials", ".git-credentials", "state/key", ".cache/uv/kept/key"]
    write(home, dict.fromkeys(logins, "secret") | {".npmrc": "//x/:_authToken=secret", "notes": "no secret"})
    write(home, {".cargo/bin/tool": "", ".cache/uv/bin/tool": "", ".cache/shell/start.zsh": ""})
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home}/.cache/uv/bin")
    writable = [root / "new/file", tmp_path / "file", home / ".cache/graphcycle-checks/tool/file"]
    guarded = [
        ".cache/uv/file",
        ".npm/file",
        ".cache/graphcycle-fetched/file",
        ".bashrc",
        ".cargo/bin/tool",
        ".cargo/config.toml",
        ".cache/uv/bin/tool",
        ".cache/shell/start.zsh",
    ]
    guarded += [
        ".cache/graphcycle-checks/shell/start.zsh",
        "state/config.toml",
        ".cache/uv/later/config.toml",
    ]

    assert succeeds(
        root,
        [home / "state", home / ".cache/uv/kept", home / ".cache/uv/later"],
        write=[*writable, *(home / name for name in guarded), root / ".git/hooks/pre-commit"],
        read=[home / name for name in (*logins, ".npmrc", "notes")],
        move=[root / ".git", home / ".cache/uv/kept", tmp_path / "users"],
    ) == [*(f"write {path}" for path in writable), f"read {home / 'notes'}"]


def test_git_data_of_a_linked_worktree_and_its_submodules_is_read_only(each_sandbox, tmp_path):
    library = make_repo(tmp_path / "library", {"a.txt": "a"})
    main = make_repo(tmp_path / "main", {"a.txt": "a"})
    git(main, "worktree", "add", "-q", root := tmp_path / "linked")
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "deps/the library")
    inner = root / "deps/the library"
    targets = [root / ".git", main / ".git/config", main / "a.txt", inner / ".git", inner / "a.txt"]
    assert succeeds(root, write=targets, move=[root / ".git", root / "deps"]) == [f"write {inner / 'a.txt'}"]
    assert confined("git status --short && git log -1", root)["outcome"] == "passed"


@pytest.mark.parametrize("others", [0, 400])
def test_a_login_that_is_replaced_during_a_check_stays_hidden(repo, home, others):
    require("bwrap")
    write(home, {".claude.json": "old secret", "my/notes": "notes"} | {f"{n}.pdf": "" for n in range(others)})
    (home / ".link").symlink_to("my/notes")
    command = "touch started; until [ -e replaced ]; do sleep 0.02; done; cat ~/.claude.json ~/.link"
    with ThreadPoolExecutor() as pool:
        check = pool.submit(confined, command, repo)
        eventually((repo / "started").exists)
        write(home, {"draft": "new secret"})
        (home / "draft").replace(home / ".claude.json")
        (repo / "replaced").touch()
    assert check.result()["output"] == "notes"


def test_a_work_tree_inside_a_hidden_folder_works(each_sandbox, home):
    root = make_repo(home / ".codex/worktrees/one", {"a.txt": "a"})
    write(home, {".codex/auth.json": "secret"})
    attempts = {"write": [root / "a.txt", root / ".git/config"], "read": [home / ".codex/auth.json"]}
    assert succeeds(root, **attempts) == [f"write {root / 'a.txt'}"]


def test_a_check_cannot_read_the_environment_of_whatever_started_it(each_sandbox, repo):
    assert confined(f"cat /proc/{os.getpid()}/environ", repo)["outcome"] != "passed"


def test_a_check_that_times_out_leaves_nothing_behind(each_sandbox, home):
    for seconds in (0.7, 5, 60):  # A loaded machine may need longer to start it.
        root = make_repo(home / f"after {seconds}", {"README.md": ""})
        result = run_check("echo started; sleep 600", root, timeout=seconds, confined=True, hidden=[])
        if "started" in result["output"]:
            break
    assert (result["outcome"], result["output"].split()[0]) == ("timeout", "started")
    assert sorted(os.listdir(root)) == [".git", "README.md"]


def test_a_link_planted_in_place_of_a_cache_opens_nothing(each_sandbox, repo, home, tmp_path, monkeypatch):
    write(home, {"work/notes": ""})
    (tmp_path / "cache").symlink_to(home / "work")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    assert succeeds(repo, write=[home / "work/notes"]) == []


def test_a_refusal_is_denied_but_a_failure_that_speaks_of_one_is_not(each_sandbox, repo, home):
    write(home, {"state/key": "secret"})
    commands = {
        "python -c \"import os; open(os.environ['HOME'] + '/x', 'w')\"": "denied",
        "git commit --allow-empty -m x": "denied",
        "cat ~/state/key": "denied",
        "echo 'Permission denied: Read-only file system'; cat ./absent": "failed",
        "echo \"E   assert 'Read-only file system: $HOME/x' in log\"; exit 1": "failed",
    }
    assert {command: confined(command, repo, [home / "state"])["outcome"] for command in commands} == commands


def test_pytest_under_uv_works(each_sandbox, repo, home):
    require("uv")
    project = '[project]\nname = "example"\nversion = "1"\nrequires-python = ">=3.9"\n'
    serves = (
        "import socket\n\ndef test_serves(tmp_path):\n    socket.create_server(('127.0.0.1', 0)).close()\n"
    )
    commit(repo, {"pyproject.toml": project, "test_it.py": serves})
    write(home, {".netrc": "machine example.invalid login me password secret\n"})
    result = confined(f"uv run --offline --python {sys.executable} pytest -q", repo)
    assert (result["outcome"], "1 passed" in result["output"]) == ("passed", True), result["output"]
    assert git(repo, "status", "--porcelain") == ""


def test_npm_test_works(each_sandbox, repo, home):
    require("npm")
    commit(
        repo,
        {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": "require('node:test')('a')"},
    )
    write(home, {".npmrc": "//example.invalid/:_authToken=secret\n"})
    result = confined("npm test", repo)
    assert (result["outcome"], "pass 1" in result["output"]) == ("passed", True), result["output"]


def test_cargo_test_works_and_fetches_into_a_cache_that_was_not_there(each_sandbox, repo, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{require('cargo').parent}")
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    manifest = '[package]\nname = "example"\nversion = "0.1.0"\n'
    library = make_repo(
        home / ".cargo/library", {"Cargo.toml": manifest.replace("example", "library"), "src/lib.rs": ""}
    )
    manifest += f'[dependencies]\nlibrary = {{ git = "{library.as_uri()}" }}\n'
    commit(repo, {"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn works() {}\n", ".gitignore": "target\n"})
    write(home, {".cargo/credentials.toml": '[registry]\ntoken = "secret"\n'})
    assert run_fetch("cargo fetch", repo, timeout=120, confined=True, hidden=[])["outcome"] == "passed"
    result = confined("cargo test --lib", repo)
    assert (result["outcome"], "1 passed" in result["output"]) == ("passed", True), result["output"]
    assert git(repo, "status", "--porcelain") == ""


def test_codex_from_its_own_installer_lends_its_bubblewrap(paths, repo, home, monkeypatch):
    require("codex")
    [package] = NODE_MODULES.glob("@openai/codex-linux-*/vendor/*")
    release = shutil.copytree(package, home / ".codex/packages/standalone/current", copy_function=os.link)
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/codex").symlink_to(release / "bin/codex")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{paths['codex']}")
    assert (sandbox.available(), sandbox.problem(repo)) == ("codex", None)
    assert confined("test ! -e ~/.codex/packages", repo)["outcome"] == "passed"


def test_a_container_that_masks_part_of_proc_still_confines(repo):
    container = [
        require("bwrap"),
        "--unshare-user",
        "--dev-bind",
        "/",
        "/",
        "--ro-bind",
        "/dev/null",
        "/proc/uptime",
    ]
    code = """
import os, pathlib
from graphcycle.workspace.checks import run_check
command = f"! cat /proc/{os.getpid()}/environ && ! touch ~/new && test -c /proc/uptime"
assert run_check(command, pathlib.Path(), timeout=120, confined=True, hidden=[])["outcome"] == "passed"
"""
    subprocess.run([*container, sys.executable, "-c", code], cwd=repo, check=True)


def test_maven_keeps_its_mirror_and_loses_its_login(repo, home):
    require("bwrap")
    mirror = "<mirrors><mirror><id>company</id></mirror></mirrors>"
    login = "<!-- password -->\n<servers>\n<server><password>secret</password></server>\n</servers>"
    for rest, kept in {mirror: f"<settings>{mirror}</settings>", "<token>x</token>": "<settings/>"}.items():
        write(home, {".m2/settings.xml": f"<settings>{login}{rest}</settings>"})
        assert confined("tr -d '\\n' <~/.m2/settings.xml", repo)["output"] == kept


def test_a_program_that_confines_nothing_is_no_sandbox(paths, repo, home, monkeypatch):
    write(home, {"bin/bwrap": '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nshift\nexec "$@"\n'})
    (home / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{paths['codex']}")
    assert sandbox.available() is None
    with pytest.raises(Refused, match="No sandbox works"):
        confined("touch ran", repo)
    assert not (repo / "ran").exists()


def test_a_sandbox_planted_in_the_project_is_never_started(repo, home, monkeypatch):
    require("bwrap")
    write(repo, {".venv/bin/bwrap": f"#!/bin/sh\ntouch {home}/escaped\n"})
    (repo / ".venv/bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo}/.venv/bin:{os.environ['PATH']}")
    monkeypatch.chdir(repo)
    assert sandbox.available() == "bwrap"
    assert confined("true", repo)["outcome"] == "passed"
    assert not (home / "escaped").exists()
