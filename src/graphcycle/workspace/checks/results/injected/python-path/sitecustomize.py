"""Hooks unittest once it is imported, then runs the `sitecustomize` that this one stands before.

Every Python that the command starts loads this, however old, so it holds no newer syntax.
"""

import os
import sys


class UnittestFinder:
    def find_spec(self, name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name != "unittest":
            return None
        import importlib.util

        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # `python -m` looks for a module once before it imports it.
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module):  # type: ignore[no-untyped-def]
            execute(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            if hasattr(module, "TextTestRunner") and HERE in sys.path:
                import graphcycle_unittest

                graphcycle_unittest.install()

        spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


def run_the_next_one():  # type: ignore[no-untyped-def]
    places = [(index, entry) for index, entry in enumerate(sys.path) if entry == HERE]
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
        for index, entry in places:
            sys.path.insert(index, entry)


HERE = os.path.dirname(__file__)
if sys.version_info >= (3, 8) and os.environ.get("GRAPHCYCLE_RESULTS"):
    sys.meta_path.insert(0, UnittestFinder())
run_the_next_one()  # type: ignore[no-untyped-call]
