"""Python keeps doctests in the code that they test, so an experiment must split such a file in two."""

import ast
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import accumulate

from graphcycle.workspace.syntax.trees import python_module

Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def with_examples_of(code: bytes, tests: bytes) -> bytes:
    """One version of a file, with another's docstring wherever both have one and either holds an example."""
    theirs = {name: tests[place] for name, place in _docstrings(tests).items()}
    for name, place in sorted(_docstrings(code).items(), key=lambda item: -item[1].start):
        if name in theirs and b">>>" in code[place] + theirs[name]:
            code = code[: place.start] + theirs[name] + code[place.stop :]
    return code


def _docstrings(content: bytes) -> dict[str, slice]:
    text = content.removeprefix(BOM_UTF8)
    starts = list(accumulate(map(len, text.splitlines(keepends=True)), initial=len(content) - len(text)))
    return {
        name: slice(
            starts[node.lineno - 1] + node.col_offset,
            starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0),
        )
        for name, node in _named(python_module(content), "")
    }


def _named(node: Documented, name: str) -> Iterator[tuple[str, ast.stmt]]:
    if ast.get_docstring(node) is not None:
        yield name, node.body[0]
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _named(child, f"{name}.{child.name}")
