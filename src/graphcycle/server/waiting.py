"""How a tool waits for a run."""

from graphcycle.app import lookup, questions
from graphcycle.app.views import run_view
from graphcycle.app.views.freshness import fresh_view
from graphcycle.app.views.shapes import RunView
from graphcycle.app.watching import progress
from graphcycle.rules.questions import Question, still_open
from graphcycle.rules.run.state import Run
from graphcycle.server.call import ToolCall


def meant(call: ToolCall, name: str | None, *, to_change: bool = True) -> Run:
    return lookup.meant(call.project, name or call.pinned_run, call.caller, to_change=to_change)


async def until_stopped(call: ToolCall, run_id: str, seconds: float | None = None) -> Run:
    def stopped() -> bool:
        run = lookup.named(call.project.journal, run_id)
        call.progress(progress.line(call.project, run))
        return run_view.has_stopped(call.project, run, call.caller.id)

    await call.wait(stopped, seconds)
    return lookup.named(call.project.journal, run_id)


async def put_to_human(call: ToolCall, question: Question) -> bool:
    """The answer goes from the host's form to the journal, and never through the model."""
    if given := await call.ask(question):
        await call.blocking(questions.answer, call.project, question["id"], *given, through="form")
    return given is not None


async def shown(call: ToolCall, run: Run) -> RunView:
    return await call.blocking(fresh_view, call.project, run, call.caller.id)


async def until_needed(call: ToolCall, run: Run) -> RunView:
    """Wait until the session is needed, showing the human each question on the way."""
    while True:
        run = await until_stopped(call, run["id"])
        waiting = still_open(run["questions"])
        if waiting and await put_to_human(call, waiting[0]):
            continue
        if not waiting or not await call.blocking(questions.go_on_unasked, call.project, run):
            return await shown(call, run)
