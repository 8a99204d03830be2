"""Arguments, results, waiting and leaving."""

import json
import signal
import subprocess

import pytest

from graphcycle.server.catalog import TOOLS
from tests.support import probe_tools
from tests.support.mcp import DEADLINE, LEGACY, MODERN, Client
from tests.support.processes import alive, eventually


@pytest.fixture
def client(repo):
    with Client(repo, argv=probe_tools.SERVE) as made:
        yield made


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
def test_the_command_lists_the_catalog_within_its_budget(repo, protocol):
    with Client(repo, protocol=protocol) as client:
        tools = client.tools()
    assert [tool["name"] for tool in tools] == [tool.name for tool in TOOLS]
    assert len(tools) <= 18
    assert all(tool["description"] and tool["annotations"] for tool in tools)
    shown = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    assert len(json.dumps(shown, separators=(",", ":")).encode()) <= 12_000
    assert set(client.greeting["capabilities"]) == {"tools", "experimental"}


@pytest.fixture
def codex(repo):
    with Client(repo, "codex", argv=probe_tools.SERVE) as made:
        yield made


def test_for_codex_a_listing_is_lean_and_a_result_is_compact_json_sent_once(codex):
    (echo,) = (tool for tool in codex.tools() if tool["name"] == "echo")
    item = {"title": {"type": "string"}, "size": {"enum": ["small", "large"], "type": "string"}}
    assert echo == {
        "name": "echo",
        "description": "Give the arguments back.",
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
        "inputSchema": {
            "type": "object",
            "properties": {
                "title": {"type": "string"},
                "count": {"type": "integer", "minimum": 0, "description": "How many", "default": 3},
                "items": {
                    "type": "array",
                    "items": {"type": "object", "properties": item, "required": ["title", "size"]},
                },
                "extra": {"type": "object"},
            },
            "required": ["title"],
            "additionalProperties": False,
        },
    }
    pending = codex.start("echo", title="café ☕", count=None)
    assert pending.text() == '{"title":"café ☕","count":3,"items":null,"extra":null}'
    assert "structuredContent" not in pending.future.result()["result"]


def test_other_hosts_get_a_structured_copy_that_survives_a_name_that_is_not_utf8(client):
    result = client.start("undecodable").future.result(DEADLINE)["result"]
    assert result["content"][0]["text"] == r'{"name":"caf\udce9"}'
    assert result["structuredContent"] == {"name": r"caf\udce9"}
    assert client.output_schemas["undecodable"] == {
        "type": "object",
        "properties": {"name": {"type": "string"}, "bytes_on_disk": {"type": "integer"}},
        "required": ["name"],
    }
    assert "structuredContent" not in client.start("fail", how="refuse").future.result(DEADLINE)["result"]


def test_bad_arguments_get_a_short_refusal_that_names_them(client):
    for arguments, named in [
        ({}, "title: Field required. echo takes title, count, items, extra."),
        ({"title": None}, "title: Field required"),
        ({"title": "a", "session": "other"}, "session: Unknown argument"),
        ({"title": "a", "call": None}, "call: Unknown argument"),
        ({"title": 7}, "title: Input should be a valid string"),
        ({"title": "a", "count": True}, "count: Input should be a valid integer"),
        ({"title": "a", "count": -1}, "count: Input should be greater"),
        ({"title": "a", "items": [{"title": "b", "size": "huge"}]}, "items.0.size: Input should be 'small'"),
        ({"title": "a", "items": [{"title": "b", "size": "small", "x": 1}]}, "items.0.x: Unknown argument"),
        ({"title": "a", "items": [0] * 50_000}, "items.2"),
        ({"title": "a", "k" * 100_000: 1}, "Unknown argument"),
        ({"title": "a" * 1_000_001}, "over 1,000,000 bytes"),
    ]:
        refusal = client.refusal("echo", **arguments)
        assert named in refusal
        assert len(refusal) < 300
    assert "finite" in client.refusal("watch", seconds=float("nan"))
    assert "The tools are whoami, echo" in client.refusal("nonesuch")
    assert client.call("echo", title="a" * 900_000)["count"] == 3


def test_a_broken_request_is_answered_other_garbage_is_dropped_and_the_server_lives_on(client):
    def request(title):
        params = b'{"name":"echo","arguments":{"id":5,"title":%s}}' % title
        return b'{"jsonrpc":"2.0","method":"tools/call","params":%s,"id":"x"}' % params

    for line in (b"hello", b"\x00\xff", b"[]", b"7", b"{}", b'{"id":1,"result":'):
        client.write(b"\r\n" + line + b"\r\n")
    for title, id in [
        (b"[" * 300 + b"]" * 300, "x"),
        (b"[" * 100_000 + b"]" * 100_000, None),
        (b'"\\ud83d"', "x"),
    ]:
        client.write(request(title) + b"\r\n")
        reply = client.strays.get(timeout=DEADLINE)
        assert reply["id"] == id
        assert len(reply["error"]["message"]) < 200
    assert "over 1,000,000 bytes" in client.refusal("echo", title="a" * 12_000_000)
    assert client.call("echo", title="alive")["title"] == "alive"
    assert client.strays.empty()


def test_a_refusal_is_just_its_message_and_a_crash_is_logged(repo):
    client = Client(repo, argv=probe_tools.SERVE)
    assert client.refusal("fail", how="refuse") == "No caf\\udce9. Try tea."
    assert client.refusal("fail", how="crash").startswith("fail failed: KeyError('crash').")
    log = client.close()
    assert "Traceback" in log
    assert "stray output" in log


def test_a_wait_ends_on_another_process_s_commit_or_at_its_deadline(client, repo):
    waiting = client.start("watch")
    eventually(lambda: client.progress)
    with Client(repo, "codex", argv=probe_tools.SERVE) as other:
        assert other.call("watch", seconds=0.05) == {"found": []}
        assert not waiting.done()
        other.call("note", text="hello")
    assert waiting.result() == {"found": [{"text": "hello"}]}
    assert client.progress == ["watching"]


def test_a_wait_notices_a_change_that_no_commit_announces_and_can_be_cancelled(client, home):
    cancelled = client.start("watch")
    eventually(lambda: client.progress)
    cancelled.cancel()
    eventually(lambda: "stopped watching" in client.log())
    waiting = client.start("watch", file=str(home / "flag"))
    eventually(lambda: len(client.progress) == 2)
    (home / "flag").touch()
    assert waiting.result() == {"found": True}


def test_a_wait_never_outlasts_the_host_s_limit(repo):
    with Client(repo, argv=probe_tools.SERVE, env={"MCP_TOOL_TIMEOUT": "200"}) as client:
        assert client.call("watch", seconds=1e9) == {"found": []}


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM])
def test_blocking_work_stalls_no_call_and_ends_with_the_server(client, repo, ending):
    client.start("shell", command="echo $$ > new; mv new pid; exec sleep 600")
    eventually((repo / "pid").exists)
    child = int((repo / "pid").read_text())
    assert client.call("echo", title="meanwhile")["title"] == "meanwhile"
    client.process.send_signal(ending) if ending else client.process.stdin.close()
    assert client.process.wait(DEADLINE) == 0
    eventually(lambda: not alive(child))


def test_files_can_stand_in_for_the_pipes(repo, home):
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "x", "version": "1"}}
    (home / "in").write_text(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}))
    with (home / "in").open() as requests:
        done = subprocess.run(probe_tools.SERVE, cwd=repo, stdin=requests, capture_output=True, check=True)
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "graph"
