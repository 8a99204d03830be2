"""Makes any Python load an editable install from the trial tree instead of the user's.

This file is copied into the trial as `sitecustomize.py`, beside `moves.txt`. It runs in the project's own
Python, however old, so it uses little of the language and nothing of graphcycle.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

HERE = os.path.dirname(os.path.abspath(__file__))


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _redirect() -> None:
    top, *trees = _read(os.path.join(HERE, "moves.txt")).split("\0")

    def moved(path: str) -> str:
        for tree in trees:
            if (path + "/").startswith(tree + "/") and not (path + "/").startswith(top + "/"):
                return top + path[len(tree) :]
        return path

    sites = [folder for folder in sys.path if folder.endswith("-packages") and os.path.isdir(folder)]
    sys.path[:] = [folder if folder in sites else moved(folder) for folder in sys.path]
    for site in sites:
        for name in sorted(name for name in os.listdir(site) if name.endswith(".pth")):
            for line in _read(os.path.join(site, name)).splitlines():
                # Python has passed over a folder that the sandbox hides.
                folder = os.path.normpath(os.path.join(site, line.rstrip()))
                if moved(folder) != folder and moved(folder) not in sys.path:
                    sys.path.append(moved(folder))

    # An editable install can also be a module with a table of paths. Running it again replaces the table.
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None) or ""
        if name.startswith("_") and file.endswith(".py") and os.path.dirname(file) in sites:
            original = text = _read(file)
            for tree in trees:
                for quote in "'\"":
                    text = text.replace(quote + tree + "/", quote + top + "/")
            if text != original:
                exec(compile(text, file, "exec"), vars(module))


def _run_the_next() -> None:
    """Python imports only the first `sitecustomize` on its path."""
    folders = [os.path.abspath(folder) for folder in sys.path]
    later = [folder for folder in folders[folders.index(HERE) :] if folder != HERE]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    _redirect()
    _run_the_next()
