"""Who sits where, and how independent that makes the review."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

SESSION = "session"
VENDORS = ("claude", "codex")
LENSES = {"lens-1": "correctness", "lens-2": "integration", "lens-3": "security"}


class Seat(TypedDict):
    agent: str
    command: list[str] | None
    model: str | None
    effort: str | None
    timeout: int


def other_vendor(agent: str, installed: Sequence[str]) -> str:
    """A vendor's CLI that is not `agent`, where there is one."""
    usable = installed or VENDORS
    return next((name for name in reversed(usable) if name != agent), usable[0])


def default_agents(mode: str, host: str, installed: Sequence[str], named: dict[str, str]) -> dict[str, str]:
    """Fill the seats that nobody named. `host` is the calling session's, or "" from a terminal."""
    stand_in = installed[0] if installed else named.get("critic") or named.get("writer") or VENDORS[0]
    own = host if host in VENDORS else stand_in
    if mode == "plan":
        drafter = other_vendor(named["critic"], installed) if "critic" in named else own
        writer = named.get("writer") or (drafter if drafter in installed else stand_in)
        critic = other_vendor(own if writer == SESSION else writer, installed)
        return {"critic": critic, **named, "writer": writer}
    other = other_vendor(own, installed) if installed else stand_in
    agents = {"writer": other, "critic": other, "arbiter": SESSION if host else stand_in, **named}
    return {seat: agent for seat, agent in agents.items() if (mode, seat) != ("review", "writer")}


def lens_agents(critic: str, named: Mapping[str, str], installed: Sequence[str]) -> dict[str, str]:
    """The named critics share the lenses. A lens must start cold, which a live session cannot."""
    pool = [agent for seat, agent in named.items() if seat.startswith("critic") and agent != SESSION]
    pool = pool or sorted(installed or {critic} - {SESSION}, key=lambda name: name != critic)
    return {lens: pool[n % len(pool)] for n, lens in enumerate(LENSES)} if pool else {}


def independence(authors: Sequence[str], reviewers: Sequence[str]) -> str:
    """Both are agent names; a live session is given as `<host> session`."""
    if not reviewers:
        return "not reviewed yet"
    if not authors:
        return f"reviewed by {', '.join(reviewers)}; the author is not known"
    wrote, reviewed = ({name.split()[0] for name in names} for names in (authors, reviewers))
    if reviewed <= wrote:
        level = "same agent, separate thread"
    else:
        level = "cross-vendor" if wrote | reviewed <= set(VENDORS) else "different agents"
    return f"{level}: {', '.join(authors)} wrote, {', '.join(reviewers)} reviewed"
