"""A chat about a task, with an agent that can only read, and propose.

Like a run's driver, the reply is made by a detached process that holds a lock, so it outlives the console.
"""

import sys
from pathlib import Path

from graphcycle.agents.prompts.wording import closing, data, instructions, joined, section
from graphcycle.app import bundles, commit_task, config, inputs, seating
from graphcycle.app import questions as asking
from graphcycle.app.board import tasks
from graphcycle.app.call_notes import Tab
from graphcycle.app.paid_call import Order, Unusable, by_its_rules, pay_for
from graphcycle.app.project import Project, project_at
from graphcycle.app.runs import repos
from graphcycle.app.views import task_history
from graphcycle.app.views.run_view import question_view
from graphcycle.errors import Refused, described
from graphcycle.journal.store import Reader
from graphcycle.rules import questions
from graphcycle.rules.board.chat import (
    CHAT,
    Chat,
    ChatFact,
    Proposal,
    Proposed,
    Rewording,
    Settled,
    Spoken,
    awaits_reply,
)
from graphcycle.rules.board.events import Saved
from graphcycle.rules.board.state import Task, open_questions
from graphcycle.rules.events import Json
from graphcycle.rules.identity import Caller
from graphcycle.rules.lengths import clipped, require_short
from graphcycle.rules.run import steps
from graphcycle.rules.run.replies import ChatReply, Heard, SuggestedAnswer
from graphcycle.rules.run.seats import Seat
from graphcycle.rules.team.mail import MAX_TEXT
from graphcycle.workspace.git import tree_of
from graphcycle.workspace.processes import descendants, detached
from graphcycle.workspace.versions.snapshot import snapshot

REMEMBERED = 20
"""How many of the latest messages the agent is shown."""


def _lock(project: Project, task_id: str) -> Path:
    return project.lock(f"chat-{task_id}")


def _seat(project: Project) -> Seat:
    return seating.fill(config.load(project.root), "review", "", seating.Wishes())[steps.CHAT.seat]


def _require_human(caller: Caller) -> None:
    if not caller.human:
        raise Refused("A task's chat is the human's. Add a note to the task instead.")


def conversation(project: Project, task_id: str) -> Json:
    """`state` is `idle`, `replying`, or `interrupted` if the reply's process has died."""
    held = detached.is_held(_lock(project, task_id))
    if (chat := project.journal.get(CHAT, task_id)) is None:
        return {"messages": [], "proposals": [], "calls": [], "state": "idle"}
    replying = held or detached.is_held(_lock(project, task_id))
    return {**chat, "state": ("replying" if replying else "interrupted") if awaits_reply(chat) else "idle"}


def say(project: Project, caller: Caller, task_id: str, text: str) -> None:
    _require_human(caller)
    require_short("message", text, MAX_TEXT)
    text, task_id = inputs.canonical(text, "The message"), commit_task.named(project.journal, task_id)["id"]
    seating.require_ready({"arbiter": _seat(project)}, project.root)
    argv = [*descendants.python("graphcycle.app.board.chat"), str(project.folder), task_id]
    with project.journal.write() as tx:
        if not detached.launch(argv, project.root, _lock(project, task_id)):
            raise Refused("The agent is still replying. Send this once it has.")
        tx.append(CHAT, task_id, ("said", Spoken(by=caller.id, text=text)))


def _prompt(task: Task, chat: Chat) -> str:
    *earlier, last = chat["messages"][-REMEMBERED:]
    return joined(
        *map(instructions, steps.CHAT.prompts),
        instructions("data"),
        data("The task", {name: task[name] for name in ("id", "title", "text", "column", "brief")}),
        data("Open questions", list(map(question_view, open_questions(task)))),
        data("Answered", questions.answers(task["questions"])),
        data("Earlier messages", [{"by": message["by"], "text": message["text"]} for message in earlier]),
        section("The human's message", last["text"]),
        closing(),
    )


def _proposed_answer(task: Task, answer: SuggestedAnswer) -> Proposed:
    asked = questions.named(open_questions(task), answer["question"])
    text = inputs.within_limit(answer["text"], "The answer")
    chosen = questions.option_meant(asked, answer["option"], text)
    option, label = (chosen["id"], chosen["label"]) if chosen else (None, "")
    return Proposed(
        answer=Saved(question=asked["id"], option=option, text=text), asks=asked["text"], label=label
    )


