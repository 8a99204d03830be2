"""What the tests of the trial tree share."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from graphcycle.workspace.checks import run_check
from graphcycle.workspace.git import Repo
from graphcycle.workspace.trial import capture, checkout
from graphcycle.workspace.versions.snapshot import snapshot
from tests.support.repos import write

PYTHON_CANARY = 'raise SystemError("gc" + "canary")\n'
NODE_CANARY = 'throw new Error("gc" + "canary")\n'


def store():
    return Path.home() / ".cache/trials"


def tree_now(root):
    return snapshot(Repo(root)).tree


def tree_with(root, files):
    """The tree that these changes would give. The work tree is put back as it was."""
    before = {name: (root / name).read_bytes() if (root / name).exists() else None for name in files}
    write(root, files)
    tree = tree_now(root)
    write(root, before)
    return tree


@contextmanager
def trial_of(root, tree=None, environment=None, **options):
    with checkout(
        root, store(), environment or capture(root, store()), tree or tree_now(root), **options
    ) as trial:
        yield trial


def check(trial, command, confined=True):
    places = {"hidden": trial.hidden, "readable": trial.readable, "variables": trial.variables}
    return run_check(command, trial.root, timeout=120, confined=confined, **places)


def output(trial, command, confined=True):
    result = check(trial, command, confined)
    assert result["outcome"] == "passed", result["output"]
    return result["output"].strip()


def shell(root, command, **variables):
    done = subprocess.run(
        command, shell=True, cwd=root, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def contents(root):
    """Each file's text, or a link's target, outside git's folders."""
    paths = (path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts)
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else path.read_text()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def stamps(root):
    """Differs after any write to the user's files, index or refs."""
    paths = (path for path in root.rglob("*") if not path.is_relative_to(root / ".git/objects"))
    paths = (path for path in paths if path.name != "graphcycle-installed.json")
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ino) for path in paths if not path.is_dir()}
