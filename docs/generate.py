"""Writes the parts of the manual and the plugin that come from the code. A test fails once they drift."""

import json
import re
import subprocess
import sys
from pathlib import Path

import click
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from graphcycle.cli.main import main
from graphcycle.rules.run import table
from graphcycle.server.catalog import TOOLS

DOCS = Path(__file__).parent
NOTICE = "Generated from the code by `make docs`."
COMMANDS_INTRO = f"""# Commands

Look up any command here, or with `--help`, as in `graphcycle review --help`. {NOTICE}
"""
TOOLS_INTRO = f"""# Tools

A session uses these tools. For example, `run_start` with `{{"goal": "add rate limiting"}}` builds
a change and waits for its review.

{NOTICE} `run` is optional wherever one run is meant. Unknown arguments are refused.

A result is one JSON object, sent as text. Every host but Codex also gets it as `structuredContent`, and gets
each tool's `outputSchema`. Codex gets the text alone, because its code mode would show the model both copies.
"""


def help_pages(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, max_content_width=100)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from help_pages(command.get_command(context, word), word, context)


def kind(schema):
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(kind, schema["anyOf"]))
    if "items" in schema:
        return f"list of {kind(schema['items'])}"
    if "properties" in schema:
        return "{" + "; ".join(f"{name}: {kind(field)}" for name, field in schema["properties"].items()) + "}"
    return schema["type"]


def argument_row(name, schema, required):
    notes = ["required"] if required else []
    if "description" in schema:
        notes.append(schema["description"])
    if "default" in schema:
        notes.append(f"default `{schema['default']}`")
    return f"| `{name}` | {kind(schema)} | {'; '.join(notes)} |"


def tool_page(listing):
    arguments, required = listing.input_schema["properties"], listing.input_schema.get("required", ())
    effect = " Read-only." if listing.annotations.read_only_hint else ""
    lines = [f"## {listing.name}", "", listing.description + effect, ""]
    if arguments:
        rows = [argument_row(name, schema, name in required) for name, schema in arguments.items()]
        lines += ["| Argument | Type | Notes |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def diagram(found):
    return f"<!-- diagram: {found[1]} -->\n```mermaid\n{table.diagram(found[1])}\n```\n<!-- end -->"


def ask_server(*requests):
    """The real server's result for each `(method, params)`."""
    argv = [sys.executable, "-m", "graphcycle", "serve"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for method, params in requests:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            yield method, json.loads(server.stdout.readline())["result"]


def greetings():
    """What the plugin tells a host before the server is installed. Codex is told the least."""
    client = {"name": "codex-mcp-client", "version": "1"}
    about = {"protocolVersion": LATEST_MODERN_VERSION, "clientInfo": client, "clientCapabilities": {}}
    modern = {"_meta": {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}}
    hello = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "clientInfo": client, "capabilities": {}}
    results = [
        *ask_server(("initialize", hello)),
        *ask_server(("server/discover", modern), ("tools/list", modern)),
    ]
    return json.dumps({"older": HANDSHAKE_PROTOCOL_VERSIONS, **dict(results)}, indent=1) + "\n"


def pages():
    """Each page that has a generated part, and the text that it should have."""
    yield DOCS / "commands.md", "\n".join((COMMANDS_INTRO, *help_pages(main, "graphcycle")))
    yield DOCS / "tools.md", "\n".join((TOOLS_INTRO, *(tool_page(tool.listing()) for tool in TOOLS)))
    yield DOCS.parent / "plugin/greetings.json", greetings()
    for page in DOCS.glob("*.md"):
        text, count = re.subn(
            r"(?s)<!-- diagram: (\w+) -->.*?<!-- end -->", diagram, page.read_text(encoding="utf-8")
        )
        if count:
            yield page, text


if __name__ == "__main__":
    for page, text in list(pages()):
        page.write_text(text, encoding="utf-8")