def _proposals(task: Task, reply: ChatReply) -> tuple[list[Proposed], list[str]]:
    """Those that can be accepted, and why each other answer was left out."""
    found: list[Proposed] = []
    left_out = []
    for answer in reply["answers"]:
        try:
            found.append(_proposed_answer(task, answer))
        except Refused as refusal:
            left_out.append(f"[A proposed answer was left out: {refusal}]")
    edit = Rewording()
    for name in ("title", "text"):
        # Agents say "no change" with an empty string as well as with null.
        if (proposed := reply[name]) and proposed.strip() and proposed != task[name]:
            edit[name] = inputs.within_limit(proposed, f"The {name}")
    if edit:
        found.append(Proposed(edit=edit, version=task["version"]))
    return found, left_out


def _reply(project: Project, task: Task, chat: Chat) -> ChatFact:
    def take(heard: Heard[ChatReply]) -> Spoken:
        proposals, left_out = _proposals(task, heard["reply"])
        text = joined(heard["reply"]["reply"], *left_out)
        return Spoken(by=heard["agent"], text=clipped(text, MAX_TEXT), proposals=proposals)

    try:
        repo = repos.untouched(project)
        bundles.bring(project, task["id"])
        order = Order(
            seat=_seat(project),
            prompt=_prompt(task, chat),
            repo=repo,
            tree=tree_of(repo, task["commit"]) if task["commit"] else snapshot(repo).tree,
            budget_usd=config.load(project.root).user.limits.spend,
            tab=Tab(project.journal.note(task["id"], "chat"), str(len(chat["messages"])), chat["calls"]),
        )
        paid = pay_for(steps.CHAT, order, by_its_rules(steps.CHAT, None, take))
    except Exception as error:
        return ("failed", Spoken(by="graphcycle", text=described(error)))
    if isinstance(paid.outcome, Unusable):
        why = clipped(f"No usable reply: {paid.outcome.failure['detail']}", MAX_TEXT)
        return ("failed", Spoken(by=paid.call["agent"], call=paid.call, text=why))
    spoken: Spoken = {**paid.outcome, "call": paid.call}
    return ("replied", spoken)


def _respond(project: Project, task_id: str) -> None:
    # A write waits for the transaction that launched this process.
    with project.journal.write() as tx:
        task, chat = commit_task.named(tx, task_id), tx.get(CHAT, task_id)
    if chat and awaits_reply(chat):
        fact = _reply(project, task, chat)
        with project.journal.write() as tx:
            tx.append(CHAT, task_id, fact)
            detached.release()


def _open_proposal(reader: Reader, task_id: str, number: int) -> Proposal:
    chat = reader.get(CHAT, task_id)
    if chat is None or not 1 <= number <= len(chat["proposals"]):
        raise Refused(f"The chat of {task_id} has no proposal {number}.")
    if (proposal := chat["proposals"][number - 1])["status"] != "open":
        raise Refused(f"That proposal is already {proposal['status']}.")
    return proposal


def is_overtaken(reader: Reader, task: Task, proposal: Proposal) -> bool:
    """Whether it would replace a title or text that was written after the agent read the task."""
    if "edit" not in proposal:
        return False
    read, edit = task_history.wording_at(reader, task["id"], proposal["version"]), proposal["edit"]
    return ("title" in edit and read.title != task["title"]) or ("text" in edit and read.text != task["text"])


def settle(
    project: Project, caller: Caller, task_id: str, number: int, accept: bool, through: str, over: int = 0
) -> None:
    """An overtaken edit is refused, unless the human chose it `over` the task's present version."""
    _require_human(caller)
    proposal = _open_proposal(project.journal, task_id, number)
    if accept and "edit" in proposal:
        task = commit_task.named(project.journal, task_id)
        overtaken = is_overtaken(project.journal, task, proposal)
        version = (over or proposal["version"]) if overtaken else task["version"]
        tasks.edit(project, caller, task_id, **proposal["edit"], version=version)
    with project.journal.write() as tx:
        _open_proposal(tx, task_id, number)
        if accept and "answer" in proposal:
            answer = proposal["answer"]
            asking.give(project, tx, answer["question"], answer["option"], answer["text"], through)
        tx.append(
            CHAT, task_id, ("settled", Settled(proposal=number, status="accepted" if accept else "declined"))
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    _respond(project_at(Path.cwd(), folder), sys.argv[2])
