"""The shell that an agent finds. Its own process has the internet and its key, and its commands get neither.

One sandbox cannot always start inside another. So the agent's `bash` is a stand-in (`ask_engine`) that hands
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
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from graphcycle.agents import confinement, writer_shell
from graphcycle.agents.exchange import Request
from graphcycle.errors import Refused
from graphcycle.workspace.checks.environment import offline
from graphcycle.workspace.processes import process
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.sandbox import loopback, policy

STAND_IN = """\
#!{bash} --norc
# With a file for its first argument, it is starting a launcher such as the agent's own.
case $1 in -* | '') exec {ask_engine} "$@" ;; esac
exec '{bash}' "$@"
"""
IN_FOLDER = 'exec >&{out} 2>&{err} {out}>&- {err}>&-; cd "$0" && exec "$@"'


@contextmanager
def served(request: Request, env: Mapping[str, str]) -> Iterator[Path]:
    """A folder that holds `bash`, and that the agent must be able to read but not to change."""
    bash = shutil.which("bash", path=confinement.path_outside(request)) or "/bin/bash"
    with scratch() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := str(folder / "s"))
        listener.listen()
        program = shutil.copy(Path(__file__).with_name("ask_engine.py"), folder)
        original = (
            shutil.copy(bash, folder / "original") if sys.platform == "linux" else bash
        )  # See `covers`.
        ask_engine = shlex.join(map(str, [loopback.PYTHON, "-IS", program, address]))
        (folder / "bash").write_text(STAND_IN.format(ask_engine=ask_engine, bash=original))
        (folder / "bash").chmod(0o700)
        stopped, stop = socket.socketpair()
        serving = threading.Thread(target=_serve, args=[listener, stopped, request, env, bash], daemon=True)
        serving.start()
        try:
            yield folder
        finally:
            stop.close()
            serving.join()


def covers(folder: Path, fixed_shell: str) -> dict[Path, Path]:
    """Only Linux can show the stand-in at a path that an agent insists on."""
    can_cover = sys.platform == "linux" and os.path.isfile(fixed_shell)
    return {Path(fixed_shell).resolve(): folder / "bash"} if can_cover else {}


def _serve(
    listener: socket.socket, stopped: socket.socket, request: Request, env: Mapping[str, str], bash: str
) -> None:
    commands = []
    with stopped:
        while stopped.fileno() not in _ready(stopped, listener):
            given = [listener.accept()[0], request, env, bash]
            commands.append(threading.Thread(target=_answer, args=given, daemon=True))
            commands[-1].start()
    for command in commands:
        command.join()  # The agent has ended, and each ends with its stand-in.


def _answer(asker: socket.socket, request: Request, env: Mapping[str, str], bash: str) -> None:
    with asker, ExitStack() as opened, suppress(OSError, ValueError):
        streams = socket.recv_fds(asker, 1, 3)[1]
        for descriptor in streams:
            opened.callback(os.close, descriptor)
        stdin, out, err = streams
        folder, *arguments = json.loads(opened.enter_context(asker.makefile("rb")).readline())
        temporary = opened.enter_context(scratch(policy.own_folder("temp")))
        variables = [f"{name}={value}" for name, value in writer_shell.variables(request, temporary).items()]
        argv = [bash, "-c", IN_FOLDER.format(out=out, err=err), folder, "/usr/bin/env", *variables, bash]
        try:
            with confinement.one_command([*argv, *arguments], request, temporary) as confined:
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
