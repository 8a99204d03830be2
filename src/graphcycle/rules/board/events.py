"""What can happen to a task. The data of a fact that an option carries is `Signed` by the answer."""

from typing import Final, Literal, NotRequired, TypedDict

from graphcycle.rules.board.names import Column, Mover, Priority, RunState
from graphcycle.rules.calls import Call, Cost, Failure
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import Answered, Asked, Question, Signed, Unasked
from graphcycle.rules.run.facts import CarriedOver
from graphcycle.rules.shipping.shipments import Manner, Pushed


class Base(TypedDict):
    commit: str
    tree: str
    branch: str
    """What a pull request is opened against."""
    task: str | None
    """The unmerged prerequisite on whose branch it is stacked."""


class Shot(TypedDict):
    name: str
    sha256: str
    type: str
    bytes: int


class Screenshots(TypedDict):
    """Either `shots`, or `no_ui`, the reason for none."""

    tree: str
    shots: NotRequired[list[Shot]]
    no_ui: NotRequired[str]


class Approval(TypedDict):
    """What the human allowed to be shipped: that commit's tree."""

    commit: str
    run: str
    manner: NotRequired[Manner]


class Edit(TypedDict, total=False):
    title: str
    text: str
    priority: Priority
    after: list[str]


EDITABLE: Final = ("title", "text", "priority", "after")


class Added(Edit):
    by: str
    column: NotRequired[Column]
    source: NotRequired[str]
    issue: NotRequired[str]
    onto: NotRequired[str]


class Edited(TypedDict):
    fields: Edit
    rework: NotRequired[str | None]
    """What the next run must do about it. `rework.decided` adds this; format 1 lacks it."""


class AnsweredOnTask(Answered):
    rework: NotRequired[str | None]
    """As in `Edited`."""


class Moved(TypedDict):
    to: Column
    by: str
    """A `Mover`. An answer adds its door: `human (form)`."""
    approved: NotRequired[Approval]


class Noted(TypedDict):
    by: str
    text: str


class Saved(TypedDict):
    """An answer that is kept but not given yet."""

    question: str
    option: str | None
    text: str


class Reworked(TypedDict):
    asks: str
    by: str
    text: NotRequired[str]
    """The words typed with an answer. They count if it `asks` nothing itself."""


class Freed(Signed):
    task: str


class WaitsChanged(TypedDict):
    waits_for: list[str]


class Expanded(TypedDict):
    """Either a `brief`, which is None if the human overtook it, or a `failure` with the `raw` reply."""

    call: Call
    brief: NotRequired[str | None]
    failure: NotRequired[Failure]
    raw: NotRequired[str]


class WorktreeMade(TypedDict):
    branch: str
    worktree: str
    base: Base


class BaseRenamed(TypedDict):
    """The same commit, now under another branch or task."""

    base: Base


class Restacked(TypedDict):
    base: Base


class ConflictDelegated(Signed):
    onto: str


class RunPrepared(TypedDict):
    given: int
    touched: list[str]
    carried: CarriedOver | None
    """What the run takes from the last, because the branch has changed what defines it."""


class RunSeen(TypedDict):
    run: str
    state: RunState
    questions: list[Question]
    cost: Cost
    commit: str | None


class ScreenshotsWaived(Signed):
    tree: str


class PullRequestOpened(Pushed):
    of: NotRequired[str]
    """The approved commit whose place the pushed one has taken."""
    base: NotRequired[Base | None]
    """The task's, when it was pushed."""


class MergedLocally(TypedDict):
    commit: str
    merge_commit: str


class MergedInside(TypedDict):
    inside: str


class PullRequestMerged(TypedDict):
    merge_commit: str | None


class ReviewsHeard(TypedDict):
    reviews: list[str]


class ChangesRequested(TypedDict):
    by: str
    text: str
    fields: NotRequired[ReviewsHeard]


class DeliveryFailed(TypedDict):
    why: str


class Tidied(TypedDict):
    outcome: str


TaskFact = (
    tuple[Literal["added"], Added]
    | tuple[Literal["edited"], Edited]
    | tuple[Literal["moved"], Moved]
    | tuple[Literal["noted"], Noted]
    | tuple[Literal["asked"], Asked]
    | tuple[Literal["answered"], AnsweredOnTask]
    | tuple[Literal["unasked"], Unasked]
    | tuple[Literal["saved"], Saved]
    | tuple[Literal["reworked"], Reworked]
    | tuple[Literal["freed"], Freed]
    | tuple[Literal["waits_changed"], WaitsChanged]
    | tuple[Literal["expanded"], Expanded]
    | tuple[Literal["brief_retried"], Signed]
    | tuple[Literal["brief_skipped"], Signed]
    | tuple[Literal["worktree_made"], WorktreeMade]
    | tuple[Literal["taken_over"], WorktreeMade]
    | tuple[Literal["run_lost"], Nothing]
    | tuple[Literal["base_renamed"], BaseRenamed]
    | tuple[Literal["restacked"], Restacked]
    | tuple[Literal["conflict_delegated"], ConflictDelegated]
    | tuple[Literal["run_prepared"], RunPrepared]
    | tuple[Literal["run_seen"], RunSeen]
    | tuple[Literal["screenshots_taken"], Screenshots]
    | tuple[Literal["screenshots_waived"], ScreenshotsWaived]
    | tuple[Literal["pull_request_opened"], PullRequestOpened]
    | tuple[Literal["pull_request_seen"], MergedInside]
    | tuple[Literal["pull_request_merged"], PullRequestMerged]
    | tuple[Literal["pull_request_closed"], Nothing]
    | tuple[Literal["merged_locally"], MergedLocally]
    | tuple[Literal["changes_requested"], ChangesRequested]
    | tuple[Literal["delivery_failed"], DeliveryFailed]
    | tuple[Literal["tidied"], Tidied]
)


def moved(to: Column, by: Mover, approved: Approval | None = None) -> TaskFact:
    return ("moved", Moved(to=to, by=by, approved=approved) if approved else Moved(to=to, by=by))


def reworked(asks: str, by: Mover) -> TaskFact:
    """Something for the next run on its branch to do. An option that `asks` nothing takes the typed words."""
    return ("reworked", Reworked(asks=asks, by=by))


def opened(pushed: Pushed, approved: str, base: Base) -> TaskFact:
    data: PullRequestOpened = {"of": approved, "base": base, **pushed}
    return ("pull_request_opened", data)
