"""One hook call: read the host's JSON, answer in its form, and leave with status 0 whatever happens.

It runs at every prompt of every session, so it imports nothing heavy.
"""

import _thread
import os
import sys

from graphcycle import quick_json
from graphcycle.app.hosts import turn_files
from graphcycle.app.hosts.hook_events import Occasion
from graphcycle.app.hosts.pinned_identity import pinned
from graphcycle.journal.reach import Unreachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from graphcycle.rules.team.wake_limits import WorkKind

DEADLINE_SECONDS = 2.0
MAX_INPUT_BYTES = 16_000_000
MAX_ID = 200
REWAKE = 2
"""The one other status: it makes Claude Code wake its session with the hook's standard error."""

PLUGIN_HOSTS = ("claude", "codex")
WORK: "dict[str, tuple[WorkKind, *tuple[str, ...]]]" = {
    "SubagentStart": ("subagent_started", "agent_id", "agent_type"),
    "SubagentStop": ("subagent_stopped", "agent_id", "agent_type"),
    "TaskCreated": ("task_created", "task_id"),
    "TaskCompleted": ("task_completed", "task_id"),
}
EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "Idle", "SessionEnd", *WORK)


def main(host: str, event: str) -> None:
    """`host` may be empty. This ends the process, without the time that Python takes to shut down."""
    try:
        lift_deadline = _set_deadline()
        if not os.environ.get("GRAPHCYCLE_WORKER"):
            _answer(host, event, lift_deadline)
    except Unreachable:
        pass  # Commands and tools say so. A hook would say it at every prompt.
    except BaseException as error:
        os.write(2, f"graphcycle: the hook did nothing: {error!a:.300}\n".encode())
    finally:
        os._exit(0)


def _set_deadline() -> "Callable[[], None]":
    """Returns what lifts it. Leaving at any point is safe, as the journal commits whole or not at all."""
    pending = _thread.allocate_lock()
    pending.acquire()
    # `threading` would add a thirtieth to a hook's time.
    _thread.start_new_thread(lambda: pending.acquire(timeout=DEADLINE_SECONDS) or os._exit(0), ())
    return pending.release


def _answer(host: str, spelled: str, lift_deadline: "Callable[[], None]") -> None:
    plain = spelled.lower().replace("-", "").replace("_", "")
    event = next((name for name in EVENTS if name.lower() == plain), None)
    if event is None:
        raise ValueError(f"The events are {', '.join(EVENTS)}.")
    said = quick_json.loads(sys.stdin.buffer.read(MAX_INPUT_BYTES).strip() or b"{}")
    host = pinned("GRAPHCYCLE_HOST", host) or _guess_host(said)
    if not host.replace("-", "").isalnum():
        raise ValueError("A host's name has only letters, digits and hyphens.")
    host, session = host.lower(), _id(said, "session_id")
    turn_files.note_fired(host)
    folders = [said.get("cwd") or os.getcwd()]
    if host not in PLUGIN_HOSTS:
        session = pinned("GRAPHCYCLE_SESSION", "") or session
    elif host == "claude" and (started_in := os.environ.get("CLAUDE_PROJECT_DIR")):
        folders.insert(0, started_in)
    occasion = Occasion(host, pinned("GRAPHCYCLE_SESSION", session), folders)
    if event == "Idle":
        _wake(occasion, lift_deadline, resumed=said.get("source") == "resume")
    elif text := _handle(occasion, event, said):
        import json

        print(json.dumps(_reply(host, event, text)), flush=True)


def _handle(occasion: Occasion, event: str, said: dict[str, object]) -> str:
    if said.get("agent_type") == "" and event == "SubagentStop":
        # Claude Code's own housekeeping, such as compaction.
        return ""
    if event in WORK:
        kind, fields = WORK[event][0], WORK[event][1:]
        return occasion.worked(kind, {field: _id(said, field) for field in fields})
    if said.get("agent_id"):
        # A subagent's own prompts and stops carry its session's id.
        return ""
    if event == "Stop":
        return occasion.stopping(bool(said.get("stop_hook_active")))
    if event == "SessionStart":
        return occasion.started()
    return occasion.prompted() if event == "UserPromptSubmit" else occasion.ended()


def _wake(occasion: Occasion, lift_deadline: "Callable[[], None]", *, resumed: bool) -> None:
    """Only the terminal UI runs this in the background; `claude -p` would wait for it."""
    parent = os.getppid()
    if occasion.host != "claude" or os.environ.get("CLAUDE_CODE_ENTRYPOINT") != "cli":
        return
    if resumed:
        occasion.resumed()
    if nudge := occasion.idling(lift_deadline, lambda: os.getppid() == parent):
        os.write(2, nudge.encode())
        os._exit(REWAKE)


def _reply(host: str, event: str, text: str) -> dict[str, object]:
    if host not in PLUGIN_HOSTS:
        return {"context": text, "keep_going": event == "Stop"}
    if event == "Stop":
        return {"decision": "block", "reason": text}
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def _guess_host(said: dict[str, object]) -> str:
    """Codex sets the CLAUDE_ twins of its plugin variables too, so those prove nothing."""
    if "hook_event_name" not in said:
        return "other"
    return "codex" if "turn_id" in said or "PLUGIN_ROOT" in os.environ else "claude"


def _id(said: dict[str, object], field: str) -> str:
    value = said.get(field)
    return str(value)[:MAX_ID] if isinstance(value, str | int) else ""
