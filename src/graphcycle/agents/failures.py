"""Naming a failure, and finding when it ends, from the words of an agent that gives nothing else."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import mktime_tz, parsedate_tz

from graphcycle.rules.calls import FailureKind

SIGNS: dict[FailureKind, str] = {
    "limit": r"usage.limit|(hit|reached) your [\w -]{0,30}limit|quota.{0,20}(exceeded|exhausted)"
    r"|(insufficient.|exceeded your current )quota|credit balance|out of credits|spend cap"
    r"|exhausted your (capacity|daily quota)",
    "auth": r"(status|http|error|code)\W{0,3}401\b|unauthori[sz]ed|not (logged|signed) in"
    r"|(log|sign) ?in again|missing environment variable|(invalid|incorrect|missing).(x-)?api.key"
    r"|authentication.(failed|error)",
    "transient": r"(status|http|error|code)\W{0,3}(408|429|5\d\d)\b|rate.limit|too many requests|overloaded"
    r"|high demand|at capacity|temporar(y|ily)|disconnected|timed out|idle timeout"
    r"|connection (failed|error|refused|reset)|unable to connect|econn(reset|refused)"
    r"|fetch failed|service unavailable|resource.exhausted|internal server error|bad gateway",
}
RESET = re.compile(
    r"(?i)\b(?:try again|resets?|resets_at)\b[: ]+(?:at |on )?([^\n]{1,80}?)(?:\.?$|\. |\.?\n)"
)


DELAY = re.compile(r"(?i)\b(?:retry|try again|resets?)[ _-]?(?:in|after|delay)\W{1,4}(\d.{0,40})")
HTTP_DATE = re.compile(r"(?i)\bretry-after\W{1,4}(\w{3}, \d\d \w{3} 2\d{3} \d\d:\d\d:\d\d GMT)")
AMOUNT = re.compile(r"(?i)(?:[ ,]|and )*(\d{1,5}(?:\.\d+)?)(?!\d) ?(ms|milli|[dhms])?[a-z]*")
UNITS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_RATE_LIMIT = 120
"""Some providers speak of a quota even when it is for one minute."""
CLOCKS = ("%I:%M %p", "%I:%M%p", "%I %p", "%I%p", "%H:%M")
DATES = ("%b %d %Y ", "%B %d %Y ")


def classify(text: str) -> FailureKind:
    if 0 < delay(text) <= LONGEST_RATE_LIMIT:
        return "transient"
    return next((kind for kind, sign in SIGNS.items() if re.search(sign, text, re.IGNORECASE)), "error")


def delay(text: str) -> float:
    """The seconds in `Retry-After: 30` or a date, `retry in 1.5s` or `try again in 2 hours`, or 0."""
    if (dated := HTTP_DATE.search(text)) and (moment := parsedate_tz(dated[1])):
        return max(0, mktime_tz(moment) - time.time())
    found = DELAY.search(text)
    rest, seconds = found[1] if found else "", 0.0
    while part := AMOUNT.match(rest):
        seconds += float(part[1]) * UNITS[(part[2] or "s").lower()]
        rest = rest[part.end() :] if part[2] else ""
    return seconds


def reset_time(text: str) -> str | None:
    found = RESET.search(text)
    return found[1].strip() if found and re.search(r"\d", found[1]) else None


def reset_moment(text: str, now: datetime) -> datetime | None:
    """`now` is local time with no zone, as the CLIs print it."""
    if seconds := delay(text):
        return now + timedelta(seconds=seconds)
    moment = _moment(reset_time(text) or "", now)
    return moment if moment and 0 <= moment.year - now.year <= 1 else None


def _moment(words: str, now: datetime) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(words)
    bare = re.sub(r"(?<=\d)(st|nd|rd|th)| at\b|,", "", words)
    # These leave out the seconds, so the limit may last until the end of that minute.
    for clock in CLOCKS:
        with suppress(ValueError):
            today = datetime.combine(now, datetime.strptime(bare, clock).time()).replace(second=59)
            return today if today > now else today + timedelta(days=1)
        for date in DATES:
            with suppress(ValueError):
                return datetime.strptime(bare, date + clock).replace(second=59)
    return None
