"""One whole cycle with the real Claude Code and Codex, on machines unlike the one that runs the tests."""

import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runs.helpers import options, run
from tests.support import repos
from tests.support.cast import FILES
from tests.support.hosts import asks_for
from tests.support.programs import CHECKOUT, TOOLS, require
from tests.support.repos import graphcycle, graphcycle_json, make_repo, write
from tests.support.script import read_file, reply, shell, write_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the machines are made of Linux's namespaces")
USER = 61_000


@pytest.fixture
def project(home):
    return make_repo(home / "my project", FILES)


@pytest.fixture
def start_under(monkeypatch):
    """Every `graphcycle` of the test is then started through this command."""

    def use(*prefix):
        def invoke(root, args, **options):
            argv = [*map(str, prefix), sys.executable, "-m", "graphcycle", *args]
            return subprocess.run(argv, cwd=root, capture_output=True, text=True, **options)

        monkeypatch.setattr(repos, "invoke", invoke)

    return use


def script_a_cycle(hosts, writer, critic, *edits):
    spec = {"goal": "Raise it", "criteria": [{"text": "It is 1", "check": "grep 1 app.py"}], "scope": []}
    hosts.claude.script(reply(spec), when=asks_for("criteria"))
    wrote = reply({"summary": "Wrote it.", "answers": [], "blocked": None})
    hosts[writer].script(*edits, wrote, when=asks_for("blocked"))
    approved = reply({"verdict": "approved", "summary": "Read it.", "findings": [], "previous": []})
    hosts[critic].script(read_file("app.py"), approved, when=asks_for("verdict"))


def as_a_user_of_zsh(home, zsh):
    """Root becomes a user with no rights, who is let past only the folders above what the test needs."""
    user = os.getuid() or USER
    write(home, {"passwd": f"me:x:{user}:{user}::{home}:{zsh}\n"})
    machine = [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", home / "passwd", "/etc/passwd"]
    if os.getuid():
        return machine
    subprocess.run(["chown", "-R", f"{user}:{user}", home], check=True)
    needed = [CHECKOUT, TOOLS, Path(sys.base_prefix), Path(sys.prefix), *map(Path, os.get_exec_path())]
    needed += [require("node").resolve(), require("git").resolve()]
    above = sorted({folder for path in needed for folder in path.parents})
    closed = [folder for folder in above if not folder.stat().st_mode & stat.S_IXOTH]
    machine += [word for folder in closed for word in ("--tmpfs", folder)]
    machine += [word for folder in above for word in ("--dir", folder)]
    machine += [word for path in needed for word in ("--bind", path, path)]
    return [*machine, require("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]


@pytest.mark.parametrize(("writer", "critic"), [("codex", "claude"), ("claude", "codex")])
def test_an_unprivileged_user_of_zsh_gets_through_a_cycle(hosts, project, home, start_under, writer, critic):
    require("socat")
    zsh = require("zsh")
    os.environ["SHELL"] = str(zsh)
    heredoc = "cat >app.py <<END\nVALUE = 1  # zsh ${ZSH_VERSION:+is there}, root $(($(id -u) == 0))\nEND"
    script_a_cycle(hosts, writer, critic, shell(heredoc))
    start_under(*as_a_user_of_zsh(home, zsh), zsh, "-c", '"$@"', "zsh")
    assert run(project, "--writer", writer, "--critic", critic)["state"] == "done"
    assert (project / "app.py").read_text() == "VALUE = 1  # zsh is there, root 0\n"
    assert graphcycle_json(project, "receipt")["confined"]


def test_with_no_user_namespaces_the_cure_comes_before_any_call(hosts, project, start_under):
    start_under(require("bwrap"), *shlex.split("--unshare-user --disable-userns --dev-bind / /"))
    script_a_cycle(
        hosts,
        "claude",
        "claude",
        read_file(project / "app.py"),
        write_file(project / "app.py", "VALUE = 1\n"),
    )
    checks = graphcycle_json(project, "doctor", status=1)["checks"]
    cures = {
        check["check"]: check["next"]
        for check in checks
        if "user namespaces" in (check["next"] or "").lower()
    }
    assert cures.keys() == {"codex", "sandbox"} and "npm install" not in str(checks)
    assert "user namespaces" in graphcycle(project, "run", "Raise the value", status=2).stderr.lower()

    hosts.uninstall("codex")
    asking = run(project, status=3)
    assert "user namespaces" in asking["questions"][0]["context"].lower() and "unconfined" in options(asking)
    assert hosts.claude.requests == hosts.codex.requests == []
    for answer in ("unconfined", "approve"):
        graphcycle(project, "answer", "R1", answer)
        graphcycle(project, "resume", status=None)
    assert not graphcycle_json(project, "receipt")["confined"]
