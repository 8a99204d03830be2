"""What the board has shipped, how fast, and at what cost."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil

from graphcycle.rules.board.task import Task
from graphcycle.rules.events import Json
from graphcycle.rules.run.proof import cost_of


def cost(task: Task) -> Json:
    """Of its brief and all its runs, in the shape of a run's cost."""
    parts = [cost_of(task["calls"]), *task["run_costs"].values()]
    digits = {"calls": 0, "usd": 4, "unpriced": 0, "tokens": 0, "seconds": 1}
    return {name: round(sum(part[name] for part in parts), kept) for name, kept in digits.items()}


def _percentiles(values: Sequence[float]) -> Json:
    """The median, and the 90th percentile by nearest rank."""
    if not (ranked := sorted(values)):
        return {"median": None, "p90": None}
    middle = len(ranked) // 2
    return {"median": (ranked[middle] + ranked[~middle]) / 2, "p90": ranked[ceil(0.9 * len(ranked)) - 1]}


def figures(shipped: Sequence[Task], now: float) -> Json:
    """Cycle time runs from capture to completion. Days are local, and a week begins on Monday."""
    ends = [next(move["at"] for move in task["history"] if move["to"] == "complete") for task in shipped]
    days = [datetime.fromtimestamp(end).date() for end in ends]
    begun = [datetime.fromtimestamp(task["created_at"]).date() for task in shipped]
    today = datetime.fromtimestamp(now).date()
    per_month = Counter(day.year * 12 + day.month - 1 for day in days)
    months = range(min(per_month), max(*per_month, today.year * 12 + today.month - 1) + 1) if days else ()
    costs = {task["id"]: cost(task) for task in shipped}
    usd = [each["usd"] for each in costs.values()]
    return {
        "shipped": len(shipped),
        "shipped_this_week": sum(day >= today - timedelta(today.weekday()) for day in days),
        "cycle_seconds": _percentiles(
            [end - task["created_at"] for task, end in zip(shipped, ends, strict=True)]
        ),
        "same_day_share": sum(a == b for a, b in zip(begun, days, strict=True)) / len(days) if days else None,
        "velocity": {f"{month // 12}-{month % 12 + 1:02}": per_month[month] for month in months},
        "cost_usd": {
            "mean": round(sum(usd) / len(usd), 4) if usd else None,
            "total": round(sum(usd), 4),
            "unpriced_calls": sum(each["unpriced"] for each in costs.values()),
            "by_task": {id: each["usd"] for id, each in costs.items()},
        },
    }
