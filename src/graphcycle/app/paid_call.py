"""A paid call, for runs, briefs and chats alike: make it, account for it, and judge its reply."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from graphcycle.agents.call import Request, call
from graphcycle.agents.exchange import PATIENCE_SECONDS, Outcome
from graphcycle.app.call_notes import Tab, once
from graphcycle.app.private_paths import hidden
from graphcycle.errors import Refused
from graphcycle.rules.calls import Call, Failure, Thread, failure
from graphcycle.rules.run.replies import Heard
from graphcycle.rules.run.seats import Seat
from graphcycle.rules.run.steps import Context, Result, Step, reading
from graphcycle.rules.run.steps.schemas import Schema
from graphcycle.rules.words import rewritten
from graphcycle.workspace.git import Repo
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets.masking import afresh, masked
from graphcycle.workspace.versions.review_copy import frozen

MISFITS_NAMED = 10
UNSEEN_PATIENCE_SECONDS = 60
Taken = TypeVar("Taken")


class Order(NamedTuple):
    """What an agent is to do, and where."""

    seat: Seat
    prompt: str
    repo: Repo
    tree: str | None
    """The agent works in a copy of this tree, or with None in the work tree itself."""
    budget_usd: float
    tab: Tab
    open_findings: Sequence[str] = ()
    thread: Thread | None = None
    base: str = "HEAD"
    """The commit against which git shows a copy's changes."""
    on_wait: Callable[[str], None] | None = None
    """Shows the human each wait for a provider. A wait that nobody is shown is kept short."""


class Unusable(NamedTuple):
    failure: Failure
    raw: str
    heard: Heard[object] | None = None
    """What could be read of an invalid reply."""


class Paid(NamedTuple, Generic[Taken]):
    call: Call
    thread: Thread | None
    outcome: Taken | Unusable


def require_fit(schema: Schema, reply: object) -> None:
    # It costs 90 ms, which only those who check a reply should pay.
    from jsonschema import Draft202012Validator

    if reply is None:
        raise Refused("the reply is not one JSON object")
    if isinstance(reply, dict) and reading.FAULT in reply:
        raise Refused(reply[reading.FAULT])
    errors = Draft202012Validator(schema).iter_errors(reply)
    require_sound([f"{error.json_path}: {error.message[-200:]}" for error in errors][:MISFITS_NAMED])


def require_sound(faults: list[str]) -> None:
    if faults:
        raise Refused("; ".join(faults))


def _masked_call(order: Order, request: Request) -> Outcome:
    ended = call(order.seat, request)
    mask = afresh(order.repo.root).text
    return rewritten(ended, mask, mask)


@memory.for_one_job()
def pay_for(step: Step[Any, Any], order: Order, judge: Callable[[Heard[Any], Path], Taken]) -> Paid[Taken]:
    """`judge` gets a reply that fits the step's schema, and the agent's folder. It may refuse the reply."""
    agent = order.seat["agent"]
    with frozen(order.repo, order.tree, order.base) if order.tree else nullcontext(order.repo.root) as cwd:
        request = Request(
            step=step.known_as,
            prompt=masked(order.prompt, order.repo.root),
            schema=dict(step.schema),
            cwd=cwd,
            writable=step.writes,
            open_findings=list(order.open_findings),
            thread=order.thread,
            budget_usd=order.budget_usd,
            hidden=hidden(),
            origin=order.repo.root,
            patience=UNSEEN_PATIENCE_SECONDS,
        )
        if order.on_wait:
            request = request._replace(on_wait=order.on_wait, patience=PATIENCE_SECONDS)
        ended, noted = once(order.tab, lambda: _masked_call(order, request))
        account = Call(
            agent=agent,
            name=agent,
            model=ended["model"],
            version=ended["version"],
            tokens_in=ended["tokens_in"],
            tokens_out=ended["tokens_out"],
            cost_usd=ended["cost_usd"],
            seconds=ended["seconds"],
            id=noted["id"],
            cut_short=noted["cut_short"],
        )
        if ended["failure"]:
            failed = Failure(
                kind=ended["failure"],
                detail=ended["detail"],
                resets_at=ended["resets_at"],
                resets_unix=ended["resets_unix"],
            )
            return Paid(account, ended["thread"], Unusable(failed, ended["raw"]))
        heard = Heard(agent=agent, reply=ended["reply"], read=ended["read"], blind=ended["blind"])
        is_work_undone = heard["blind"]
        try:
            require_fit(step.schema, heard["reply"])
            # A writer's other faults are in the tree, not in the reply.
            is_work_undone = is_work_undone or step.writes
            return Paid(account, ended["thread"], judge(heard, cwd))
        except Refused as fault:
            failed = failure("invalid", str(fault))
            if not is_work_undone and (draft := reading.draft(heard["reply"])):
                failed["draft"] = draft
            return Paid(account, ended["thread"], Unusable(failed, ended["raw"], heard))


def by_its_rules(
    step: Step[Context, Result], context: Context, take: Callable[[Result], Taken]
) -> Callable[[Result, Path], Taken]:
    """The judge of a reply that can be checked without looking at any file."""

    def judge(heard: Result, cwd: Path) -> Taken:
        require_sound(step.faults(context, heard))
        return take(heard)

    return judge
