"""The real launcher and installers, on a tiny product that pins one local wheel."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest

from graphcycle.workspace.checks import run_check
from tests.support.mcp import DEADLINE, LEGACY, MODERN, Client
from tests.support.processes import eventually
from tests.support.programs import CHECKOUT, VENV_BIN, require
from tests.support.repos import write

PRODUCT = """
import json, os, sys, importlib.metadata, pinned, graphcycle
version = importlib.metadata.version("graphcycle")
print(json.dumps({"code": graphcycle.CODE, "pin": pinned.VERSION, "version": version, "args": sys.argv[1:],
    "pid": os.getpid(), "cwd": os.getcwd(), "python": sys.executable, "input": sys.stdin.read()}))
"""


@pytest.fixture
def plugin(home):
    root = home / "a plugin's folder"
    shutil.copytree(CHECKOUT / "plugin", root / "plugin")
    files = {"src/graphcycle/__init__.py": "CODE = 1", "src/graphcycle/__main__.py": PRODUCT}
    write(
        root, {**files, "pyproject.toml": '[project]\nversion = "7"', "plugin/requirements.txt": "pinned==1"}
    )
    for version in (1, 2):
        with zipfile.ZipFile(home / f"pinned-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("pinned.py", f"VERSION = {version}")
            about = f"pinned-{version}.dist-info"
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: pinned\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
    os.environ |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(home), "XDG_DATA_HOME": str(home / "my data")}
    os.environ["PATH"] = f"{home}/bin:{os.environ['PATH']}"
    uv(home)
    return root


def uv(home, first=""):
    """The real uv, offline, noting each install and running `first` before it."""
    script = f'echo $$ >> ~/installs\n{first}\nexec "{require("uv")}" "$@" --no-index --find-links ~'
    write(home, {"bin/uv": f'#!/bin/sh\n[ "$1" = pip ] || exit 1\n{script}\n'})
    (home / "bin/uv").chmod(0o755)


def installs(home):
    return (
        [int(pid) for pid in (home / "installs").read_text().split()] if (home / "installs").exists() else []
    )


def only_these_programs(home, **more):
    (home / "few").mkdir()
    for name, path in ({n: shutil.which(n) for n in ("dirname", "find", "cksum", "sort")} | more).items():
        (home / "few" / name).symlink_to(path)
    os.environ["PATH"] = str(home / "few")


def start(plugin, *args, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([plugin / "plugin/launch", *args], text=True, process_group=0, **pipes, **options)


def finish(process, status=0):
    out, err = process.communicate("from the host", DEADLINE)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return json.loads(out) if status == 0 else err


def test_it_builds_once_then_becomes_the_product_and_imports_nothing_of_the_project(plugin, home, repo):
    planted = "raise SystemExit('planted')"
    write(
        repo, dict.fromkeys(("graphcycle/__init__.py", "pinned.py", "venv.py", "sitecustomize.py"), planted)
    )
    write(repo, {"uv.toml": "not toml"})
    os.environ["PYTHONPATH"] = str(repo)
    before = sorted(plugin.rglob("*"))
    for _ in range(2):
        process = start(plugin, "run", "two words", "", cwd=repo)
        seen = finish(process)
        assert (seen["args"], seen["input"]) == (["run", "two words", ""], "from the host")
        assert (seen["pid"], seen["cwd"], seen["version"]) == (process.pid, str(repo), "7")
    assert len(installs(home)) == 1
    assert sorted(plugin.rglob("*")) == before
    assert not (home / ".cache").exists()
    assert (home / "my data/graphcycle/plugin/latest/libraries/pinned.py").exists()


def test_an_update_runs_new_code_and_pins_while_an_old_driver_keeps_its_own(plugin, home):
    old = finish(start(plugin))
    write(plugin, {"src/graphcycle/__init__.py": "CODE = 2"})
    assert finish(start(plugin))["code"] == 2
    assert len(installs(home)) == 1
    write(plugin, {"plugin/requirements.txt": "pinned==2"})
    assert finish(start(plugin))["pin"] == 2
    shutil.rmtree(plugin)
    again = json.loads(subprocess.check_output([old["python"], "-I", "-m", "graphcycle"], input=b""))
    assert (again["code"], again["pin"]) == (1, 1)


def test_a_lost_interpreter_is_replaced_and_long_unused_environments_go(plugin, home):
    store = home / "my data/graphcycle/plugin"
    os.unlink(finish(start(plugin))["python"])
    assert finish(start(plugin))["pin"] == 1
    os.utime(store / "latest/ready", (0, 0))
    write(plugin, {"plugin/requirements.txt": "pinned==2"})
    assert finish(start(plugin))["pin"] == 2
    assert len(list(store.glob("code-*"))) == len(list(store.glob("libraries-*"))) == 1


def test_sessions_that_start_at_once_share_a_build_that_outlives_an_impatient_host(plugin, home):
    uv(home, "until [ -e ~/go ]; do sleep 0.05; done")
    impatient = start(plugin)
    eventually(lambda: installs(home))
    others = [start(plugin), start(plugin)]
    for other in others:
        assert "preparing" in other.stderr.readline()
    os.killpg(impatient.pid, signal.SIGKILL)
    finish(impatient, -signal.SIGKILL)
    (home / "go").touch()
    assert [finish(other)["pin"] for other in others] == [1, 1]
    assert len(installs(home)) == 1


def test_a_killed_build_is_done_again(plugin, home):
    uv(home, "echo 'half written(' > \"$(echo libraries-*)/pinned.py\"; touch ~/begun; exec sleep 600")
    process = start(plugin)
    eventually((home / "begun").exists)
    os.killpg(psutil.Process(installs(home)[0]).ppid(), signal.SIGKILL)
    assert "The next start tries again" in finish(process, 2)
    uv(home)
    assert finish(start(plugin))["pin"] == 1


def test_without_uv_it_uses_pip_and_passes_over_a_python_that_will_not_do(plugin, home):
    only_these_programs(home, python3=shutil.which("false"), python=os.path.realpath(sys.executable))
    assert finish(start(plugin))["pin"] == 1
    assert installs(home) == []


def test_an_old_python_with_uv_beside_it_will_do(plugin, home):
    """No Python can be fetched in a test, so uv is only shown one that PATH lacks."""
    new = os.path.dirname(os.path.realpath(sys.executable))
    own = "export UV_NO_INDEX=1 UV_FIND_LINKS=~ UV_OFFLINE=1 UV_NO_CACHE=1"
    write(home, {"bin/uv": f'#!/bin/sh\n{own}\nPATH="{new}" exec "{require("uv")}" "$@"\n'})
    only_these_programs(home, python3=shutil.which("false"), uv=home / "bin/uv")
    assert finish(start(plugin))["pin"] == 1


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
def test_a_host_connects_during_the_build_and_its_first_call_waits(plugin, home, repo, protocol):
    python = repr(sys.executable)
    real = f"import os, sys; os.execv({python}, [{python}, '-m', 'graphcycle', *sys.argv[1:]])"
    write(plugin, {"src/graphcycle/__main__.py": real})
    uv(home, "until [ -e ~/go ]; do sleep 0.05; done")
    with Client(repo, "codex", protocol=protocol, argv=[plugin / "plugin/launch", "serve"]) as host:
        listed, first = host.tools(), host.start("run_status", run="R9")
        eventually(lambda: installs(home))
        assert not first.done()
        (home / "go").touch()
        assert "R9" in first.refusal()
        assert host.tools() == listed and host.strays.empty()


def test_a_failed_build_is_the_answer_to_the_first_call(plugin, home, repo):
    write(plugin, {"plugin/requirements.txt": "pinned==9"})
    uv(home, "until [ -e ~/go ]; do sleep 0.05; done")
    with Client(repo, "codex", argv=[plugin / "plugin/launch", "serve"]) as host:
        first = host.start("run_status")
        (home / "go").touch()
        assert "The next start tries again" in first.future.result(DEADLINE)["error"]["message"]


def test_native_windows_is_pointed_to_wsl(plugin):
    os.environ["OS"] = "Windows_NT"
    assert "WSL" in finish(start(plugin), 2)


def test_no_python_or_no_place_to_build_is_named(plugin, home):
    write(home, {"my data": "a file"})
    assert "XDG_DATA_HOME" in finish(start(plugin), 2)
    only_these_programs(home)
    assert "no Python 3.11 or newer" in finish(start(plugin), 2)


def test_graphcycle_python_skips_the_build(plugin, home, repo):
    write(repo, {"graphcycle/__init__.py": "raise SystemExit('planted')"})
    os.environ |= {"GRAPHCYCLE_PYTHON": str(VENV_BIN / "python"), "PYTHONPATH": str(repo)}
    assert "version" in start(plugin, "--version", cwd=repo).communicate(timeout=DEADLINE)[0]
    assert not (home / "my data").exists()
    os.environ["GRAPHCYCLE_PYTHON"] = str(home / "missing")
    assert "Fix or unset it" in finish(start(plugin), 2)


def test_a_confined_check_can_run_the_environment_but_not_change_it(plugin, home, repo):
    del os.environ["XDG_DATA_HOME"]
    require("bwrap" if sys.platform == "linux" else "sandbox-exec")
    python = finish(start(plugin))["python"]
    library = home / ".local/share/graphcycle/plugin/latest/libraries/pinned.py"
    command = f"'{python}' -c 'import pinned' && touch ran && echo planted > '{library}'"
    assert run_check(command, repo, timeout=DEADLINE, confined=True, hidden=())["outcome"] != "passed"
    assert (repo / "ran").exists()
    assert library.read_text() == "VERSION = 1"
