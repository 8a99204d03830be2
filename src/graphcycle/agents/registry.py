"""The built-in agents, by the name that a seat gives."""

from graphcycle.agents.acp import profiles
from graphcycle.agents.acp.vendor import Acp
from graphcycle.agents.claude.vendor import Claude
from graphcycle.agents.codex.vendor import Codex
from graphcycle.agents.vendor import Vendor
from graphcycle.rules.run.seats import Seat

VENDORS: dict[str, Vendor] = {
    "claude": Claude(),
    "codex": Codex(),
    **{name: Acp(profile) for name, profile in profiles.BUILT_IN.items()},
}
"""In a run from a terminal, the first that is installed writes and rules, and the second reviews."""


def vendor_of(seat: Seat) -> Vendor | None:
    """None for a command agent. The user's own command goes before a vendor of the same name."""
    if "acp" in seat:
        return Acp(profiles.of_command(seat))
    return None if seat["command"] else VENDORS.get(seat["agent"])
