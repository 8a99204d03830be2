"""What the board has shipped, how fast, and at what cost."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from math import ceil
from statistics import median
from typing import TypedDict

from graphcycle.rules.board.state import Task
from graphcycle.rules.calls import Cost, cost_of


class Percentiles(TypedDict):
    median: float | None
    p90: float | None


class Spending(TypedDict):
    mean: float | None
    total: float
    unpriced_calls: int
    by_task: dict[str, float]


class Figures(TypedDict):
    shipped: int
    shipped_this_week: int
    cycle_seconds: Percentiles
    same_day_share: float | None
    velocity: dict[str, int]
    cost_usd: Spending


def cost(task: Task) -> Cost:
    """Of its brief and all its runs."""
    parts = [cost_of(task["calls"]), *task["run_costs"].values()]
    return Cost(
        calls=sum(part["calls"] for part in parts),
        usd=round(sum(part["usd"] for part in parts), 4),
        unpriced=sum(part["unpriced"] for part in parts),
        tokens=sum(part["tokens"] for part in parts),
        seconds=round(sum(part["seconds"] for part in parts), 1),
    )


def _percentiles(values: Sequence[float]) -> Percentiles:
    """The median, and the 90th percentile by nearest rank."""
    if not values:
        return Percentiles(median=None, p90=None)
    return Percentiles(median=median(values), p90=sorted(values)[ceil(0.9 * len(values)) - 1])


def _day(at: float) -> date:
    return datetime.fromtimestamp(at).date()


def _completed_at(task: Task) -> float:
    return next(move["at"] for move in task["history"] if move["to"] == "complete")


def _month_number(day: date) -> int:
    return day.year * 12 + day.month - 1


def _by_month(days: Sequence[date], today: date) -> dict[str, int]:
    """From the first of these days until today, with the months in which nothing shipped."""
    counts = Counter(map(_month_number, days))
    months = range(min(counts), max(*counts, _month_number(today)) + 1) if counts else ()
    return {f"{month // 12}-{month % 12 + 1:02}": counts[month] for month in months}


def _spending(shipped: Sequence[Task]) -> Spending:
    costs = {task["id"]: cost(task) for task in shipped}
    total = sum(spent["usd"] for spent in costs.values())
    return Spending(
        mean=round(total / len(costs), 4) if costs else None,
        total=round(total, 4),
        unpriced_calls=sum(spent["unpriced"] for spent in costs.values()),
        by_task={id: spent["usd"] for id, spent in costs.items()},
    )


def figures(shipped: Sequence[Task], now: float) -> Figures:
    """Cycle time runs from capture to completion. Days are local, and a week begins on Monday."""
    today, days = _day(now), [_day(_completed_at(task)) for task in shipped]
    monday = today - timedelta(today.weekday())
    same_day = [task for task in shipped if _day(task["created_at"]) == _day(_completed_at(task))]
    return Figures(
        shipped=len(shipped),
        shipped_this_week=len([day for day in days if day >= monday]),
        cycle_seconds=_percentiles([_completed_at(task) - task["created_at"] for task in shipped]),
        same_day_share=len(same_day) / len(shipped) if shipped else None,
        velocity=_by_month(days, today),
        cost_usd=_spending(shipped),
    )
