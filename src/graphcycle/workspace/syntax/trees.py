"""Parsing, and finding the parts that a language's query names."""

from __future__ import annotations

import ast
import pkgutil
import warnings
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from graphcycle.workspace.syntax.languages import PYTHON, Language

if TYPE_CHECKING:
    import tree_sitter


class Span(NamedTuple):
    """Offsets in bytes, so that no encoding or line ending can shift them."""

    start: int
    end: int


class Parts(NamedTuple):
    """What `languages.py` describes, each in the file's order."""

    statements: list[Span]
    conditions: list[Span]
    inert: list[Span]
    literals: list[Span]
    indented: list[Span]


def parse(language: Language, content: bytes) -> tree_sitter.Node:
    """The root of the tree. Text that does not parse gives one too, with `has_error` set."""
    import tree_sitter

    return tree_sitter.Parser(_grammar(language)).parse(content).root_node


def python_module(content: bytes) -> ast.Module:
    """By Python's own parser. It is empty if the text does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def parts(language: Language, root: tree_sitter.Node) -> Parts:
    import tree_sitter

    captured = tree_sitter.QueryCursor(_query(language)).captures(root)

    def spans(name: str) -> set[Span]:
        return {Span(node.start_byte, node.end_byte) for node in captured.get(name, ())}

    return Parts(
        statements=sorted(spans("statement") - spans("needed")),
        conditions=sorted(spans("condition")),
        inert=sorted(spans("inert")),
        literals=sorted(spans("literal")),
        indented=sorted(spans("indented")),
    )


def still_parses(language: Language, content: bytes, edited: bytes) -> bool:
    # The grammar forgives a wrong indent and an empty body. Python does not, but may be older than the code.
    if language is PYTHON and not _compiles(edited) and _compiles(content):
        return False
    # A grammar can lag behind its language, so the errors that it already finds do not count.
    errors = _count_errors(parse(language, edited))
    return errors == 0 or errors <= _count_errors(parse(language, content))


def _count_errors(root: tree_sitter.Node) -> int:
    count, waiting = 0, [root]
    while waiting:
        node = waiting.pop()
        if node.is_error or node.is_missing:
            count += 1
        waiting += (child for child in node.children if child.has_error)
    return max(count, 1) if root.has_error else 0


def _compiles(python: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(python, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    import tree_sitter

    return tree_sitter.Language(pkgutil.resolve_name(language.grammar)())


@cache
def _query(language: Language) -> tree_sitter.Query:
    import tree_sitter

    return tree_sitter.Query(_grammar(language), language.query)
