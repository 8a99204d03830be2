"""Runs without starting Python: a test marked `in_process` gets its commands and its driver in this process.

    @pytest.mark.in_process
    def test_a_verdict(project, cast):
        cast.will("critique", reply=changes(finding()))
        assert graphcycle_json(project, "run", "Do it")["state"] == "done"      # as in any other test
        with Session(project) as session:                                       # in place of `mcp.Client`
            session.call("run_status")

The commands, the tools, the engine, the fold, the journal, git and the checks are the real ones. Jobs are
done one at a time, and the cast's parts are played here. So leave the mark off a test that is about
a process, a terminal or the protocol.
"""

import asyncio
import json
import os
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner
from mcp_types import ElicitResult

from graphcycle import locks
from graphcycle.agents.command import CommandTurn
from graphcycle.app import commit_run, lookup
from graphcycle.app.driver.driving import finish
from graphcycle.app.project import project_at
from graphcycle.cli.main import main
from graphcycle.errors import Refused
from graphcycle.rules.identity import Caller
from graphcycle.rules.run.state import driver_jobs
from graphcycle.server.call import ToolCall
from graphcycle.server.catalog import TOOLS
from graphcycle.server.hosts import Origin
from graphcycle.workspace.processes import detached
from tests.support import repos, scripted_agent

DEADLINE = 120


def _command(root, args, input, timeout):
    with chdir(root):
        done = CliRunner().invoke(main, args, input, catch_exceptions=False, prog_name="graphcycle")
    return subprocess.CompletedProcess(args, done.exit_code, done.stdout, done.stderr)


def _play(turn, argv, env, stdin):
    said, status = scripted_agent.play(Path(argv[-2]), argv[-1], json.loads(stdin))
    turn.feed(said.encode())
    turn.ended(status, "")


class Drivers:
    """Threads that keep the real driver's promise: a run with work to do has its lock held."""

    def __init__(self):
        self.threads = []

    def launch(self, argv, cwd, lock):
        assert "graphcycle.app.driver" in argv, "Only a run's driver can run in process."
        descriptor = locks.acquire(lock)
        if descriptor is not None:
            project = project_at(cwd, Path(argv[-2]))
            self.threads.append(threading.Thread(target=self._drive, args=(project, argv[-1], descriptor)))
            self.threads[-1].start()
        return descriptor is not None

    def _drive(self, project, run_id, descriptor):
        try:
            while True:
                with project.journal.write() as tx:
                    run = lookup.named(tx, run_id)
                    if not (jobs := driver_jobs(run)):
                        return locks.unlock(descriptor)
                finished = finish(project, run, jobs[0], threading.Event())
                with project.journal.write() as tx:
                    commit_run.append(tx, run_id, [("finished", finished)])
        finally:
            os.close(descriptor)

    def join(self):
        for thread in self.threads:
            thread.join(DEADLINE)


def install(monkeypatch):
    drivers = Drivers()
    monkeypatch.setattr(repos, "invoke", _command)
    monkeypatch.setattr(detached, "launch", drivers.launch)
    monkeypatch.setattr(CommandTurn, "run", _play)
    return drivers


class _Call(ToolCall):
    def __init__(self, session):
        super().__init__(None, Origin(session.caller, session.folder, None, DEADLINE))
        self.answers = session.answers

    async def _show(self, form):
        answer = self.answers.pop(0) if self.answers else None
        content = answer(form.model_dump(by_alias=True)) if callable(answer) else answer
        return None if content is None else ElicitResult(action="accept", content=content)


class Session:
    """A host's session that calls the tools directly. It is used like `mcp.Client`."""

    def __init__(self, folder, host="claude", session="session-1"):
        self.folder, self.caller, self.answers = folder, Caller(host, session), []
        self._background = ThreadPoolExecutor()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._background.shutdown(wait=not failure)

    def call(self, tool, /, **arguments):
        return self.start(tool, **arguments).result()

    def start(self, tool, /, **arguments):
        """In a thread, since a browser test holds this one's event loop."""
        return self._background.submit(
            lambda: json.loads(json.dumps(asyncio.run(self._perform(tool, arguments))))
        )

    def refusal(self, tool, /, **arguments):
        try:
            result = self.call(tool, **arguments)
        except Refused as refusal:
            return str(refusal)
        raise AssertionError(f"{tool} was not refused: {result}")

    async def _perform(self, name, arguments):
        tool = next(tool for tool in TOOLS if tool.name == name)
        result = tool.function(_Call(self), **tool.check(arguments))
        return result if isinstance(result, Mapping) else await result
