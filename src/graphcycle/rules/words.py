"""Which strings of a fact are words, and so may hold a secret. Those of any field not named here are."""

from collections.abc import Callable
from typing import TypeVar, cast

Data = TypeVar("Data")
Rewrite = Callable[[str], str]

EXACT = {
    # Names and ids.
    *("id", "ids", "key", "name", "by", "agent", "model", "version", "forge", "repository", "url", "issue"),
    *("session", "host", "holder", "holders", "sender", "sender_name", "to", "to_name", "receiver"),
    *("receiver_name", "source", "seen_by", "writers", "steps", "agent_id", "agent_type", "task_id"),
    *("job", "jobs", "thread", "call", "agents", "seat", "machine", "reviews"),
    # Places.
    *("path", "paths", "root", "origin", "worktree", "where", "folders", "target", "scope", "secrets"),
    *("read", "unread", "delivered", "touched", "changed", "branch", "next_branch", "base", "onto"),
    *("code_changed", "locked", "pointers"),
    # Hashes.
    *("tree", "base_tree", "found", "left", "commit", "merge_commit", "first_commit", "head", "of", "parts"),
    *(
        "environment",
        "hash",
        "spec_hash",
        "digest",
        "sha256",
        "sources",
        "replaces",
        "first_draft",
        "committed",
        "large",
    ),
    # One of a few values.
    *("kind", "kinds", "mode", "status", "state", "stage", "act", "action", "outcome", "what", "cause"),
    *(
        "severity",
        "verdict",
        "ruling",
        "option",
        "recommended",
        "on_text",
        "column",
        "priority",
        "from",
        "how",
    ),
}
COMMANDS = {"command", "commands", "check", "setup", "gate", "test", "idle", "failures", "failing_on_base"}
"""They must stay exact in order to run, so one that holds a secret is refused where it is given."""


def rewritten(data: Data, words: Rewrite, commands: Rewrite = str, field: str = "") -> Data:
    done: object = data
    if field in EXACT:
        return data
    if isinstance(data, str):
        done = commands(data) if field in COMMANDS else words(data)
    elif isinstance(data, dict):
        done = {name: rewritten(value, words, commands, name) for name, value in data.items()}
    elif isinstance(data, list | tuple) and list(map(type, data)) == [str, dict]:
        done = (data[0], rewritten(data[1], words, commands))  # A fact inside another, as in an option.
    elif isinstance(data, list | tuple):
        done = [rewritten(item, words, commands, field) for item in data]
    return cast(Data, done)
