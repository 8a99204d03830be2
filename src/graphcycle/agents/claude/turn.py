"""Following the events that Claude Code prints during one turn."""

import json
import time

from graphcycle.agents import failures
from graphcycle.agents.exchange import Request
from graphcycle.agents.streamed import StreamedTurn
from graphcycle.agents.turn import amount
from graphcycle.rules.calls import FailureKind
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.processes import activity

FAILURES: dict[str, FailureKind] = {
    "authentication_failed": "auth",
    "billing_error": "limit",
    "rate_limit": "transient",
    "overloaded": "transient",
    "server_error": "transient",
}
SUBJECTS = ("command", "file_path", "pattern")
INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeTurn(StreamedTurn):
    def __init__(self, seat: Seat, request: Request) -> None:
        super().__init__(seat, request)
        self._pending: dict[str, tuple[str, object]] = {}
        """The tool and the file of each use that has not returned."""
        self._message_id = ""
        self._api_error = ""
        self._limited = False

    def take(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(thread_id)}:
                self.started(thread_id)
                self.version = str(event.get("claude_code_version", "")) or None
            case {"type": "system", "subtype": "api_retry", "error": str(error)}:
                self._retrying(error, event)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._limited = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
                if self._limited:
                    self.note_reset(limit.get("resetsAt"))
            case {"type": "assistant", "error": str(error)}:
                self._api_error = error
            case {
                "type": "assistant",
                "message": {"id": str(), "model": str(), "content": list()} as message,
            }:
                self._heard(message)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._tool_returned(block)
            case {"type": "result"}:
                self._count(event)
                self._concluded(event)

    def _retrying(self, error: str, event: Json) -> None:
        """Claude Code's own waits keep the turn, where a new one would send the prompt again."""
        wait = amount(event.get("retry_delay_ms")) / 1000
        refusal = f"Refused with {event.get('error_status') or 'no connection'} ({error})."
        if FAILURES.get(error) == "auth":
            if amount(event.get("attempt")) > 1:
                self.fail("auth", f"{refusal} Run `claude auth login`.")
        elif self._limited:
            self.fail("limit", refusal)
        elif self.waits.seconds() + wait > self.request.patience:
            self.note_reset(time.time() + wait)
            self.fail("transient", refusal)
        else:
            self.waits.begin(refusal, wait)

    def _heard(self, message: Json) -> None:
        self.waits.end()
        self.model, self._api_error = message["model"], ""
        if message["id"] != self._message_id:  # Each block of a message is an event of its own.
            self._message_id = message["id"]
            self._pending.clear()
            self._add(message.get("usage"))
        for block in message["content"]:
            match block:
                case {"type": "tool_use", "name": "StructuredOutput", "input": reply}:
                    self.message = json.dumps(reply)
                case {"type": "tool_use", "id": str(use), "name": str(name), "input": dict(arguments)}:
                    self._pending[use] = name, arguments.get("file_path")
                    subject = next((arguments[key] for key in SUBJECTS if key in arguments), "")
                    activity.say(f"{name} {str(subject).removeprefix(f'{self.request.cwd}/')}")
                case {"type": "text", "text": str(text)}:
                    activity.say(text)

    def _tool_returned(self, block: Json) -> None:
        match block:
            case {"type": "tool_result", "tool_use_id": str(use)} if use in self._pending:
                name, path = self._pending.pop(use)
                worked = not block.get("is_error")
                self.tool_results.add(worked)
                if worked and name == "Read" and isinstance(path, str):
                    self.note_read(path, str(block.get("content")))

    def _add(self, usage: object) -> None:
        if isinstance(usage, dict):
            self.tokens_in += int(sum(amount(usage.get(kind)) for kind in INPUT_TOKENS))
            self.tokens_out += int(amount(usage.get("output_tokens")))

    def _count(self, result: Json) -> None:
        """The running count serves only a call that is cut short.

        `total_cost_usd` is the thread's, and `usage` is zero after a reply that missed the schema.
        """
        by_model = result.get("model_usage_since_last_result")
        if not isinstance(by_model, dict):
            return

        def total(*fields: str) -> float:
            models = [used for used in by_model.values() if isinstance(used, dict)]
            return sum(amount(used.get(field)) for used in models for field in fields)

        self.tokens_in = int(total("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"))
        self.tokens_out, self.cost_usd = int(total("outputTokens")), round(total("costUSD"), 6)

    def _concluded(self, result: Json) -> None:
        match result:
            case {"subtype": "error_max_structured_output_retries"}:
                self.completed = True  # With the reply that the CLI found invalid.
            case {"subtype": "success", "is_error": False, "structured_output": reply} if reply is not None:
                self.completed, self.message = True, json.dumps(reply)
            case {"subtype": "success", "is_error": False, "result": str(text)}:
                self.completed, self.message = True, text
            case {"startup_failure_reason": str()} if self.request.thread and not self.thread_id:
                self.cannot_resume = True
            case {"result": str(text)} | {"errors": [str(text), *_]}:
                kind = failures.classify(text)
                if self._limited or kind == "limit":
                    self.fail("limit", text)
                else:
                    self.fail(FAILURES.get(self._api_error, kind), text)
