"""Who sits where, and how independent that makes the review."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple, NotRequired, TypedDict

SESSION = "session"
LENSES = {"lens-1": "correctness", "lens-2": "integration", "lens-3": "security"}
FORMAT_1_VENDORS = ("claude", "codex")
"""Stored calls give only a name, and these were vendors' when format 1 was written. The list never grows."""


class Seat(TypedDict):
    agent: str
    command: list[str] | None
    model: str | None
    effort: str | None
    timeout: int
    acp: NotRequired[bool]
    """Its `command` speaks the Agent Client Protocol."""
    folders: NotRequired[list[str]]
    """Where such a command keeps its own files."""
    any_model: NotRequired[bool]
    """A built-in agent that runs other vendors' models, so its review may not be another vendor's."""


class Vendors(NamedTuple):
    """The built-in agents' names, in the registry's order."""

    known: Sequence[str]
    installed: Sequence[str]

    def other_than(self, agent: str) -> str:
        """A vendor that is not `agent`, where there is one."""
        return next((name for name in self.installed if name != agent), self.installed[0])


def default_agents(mode: str, host: str, vendors: Vendors, named: Mapping[str, str]) -> dict[str, str]:
    """Fill the seats that nobody named, so that one vendor writes and another reviews.

    `host` is the calling session's, or "" from a terminal.
    """
    if not vendors.installed:
        workers = [named[seat] for seat in ("critic", "writer") if named.get(seat, SESSION) != SESSION]
        vendors = vendors._replace(installed=[*workers, *vendors.known][:1])
    stand_in = vendors.installed[0]
    own = host if host in vendors.known else stand_in
    writer = own if own in vendors.installed else stand_in
    if writer == named.get("critic"):
        writer = vendors.other_than(writer)
    writer = named.get("writer", writer)
    # Where no vendor's worker writes, the likely author is the caller's own vendor.
    author = writer if mode != "review" and writer in vendors.known else own
    agents = {"writer": writer, "critic": vendors.other_than(author)}
    if mode != "plan":
        agents["arbiter"] = SESSION if host else stand_in
    agents |= named
    if mode == "review":
        del agents["writer"]
    return agents


def lens_agents(critic: str, named: Mapping[str, str], installed: Sequence[str]) -> dict[str, str]:
    """The named critics share the lenses. A lens must start cold, which a live session cannot."""
    pool = [agent for seat, agent in named.items() if seat.startswith("critic") and agent != SESSION]
    if not pool and installed:
        pool = sorted(installed, key=lambda name: name != critic)
    if not pool and critic != SESSION:
        pool = [critic]
    return dict(zip(LENSES, cycle(pool), strict=False))


def independence(authors: Sequence[str], reviewers: Sequence[str], seats: Iterable[Seat] = ()) -> str:
    """Authors and reviewers are agent names; a live session is given as `<host> session`.

    `seats` are the run's seats and spares, which tell whether an agent is a vendor.
    """
    if not reviewers:
        return "not reviewed yet"
    if not authors:
        return f"reviewed by {', '.join(reviewers)}; the author is not known"
    wrote = {name.split()[0] for name in authors}
    reviewed = {name.split()[0] for name in reviewers}
    built_in = {seat["agent"] for seat in seats if not (seat["command"] or "any_model" in seat)} - {SESSION}
    if reviewed <= wrote:
        level = "same agent, separate thread"
    elif (wrote | reviewed) <= built_in.union(FORMAT_1_VENDORS):
        level = "cross-vendor"
    else:
        level = "different agents"
    return f"{level}: {', '.join(authors)} wrote, {', '.join(reviewers)} reviewed"
