"""`console`."""

import json
import threading
from contextlib import suppress

import click

from graphcycle.app.project import Project
from graphcycle.cli.caller import caller, human
from graphcycle.cli.options import json_option
from graphcycle.cli.output import say
from graphcycle.cli.runs import here
from graphcycle.errors import Refused

OWN_TERMINAL = (
    "The console's link is never shown to an agent's shell. "
    "Ask the user to run this command in a terminal of their own."
)


def open_console(
    project: Project,
    *,
    port: int | None = None,
    browser: bool = True,
    as_json: bool = False,
    tunnel: str | None = None,
) -> None:
    """Serve until interrupted."""
    from graphcycle.console.guard import tunnel_origin
    from graphcycle.console.server import Console

    trusted = caller().human
    if tunnel:
        human("open the console to a tunnel")
    if not trusted and not browser:
        raise Refused(f"With --no-open nobody could get in. {OWN_TERMINAL}")
    served = Console(project, port, tunnel_origin(tunnel) if tunnel else None)
    links = {"url": served.link() if trusted else f"{served.address}/"}
    if tunnel:
        links["tunnel_url"] = served.link(served.keys.tunnel)
    # On one line, because a reader cannot wait for the end of the output.
    say(json.dumps(links) if as_json else "\n".join(f"{name}: {link}" for name, link in links.items()))
    if not as_json:
        warning = "Whoever has the link can act as you. " if trusted else ""
        say(f"{warning}Ctrl-C stops the console.", err=True)
    unopened = threading.Event()

    def show() -> None:
        if not served.open_browser() and not trusted:
            unopened.set()
            served.stop()

    if browser:
        threading.Thread(target=show, daemon=True).start()
    with suppress(KeyboardInterrupt):
        served.serve()
    if unopened.is_set():
        raise Refused(f"No browser opened. {OWN_TERMINAL}")


@click.command()
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 7423, or any free port.")
@click.option("--tunnel", metavar="URL", help="Also answer at this https address of your own tunnel.")
@json_option
def console(no_open: bool, port: int | None, tunnel: str | None, as_json: bool) -> None:
    """See and steer questions, the board, runs and the team from a browser.

    From an agent's shell it opens the browser, and prints no token.
    """
    open_console(here(), port=port, browser=not no_open, as_json=as_json, tunnel=tunnel)
