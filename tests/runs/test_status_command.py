"""A plain `status` is answered without click, and must not differ for it."""

import os
import subprocess
import sys

import pytest

from tests.support.repos import graphcycle

pytestmark = pytest.mark.quick
STATUS = [sys.executable, "-X", "importtime", "-m", "graphcycle", "status"]


def test_it_says_what_the_full_command_says_and_loads_no_click(project, cast):
    graphcycle(project, "run", "Do it for café")
    os.environ |= {"LC_ALL": "C", "PYTHONUTF8": "0"}
    for words in ([], ["--json", "r1"], ["R9"]):
        quick = subprocess.run([*STATUS, *words], cwd=project, capture_output=True, encoding="utf-8")
        full = graphcycle(project, "status", *words, status=None)
        assert (quick.returncode, quick.stdout) == (full.returncode, full.stdout)
        assert full.stderr in quick.stderr
        assert "click" not in quick.stderr


def test_a_closed_pipe_gives_no_traceback(project):
    with subprocess.Popen(STATUS, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as status:
        status.stdout.close()
        assert b"Error" not in status.stderr.read()
