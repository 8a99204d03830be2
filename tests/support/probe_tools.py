"""Tools that show what the server gives a tool. This file can stand in for `server/catalog.py`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Topic
from graphcycle.rules.questions import option, question
from graphcycle.server import server
from graphcycle.server.tool import EDITS, READS, RECORDS, Tool
from graphcycle.workspace.processes import process

NOTES = Topic("note", lambda state, event: event.data, lambda state: ())
QUESTION = {
    **question(
        "cap",
        "Go on?",
        "Three passes are spent.",
        "The run waits.",
        option("more", "One more pass"),
        option("accept", "Accept as it is", needs="a reason"),
    ),
    "id": "R1-Q1",
}


class Item(TypedDict):
    title: str
    size: Literal["small", "large"]


class File(TypedDict):
    name: str
    bytes_on_disk: NotRequired[int]


def whoami(call):
    """Who is calling."""
    return {
        **call.caller._asdict(),
        "root": str(call.project.root),
        "run": call.pinned_run,
        "seconds": call.seconds_left,
        "code": server.__file__,
    }


def echo(
    call,
    title: str,
    count: Annotated[int, Field(ge=0, description="How many")] = 3,
    items: list[Item] | None = None,
    extra: dict[str, object] | None = None,
):
    """Give the arguments
    back."""
    return {"title": title, "count": count, "items": items, "extra": extra}


def fail(call, how: str):
    print("stray output", flush=True)
    raise Refused(os.fsdecode(b"No caf\xe9. Try tea.")) if how == "refuse" else KeyError(how)


def undecodable(call) -> File:
    return {"name": os.fsdecode(b"caf\xe9")}


def note(call, text: str):
    with call.project.journal.write() as journal:
        journal.append(NOTES, journal.next_key(NOTES, "N"), ("noted", {"text": text}))
    return {"notes": call.project.journal.count(NOTES)}


async def watch(call, seconds: float | None = None, file: str = ""):
    def probe():
        call.progress("watching")
        return Path(file).exists() if file else call.project.journal.find(NOTES)

    try:
        return {"found": await call.wait(probe, seconds)}
    finally:
        print("stopped watching", file=sys.stderr, flush=True)


async def shell(call, command: str):
    finished = await call.blocking(process.run, ["sh", "-c", command], call.project.root)
    return {"status": finished.status}


async def work_then_ask(call):
    """Do some work, then ask the human."""
    note(call, "worked")
    return {"answer": await call.ask(QUESTION), "notes": call.project.journal.count(NOTES)}


TOOLS = [
    Tool(whoami, READS),
    Tool(echo, READS),
    Tool(fail, READS),
    Tool(undecodable, READS),
    Tool(note, RECORDS),
    Tool(watch, READS),
    Tool(shell, EDITS),
    Tool(work_then_ask, EDITS),
]
SERVE = (sys.executable, "-I", __file__)

if __name__ == "__main__":
    server.serve(TOOLS)
