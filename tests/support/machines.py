"""Machines with a home, a clone, agents and a network of their own, and a server that they share.

The server's network is a hub with a link to each machine. All are made here, inside one user namespace.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest

from graphcycle.journal.sqlite.store import SqliteStore
from tests.support.cast import FILES, Cast
from tests.support.mcp import SERVE, Client
from tests.support.postgres import Postgres
from tests.support.processes import eventually
from tests.support.programs import IN_CI, REAL_PATH
from tests.support.repos import git, make_repo, write

HOLD = ["sh", "-c", "echo; exec cat"]


def _ip():
    if not (found := shutil.which("ip", path=f"{REAL_PATH}:/usr/sbin:/sbin")):
        (pytest.fail if IN_CI else pytest.skip)("`ip` is not installed; `make tools` installs it on Linux")
    return found


class Network:
    """A network namespace, which lasts as long as the process that holds it."""

    def __init__(self, stack, *make):
        holder = subprocess.Popen([*make, *HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.enter_context(holder).stdout.readline()
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--net", "--preserve-credentials"]
        self.ip("link set lo up")

    def ip(self, *commands):
        subprocess.run([*self.enter, _ip(), "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Machine:
    def __init__(self, team, name, number):
        self.team, self.home, self.link = team, team.folder / name, f"to-{name}"
        self.root, self.cast = self.home / "shop", Cast(self.home)
        self.url = f"postgresql://team@10.9.{number}.1:{team.server.port}/postgres"
        self.env = {**os.environ, "HOME": str(self.home), "GRAPHCYCLE_HOME": str(self.home / "graphcycle")}
        write(self.home, {".gitconfig": f"[user]\nname = {name}\nemail = {name}@example.invalid\n"})
        git(self.home, "clone", "-q", team.origin, self.root)
        self.network = Network(team.stack, *team.hub.enter, "unshare", "--net")
        team.hub.ip(
            f"link add {self.link} type veth peer name eth0 netns {self.network.pid}",
            f"address add 10.9.{number}.1/24 dev {self.link}",
            f"link set {self.link} up",
        )
        self.network.ip(f"address add 10.9.{number}.2/24 dev eth0", "link set eth0 up")
        self._address = f"10.9.{number}.1/24 dev {self.link}"

    def start(self, *args, **options):
        argv = [*self.network.enter, sys.executable, "-m", "graphcycle", *map(str, args)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(argv, cwd=self.root, text=True, **{"env": self.env, **pipes, **options})

    def run(self, *args, status=0, input="", **options):
        process = self.start(*args, **options)
        out, errors = process.communicate(input)
        assert "Traceback" not in errors and status in (None, process.returncode), f"{out}\n{errors}"
        return out + errors if status else out

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options))

    def copy(self):
        """As its last command, or its loop, has left it. Reading it costs no process."""
        [folder] = self.home.glob("graphcycle/projects/*/shared")
        return SqliteStore(folder, folder, self.name)

    def session(self, host, id):
        return Client(self.root, host, id, env=self.env, argv=[*self.network.enter, *SERVE])

    def loop(self):
        log = self.team.stack.enter_context(open(self.home / "loop.log", "a"))  # noqa: SIM115
        return self.team.stack.enter_context(self.start("loop", stdout=log, stderr=log))

    def cut_off(self):
        """Its packets vanish, and neither side is told."""
        self.team.hub.ip(f"address del {self._address}")

    def reconnect(self):
        self.team.hub.ip(f"address add {self._address}")

    def processes(self):
        """Each was started by this test, since nothing else has this home."""
        found = []
        for process in psutil.process_iter(["environ", "cmdline"]):
            if (process.info["environ"] or {}).get("GRAPHCYCLE_HOME") == self.env["GRAPHCYCLE_HOME"]:
                found.append(process)
        return found

    def switch_off(self):
        def is_off():
            for process in (left := self.processes()):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return not left

        eventually(is_off)


class Team:
    """The first machine shares its journal, and the others join."""

    def __init__(self, folder, names, durable=False):
        self.folder, self.names, self.durable, self.machines = folder, names, durable, []
        self.origin, self.stack = make_repo(folder / "origin", FILES), ExitStack()

    def __enter__(self):
        with ExitStack() as self.stack:
            self.hub = Network(self.stack, "unshare", "--user", "--map-root-user", "--net")
            self.server = self.stack.enter_context(Postgres(self.hub.enter, "*", self.durable))
            for number, name in enumerate(self.names, 1):
                self.machines.append(machine := Machine(self, name, number))
                how = "share" if number == 1 else "join"
                machine.name = machine.json("journal", how, machine.url, "--key-file", self.folder / "key")[
                    "machine"
                ]
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        for machine in self.machines:
            machine.switch_off()
        self.stack.close()
