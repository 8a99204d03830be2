"""What only a human may do. Every door asks here, so none can forget one or word it differently."""

from typing import Literal

from graphcycle.errors import Refused
from graphcycle.rules.identity import Caller

HumanAction = Literal[
    "answer a question",
    "override a finding",
    "restore a checkpoint",
    "give a seat to another agent",
    "change a run's limits",
    "opt out of a check",
    "choose the gate",
    "ship work",
    "forget these answers",
    "open the console to a tunnel",
    "make an offer as the human (an agent has `handoff_offer`)",
    "withdraw an offer from a shell (an agent has `handoff_offer`)",
    "send as the human (an agent has `team_send`)",
    "acknowledge the human's mail",
    "restore the journal",
    "rebuild the journal",
    "recover the journal",
    "share or join a journal",
    "take over another machine's run",
    "remove anything from the journal",
]


def require_human(caller: Caller, action: HumanAction) -> None:
    if not caller.human:
        raise Refused(
            f"Only a human can {action}, and this is an agent's shell. "
            "Use a terminal of your own, or `graphcycle console`."
        )
