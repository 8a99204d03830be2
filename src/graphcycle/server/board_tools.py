"""The board tool."""

from typing import Annotated, Literal

from pydantic import Field

from graphcycle.app.board import agent_views, tasks
from graphcycle.app.board.agent_views import Overview, TaskLine, TaskShown
from graphcycle.errors import Refused
from graphcycle.server.call import ToolCall
from graphcycle.server.tool import RECORDS, Tool


def board(
    call: ToolCall,
    action: Literal["list", "add", "show", "note", "move"] = "list",
    id: str | None = None,
    title: str = "",
    text: str = "",
    after: Annotated[list[str] | None, Field(description="Tasks that it builds on")] = None,
    priority: Literal["urgent", "high", "normal", "low"] = "normal",
    column: str | None = None,
    base: Annotated[str | None, Field(description="Branch to start from and deliver to")] = None,
    issue: Annotated[int | None, Field(description="Add the code host's issue of this number")] = None,
) -> Overview | TaskLine | TaskShown:
    """The tasks that `graphcycle loop` builds in the background. Use `ask` for a task's questions. A move
    that is the human's or the loop's is refused."""
    project, caller = call.project, call.caller
    if action == "list":
        return agent_views.overview(project, column)
    if action == "add":
        if issue is None:
            added = tasks.add(project, caller, title, text, after=after or (), priority=priority, base=base)
        elif text:
            raise Refused("An issue has its own text. Add yours as a note.")
        else:
            from graphcycle.app.board import issues

            added = issues.add(project, str(issue), title, after=after or (), priority=priority, base=base)
        return {**agent_views.line(added), "next": "The user's `graphcycle loop` takes it up."}
    if id is None:
        raise Refused(f"Give the `id` of the task to {action}.")
    if action == "show":
        return agent_views.shown(project, id)
    if action == "note":
        return agent_views.line(tasks.note(project, caller, id, text))
    return agent_views.line(tasks.move(project, caller, id, column or "", feedback=text))


TOOLS = [Tool(board, RECORDS)]
