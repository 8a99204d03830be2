"""A task in words: the call that expands it into a brief, and the goal that its runs are given."""

from collections.abc import Iterator
from typing import NamedTuple

from graphcycle.agents.prompts.wording import (
    closing,
    data,
    instructions,
    joined,
    project_rules,
    repair,
    section,
)
from graphcycle.app import commit_task, config, inputs, seating
from graphcycle.app.board import bases
from graphcycle.app.call_notes import Tab
from graphcycle.app.commit_run import record_task
from graphcycle.app.paid_call import Order, Paid, Unusable, by_its_rules, pay_for
from graphcycle.app.project import Project
from graphcycle.app.questions import from_agent
from graphcycle.app.runs import house_rules
from graphcycle.rules import questions
from graphcycle.rules.board import stops
from graphcycle.rules.board.events import Expanded, TaskFact
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.board.state import Said, Task, answers, pending
from graphcycle.rules.calls import exhausted
from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.lengths import clipped
from graphcycle.rules.questions import Question, asked
from graphcycle.rules.run import labels as run_labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.replies import ExpandReply, Heard
from graphcycle.rules.run.steps import EXPAND
from graphcycle.workspace.git import Repo

PAST_LIMIT = 20_000
CARRY_ON = "This branch already holds work on the task. Carry on from it, and meet the whole task."


def _quoted(title: str, by: str, text: str) -> str:
    return section(title, text) if by in (HUMAN_NAME, LOOP) else data(f"{title}, from {by}", text)


def _all_quoted(title: str, said: list[Said]) -> Iterator[str]:
    return (_quoted(title, remark["by"], remark["text"]) for remark in said)


def _latest(title: str, said: list[Said]) -> list[str]:
    """These only pile up, and a goal that is too long could never be built."""
    shown: list[str] = []
    for remark in reversed(said):
        quoted = _quoted(title, remark["by"], clipped(remark["text"], PAST_LIMIT))
        if shown and sum(map(len, shown)) + len(quoted) > PAST_LIMIT:
            shown.append(section(title, f"({len(said) - len(shown)} earlier left out, for length.)"))
            break
        shown.append(quoted)
    return shown[::-1]


def _described(project: Project, task: Task) -> str:
    runs = project.journal.find(RUN, run_labels.of_task(task["id"]))
    earlier = (asked for run in runs for asked in run["questions"])
    heard = dict.fromkeys([*answers(task), *questions.guidance(earlier)])
    return joined(
        task["title"],
        task["text"] if task["by"] == HUMAN_NAME else data("In detail", task["text"]),
        data("The brief", task["brief"]),
        *_latest("A note", task["notes"]),
        section(
            "The human's answers, which win over all of the above",
            "\n".join(f"- {answer}" for answer in heard),
        ),
    )


def goal(project: Project, task: Task) -> str:
    return joined(
        _described(project, task),
        *_latest("Earlier feedback, already dealt with", task["rework"][: task["met"]]),
        CARRY_ON if task["run"] or task["pull_request"] else "",
        *_all_quoted("Rework to do now", pending(task)),
    )


def _prompt(project: Project, task: Task, tree: str) -> str:
    unbuilt = [commit_task.named(project.journal, id) for id in task["waits_for"]]
    described = _described(project, task)
    if repairing := repair(
        task["failures"], *map(instructions, EXPAND.prompts), section("The task", described)
    ):
        return repairing
    return joined(
        *map(instructions, EXPAND.prompts),
        instructions("data"),
        project_rules(house_rules.for_task(Repo(project.root), tree, described)),
        section("The task", described),
        data(
            "It builds on these tasks, which are not in the code yet", [under["title"] for under in unbuilt]
        ),
        closing(task["failures"]),
    )


class Expansion(NamedTuple):
    text: str
    raised: list[Question]


def _brief(heard: Heard[ExpandReply]) -> Expansion:
    points = heard["reply"]["questions"]
    raised = [from_agent(point["text"], point["context"], point["options"], stops.WAITS) for point in points]
    return Expansion(inputs.canonical(heard["reply"]["brief"], "`brief`"), raised)


def _verdict(task: Task, paid: Paid[Expansion]) -> tuple[Expanded, list[Question]]:
    if not isinstance(paid.outcome, Unusable):
        return Expanded(call=paid.call, brief=paid.outcome.text), paid.outcome.raised
    failures = [*task["failures"], paid.outcome.failure]
    stop = [stops.no_brief(failures)] if exhausted(failures) else []
    return Expanded(call=paid.call, failure=paid.outcome.failure, raw=paid.outcome.raw), stop


def expand(project: Project, task: Task) -> None:
    """One paid call, recorded together with all that follows from it."""
    settings = config.load(project.root)
    tree = bases.wanted(project, task)["tree"]
    order = Order(
        seat=seating.fill(settings, "full", "", seating.Wishes())[EXPAND.seat],
        prompt=_prompt(project, task, tree),
        repo=Repo(project.root),
        tree=tree,
        budget_usd=settings.user.limits.spend,
        tab=Tab(project.journal.note(task["id"], "brief"), str(task["wording"]), task["calls"]),
    )
    paid = pay_for(EXPAND, order, by_its_rules(EXPAND, None, _brief))
    result, raised = _verdict(task, paid)
    with project.journal.write() as tx:
        if commit_task.named(tx, task["id"])["wording"] != task["wording"]:
            # The human has answered or edited since the agent began, and that wins over its guess.
            result, raised = Expanded(call=paid.call, brief=None), []
        facts: list[TaskFact] = [("expanded", result), *map(asked, raised)]
        record_task(project, tx, task["id"], facts)
    order.tab.note.discard()
