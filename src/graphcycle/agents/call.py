"""Asking whoever fills a seat to do one step."""

from functools import partial

from graphcycle.agents import command, confinement, probe, waiting
from graphcycle.agents.exchange import Outcome, Request
from graphcycle.agents.registry import vendor_of
from graphcycle.agents.turn import Turn
from graphcycle.errors import Refused
from graphcycle.rules.calls import FailureKind
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.sandbox import linked_packages

__all__ = ["Outcome", "Request", "call"]


def call(seat: Seat, request: Request) -> Outcome:
    """An agent's faults are reported in the outcome, never raised."""
    # File names that are not UTF-8 reach a prompt as lone surrogates, which no API accepts.
    prompt = request.prompt.encode(errors="backslashreplace").decode()
    request = request._replace(prompt=prompt, cwd=request.cwd.resolve())
    if advice := probe.missing(seat, request.cwd):
        return _never_started(seat, request, "missing", advice)
    vendor = vendor_of(seat)
    try:
        outcome = waiting.patiently(partial(vendor.ask if vendor else command.ask, seat), request)
        if vendor and request.writable:
            linked_packages.copy_in(request.cwd, partial(confinement.for_shell, request))
        return outcome
    except Refused as refusal:
        return _never_started(seat, request, "error", str(refusal))


def _never_started(seat: Seat, request: Request, kind: FailureKind, detail: str) -> Outcome:
    turn = Turn(seat, request)
    turn.fail(kind, detail)
    return turn.outcome()
