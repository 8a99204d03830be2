"""Waiting out rate limits and outages: inside a turn where the agent retries by itself, and between turns."""

import time
from collections.abc import Callable

from graphcycle.agents.exchange import PATIENCE_SECONDS, Outcome, Request
from graphcycle.workspace.processes import process

FIRST_PAUSE_SECONDS = 4
LONGEST_PAUSE_SECONDS = 120


class Waits:
    """The time that one turn spends waiting for its provider."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.cause = ""
        """The provider's last refusal, while the wait lasts."""
        self._tell = tell
        self._since = self._earlier = 0.0

    def begin(self, cause: str, seconds: float | None = None) -> None:
        if not self.cause:
            self._since = time.monotonic()
        self.cause = cause
        self._tell(notice(seconds))

    def end(self) -> None:
        if self.cause:
            self._earlier, self.cause = self.seconds(), ""
            self._tell("")

    def seconds(self) -> float:
        return self._earlier + (time.monotonic() - self._since if self.cause else 0)


def notice(seconds: float | None) -> str:
    until = time.strftime(" until %H:%M:%S", time.localtime(time.time() + seconds)) if seconds else ""
    return f"waiting out a rate limit or outage{until}"


def patiently(ask: Callable[[Request], Outcome], request: Request) -> Outcome:
    """Ask again after each transient failure, while the patience lasts. The outcome counts every try."""
    outcome = last = ask(request)
    backoff, thread = FIRST_PAUSE_SECONDS, request.thread
    while last["failure"] == "transient":
        asked_for = (last["resets_unix"] or 0) - time.time()
        if asked_for > PATIENCE_SECONDS:
            until = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(last["resets_unix"]))
            return {**outcome, "failure": "limit", "resets_at": until}
        if outcome["waited"] >= request.patience:
            tried = f"It still failed after {outcome['waited']:.0f} s of waiting."
            return {**outcome, "detail": f"{outcome['detail']} {tried}"}
        pause = max(asked_for, backoff)
        request.on_wait(notice(pause))
        cancelled = not process.pause(pause)
        request.on_wait("")
        if cancelled:
            break
        # A new thread that did nothing but wait would only get the prompt twice.
        thread = last["thread"] if last["waited"] < last["seconds"] else thread
        last = ask(request._replace(thread=thread, patience=request.patience - outcome["waited"] - pause))
        outcome = _joined(outcome, pause, last)
        backoff = min(2 * backoff, LONGEST_PAUSE_SECONDS)
    return outcome


def _joined(earlier: Outcome, pause: float, last: Outcome) -> Outcome:
    costs = [cost for cost in (earlier["cost_usd"], last["cost_usd"]) if cost is not None]
    return {
        **last,
        "tokens_in": earlier["tokens_in"] + last["tokens_in"],
        "tokens_out": earlier["tokens_out"] + last["tokens_out"],
        "cost_usd": round(sum(costs), 6) if costs else None,
        "seconds": round(earlier["seconds"] + pause + last["seconds"], 3),
        "waited": earlier["waited"] + pause + last["waited"],
    }
