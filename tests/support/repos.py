"""Real git repositories and the real command."""

import json
import subprocess
import sys


def git(root, *args):
    done = subprocess.run(["git", *args], cwd=root, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(root, files):
    """Write files given as {path: text or bytes}; None deletes one."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(root, files, message="Change"):
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", message)
    return git(root, "rev-parse", "HEAD")


def make_repo(root, files):
    root.mkdir(parents=True)
    git(root, "init", "-q", "-b", "main")
    commit(root, files, "Start")
    return root


def invoke(root, args, **options):
    argv = [sys.executable, "-m", "graphcycle", *args]
    return subprocess.run(argv, cwd=root, capture_output=True, text=True, **options)


def graphcycle(root, *args, status=0, **options):
    """Run the command and check its exit status; `status=None` accepts any."""
    done = invoke(root, list(map(str, args)), **{"input": "", "timeout": 120, **options})
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def graphcycle_json(root, *args, **options):
    return json.loads(graphcycle(root, *args, "--json", **options).stdout)
