"""Who typed this command."""

import os

from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.permissions import HumanAction, require_human

# Each host marks the shells that its model drives; the engine marks its own workers and checks.
AGENT_VARIABLES = (
    ("GRAPHCYCLE_WORKER", "worker", "GRAPHCYCLE_WORKER"),
    ("CODEX_THREAD_ID", "codex", "CODEX_THREAD_ID"),
    ("CLAUDECODE", "claude", "CLAUDE_CODE_SESSION_ID"),
    ("GEMINI_CLI", "gemini", "GRAPHCYCLE_SESSION"),
    ("CURSOR_AGENT", "cursor", "GRAPHCYCLE_SESSION"),
)


def caller() -> Caller:
    for variable, host, session in AGENT_VARIABLES:
        if os.environ.get(variable):
            return Caller(host, os.environ.get(session, ""))
    return HUMAN


def human(action: HumanAction) -> Caller:
    require_human(caller(), action)
    return HUMAN
