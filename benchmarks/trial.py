"""The trial tree, with 400 MB of packages and with none, against a plain copy of the project. In CPU time."""

import itertools
import os
import shutil

from benchmarks.stage import Row, at_most, cpu_seconds, medians, seconds, throwaway_home
from graphcycle.workspace.trial import capture, checkout
from tests.support.repos import commit, git, make_repo, write

FILES = 40_000
FILE_BYTES = 10_000
WARM_SECONDS = 1


def alternating(root, store):
    """Each call checks out the other of two trees."""
    commit(root, {"calc.py": "changed\n"})
    trees = itertools.cycle(git(root, "rev-parse", "HEAD^{tree}", "HEAD~^{tree}").split())
    environment = capture(root, store)

    def check_out():
        with checkout(root, store, environment, next(trees)):
            pass

    return check_out


def rows():
    with throwaway_home() as home:
        files = {".gitignore": "node_modules\n", "calc.py": ""}
        tiny, large = make_repo(home / "tiny", files), make_repo(home / "large", files)
        for number in range(FILES):
            write(large, {f"node_modules/{number // 100}/{number // 10}/{number}.js": os.urandom(FILE_BYTES)})
        store = home / ".cache/large"
        copy = seconds(lambda: shutil.copytree(large, home / "copy"), cpu_seconds)
        first_capture = seconds(lambda: capture(large, store), cpu_seconds)
        check_out = alternating(large, store)
        first_checkout = seconds(check_out, cpu_seconds)
        warm, later_capture = medians(check_out, lambda: capture(large, store), rounds=5, clock=cpu_seconds)
        [small] = medians(alternating(tiny, home / ".cache/tiny"), clock=cpu_seconds)
    warm_row = at_most("400 MB: warm checkout", warm, copy, None)
    return [
        at_most("400 MB: first capture", first_capture, copy, None),
        at_most("400 MB: first checkout", first_checkout, copy, None),
        at_most("400 MB: later capture", later_capture, copy, None),
        warm_row._replace(target=f"<= {WARM_SECONDS} s", met=warm <= WARM_SECONDS),
        Row("No packages: warm checkout", f"{small * 1000:.0f} ms", "", "", "", None),
    ]
