"""Our side of the protocol. The SDK takes a second to import, so this is imported only for a call."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from json import dumps

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

from graphcycle.agents.acp.turn import AcpTurn
from graphcycle.rules.events import Json


class _Transport:
    """To the agent through its stdin, and from it through the turn, which reads its stdout."""

    def __init__(self, stdin: socket.socket) -> None:
        self.heard: asyncio.Queue[Json | None] = asyncio.Queue()
        self._stdin, self._sending = stdin, asyncio.Lock()
        stdin.setblocking(False)

    async def send(self, message: Json) -> None:
        async with self._sending:
            await asyncio.get_running_loop().sock_sendall(self._stdin, dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        return await self.heard.get()

    async def close(self) -> None:
        """The process has ended by now."""


def converse(turn: AcpTurn, argv: Sequence[str], env: Mapping[str, str], prompt: str | None) -> None:
    """Start the agent, open a session and send the prompt, if there is one. The turn keeps what happened."""
    asyncio.run(_converse(turn, argv, env, prompt))


async def _converse(turn: AcpTurn, argv: Sequence[str], env: Mapping[str, str], prompt: str | None) -> None:
    loop = asyncio.get_running_loop()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        transport = _Transport(ours)
        turn.pass_on = lambda message: loop.call_soon_threadsafe(transport.heard.put_nowait, message)
        async with Connection(_answer, transport) as agent:
            talk = asyncio.create_task(_talk(agent, turn, prompt))
            try:
                await asyncio.to_thread(turn.run, argv, env, theirs.fileno())
            finally:
                # An agent may exit right after its last answer, which must still be read.
                transport.heard.put_nowait(None)
                theirs.close()
                await talk
    if not turn.over:
        turn.hung_up()


async def _talk(agent: Connection, turn: AcpTurn, prompt: str | None) -> None:
    try:
        session = await _open_session(agent, turn)
        if prompt is not None and not turn.failure:
            asked = schema.PromptRequest(
                session_id=session, prompt=[schema.TextContentBlock(type="text", text=prompt)]
            )
            turn.concluded(await _ask(agent, "session_prompt", asked))
    except RequestError as error:
        turn.refused(error.code, f"{error} {dumps(error.data) if error.data else ''}".strip())
    except OSError:
        return  # Its exit status tells more.
    turn.over = True


async def _open_session(agent: Connection, turn: AcpTurn) -> str:
    greeting = schema.InitializeRequest(
        protocol_version=PROTOCOL_VERSION, client_capabilities=schema.ClientCapabilities()
    )
    match await _ask(agent, "initialize", greeting):
        case {"agentInfo": {"version": str(version)}}:
            turn.version = version
    turn.on_greeting()
    wanted = schema.NewSessionRequest(cwd=str(turn.request.cwd), mcp_servers=[])
    match opened := await _ask(agent, "session_new", wanted):
        case {"sessionId": str(session)}:
            await _choose_model(agent, turn, session, opened)
            return session
    turn.fail("error", "It opened no session. Check that the command speaks the Agent Client Protocol.")
    return ""


async def _choose_model(agent: Connection, turn: AcpTurn, session: str, opened: Json) -> None:
    """A model that it does not take fails the call, or another would do the work."""
    options = _options(opened)
    name, current = options.get("model", ("model", None))
    if turn.model and turn.model != current and not turn.profile.model_flag:
        await _set(agent, session, name, turn.model)
    turn.model = turn.model or current
    if turn.seat["effort"] and "thought_level" in options:
        with suppress(RequestError):  # Each model has levels of its own.
            await _set(agent, session, options["thought_level"][0], turn.seat["effort"])


def _options(opened: Json) -> dict[str, tuple[str, str | None]]:
    """The id and value of each of a session's options, by its category."""
    found: dict[str, tuple[str, str | None]] = {}
    listed = opened.get("configOptions")
    for option in listed if isinstance(listed, list) else []:
        match option:
            case {"category": str(category), "id": str(name), "currentValue": str(value)}:
                found[category] = name, value
    return found


async def _set(agent: Connection, session: str, name: str, value: str) -> None:
    choice = schema.SetSessionConfigOptionSelectRequest(session_id=session, config_id=name, value=value)
    await _ask(agent, "session_set_config_option", choice)


async def _ask(agent: Connection, method: str, request: BaseModel) -> Json:
    params = request.model_dump(mode="json", by_alias=True, exclude_none=True)
    result = await agent.send_request(AGENT_METHODS[method], params)
    return result if isinstance(result, dict) else {}


async def _answer(method: str, params: object, is_notification: bool) -> Json | None:
    """The sandbox is what limits an agent. A refused permission would end most agents' turn with no reply."""
    if is_notification:
        return None
    if method != CLIENT_METHODS["session_request_permission"]:
        raise RequestError.method_not_found(method)
    options = params.get("options") if isinstance(params, dict) else None
    for kind in ("allow_once", "allow_always"):
        for option in options if isinstance(options, list) else []:
            if isinstance(option, dict) and option.get("kind") == kind:
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}
