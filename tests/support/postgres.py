"""A real PostgreSQL that the tests start for themselves, and a relay that can break a connection to it."""

import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.processes import eventually
from tests.support.programs import IN_CI, REAL_PATH

PASSWORD = "tr0ub4dor-canary"
_TEMPORARY = tempfile.gettempdir()
"""As it is before any test has one of its own."""
# PostgreSQL refuses to run as root.
NOT_ROOT = ["unshare", "--user", "--map-user=1", "--map-group=1"]


def programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if not (found := shutil.which("initdb", path=os.pathsep.join([REAL_PATH, *map(str, debian)]))):
        (pytest.fail if IN_CI else pytest.skip)("PostgreSQL is not installed; `make tools` installs it")
    return Path(found).resolve().parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@cache
def _empty_cluster():
    """Making one takes far longer than copying it."""
    folder = tempfile.TemporaryDirectory(prefix="pg", dir=_TEMPORARY)
    data, as_user = Path(folder.name, "data"), NOT_ROOT if os.getuid() == 0 else []
    initdb = [programs() / "initdb", "--no-sync", "-U", "team", "-E", "UTF8", data]
    subprocess.run([*as_user, *initdb], env={"PATH": REAL_PATH}, check=True, capture_output=True)
    rules = "local all all trust\nhost all team all trust\nhost all guarded all scram-sha-256\n"
    (data / "pg_hba.conf").write_text(rules)
    return folder


class Postgres:
    """`team` needs no password, and `guarded` does. `prefix` puts the server in a network of its own."""

    def __init__(self, prefix=(), listen="127.0.0.1", durable=False):
        self.folder, self.port, self.process = Path(tempfile.mkdtemp(prefix="pg")), free_port(), None
        self.url = f"postgresql://team@127.0.0.1:{self.port}/postgres"
        as_user = NOT_ROOT if prefix or os.getuid() == 0 else []
        options = {"listen_addresses": listen, "unix_socket_directories": self.folder, "port": self.port}
        options |= {"shared_buffers": "16MB", "fsync": "on" if durable else "off"}
        settings = [f"--{name}={value}" for name, value in options.items()]
        self._argv = [*prefix, *as_user, programs() / "postgres", "-D", self.folder / "data", *settings]
        shutil.copytree(f"{_empty_cluster().name}/data", self.folder / "data")
        self.start()
        self.sql(f"CREATE ROLE guarded SUPERUSER LOGIN PASSWORD '{PASSWORD}'")

    def connect(self):
        return psycopg.connect(
            host=str(self.folder), port=self.port, user="team", dbname="postgres", autocommit=True
        )

    def sql(self, statement, values=None):
        with self.connect() as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(self._argv, env={"PATH": REAL_PATH}, stdout=log, stderr=log)
        eventually(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return False

    def kill(self):
        """Every process at once, with no shutdown. SIGKILL would leave its shared memory behind."""
        if self.process.poll() is None:
            family = psutil.Process(self.process.pid).children()
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            psutil.wait_procs(family)

    @contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


@pytest.fixture(scope="session")
def postgres():
    """One database holds every test's project."""
    with Postgres() as server:
        yield server


class Relay(socketserver.ThreadingTCPServer):
    """Counts round trips. With `fault` set, it breaks the connection that next sends events."""

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"postgresql://team@127.0.0.1:{self.server_address[1]}/postgres?sslmode=disable"
        self._server, self.trips, self.fault, self.is_silent = server, 0, None, False
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self._server.port)) as server:
            has_answered = True
            while said := (side := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if self.is_silent:
                    continue
                if side is client and self.fault and said.count(b"EXECUTE") == 2:
                    fault, self.fault = self.fault, None
                    if fault == "commit late":
                        client.shutdown(socket.SHUT_RDWR)
                        eventually(lambda: self._server.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
                    if fault != "commit lost":
                        server.sendall(said)
                        server.recv(1)
                    return
                self.trips += side is client and has_answered
                has_answered = side is server
                (client if side is server else server).sendall(said)
