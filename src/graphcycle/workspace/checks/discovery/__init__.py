"""Finding a repository's gate and test commands, and noticing when a change redefines them."""

from graphcycle.workspace.checks.discovery.choose import Discovery, Options, discover
from graphcycle.workspace.checks.discovery.redefinition import redefined

__all__ = ["Discovery", "Options", "discover", "redefined"]
