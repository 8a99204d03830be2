"""Rust keeps tests in the files that they test, so an experiment must split such a file in two."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from graphcycle.workspace.syntax.languages import RUST, language_of
from graphcycle.workspace.syntax.trees import Span, parse

if TYPE_CHECKING:
    from tree_sitter import Node

TEST_ATTRIBUTE = re.compile(
    rb"#!?\[(cfg\((test|all\(([^(),]*(\([^()]*\))?,)*test[,)].*)\)"
    rb"|(\w+::)*(test|rstest|test_case|quickcheck|proptest|wasm_bindgen_test|bench)(\(.*)?)\]"
)
"""Matched without white space. `cfg(any(test, ...))` and `cfg(not(test))` are code: a build can hold them."""
SCOPES = ("mod_item", "impl_item", "trait_item")
COMMENTS = ("line_comment", "block_comment")

Name = tuple[bytes, int]
"""What an item is called, and which of those so called in its scope it is."""


class Item(NamedTuple):
    span: Span
    """With its attributes, the comments above it and the white space before those."""
    name: Name
    is_test: bool
    scope: Scope | None


class Scope(NamedTuple):
    """A file, or the body of a module, an `impl` or a trait."""

    opening: bytes
    items: list[Item]
    end: int
    """Where a last item would go."""


class Splice(NamedTuple):
    span: Span
    text: bytes


def inline_tests(path: str, content: bytes) -> list[Span]:
    return list(_tests(_file(content))) if language_of(path) is RUST else []


def without_tests(path: str, content: bytes) -> bytes:
    return _spliced(content, [Splice(span, b"") for span in inline_tests(path, content)])


def with_tests_of(path: str, code: bytes, tests: bytes) -> bytes:
    """One version of a file, with the inline tests of another in place of its own."""
    if language_of(path) is not RUST:
        return code
    source = _file(tests)
    if _only_tests(_file(code), code) == _only_tests(source, tests):
        return code
    bare = without_tests(path, code)
    return _spliced(bare, list(_insertions(_file(bare), source, tests)))


def _insertions(target: Scope, source: Scope, content: bytes) -> Iterator[Splice]:
    """A test goes before the item that followed it, since macros are seen only by what comes after them."""
    places = {item.name: item for item in target.items}
    waiting: list[bytes] = []
    for item in source.items:
        place = None if item.is_test else places.get(item.name)
        if not place:
            waiting.append(_tests_in(item, content))
            continue
        if text := b"".join(waiting):
            yield Splice(Span(place.span.start, place.span.start), text + b"\n")
        waiting = []
        if place.scope and item.scope:
            yield from _insertions(place.scope, item.scope, content)
    if text := b"".join(waiting):
        yield Splice(Span(target.end, target.end), text + b"\n")


def _tests_in(item: Item, content: bytes) -> bytes:
    """Its tests alone. They keep their module, so that they fail for the lack of its code."""
    if item.is_test:
        return b"\n" + content[item.span.start : item.span.end].strip()
    if item.scope and (inner := _only_tests(item.scope, content)):
        return b"\n" + item.scope.opening + inner + b"\n}"
    return b""


def _only_tests(scope: Scope, content: bytes) -> bytes:
    return b"".join(_tests_in(item, content) for item in scope.items)


def _tests(scope: Scope) -> Iterator[Span]:
    for item in scope.items:
        if item.is_test:
            yield item.span
        elif item.scope:
            yield from _tests(item.scope)


def _spliced(content: bytes, splices: list[Splice]) -> bytes:
    pieces, position = [], 0
    for span, text in sorted(splices, key=lambda splice: splice.span):
        pieces += [content[position : span.start], text]
        position = span.end
    return b"".join([*pieces, content[position:]])


def _file(content: bytes) -> Scope:
    root = parse(RUST, content)
    if _is_all_tests(root):
        return Scope(b"", [Item(Span(root.start_byte, len(content)), (b"", 0), True, None)], len(content))
    return _scope(b"", root.named_children, root.start_byte, content)


def _scope(opening: bytes, nodes: list[Node], start: int, content: bytes) -> Scope:
    items = []
    seen: Counter[bytes] = Counter()
    attributes: list[Node] = []
    for node in nodes:
        if node.type == "attribute_item":
            attributes.append(node)
        elif not attributes and _belongs_to_what_precedes(node, start, content):
            start = node.start_byte + len(_text(node).rstrip())
        elif node.type not in COMMENTS:
            body = node.child_by_field_name("body") if node.type in SCOPES else None
            inner = None
            if body:
                header = content[node.start_byte : body.start_byte + 1]
                inner = _scope(header, body.named_children, body.start_byte + 1, content)
            name = _name(node, inner)
            is_test = any(map(_marks_test, attributes)) or _is_all_tests(body) or _makes_tests(node)
            items.append(Item(Span(start, node.end_byte), (name, seen[name]), is_test, inner))
            if not is_test:
                seen[name] += 1
            start, attributes = node.end_byte, []
    return Scope(opening, items, start)


def _belongs_to_what_precedes(node: Node, start: int, content: bytes) -> bool:
    """`#![...]` and `//!` describe their scope, and a comment at the end of a line describes that line."""
    if node.type not in COMMENTS:
        return node.type in ("inner_attribute_item", "shebang")
    return bool(node.child_by_field_name("inner")) or content.find(b"\n", start, node.start_byte) < 0


def _name(node: Node, inner: Scope | None) -> bytes:
    if name := node.child_by_field_name("name"):
        return node.type.encode() + b" " + _text(name)
    return b"".join((inner.opening if inner else _text(node)).split())


def _marks_test(attribute: Node) -> bool:
    return bool(TEST_ATTRIBUTE.fullmatch(b"".join(_text(attribute).split())))


def _is_all_tests(body: Node | None) -> bool:
    nodes = body.named_children if body else []
    return any(_marks_test(node) for node in nodes if node.type == "inner_attribute_item")


def _makes_tests(node: Node) -> bool:
    """A macro such as `proptest! { #[test] ... }`."""
    return node.type == "macro_invocation" and b"#[test]" in _text(node)


def _text(node: Node) -> bytes:
    return node.text or b""
