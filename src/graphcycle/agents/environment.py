"""The environment of a worker: the user's own, without the calling session's identity."""

import os
import re
from collections.abc import Mapping

from graphcycle.agents import locations

CALLERS = re.compile(
    r"GRAPHCYCLE_(SESSION|HOST|RUN)|CLAUDECODE|CLAUDE_(PID|PROJECT_DIR|ENV_FILE|EFFORT|PLUGIN_\w+)"
    r"|CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|TASK_LIST_ID|CHILD_SESSION|(SESSION|MESSAGING|RESUME|PLUGIN)_\w+)"
    r"|CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|PERMISSION_PROFILE|CI|INTERNAL_\w+)|PLUGIN_(ROOT|DATA)"
    r"|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)"
)


def for_worker(added: Mapping[str, str] | None = None) -> dict[str, str]:
    wanted = {**os.environ, "PATH": locations.search_path(), **(added or {})}
    kept = {name: value for name, value in wanted.items() if not CALLERS.fullmatch(name)}
    return {**kept, "GRAPHCYCLE_WORKER": "1"}
