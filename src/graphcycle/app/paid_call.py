"""One paid call: make it, account for it, and judge its reply."""

import json
from collections.abc import Callable

from graphcycle.agents.call import Request, call
from graphcycle.agents.prompts import schemas
from graphcycle.app.runs.checks import hidden
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat

REPLY_LIMIT = 500_000
ACCOUNTED = ("model", "version", "tokens_in", "tokens_out", "cost_usd", "seconds")


def require_sound(faults: list[str]) -> None:
    if faults:
        raise Refused("; ".join(faults))


def require_fit(schema: Json, reply: object) -> None:
    if reply is None:
        raise Refused("the reply is not one JSON object")
    if len(json.dumps(reply)) > REPLY_LIMIT:
        raise Refused(f"the reply is over {REPLY_LIMIT:,} characters")
    require_sound(schemas.misfits(schema, reply))


def consult(seat: Seat, request: Request, judge: Callable[[Json], Json]) -> Json:
    """Gives `call` and `thread`, with either `result`, or `failure` and the `raw` reply.

    `judge` gets the `agent`, its `reply`, and `read` and `blind`. It gives the result, or refuses.
    """
    outcome: Json = dict(call(seat, request._replace(hidden=hidden())))
    account = {"agent": seat["agent"], "name": seat["agent"], **{name: outcome[name] for name in ACCOUNTED}}
    made = {"call": account, "thread": outcome["thread"]}
    failure = {"kind": outcome["failure"], "detail": outcome["detail"], "resets_at": outcome["resets_at"]}
    if not outcome["failure"]:
        try:
            require_fit(request.schema, outcome["reply"])
            heard = {name: outcome[name] for name in ("reply", "read", "blind")}
            return {**made, "result": judge({"agent": seat["agent"], **heard})}
        except Refused as fault:
            failure = {"kind": "invalid", "detail": str(fault)}
    return {**made, "failure": failure, "raw": outcome["raw"]}
