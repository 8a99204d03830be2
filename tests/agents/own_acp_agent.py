"""An Agent Client Protocol agent that does what its argument says: a Python statement, run at the prompt."""

import json
import sys

MODELS = {"id": "m", "category": "model", "currentValue": "usual"}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text, **fields):
    update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def request(method, **params):
    send(id="mine", method=method, params=params)
    return json.loads(input())


def fail(code, message):
    send(id=asked["id"], error={"code": code, "message": message})
    sys.exit(1)


if __name__ == "__main__":
    print("A log line")
    for line in sys.stdin:
        asked = json.loads(line)
        result = {"protocolVersion": 1, "sessionId": "s", "configOptions": [MODELS], "stopReason": "end_turn"}
        if asked["params"].get("value") == "unknown":
            fail(-32602, "No such model")
        if asked["method"] == "session/prompt":
            exec(sys.argv[1])
            send(id=asked["id"], result=result)
            sys.exit()
        send(id=asked["id"], result=result)
