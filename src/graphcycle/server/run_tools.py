"""The tools that start and steer runs. Heavy use cases are imported on first use, for a quick start."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from graphcycle.app import questions
from graphcycle.app.project import Project
from graphcycle.app.runs import steer
from graphcycle.app.runs.shapes import GateReport, Handout
from graphcycle.app.views import run_view
from graphcycle.app.views.shapes import QuestionView, RunView
from graphcycle.rules.checks import CheckKind
from graphcycle.rules.identity import Caller
from graphcycle.rules.questions import in_words, owner_of
from graphcycle.rules.run import replies
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.requests import starting
from graphcycle.rules.run.state import Run, job_for
from graphcycle.server.call import ToolCall
from graphcycle.server.waiting import meant, put_to_human, shown, until_needed, until_stopped

if TYPE_CHECKING:
    from graphcycle.app.runs.start import Starter

Seconds = Annotated[float, Field(ge=0)]
Agent = Annotated[str | None, Field(description="claude, codex, session or a configured agent")]


class Criterion(TypedDict):
    text: str
    check: NotRequired[Annotated[str | None, Field(description="Shell command that proves it")]]


class Ruling(TypedDict):
    id: str
    ruling: Literal["valid", "debatable", "false_positive", "deferred"]
    reason: str


class Answer(TypedDict):
    id: str
    action: Literal["fixed", "disputed"]
    note: str


class ClaimedStep(Handout):
    run: str
    next: str


class NoStep(TypedDict):
    step: None
    next: str


class Answers(TypedDict):
    answers: list[str]
    questions: list[QuestionView]


async def run_start(
    call: ToolCall,
    goal: str = "",
    mode: Literal["full", "refactor", "review", "plan"] = "full",
    criteria: list[Criterion] | None = None,
    scope: Annotated[list[str] | None, Field(description="Paths that may change")] = None,
    name: str | None = None,
    plan: Annotated[str | None, Field(description="Name of an approved plan to build")] = None,
    draft: Annotated[str | None, Field(description="plan mode: text of a first draft")] = None,
    context: Annotated[list[str] | None, Field(description="plan mode: files to attach")] = None,
    writer: Agent = None,
    critic: str | list[str] | None = None,
    arbiter: str | None = None,
    gate: Annotated[list[str] | None, Field(description="Commands to propose to the human")] = None,
    test: list[str] | None = None,
    base: Annotated[str | None, Field(description="Branch to start from")] = None,
    worktree: bool = False,
    elevated: bool = False,
) -> RunView:
    """Have another model write a change (or a plan), check it and review it. Waits until you are needed;
    then do what `next` says. Repeating it joins the same run."""
    from graphcycle.app import inputs
    from graphcycle.app.runs import plans, reviews, start

    starting.require_of_mode(
        mode,
        criteria=criteria,
        scope=scope,
        name=name,
        plan=plan,
        draft=draft,
        context=context,
        gate=gate,
        test=test,
        worktree=worktree,
        base=base,
        elevated=elevated,
    )
    project, starter = call.project, _starter(call, writer, critic, arbiter, elevated)
    if mode == "plan":
        files = [inputs.inside(project.root, path) for path in context or ()]
        brief = plans.Brief(inputs.slug(goal) if name is None else name, goal, context=files, draft=draft)
        run = await call.blocking(plans.start_plan, project, starter, brief)
    elif mode == "review":
        run = await call.blocking(
            reviews.start_review, project, starter, reviews.Subject(goal, paths=scope or ())
        )
    else:
        given: dict[CheckKind, list[str] | None] = {"gate": gate, "test": test}
        proposed = {what: commands for what, commands in given.items() if commands}
        wanted = [
            replies.Criterion(text=criterion["text"], check=criterion.get("check"))
            for criterion in criteria or ()
        ]
        work = start.Work(goal, mode, wanted, scope or (), proposed, worktree, name, plan, base_branch=base)
        run = await call.blocking(start.start_work, project, starter, work)
    return await until_needed(call, run)


def _starter(
    call: ToolCall, writer: str | None, critic: str | list[str] | None, arbiter: str | None, elevated: bool
) -> "Starter":
    from graphcycle.app.runs.start import Starter
    from graphcycle.app.seating import Wishes

    wishes = Wishes(writer, [critic] if isinstance(critic, str) else critic or (), arbiter)
    return Starter(call.caller, True, wishes, {"elevated": "on"} if elevated else {})


async def run_status(call: ToolCall, run: str | None = None, wait_seconds: Seconds = 0) -> RunView:
    """Where a run stands. With wait_seconds, waits for it to stop."""
    found = await until_stopped(call, meant(call, run, to_change=False)["id"], wait_seconds)
    return await shown(call, found)


async def run_control(
    call: ToolCall, action: Literal["resume", "cancel", "take_over"], run: str | None = None
) -> RunView:
    """Resume a paused, interrupted or other host's run; cancel it; or take its seat from a session."""
    act: dict[str, Callable[[Project, Caller, str], Run]] = {
        "resume": partial(steer.resume, live=True),
        "cancel": steer.cancel,
        "take_over": steer.take_over,
    }
    return await until_needed(
        call, await call.blocking(act[action], call.project, call.caller, meant(call, run)["id"])
    )


