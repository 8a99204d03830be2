"""A synchronous MCP client of the real `graphcycle serve`, posing as a host.

with Client(repo, "codex", "session-1") as codex:
    run = codex.call("run_start", goal="...")           # the result, parsed
    assert "no run" in codex.refusal("run_status", run="R9")
    waiting = codex.start("team_inbox", wait_seconds=30)    # later: .result(), .refusal(), .cancel()
    codex.answers.append({"option": "retry"})           # what the human puts in the next form
"""

import itertools
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress

from jsonschema import Draft202012Validator

MODERN, LEGACY = "2026-07-28", "2025-11-25"
SERVE = (sys.executable, "-m", "graphcycle", "serve")
CLIENT_NAMES = {"claude": "claude-code", "codex": "codex-mcp-client"}
DEADLINE = 120


class Pending:
    """A tool call under way."""

    def __init__(self, client, params):
        self.client, self.params, self.id, self.future = client, params, None, Future()

    def done(self):
        return self.future.done()

    def text(self, *, failed=False):
        reply = self.future.result(DEADLINE)
        assert "result" in reply, reply
        (content,) = reply["result"]["content"]
        assert reply["result"].get("isError", False) == failed, content["text"]
        schema = self.client.output_schemas.get(self.params["name"])
        if schema and not failed:
            # A real host does the same, and shows its model an error in place of the result.
            Draft202012Validator(schema).validate(reply["result"]["structuredContent"])
        return content["text"]

    def result(self):
        return json.loads(self.text())

    def refusal(self):
        return self.text(failed=True)

    def cancel(self):
        self.client.send({"method": "notifications/cancelled", "params": {"requestId": self.id}})


class Client:
    """`host` is "claude", "codex" or any other name, which is then pinned if `session` is given.

    `answers` holds the human's next replies: a form's content, None to dismiss it, or a function
    from the form to either. With none left, forms are dismissed, as they are under `claude -p`.
    `forms` and `progress` collect what the server showed. `session` may be changed between calls.
    """

    def __init__(
        self, folder, host="claude", session="session-1", *, env=None, protocol=MODERN, forms=True, argv=SERVE
    ):
        self.folder, self.host, self.session, self.protocol = folder, host, session, protocol
        self.subagent, self.hooks = "", True
        self.answers, self.forms, self.progress = [], [], []
        self.strays = queue.Queue()
        self._ids, self._waiting, self._writing = itertools.count(1), {}, threading.Lock()
        self._info = {"name": CLIENT_NAMES.get(host, host), "version": "1"}
        self._capabilities = {"elicitation": {}} if forms else {}
        own = {}
        if host == "claude":
            own = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": session, "CLAUDE_PROJECT_DIR": str(folder)}
        elif host != "codex" and session:
            own = {"GRAPHCYCLE_HOST": host, "GRAPHCYCLE_SESSION": session}
        self._stderr = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            argv,
            cwd="/" if host == "codex" else folder,
            env={**os.environ, **own, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        if protocol == MODERN:
            self.greeting = self.request("server/discover")["result"]
        else:
            hello = {
                "protocolVersion": protocol,
                "clientInfo": self._info,
                "capabilities": self._capabilities,
            }
            self.greeting = self.request("initialize", hello)["result"]
            self.send({"method": "notifications/initialized"})
        self.output_schemas = {tool["name"]: tool.get("outputSchema") for tool in self.tools()}

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        log = self.close()
        assert failure or "Traceback" not in log, log

    def close(self):
        """Hang up, and give what the server logged."""
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(DEADLINE)
        finally:
            self.process.kill()
        self._reader.join(DEADLINE)
        self.process.stdout.close()
        with self._stderr:
            return self.log()

    def log(self):
        self._stderr.seek(0)
        return self._stderr.read()

    def tools(self):
        return self.request("tools/list")["result"]["tools"]

    def call(self, tool, /, **arguments):
        return self.start(tool, **arguments).result()

    def refusal(self, tool, /, **arguments):
        return self.start(tool, **arguments).refusal()

    def start(self, tool, /, **arguments):
        use = f"use-{next(self._ids)}"
        meta = {"progressToken": use}
        if self.host == "claude":
            meta["claudecode/toolUseId"] = use
            if self.hooks:
                self.attest(use=use, tool=f"mcp__plugin_graph_graph__{tool}")
        elif self.host == "codex":
            meta |= {"sessionId": self.session, "threadId": self.subagent or self.session}
            meta["codex/sandbox-state-meta"] = {"sandboxCwd": self.folder.as_uri()}
        return self.start_raw({"name": tool, "arguments": arguments, "_meta": meta})

    def attest(self, **fields):
        """Do what the plugin's PreToolUse hook does."""
        said = {"session": self.session, "agent": self.subagent, "cwd": str(self.folder), **fields}
        return self.start_raw({"name": "attest", "arguments": said}).result()

    def start_raw(self, params):
        pending = Pending(self, params)
        self._call(pending, {})
        return pending

    def request(self, method, params=None):
        reply = Future()
        self._request(next(self._ids), method, params or {}, reply.set_result)
        return reply.result(DEADLINE)

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def write(self, data):
        """Send bytes as they are. Replies to them arrive in `strays`."""
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def _call(self, pending, more):
        def replied(reply):
            result = reply.get("result", {})
            if result.get("resultType") != "input_required":
                return pending.future.set_result(reply)
            filled = {key: self._fill(form["params"]) for key, form in result["inputRequests"].items()}
            return self._call(pending, {"inputResponses": filled, "requestState": result["requestState"]})

        pending.id = next(self._ids)
        self._request(pending.id, "tools/call", {**pending.params, **more}, replied)

    def _request(self, id, method, params, replied):
        if self.protocol == MODERN:
            envelope = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientInfo": self._info,
                "io.modelcontextprotocol/clientCapabilities": self._capabilities,
            }
            params = {**params, "_meta": {**envelope, **params.get("_meta", {})}}
        self._waiting[id] = replied
        self.send({"id": id, "method": method, "params": params})

    def _fill(self, form):
        self.forms.append(form)
        answer = self.answers.pop(0) if self.answers else None
        content = answer(form) if callable(answer) else answer
        return {"action": "cancel"} if content is None else {"action": "accept", "content": content}

    def _read(self):
        for line in self.process.stdout:
            message = json.loads(line)
            method = message.get("method")
            if method == "notifications/progress":
                self.progress.append(message["params"].get("message"))
            elif method == "elicitation/create":
                self.send({"id": message["id"], "result": self._fill(message["params"])})
            elif method is None and message["id"] in self._waiting:
                self._waiting.pop(message["id"])(message)
            else:
                self.strays.put(message)
        for replied in list(self._waiting.values()):
            replied({"error": f"The server ended.\n{self.log()}"})
