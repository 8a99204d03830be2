"""The shell that an agent finds. Its own process has the internet and its key, and its commands get neither.

One sandbox cannot always start inside another. So the agent's shell is a stand-in (`ask_engine`) that hands
us its arguments and its standard streams, and we run the real one out here, confined like a check.
"""

import json
import os
import select
import shlex
import shutil
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphcycle.agents import confinement, writer_shell
from graphcycle.agents.exchange import Request
from graphcycle.errors import Refused
from graphcycle.workspace import sandbox
from graphcycle.workspace.processes import process
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.sandbox import loopback, policy
from graphcycle.workspace.sandbox.environment import offline

SHELLS = ("bash", "sh", "dash")
STAND_IN = """\
#!{real}/sh
test -e {switch} && exec {ask_engine} "${{0##*/}}" "$@"
exec {real}/"${{0##*/}}" "$@"
"""
IN_FOLDER = 'exec >&{out} 2>&{err} {out}>&- {err}>&-; cd "$0" && exec "$@"'
CAN_COVER = sys.platform == "linux"


class StandIn(NamedTuple):
    folder: Path
    """It goes first on the agent's PATH. The agent must be able to read it, but not to change it."""
    covered: dict[Path, Path]
    """The real shells, each with the file to show in its place."""

    def switch_on(self) -> None:
        """Until now it started the real shell, since the agent itself may be started through one."""
        (self.folder / "on").touch()


@contextmanager
def served(request: Request, env: Mapping[str, str]) -> Iterator[StandIn]:
    path = confinement.path_outside(request)
    shells = {name: found for name in SHELLS if (found := shutil.which(name, path=f"/bin:{path}"))}
    if "bash" not in shells:
        raise Refused("An agent's commands are run with bash, which is not on PATH. Install it.")
    with scratch() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        stand_in = _installed(folder, shells)
        stopped, stop = socket.socketpair()
        answer = partial(_answer, request, env, shells)
        serving = threading.Thread(target=_serve, args=[listener, stopped, answer], daemon=True)
        serving.start()
        try:
            yield stand_in
        finally:
            stop.close()
            serving.join()


def _installed(folder: Path, shells: Mapping[str, str]) -> StandIn:
    program = shutil.copy(Path(__file__).with_name("ask_engine.py"), folder)
    ask_engine = shlex.join(map(str, [loopback.PYTHON, "-IS", program, folder / "socket"]))
    text = STAND_IN.format(real=folder / "real", switch=folder / "on", ask_engine=ask_engine)
    (folder / "real").mkdir()
    for name, found in shells.items():
        (shutil.copy if CAN_COVER else os.symlink)(found, folder / "real" / name)
        (folder / name).write_text(text)
        (folder / name).chmod(0o700)
    real = {Path(found).resolve() for found in shells.values()}
    # Where sh is BusyBox, so is every other program.
    return StandIn(folder, {path: folder / "sh" for path in real if CAN_COVER and path.name in SHELLS})


def _serve(listener: socket.socket, stopped: socket.socket, answer: Callable[[socket.socket], None]) -> None:
    commands = []
    with stopped:
        while stopped.fileno() not in _ready(stopped, listener):
            commands.append(threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True))
            commands[-1].start()
    for command in commands:
        command.join()  # The agent has ended, and each ends with its stand-in.


def _answer(
    request: Request, env: Mapping[str, str], shells: Mapping[str, str], asker: socket.socket
) -> None:
    with asker, ExitStack() as opened, suppress(OSError, ValueError, KeyError):
        streams = socket.recv_fds(asker, 1, 3)[1]
        for descriptor in streams:
            opened.callback(os.close, descriptor)
        stdin, out, err = streams
        folder, shell, *arguments = json.loads(opened.enter_context(asker.makefile("rb")).readline())
        temporary = opened.enter_context(scratch(policy.own_folder("temp")))
        variables = [f"{name}={value}" for name, value in writer_shell.variables(request, temporary).items()]
        argv = [shells["bash"], "-c", IN_FOLDER.format(out=out, err=err), folder]
        argv += ["/usr/bin/env", *variables, shells[shell], *arguments]
        try:
            allowed: policy.Policy = {**confinement.for_shell(request), temporary.resolve(): "write"}
            with sandbox.confine(argv, request.cwd, allowed, internet=False) as confined:
                done = process.run(
                    confined.argv,
                    request.cwd,
                    env={**offline(env), "SHLVL": "1"},  # Or bash takes a socket for a remote login.
                    stdin=stdin,
                    until=lambda: bool(_ready(asker, seconds=0)),
                    pass_fds=[out, err, *confined.pass_fds],
                )
            status, complaint = done.status, done.stderr
        except Refused as refusal:
            status, complaint = 1, os.fsencode(f"{refusal}\n")
        if complaint:
            os.write(err, complaint)
        asker.sendall(bytes([status % 256]))


def _ready(*sockets: socket.socket, seconds: int | None = None) -> set[int]:
    """The descriptors of those that have something to read, or whose other end is closed."""
    waiting = select.poll()
    for one in sockets:
        waiting.register(one, select.POLLIN)
    return set(dict(waiting.poll(None if seconds is None else seconds * 1000)))
