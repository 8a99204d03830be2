"""Asking whoever fills a seat to do one step."""

from contextlib import nullcontext
from uuid import UUID

from graphcycle.agents import claude, codex, command, confinement, probe
from graphcycle.agents.exchange import Outcome, Request
from graphcycle.agents.turn import Turn
from graphcycle.errors import Refused
from graphcycle.rules.run.seats import Seat

__all__ = ["Outcome", "Request", "call"]

ADAPTERS = {"claude": claude.ask, "codex": codex.ask}


def call(seat: Seat, request: Request) -> Outcome:
    """An agent's faults are reported in the outcome, never raised."""
    # File names that are not UTF-8 reach a prompt as lone surrogates, which no API accepts.
    prompt = request.prompt.encode(errors="backslashreplace").decode()
    request = request._replace(prompt=prompt, cwd=request.cwd.resolve())
    unstarted = Turn(seat, request)
    if advice := probe.missing(seat, request.cwd):
        unstarted.fail("missing", advice)
    else:
        try:
            return _ask(seat, request).outcome()
        except Refused as refusal:
            unstarted.fail("error", str(refusal))
    return unstarted.outcome()


def _ask(seat: Seat, request: Request) -> Turn:
    if seat["command"] or seat["agent"] not in ADAPTERS:
        return command.ask(seat, request)
    ask = ADAPTERS[seat["agent"]]
    with confinement.tidied(request.cwd) if request.writable else nullcontext():
        if _resumable(seat, request):
            turn = ask(seat, request)
            if not turn.cannot_resume:
                return turn
        return ask(seat, request._replace(thread=None))


def _resumable(seat: Seat, request: Request) -> bool:
    """The seat may have changed hands, and both CLIs would take any other id for a name to search for."""
    thread = request.thread or {}
    try:
        UUID(str(thread.get("id")))
    except ValueError:
        return False
    return thread.get("agent") == seat["agent"]
