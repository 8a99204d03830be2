"""Letting a Python test file load against code that lacks some of the names it imports.

Otherwise one missing name fails every test in the file, and no run can tell which of them need it.
"""

import ast

from graphcycle.workspace.syntax.trees import python_module


def lenient(content: bytes, fitting: bytes) -> bytes:
    """`fitting` is the file's version that goes with the code, so its imports are known to work."""
    known = {single for node in _imports(fitting) for single in _singles(node)}
    lines = content.splitlines(keepends=True)
    for node in reversed(_imports(content)):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        if known.issuperset(_singles(node)):
            continue
        attempts = [f"try: {single}\nexcept ImportError: pass" for single in _singles(node)]
        # On the statement's own lines, so that no line number moves.
        calls = "; ".join(f"exec({attempt!a})" for attempt in attempts).encode()
        mark = len(lines[first]) - len(lines[first].removeprefix(b"\xef\xbb\xbf"))
        start, end = mark + node.col_offset, (mark if first == last else 0) + (node.end_col_offset or 0)
        joined = lines[first][:start] + calls + lines[last][end:]
        lines[first : last + 1] = [joined, *[b"\n"] * (last - first)]
    return b"".join(lines)


def _imports(content: bytes) -> list[ast.Import | ast.ImportFrom]:
    return [
        node
        for node in python_module(content).body
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and node.module != "__future__")
    ]


def _singles(node: ast.Import | ast.ImportFrom) -> list[str]:
    start = f"from {'.' * node.level}{node.module or ''} " if isinstance(node, ast.ImportFrom) else ""
    return [f"{start}import {ast.unparse(name)}" for name in node.names]
