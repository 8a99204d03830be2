"""Following what an Agent Client Protocol agent reports during one turn."""

from collections.abc import Callable

from graphcycle.agents import failures
from graphcycle.agents.acp.profiles import Profile
from graphcycle.agents.exchange import Request
from graphcycle.agents.streamed import StreamedTurn
from graphcycle.agents.turn import MAX_MESSAGE_BYTES, amount
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.processes import activity

LOGIN_REQUIRED = -32000


class AcpTurn(StreamedTurn):
    """Every call is a new session, so there is no thread."""

    def __init__(self, seat: Seat, request: Request, profile: Profile) -> None:
        super().__init__(seat, request._replace(thread=None))
        self.profile = profile
        self.pass_on: Callable[[Json], object] = lambda _: None
        """Gets the messages that the protocol's own machinery must see."""
        self.on_greeting: Callable[[], None] = lambda: None
        self.over = False
        self._exit = 0, ""
        self._complaint = ""
        self._files: dict[str, str] = {}
        """The file of each tool call that has not returned."""

    def take(self, event: Json) -> None:
        match event:
            case {"method": "session/update", "params": {"update": dict(update)}}:
                self._update(update)
            case _:
                self.pass_on(event)

    def must_stop(self, started: float) -> bool:
        return self.over or super().must_stop(started)

    def ended(self, status: int, errors: str) -> None:
        """Its last answer may still be unread, and would tell more than its exit status."""
        self._exit = status, errors

    def hung_up(self) -> None:
        super().ended(*self._exit)

    def _update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._heard(text, update.get("_meta"))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call)}:
                self._tool(call, update)
            case {"sessionUpdate": "usage_update", "cost": {"amount": spent, "currency": "USD"}}:
                self.cost_usd = amount(spent) or None  # A model with no known price costs 0.

    def _heard(self, text: str, remarks: object) -> None:
        match remarks:
            case {"usage": dict(usage)}:  # Qwen Code counts each request here, and not the turn.
                self._count(usage)
            case {"reset": True}:  # Gemini CLI starts a broken message again.
                self.message = ""
        if self.profile.notice and text.startswith(self.profile.notice):
            return
        if text:
            is_complaint = self.profile.complaint and text.startswith(self.profile.complaint)
            self._complaint = text if is_complaint else ""
        self.message += text
        if len(self.message) > MAX_MESSAGE_BYTES:
            self.fail("error", f"Its reply is over {MAX_MESSAGE_BYTES:,} characters.")

    def _tool(self, call: str, update: Json) -> None:
        if update["sessionUpdate"] == "tool_call":
            activity.say(self.message)
            self.message = ""  # What was said before a tool call is no reply.
            activity.say(str(update.get("title", "")))
        match update:
            case {"locations": [{"path": str(path)}]}:
                self._files[call] = path
        match update:
            case {"status": "completed" | "failed" as status}:
                self.tool_results.add(status == "completed")
                if path := self._files.pop(call, ""):
                    self.note_read(path, _text_of(update.get("content")))

    def _count(self, usage: Json) -> None:
        """Agents differ in whether input includes what was cached, but not in the total."""
        self.tokens_out += (out := int(amount(usage.get("outputTokens"))))
        self.tokens_in += int(max(amount(usage.get("totalTokens")) - out, amount(usage.get("inputTokens"))))

    def concluded(self, result: object) -> None:
        match result:
            case {"usage": dict(usage)}:
                self.tokens_in = self.tokens_out = 0
                self._count(usage)
        match result:
            case {"_meta": {"quota": {"model_usage": [*_, {"model": str(model)}]}}}:
                self.model = model  # Gemini CLI's default is to pick one for each prompt.
        match result:
            case _ if self._complaint:
                self.refused(None, self._complaint)
            case {"stopReason": "end_turn"}:
                self.completed = True
            case {"stopReason": str(reason)}:
                self.fail("error", f"It stopped early: {reason}.")

    def refused(self, code: object, words: str) -> None:
        kind = "auth" if code == LOGIN_REQUIRED else failures.classify(f"error {code}: {words}")
        self.fail(kind, f"{words.rstrip('. ')}. {self.profile.log_in}" if kind == "auth" else words)


def _text_of(content: object) -> str:
    texts = []
    for part in content if isinstance(content, list) else []:
        match part:
            case {"content": {"text": str(text)}}:
                texts.append(text)
    return "\n".join(texts)
