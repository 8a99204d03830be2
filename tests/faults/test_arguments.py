"""Every tool, with bad arguments made from its own listing."""

import json

import pytest

from graphcycle.app.inputs import TEXT_LIMIT
from graphcycle.server.catalog import TOOLS
from graphcycle.server.tool import MAX_ARGUMENT_BYTES, MAX_ITEMS
from tests.support.cast import stopped
from tests.support.mcp import Client
from tests.support.repos import git, graphcycle

SAMPLES = {"string": "x", "number": 1.5, "boolean": True, "array": [], "object": {}}
LONGEST_REFUSAL = 1000
HOST_LIMIT = 40_000
"""Hosts cut a longer result."""


@pytest.fixture
def session(project):
    with Client(project, "codex") as client:
        yield client


def fitting(schema, text="x"):
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "array":
        return [fitting(schema["items"], text)]
    if schema["type"] == "object":
        return {name: fitting(schema["properties"][name], text) for name in schema.get("required", ())}
    return text if schema["type"] == "string" else SAMPLES[schema["type"]]


def nested(depth):
    return json.loads('{"a":[' * depth + "]}" * depth)


def misfits(schema):
    """Values that the schema rules out, with the fault at every depth."""
    choices = schema.get("anyOf", [schema])
    types = [each["type"] for each in choices]
    yield from (value for type, value in SAMPLES.items() if type not in types)
    if "object" not in types:
        yield nested(60)
    for choice in choices:
        if "enum" in choice:
            yield "nonesuch"
        if "minimum" in choice:
            yield choice["minimum"] - 1
        if "items" in choice:
            yield from ([each] for each in misfits(choice["items"]))
        if "properties" in choice:
            yield from bad_objects(choice)


def bad_objects(schema):
    good = fitting(schema)
    yield {**good, "nonesuch": 1}
    yield from ({key: good[key] for key in good if key != name} for name in good)
    yield from ({**good, name: bad} for name, each in schema["properties"].items() for bad in misfits(each))


def require_untouched(session, project):
    assert graphcycle(project, "journal", "export").stdout == ""
    assert git(project, "branch", "--list", "graph/*") == ""
    assert session.call("team_join")["member"]


def test_missing_mistyped_and_unknown_arguments_are_refused_by_name(session, project):
    tools = session.tools()
    assert len(tools) == len(TOOLS)
    for tool in tools:
        for arguments in bad_objects(tool["inputSchema"]):
            refusal = session.refusal(tool["name"], **arguments)
            assert f"{tool['name']} takes" in refusal, (arguments, refusal)
            assert len(refusal) < LONGEST_REFUSAL
    require_untouched(session, project)


def test_huge_and_deeply_nested_arguments_are_refused(session, project):
    for tool in session.tools():
        name, good = tool["name"], fitting(tool["inputSchema"])
        for argument in tool["inputSchema"]["properties"]:
            assert "bytes" in session.refusal(name, **{**good, argument: "x" * MAX_ARGUMENT_BYTES})
            reply = session.start(name, **{**good, argument: nested(300)}).future.result(60)
            assert reply["error"]["message"] == "Parse error"
        assert "bytes" in session.refusal(name, **good, more="x" * 4 * MAX_ARGUMENT_BYTES)
    require_untouched(session, project)


def heavy(schema):
    """Values that fit the schema, and are only just within the limit."""
    for choice in schema.get("anyOf", [schema]):
        room = MAX_ARGUMENT_BYTES - 1000
        if choice["type"] == "number":
            yield 1e308
        elif choice["type"] == "object":
            yield from (nested(90), {"x" * room: 1})
        elif choice["type"] == "array":
            yield fitting(choice, "x" * (TEXT_LIMIT - 1000))
            yield fitting(choice, "x" * 300) * MAX_ITEMS
        elif choice["type"] == "string" and "enum" not in choice:
            yield from ("x" * room, "x" * TEXT_LIMIT)


def test_the_heaviest_arguments_that_fit_get_a_short_reply_and_crash_nothing(project, cast):
    """Each call has something to act on, so that it gets as far as its own limits."""
    usual = {
        "run_start": {"goal": "Another", "worktree": True, "writer": "session", "arbiter": "session"},
        "critique": {"paths": ["app.py"]},
        "ask": {"text": "Which?", "options": ["This"], "run": "T1"},
        "handoff_offer": {"to": "claude", "note": "Yours."},
        "board": {"action": "add", "title": "A task"},
    }
    with Client(project, "codex", env={"MCP_TOOL_TIMEOUT": "1000"}) as session:
        session.call("team_join")
        session.call("board", action="add", title="A task")
        session.call("run_start", goal="Do it", writer="session", arbiter="session")
        assert stopped(project)["state"] == "waiting"
        for tool in session.tools():
            name, schema = tool["name"], tool["inputSchema"]
            for argument, each in schema["properties"].items():
                for value in heavy(each):
                    given = {**fitting(schema), **usual.get(name, {}), argument: value}
                    result = session.start(name, **given).future.result(60)["result"]
                    # A step's prompt holds the goal, which may be that long.
                    assert len(json.dumps(result)) < HOST_LIMIT or name == "step", (name, argument)
        assert "over 1,000 items" in session.refusal("critique", paths=["app.py"] * (MAX_ITEMS + 1))
    graphcycle(project, "journal", "verify", "--refold")
