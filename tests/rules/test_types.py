"""The ways round mypy stay shut in `rules/`."""

import ast
import re

import pytest

from tests.support.programs import CHECKOUT

RULES = CHECKOUT / "src/graphcycle/rules"
MOST_ESCAPES = 20


@pytest.fixture(scope="module")
def modules():
    return {str(file.relative_to(RULES)): ast.parse(file.read_text()) for file in RULES.rglob("*.py")}


def escapes(tree):
    used = (node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Load))
    return [node.lineno for node in used if re.fullmatch(r"(\w+\.)?(Json|Any|cast)", name_of(node))]


def name_of(node):
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""


def unchecked_keys(node, plain_mappings=frozenset()):
    """mypy takes any key at all in a TypedDict's `.get`. A parameter that is a plain mapping has no keys."""
    match node:
        case ast.FunctionDef(args=ast.arguments(args=positional, kwonlyargs=named)):
            plain_mappings = {
                parameter.arg
                for parameter in (*positional, *named)
                if parameter.annotation
                and re.match(r"Mapping\[|dict\[|Json", ast.unparse(parameter.annotation))
            }
        case ast.Call(func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(value=str()), *_]):
            if name_of(owner) not in plain_mappings:
                yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from unchecked_keys(child, plain_mappings)


def test_untyped_values_stay_at_the_edges(modules):
    found = [f"{name}:{line}" for name, tree in modules.items() for line in escapes(tree)]
    assert len(found) <= MOST_ESCAPES, found


def test_no_key_is_read_with_get(modules):
    # The events of format 1 are read before they have a type.
    typed = {name: tree for name, tree in modules.items() if name != "run/format_1.py"}
    assert [f"{name}:{line}" for name, tree in typed.items() for line in unchecked_keys(tree)] == []


def test_both_searches_find_what_they_look_for():
    tree = ast.parse(
        "def rule(run: Run, names: Mapping[str, Any]) -> Json:\n"
        "    names.get('critic')\n"
        "    run['inspection'].get('problem')\n"
        "    return typing.cast(Run, run.get('blinded', False))\n"
    )
    assert (sorted(escapes(tree)), list(unchecked_keys(tree))) == ([1, 1, 4], [3, 4])
