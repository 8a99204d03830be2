"""The mailbox beside agent-lease-mcp, an unsealed SQLite mailbox, and beside a server that only echoes.

The peer is installed from PyPI into a throwaway environment.
"""

import json
import os
import random
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.stage import BIN, Row, at_most, medians, throwaway_home
from tests.support.repos import make_repo

PEER = "agent-lease-mcp==0.2.0"
TEXT = "The parser is merged. Please rebase on it, and rerun the slow tests before you go on."
ECHO = """
from mcp.server import MCPServer
server = MCPServer("echo")
@server.tool()
def echo(text: str) -> str:
    return text
server.run()
"""


class Server:
    """The least client that will do, so that its own cost hides little. All servers get the same."""

    def __init__(self, argv, cwd, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(argv, cwd=cwd, env=os.environ | env, **pipes)
        self.requests = 0
        client = {"name": "bench", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.result()
        self.write({"method": "notifications/initialized"})
        self.request("tools/list")
        self.result()

    def write(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self.requests += 1
        self.write({"id": self.requests, "method": method, "params": params})

    def result(self):
        result = json.loads(self.process.stdout.readline())["result"]
        assert not result.get("isError"), result
        return result

    def begin(self, tool, **arguments):
        self.request("tools/call", name=tool, arguments=arguments)

    def finish(self):
        return json.loads(self.result()["content"][0]["text"])

    def call(self, tool, **arguments):
        self.begin(tool, **arguments)
        return self.finish()

    def memory(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def close(self):
        self.process.communicate()


class Ours:
    send = "team_send"

    def __init__(self, root):
        self.root = root

    def start(self):
        return Server([BIN / "graphcycle", "serve"], self.root)

    def member(self, name):
        server = self.start()
        server.call("team_join", name=name)
        return server

    def acknowledge(self, server, id):
        assert server.call("team_acknowledge", ids=[id])["acknowledged"]

    @contextmanager
    def waiting(self, server, after):
        server.begin("team_inbox", wait_seconds=30, after=after)
        yield lambda: server.finish()["messages"][0]["text"]


class Lease:
    send = "send"

    def __init__(self, programs, root):
        self.programs, self.root = programs, root
        self.env = {"AGENT_LEASE_DB": str(root.parent / "lease.db"), "PYTHONUNBUFFERED": "1"}
        self.env |= {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}

    def member(self, name):
        return Server([self.programs / "agent-lease-mcp"], self.root, AGENT_NAME=name, **self.env)

    def acknowledge(self, server, id):
        assert server.call("accept", message_id=id)["ok"]

    @contextmanager
    def waiting(self, _, after):
        """Its inbox tool cannot wait; its `wait` command does."""
        argv = [self.programs / "agent-lease", "wait", "--for", "bob", "--since", str(after)]
        env = os.environ | self.env | {"AGENT_NAME": "bob"}
        with subprocess.Popen(argv, cwd=self.root, env=env, stdout=subprocess.PIPE, text=True) as waiter:
            yield waiter.stdout.readline


@contextmanager
def peer_programs():
    with tempfile.TemporaryDirectory() as folder:
        uv = partial(subprocess.run, check=True, cwd=folder)
        uv([BIN / "uv", "venv", "-q", "--python", sys.executable, "peer"])
        uv([BIN / "uv", "pip", "install", "-q", "--python", "peer/bin/python", "--compile-bytecode", PEER])
        yield Path(folder) / "peer/bin"


def faster(name, ours, peer, factor):
    shown = (f"{seconds * 1000:,.2f} ms" for seconds in (ours, peer))
    return Row(name, *shown, f"{peer / ours:.1f}x faster", f">= {factor}x", peer / ours >= factor)


def send(box, server):
    return server.call(box.send, to="bob", text=TEXT)["id"]


def call_rows(boxes, senders, readers):
    ids = [[], []]

    def send_one(n):
        ids[n].append(send(boxes[n], senders[n]))

    def acknowledge_one(n):
        boxes[n].acknowledge(readers[n], ids[n].pop())

    for name, action in (("Send", send_one), ("Acknowledge", acknowledge_one)):
        yield faster(f"{name} / lease", *medians(partial(action, 0), partial(action, 1), rounds=300), 2.5)


def wake_time(box, sender, reader, pause):
    with box.waiting(reader, send(box, sender)) as arrival:
        time.sleep(pause)
        start = time.perf_counter()
        sender.begin(box.send, to="bob", text=TEXT)
        assert TEXT in arrival()
        taken = time.perf_counter() - start
    sender.finish()
    return taken


def wake_row(boxes, senders, readers):
    # The peer polls five times a second, so the pauses are spread evenly over one period.
    pauses = [0.6 + n * 0.01 for n in range(20)]
    random.Random(0).shuffle(pauses)
    sides = list(zip(boxes, senders, readers, strict=True))
    times = [[wake_time(*side, pause) for side in sides] for pause in pauses]
    return faster("Send to a waiting inbox / lease", *map(statistics.median, zip(*times, strict=True)), 5)


def crowd_row(boxes, stack, sends=100):
    def burst(box, servers):
        """Each sends again as soon as it has answered."""
        busy, left = {server.process.stdout: server for server in servers}, dict.fromkeys(servers, sends)
        for server in servers:
            server.begin(box.send, to="bob", text=TEXT)
        while busy:
            for pipe in select.select(busy, [], [])[0]:
                server = busy[pipe]
                assert server.finish()["id"]
                left[server] -= 1
                if left[server]:
                    server.begin(box.send, to="bob", text=TEXT)
                else:
                    del busy[pipe]

    crowds = [[stack.enter_context(closing(box.member(f"crowd-{n}"))) for n in "abcd"] for box in boxes]
    ours, peer = medians(*(partial(burst, *side) for side in zip(boxes, crowds, strict=True)), rounds=9)
    row = faster("Sends from 4 processes / lease", ours, peer, 2)
    return row._replace(ours=f"{4 * sends / ours:,.0f}/s", peer=f"{4 * sends / peer:,.0f}/s")


def start_rows(ours):
    """Until the tools have been listed."""
    sizes = [[], []]

    def start(n):
        server = Server([sys.executable, "-c", ECHO], ours.root) if n else ours.start()
        sizes[n].append(server.memory())
        server.process.kill()
        server.close()

    yield at_most("Server start / echo", *medians(partial(start, 0), partial(start, 1), rounds=9), 1.25)
    yield at_most("Server memory / echo", *map(statistics.median, sizes), 1.25, "MB")


def rows():
    with peer_programs() as programs, throwaway_home() as home, ExitStack() as stack:
        root = make_repo(home / "project", {"README.md": "# Example\n"})
        boxes = Ours(root), Lease(programs, root)
        senders, readers = (
            [stack.enter_context(closing(box.member(name))) for box in boxes] for name in ("ada", "bob")
        )
        measured = [*call_rows(boxes, senders, readers), crowd_row(boxes, stack)]
        return [*measured, wake_row(boxes, senders, readers), *start_rows(boxes[0])]
