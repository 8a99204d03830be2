"""The `graphcycle` command. Each subcommand is imported only when called."""

import gc
import sys
from importlib import import_module

import click

from graphcycle.cli.output import say
from graphcycle.errors import Refused

ON_WINDOWS = (
    "native Windows is not supported. Run `wsl --install`, and use graphcycle and your agents in WSL."
)
MODULES = {
    "run": "start",
    "review": "review",
    "plan": "plan",
    "status": "status",
    "show": "show",
    "logs": "logs",
    "resume": "steer",
    "cancel": "steer",
    "answer": "steer",
    "override": "steer",
    "restore": "steer",
    "receipt": "receipt",
    "ship": "ship",
    "gate": "gate",
    "task": "task",
    "loop": "loop",
    "console": "console",
    "team": "team",
    "handoff": "handoff",
    "journal": "journal",
    "doctor": "doctor",
    "setup": "setup",
    "demo": "demo",
    "serve": "serve",
    "hook": "hook",
}


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if sys.platform == "win32":
            click.echo(f"graphcycle: {ON_WINDOWS}", err=True)
            ctx.exit(2)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        # Imports make many objects and no garbage, so looking for some would only cost time.
        gc.disable()
        command: click.Command = getattr(import_module(f"graphcycle.cli.{MODULES[cmd_name]}"), cmd_name)
        gc.enable()
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Refused as refusal:
            say(f"graphcycle: {refusal}", err=True)
            ctx.exit(2)


@click.group(cls=Commands)
@click.version_option(package_name="graphcycle")
def main() -> None:
    """One model writes, another checks, and code decides what happens next.

    Exit status: 0 done or approved; 1 blocking findings, a failed check or a stale receipt;
    2 refused or misused; 3 needs a human, or paused. `status` and `show` only look, and exit 0.
    """
