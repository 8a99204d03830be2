"""The board's closed sets of words."""

from typing import Final, Literal, get_args

Column = Literal[
    "outstanding", "branched", "checking", "ready", "in-review", "complete", "blocked", "paused", "abandoned"
]
COLUMNS: tuple[Column, ...] = get_args(Column)
FINISHED: tuple[Column, ...] = ("ready", "in-review")
BUILT: tuple[Column, ...] = ("branched", "checking", *FINISHED)
LIVE: tuple[Column, ...] = ("outstanding", *BUILT)
SET_ASIDE: tuple[Column, ...] = ("paused", "abandoned")
AT_REST: tuple[Column, ...] = (*SET_ASIDE, "complete")

Priority = Literal["urgent", "high", "normal", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)

Mover = Literal["human", "loop", "agent"]
LOOP: Final = "loop"
"""The loop's signature, where any caller's id could stand."""

PaidDuty = Literal["expand", "code"]
PAID_DUTIES: tuple[PaidDuty, ...] = get_args(PaidDuty)
FreeDuty = Literal["follow", "check", "tidy"]
Duty = PaidDuty | FreeDuty
"""What the loop has to do next for a task."""

Queue = Literal["rework", "new"]
"""Where a task with a paid duty waits for its turn."""

RunState = Literal["live", "done", "cancelled"]
PullRequestState = Literal["open", "closed", "merged"]
