"""The questions on which the board stops a task."""

from collections.abc import Sequence
from typing import cast

from graphcycle.rules import questions
from graphcycle.rules.board import format_1
from graphcycle.rules.board.events import (
    ConflictDelegated,
    Freed,
    ScreenshotsWaived,
    TaskFact,
    moved,
    reworked,
)
from graphcycle.rules.board.names import Mover
from graphcycle.rules.board.state import Task
from graphcycle.rules.calls import Failure
from graphcycle.rules.questions import (
    FROM_AGENT,
    Option,
    Question,
    Signed,
    asked,
    option,
    question,
    still_open,
    unasked,
)

WAITS = "The task is blocked. Nothing new is started for it, and its work stays as it is."
CYCLE, ORPHAN, NO_BRIEF = "cycle", "abandoned prerequisite", "failed expand"


def _option(id: str, label: str, *then: TaskFact, needs: str = "") -> Option:
    """It narrows the facts to a task's, so that mypy checks them."""
    return option(id, label, *then, needs=needs)


PAUSE = _option("pause", "Pause the task", moved("paused", "human"))
ABANDON = _option("abandon", "Abandon the task, keeping any branch", moved("abandoned", "human"))
REWORK = _option("rework", "Send it back to the writer", reworked("", "human"), needs="feedback")


def stop(cause: str, text: str, context: str, *options: Option) -> Question:
    return question(cause, text, context, WAITS, *options, PAUSE, ABANDON)


def answer(stopped: Question, choice: str | None, text: str, by: str) -> list[TaskFact]:
    """The answer, and all that it sets off. A task's options carry only a task's facts."""
    stored = cast(list[format_1.StoredFact], questions.answer(stopped, choice, text, by))
    return [*map(format_1.renamed, stored), *(_after_words(stopped) if choice is None else [])]


def _after_words(stopped: Question) -> list[TaskFact]:
    """Words alone answer an agent. On any other question they decide nothing, so it is asked again."""
    again: Question = {**stopped, "now": f"Your words are kept for the agents. Choose an option. {WAITS}"}
    return [] if stopped["cause"] == FROM_AGENT else [asked(again)]


def _retry(*then: TaskFact) -> Option:
    return _option("retry", "I have dealt with it; try again", *then)


def _without(id: str) -> Option:
    return _option(f"drop-{id.lower()}", f"Stop waiting for {id}", ("freed", Freed(task=id)))


def failed(action: str, detail: str) -> Question:
    return stop(f"failed {action}", f"Could not {action} this task. What now?", detail, _retry())


def no_brief(failures: Sequence[Failure]) -> Question:
    context = "\n".join(failure["detail"] for failure in failures)
    skip = _option("skip", "Go on without a brief", ("brief_skipped", Signed()))
    again = _retry(("brief_retried", Signed()))
    return stop(NO_BRIEF, "The agent gave no usable brief. What now?", context, again, skip)


def cycle(members: Sequence[str], own: Sequence[str]) -> Question:
    context = f"These wait for each other, so none can start: {', '.join(members[:20])}."
    return stop(CYCLE, "This task is in a dependency cycle. Break it here?", context, *map(_without, own))


def orphan(abandoned: Sequence[str]) -> Question:
    context = "Going on takes its work out of this task's branch. Bringing it back also ends this question."
    return stop(
        ORPHAN, f"{abandoned[0]}, which this needs, is abandoned. What now?", context, _without(abandoned[0])
    )


def cancelled(run_id: str) -> Question:
    again = _option("again", "Carry on from its work, in a new run")
    return stop("cancelled", f"Its run, {run_id}, was cancelled. What now?", "Its branch is kept.", again)


def gone(ids: Sequence[str]) -> Question:
    context = "It was forgotten, or lost when the journal was damaged. Any branch is kept."
    again = _option("again", "Go on without it, in a new run", reworked("Carry on with the task.", "human"))
    return stop("gone", f"This task needed {', '.join(ids)}, now gone. What now?", context, again)


def left_to_the_writer(onto: str, paths: Sequence[str], by: Mover) -> list[TaskFact]:
    asks = f"Resolve any conflict markers that restacking left in: {', '.join(paths)}"
    return [("conflict_delegated", ConflictDelegated(onto=onto)), reworked(asks, by)]


def conflict(onto: str, paths: Sequence[str], worktree: str) -> Question:
    return stop(
        "conflict",
        "Its base has moved, and the two conflict. Who resolves it?",
        f"In conflict: {', '.join(paths)}\nNothing was changed. To do it yourself, run "
        f"`git merge {onto}` in {worktree}.",
        _option(
            "writer", "The writer; the result is reviewed again", *left_to_the_writer(onto, paths, "human")
        ),
        _retry(),
    )


def stale(problems: Sequence[str], worktree: str) -> Question:
    keep = _option("review", "Keep the changes, and review them", reworked("Keep the changes made.", "human"))
    return stop(
        "stale",
        "Its work tree is no longer the one that was reviewed. What now?",
        "\n".join((*problems, f"It is in {worktree}.")),
        _retry(),
        keep,
    )


def no_screenshots(why: str, tree: str) -> Question:
    return stop(
        "evidence",
        "There are no usable screenshots. What now?",
        why,
        _retry(),
        _option(
            "no-ui", "This change has no UI to show", ("screenshots_waived", ScreenshotsWaived(tree=tree))
        ),
        REWORK,
    )


def closed(url: str) -> Question:
    again = _option("again", "Take it back to ready; approving it again reopens the pull request")
    return stop("closed", "Its pull request was closed without a merge. What now?", url, again, REWORK)


def keep_asked(task: Task, cause: str, wanted: Question | None) -> list[TaskFact]:
    """Have exactly this question open for its cause."""
    waiting = [stopped for stopped in still_open(task["questions"]) if stopped["cause"] == cause]
    if wanted and [stopped["text"] for stopped in waiting] == [wanted["text"]]:
        return []
    withdrawn: list[TaskFact] = [unasked(stopped) for stopped in waiting]
    return [*withdrawn, asked(wanted)] if wanted else withdrawn