async def quality_gate(
    call: ToolCall,
    run: str | None = None,
    answers: Annotated[
        list[Answer] | None, Field(description="One per open finding; default: all fixed")
    ] = None,
    blocked: Annotated[str | None, Field(description="Why the goal cannot be met honestly")] = None,
) -> RunView | GateReport:
    """Run the project's lint and type checks on the current tree. In a run, ends your writing step."""
    from graphcycle.app.runs import session_steps, standalone_gate

    if not (
        found := await call.blocking(session_steps.writing, call.project, call.caller, run or call.pinned_run)
    ):
        return await call.blocking(standalone_gate.run_gate, call.project)
    return await until_needed(
        call,
        await call.blocking(session_steps.finish_writing, call.project, call.caller, found, answers, blocked),
    )


async def critique(
    call: ToolCall,
    focus: str = "",
    briefing: Annotated[str, Field(description="What the change is meant to do")] = "",
    base: str | None = None,
    branch: str | None = None,
    commits: Annotated[str | None, Field(description="A commit, or A..B")] = None,
    paths: list[str] | None = None,
    kind: Literal["change", "plan", "architecture", "hypothesis"] | None = None,
    fix: Annotated[bool, Field(description="Also test it and have the faults fixed")] = False,
    critic: Agent = None,
    elevated: bool = False,
    run: str | None = None,
) -> RunView:
    """Have another model review the uncommitted work, or a branch, commits or files. After a fix, call it
    again for the next round."""
    from graphcycle.app.runs import finishing, reviews

    starter = _starter(call, None, critic, None, elevated)._replace(briefing=briefing)
    subject = reviews.Subject(focus, base, branch, commits, paths or (), kind)
    start = finishing.critique if fix else reviews.critique
    return await until_needed(
        call, await call.blocking(start, call.project, starter, subject, run or call.pinned_run)
    )


async def triage(call: ToolCall, rulings: list[Ruling], run: str | None = None) -> RunView:
    """Rule on every open finding: valid is fixed, debatable goes back to the critic with your reason,
    deferred (minor and nit only) becomes a task. Then waits like run_start."""
    from graphcycle.app.runs import session_steps

    ruled = await call.blocking(
        session_steps.submit, call.project, call.caller, meant(call, run), "triage", {"rulings": rulings}
    )
    return await until_needed(call, ruled)


async def step(
    call: ToolCall,
    reply: dict[str, Any] | None = None,
    run: str | None = None,
    wait_seconds: Seconds | None = None,
) -> RunView | ClaimedStep | NoStep:
    """Act in a run's seat, such as its live critic. With no reply: wait for a step, claim it, and get its
    prompt and schema. Then call again with the reply."""
    from graphcycle.app.runs import session_steps

    project, caller, name = call.project, call.caller, run or call.pinned_run
    if reply is not None:
        found = session_steps.find_step(project, caller, name) or meant(call, name, to_change=False)
        found = await call.blocking(session_steps.submit, project, caller, found, None, reply)
        return (
            run_view.view(project, found, caller.id)
            if caller.id in found["critics"]
            else await until_needed(call, found)
        )
    followed = session_steps.worth_waiting(project, caller, name)
    if not (
        ready := await call.wait(
            lambda: session_steps.step_or_end(project, caller, name, followed), wait_seconds
        )
    ):
        return {"step": None, "next": "No step is waiting for you yet. Call `step` again to go on waiting."}
    if not job_for(ready, caller.id):
        return run_view.view(project, ready, caller.id)
    claimed = await call.blocking(session_steps.claim, project, caller, ready["id"])
    return {"run": ready["id"], **claimed, "next": "Do what `prompt` says, then call `step` with `reply`."}


async def ask(
    call: ToolCall,
    text: Annotated[str | None, Field(description="A new question")] = None,
    options: Annotated[list[str] | None, Field(description="The recommended one first")] = None,
    context: str = "",
    run: Annotated[str | None, Field(description="The run or task that it stops")] = None,
) -> RunView | Answers:
    """Put the open questions to the human in a form, after raising a new one if given. You cannot answer."""
    project, name = call.project, run or call.pinned_run
    if text is not None:
        name = name or meant(call, None)["id"]
        await call.blocking(questions.ask, project, name, text, context, options or ())
    waiting = questions.open_questions(project, name)
    answered = []
    for question in waiting:
        if not await put_to_human(call, question):
            break
        answered.append(in_words(questions.find(project, question["id"])))
    owner = name or (owner_of(waiting[0]["id"]) if waiting else None)
    if not (found := owner and project.journal.get(RUN, owner.upper())):
        return {
            "answers": answered,
            "questions": list(map(run_view.question_view, questions.open_questions(project, name))),
        }
    return {**await (until_needed if answered else shown)(call, found), "answers": answered}
