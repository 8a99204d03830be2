"""graphcycle as users get it: outside the checkout, with no account and no sandbox."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.plugin import PACKAGE_ACCESS, clean_copy, install
from tests.support.programs import TOOLS, require
from tests.support.repos import commit, git, graphcycle
from tests.support.script import mcp


def uv(*args):
    environment = os.environ | PACKAGE_ACCESS | {"UV_CACHE_DIR": str(TOOLS / "uv")}
    done = subprocess.run([require("uv"), *map(str, args)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_once_installed(home, origin):
    source, venv, programs = clean_copy(home / "source"), home / "my venv", home / "bin"
    if origin == "wheel":
        uv("build", "--wheel", "--python", sys.executable, "--out-dir", home / "dist", source)
        (wanted,) = (home / "dist").glob("*.whl")
    else:
        git(source, "init", "-q")
        commit(source, {})
        wanted = f"git+{source.as_uri()}"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv / "bin/python", "-c", source / "plugin/requirements.txt", wanted)
    source.rename(home / "gone")

    programs.mkdir()
    (programs / "git").symlink_to(require("git"))
    bare = {"HOME": str(home / "empty"), "PATH": str(programs)}
    done = subprocess.run(
        [venv / "bin/graphcycle", "demo", "--json"], cwd="/", env=bare, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "scripted" in done.stderr
    found = json.loads(done.stdout)["findings"]
    assert [finding["status"] for finding in found] == ["resolved", "withdrawn", "resolved"]
    assert found[2]["title"].startswith("An old test fails")


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_plugin_installs_from_a_git_url(hosts, home, repo, host):
    source, url = clean_copy(home / "source"), "https://git.example.invalid/graphcycle.git"
    git(source, "init", "-q")
    commit(source, {})
    git(home, "config", "--global", f"url.{source.as_uri()}.insteadOf", url)
    install(hosts, host, source=url)
    source.rename(home / "gone")
    hosts[host].script(mcp("team_join", {"name": "installed"}))
    hosts.session(host, {"claude": "/graph:team", "codex": "$graph:team"}[host], repo)
    assert "installed" in graphcycle(repo, "team").stdout
