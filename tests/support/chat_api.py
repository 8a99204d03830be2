"""As much of OpenAI's Chat Completions API as OpenCode, Qwen Code and Copilot CLI need."""

import json
from uuid import uuid4

from tests.support.models import Asked, schema_in, text_of

ROUTE = "/v1/chat/completions"
TOKENS_IN, TOKENS_OUT = 1000, 50
TOOLS = {
    "opencode": {"read": ("read", "filePath"), "write": ("write", "filePath", "content"), "shell": "bash"},
    "qwen": {
        "read": ("read_file", "file_path"),
        "write": ("write_file", "file_path", "content"),
        "shell": "run_shell_command",
    },
    "copilot": {"read": ("view", "path"), "write": ("create", "path", "file_text"), "shell": "bash"},
}


def parse(body, headers):
    def said_by(role):
        return [text_of(message["content"]) for message in body["messages"] if message["role"] == role]

    prompt, tools = "\n".join(said_by("user")), [tool["function"]["name"] for tool in body.get("tools", [])]
    return Asked(prompt, said_by("tool"), schema_in(prompt), tools, body, headers)


def is_housekeeping(asked):
    return not asked.tools


def events(steps, asked):
    names = next(names for names in TOOLS.values() if names["read"][0] in asked.tools)
    said = [step.data["text"] for step in steps if step.kind == "say"]
    said += [json.dumps(step.data["value"]) for step in steps if step.kind == "reply"]
    used = [step for step in steps if step.kind not in ("say", "reply")]
    calls = [
        {"index": index, "id": f"call_{uuid4().hex}", "type": "function", "function": _function(step, names)}
        for index, step in enumerate(used)
    ]
    delta = {"role": "assistant", "content": "".join(said), **({"tool_calls": calls} if calls else {})}
    chunk = {"id": uuid4().hex, "object": "chat.completion.chunk", "created": 1, "model": asked.body["model"]}
    usage = {
        "prompt_tokens": TOKENS_IN,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    yield {**chunk, "choices": [{"index": 0, "delta": delta}]}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
    yield {**chunk, "choices": [end], "usage": usage}
    yield "[DONE]"


def _function(step, names):
    match step.kind:
        case "read" | "write":
            name, *fields = names[step.kind]
            arguments = dict(zip(fields, step.data.values(), strict=True))
        case "shell":
            name, arguments = names["shell"], {**step.data, "description": "A command"}
        case _:
            name, arguments = step.data["name"], step.data["arguments"]
    return {"name": name, "arguments": json.dumps(arguments)}
