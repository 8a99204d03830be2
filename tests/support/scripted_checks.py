"""The results of the check jobs in a test marked `quick`, with no sandbox, trial tree or experiment.

Each command runs once, in a plain shell in the work tree. The base is taken to have passed, and every
change to be shown by a test. A test that is about any of that needs the real jobs: mark it `in_process`.
"""

import subprocess

from graphcycle.app.driver.check_jobs import CHECK_JOBS
from graphcycle.rules.run import proof

ENVIRONMENT = "scripted"


def _result(command, root):
    done = subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True)
    return {
        "command": command,
        "outcome": {0: "passed", 127: "missing"}.get(done.returncode, "failed"),
        "status": done.returncode,
        "output": done.stdout + done.stderr,
        "seconds": 0,
        "flaky": False,
    }


def _checked(site, commands):
    return {"results": [_result(command, site.repo.root) for command in commands], "changed": []}


def baseline(site, run, job):
    return {
        **gate(site, run, job),
        **capture(site, run, job),
        **{name: run[name] for name in ("tree", "base", "base_tree")},
        "no_sandbox": None,
        "need": None,
        "setup": [],
        "base_gate": [],
        "in_place": None,
    }


def base_tests(site, run, job):
    return {"need": None, "in_place": None}


def capture(site, run, job):
    return {"environment": ENVIRONMENT}


def gate(site, run, job):
    return _checked(site, proof.due(run, "gate"))


def tests(site, run, job):
    return {
        **_checked(site, proof.test_commands(run)),
        "per_test": False,
        "code_changed": ["app.py"],
        "showing": ["a scripted test"],
        "showing_count": 1,
        "still_passing": 0,
        "losses": [],
        "loss_count": 0,
        "failing_on_base": [],
        "criteria": {},
    }


def install(monkeypatch):
    for job in (baseline, base_tests, capture, gate, tests):
        monkeypatch.setitem(CHECK_JOBS, job.__name__, job)
