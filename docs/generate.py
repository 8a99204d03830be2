"""Writes the parts of the manual that come from the code. A test fails when they have drifted."""

import re
from pathlib import Path

import click

from graphcycle.cli.main import main
from graphcycle.rules.run import table
from graphcycle.server.catalog import TOOLS

DOCS = Path(__file__).parent
NOTICE = "Generated from the code by `make docs`."


def help_pages(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, max_content_width=100)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from help_pages(command.get_command(context, each), each, context)


def kind(schema):
    if "enum" in schema:
        return " or ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(kind, schema["anyOf"]))
    if "items" in schema:
        return f"list of {kind(schema['items'])}"
    if "properties" in schema:
        return "{" + "; ".join(f"{name}: {kind(each)}" for name, each in schema["properties"].items()) + "}"
    return schema["type"]


def tool_page(listing):
    schema = listing.input_schema
    lines = [
        f"## {listing.name}",
        "",
        listing.description + " Read-only." * bool(listing.annotations.read_only_hint),
        "",
    ]
    if schema["properties"]:
        lines += ["| Argument | Type | Notes |", "|---|---|---|"]
        for name, each in schema["properties"].items():
            notes = (
                "required" * (name in schema.get("required", ())),
                each.get("description"),
                "default" in each and f"default `{each['default']}`",
            )
            lines.append(f"| `{name}` | {kind(each)} | {'; '.join(filter(None, notes))} |")
        lines.append("")
    return "\n".join(lines)


def diagram(found):
    return f"<!-- diagram: {found[1]} -->\n```mermaid\n{table.diagram(found[1])}\n```\n<!-- end -->"


def pages():
    """Each page that has a generated part, and the text that it should have."""
    yield DOCS / "commands.md", "\n".join((f"# Commands\n\n{NOTICE}\n", *help_pages(main, "graphcycle")))
    intro = (
        f"# Tools\n\n{NOTICE} `run` is optional wherever one run is meant. Unknown arguments are refused.\n"
    )
    yield DOCS / "tools.md", "\n".join((intro, *(tool_page(tool.listing()) for tool in TOOLS)))
    for page in DOCS.glob("*.md"):
        text, count = re.subn(
            r"(?s)<!-- diagram: (\w+) -->.*?<!-- end -->", diagram, page.read_text(encoding="utf-8")
        )
        if count:
            yield page, text


if __name__ == "__main__":
    for page, text in list(pages()):
        page.write_text(text, encoding="utf-8")
