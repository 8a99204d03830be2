"""JavaScript's tests, which are calls with a title. One call with a template for a title makes many tests."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from graphcycle.workspace.syntax import trees
from graphcycle.workspace.syntax.languages import language_of

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
GROUP = re.compile(r"(describe|suite|context)\b")
TEST = re.compile(r"(it|test|specify)\b")
PLACEHOLDER = re.compile(r"%[a-z#$]|\$[\w.]+")
"""In the title of `it.each`."""


class Titled(NamedTuple):
    parts: list[str]
    """The title's fixed text. Anything may stand between two parts."""
    lines: range
    """From 0."""


def titled_tests(path: str, text: str) -> list[Titled]:
    return list(_calls(path, text.encode(errors="replace"))) if SCRIPT.search(path) else []


def named(tests: list[Titled], name: str) -> list[Titled]:
    """Of those that could give a test this name, the ones whose title says most."""
    fitting = [test for test in tests if _fits(test.parts, name)]
    most = max((len("".join(test.parts)) for test in fitting), default=0)
    return [test for test in fitting if len("".join(test.parts)) == most]


def _fits(parts: list[str], name: str) -> bool:
    if len(parts) == 1:
        return name == parts[0]
    first, *middle, last = parts
    if not name.startswith(first):
        return False
    rest = name.removeprefix(first)
    for part in middle:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(last)


def _calls(path: str, content: bytes) -> Iterator[Titled]:
    language = language_of(path)
    waiting = [trees.parse(language, content)] if language else []
    for node in waiting:
        waiting += node.named_children
        arguments = node.child_by_field_name("arguments") if node.type == "call_expression" else None
        given = [child for child in arguments.named_children if child.type != "comment"] if arguments else []
        if not arguments or len(given) < 2 or given[0].type not in ("string", "template_string"):
            continue
        callee = content[node.start_byte : arguments.start_byte].decode()
        parts = [""]
        for piece in given[0].named_children:
            text = content[piece.start_byte : piece.end_byte].decode()
            if piece.type == "template_substitution":
                parts.append("")
            else:
                parts[-1] += text.removeprefix("\\")
        if ".each" in callee or ".for" in callee:
            parts = [fixed for part in parts for fixed in PLACEHOLDER.split(part)]
        if TEST.match(callee) or (len(parts) == 1 and not GROUP.match(callee)):
            yield Titled(parts, range(node.start_point.row, node.end_point.row + 1))
