"""Nobody needs a compiler: each pin has a wheel for each machine, from the oldest Python to a new one."""

import os
import subprocess

import pytest

from tests.support.plugin import PACKAGE_ACCESS
from tests.support.programs import CHECKOUT, require

MACHINES = ["x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-manylinux_2_28", "aarch64-manylinux_2_28"]


@pytest.mark.parametrize("machine", MACHINES)
def test_each_pin_has_a_wheel(home, machine):
    for python in ("3.11.0", "3.14"):
        target = ("--python-platform", machine, "--python-version", python, "--target", home / "unused")
        argv = [require("uv"), "pip", "install", "--dry-run", "--no-deps", "--only-binary", ":all:", *target]
        argv += ["-r", CHECKOUT / "plugin/requirements.txt"]
        done = subprocess.run(argv, env=os.environ | PACKAGE_ACCESS, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
