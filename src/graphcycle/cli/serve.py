"""`graphcycle serve`."""

import gc
from pathlib import Path

import click


@click.command()
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The project's folder, for a host that starts its servers elsewhere.",
)
@click.option(
    "--call-limit",
    type=click.FloatRange(min=1),
    metavar="SECONDS",
    help="The host's time limit for a tool call, if you have changed it.",
)
def serve(project: Path | None, call_limit: float | None) -> None:
    """Run the MCP server on standard input and output."""
    # What is loaded now lasts as long as the process, so no collection need ever look at it.
    gc.disable()
    # Imported here because the SDK takes half a second, which `graphcycle --help` should not pay.
    from graphcycle.server import catalog, server

    gc.freeze()
    gc.enable()
    server.serve(catalog.TOOLS, project, call_limit)
