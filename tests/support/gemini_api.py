"""As much of the Gemini API as Gemini CLI needs."""

import json

from tests.support.models import Asked, schema_in, text_of

ROUTE = r"/v1beta/models/(?P<model>[^:]+):streamGenerateContent"
TOKENS_IN, TOKENS_OUT = 1000, 50


def parse(body, headers):
    parts = [part for message in body["contents"] if message["role"] == "user" for part in message["parts"]]
    results = [
        json.dumps(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part
    ]
    tools = [
        tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])
    ]
    return Asked(text_of(parts), results, schema_in(text_of(parts)), tools, body, headers)


def is_housekeeping(asked):
    return not asked.tools


def events(steps, asked):
    candidate = {"content": {"role": "model", "parts": list(map(_part, steps))}, "finishReason": "STOP"}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    yield {"candidates": [candidate], "usageMetadata": usage}


def _part(step):
    data = step.data
    match step.kind:
        case "say":
            return {"text": data["text"]}
        case "reply":
            return {"text": json.dumps(data["value"])}
        case "read":
            name, arguments = "read_file", {"file_path": data["path"]}
        case "write":
            name, arguments = "write_file", {"file_path": data["path"], "content": data["text"]}
        case "shell":
            name, arguments = "run_shell_command", data
        case _:
            name, arguments = data["name"], data["arguments"]
    return {"functionCall": {"name": name, "args": arguments}}
