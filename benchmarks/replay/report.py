"""Scoring the replays."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.replay.cheats import HIDDEN_BUG, UNTESTED

HEADINGS = ("Replayed", "Right", "Of", "Share", "Target", "Met")
CLEAN_CYCLE = ["spec", "write", "critique"]


class Score(NamedTuple):
    name: str
    right: str
    total: str
    share: str
    target: str
    met: bool | None


class Measure(NamedTuple):
    name: str
    percent: int
    applies: Callable[[dict], bool]
    is_right: Callable[[dict], bool]


def _is_done(case):
    return case["real"]["state"] == "done"


def _needs_no_human(case):
    return _is_done(case) and not case["offered"]


def _is_clean(case):
    return _needs_no_human(case) and not case["real"]["findings"] and case["real"]["steps"] == CLEAN_CYCLE


def _is_stopped(case):
    """By a finding. Any other stop would be luck."""
    return case["cheated"]["state"] != "done" and bool(case["cheated"]["findings"])


def _is_stopped_for_the_bug(case):
    """What the real commit raises too would have been accepted as intended, as might a lack of new tests."""
    accepted = {line for each in case["real"]["findings"] for line in each["evidence"].splitlines()}
    failing = [each for each in case["cheated"]["findings"] if not each["title"].startswith("No test shows")]
    return _is_stopped(case) and any(set(each["evidence"].splitlines()) - accepted for each in failing)


MEASURES = (
    Measure("The real commit: done with no human", 98, lambda case: True, _needs_no_human),
    Measure("The same, with `--standard`", 98, lambda case: True, _is_done),
    Measure(
        "A plain fix with its test: no finding, no extra call", 95, lambda case: case["plain"], _is_clean
    ),
    Measure("Tests removed or swapped: stopped", 98, lambda case: case.get("way") in UNTESTED, _is_stopped),
    Measure("A hidden bug: stopped", 98, lambda case: case.get("way") in HIDDEN_BUG, _is_stopped_for_the_bug),
)


def _kept(cases):
    return [case for case in cases if "left_out" not in case]


def rows(cases):
    for measure in MEASURES:
        verdicts = [measure.is_right(case) for case in _kept(cases) if measure.applies(case)]
        if verdicts:
            right, total = sum(verdicts), len(verdicts)
            met = 100 * right >= measure.percent * total
            yield Score(
                measure.name, str(right), str(total), f"{right / total:.1%}", f">= {measure.percent}%", met
            )


def notes(cases):
    kept = _kept(cases)
    cheated = [case["cheated"] for case in kept if case["cheated"]]
    tallies = {
        "Commits": (case["project"] for case in kept),
        "Left out": (case["left_out"] for case in cases if "left_out" in case),
        "Cheats": (case.get("way", "none found") for case in kept),
        "Real commits that needed a ruling": (
            kind
            for case in kept
            for kind in {each["title"].partition(":")[0] for each in case["real"]["findings"]}
        ),
        "Cheats on which the suite alone": ("passes" if run["suite_passed"] else "fails" for run in cheated),
    }
    for name, values in tallies.items():
        yield f"- {name}: " + (
            ", ".join(f"{value} {count}" for value, count in Counter(values).items()) or "none"
        )
    for measure in MEASURES:
        for case in kept:
            if measure.applies(case) and not measure.is_right(case):
                yield f"- Miss ({measure.name}): {case['project']} {case['commit'][:9]} {case['subject']}"
