"""A network of the test's own, with an "outside" host in it, so that nothing real is ever reached."""

import ctypes
import fcntl
import functools
import os
import socket
import socketserver
import struct
import sys
import tempfile
import threading
import traceback
from pathlib import Path

import pytest

OUTSIDE = "192.0.2.1"
NEW_USER, NEW_NETWORK = 0x10000000, 0x40000000
SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1


def in_own_network(test):
    """Runs the test in a fork, which has only loopback and `OUTSIDE`. Threads of fixtures stay behind."""

    @functools.wraps(test)
    def forked(*args, **fixtures):
        with tempfile.TemporaryFile("w+") as report:
            if not (child := os.fork()):
                try:
                    _enter()
                    test(*args, **fixtures)
                    os._exit(0)
                except BaseException:
                    traceback.print_exc(file=report)
                    report.flush()
                finally:
                    os._exit(1)
            status = os.waitpid(child, 0)[1]
            report.seek(0)
            assert not status, report.read()

    needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has network namespaces")
    return needs_linux(pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")(forked))


def enter_namespaces(kinds=0):
    """As the same user, who has every right in them until it starts another program."""
    user, group = os.getuid(), os.getgid()
    assert ctypes.CDLL(None).unshare(NEW_USER | kinds) == 0, "user namespaces are off"
    for name, text in {
        "setgroups": "deny",
        "uid_map": f"{user} {user} 1",
        "gid_map": f"{group} {group} 1",
    }.items():
        Path("/proc/self", name).write_text(text)


def _enter():
    enter_namespaces(NEW_NETWORK)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
        address = struct.pack("16sHH4s16x", b"lo:1", socket.AF_INET, 0, socket.inet_aton(OUTSIDE))
        fcntl.ioctl(handle, SET_ADDRESS, address)


class Service(socketserver.ThreadingTCPServer):
    """Reads to the end, keeps what it `heard`, and answers in capitals. `host` may be a path."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, host="127.0.0.1", port=0):
        self.heard = []
        is_path = isinstance(host, Path)
        self.address_family = (
            socket.AF_UNIX if is_path else socket.AF_INET6 if ":" in host else socket.AF_INET
        )
        super().__init__(str(host) if is_path else (host, port), None)
        self.port = None if is_path else self.server_address[1]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, _):
        said = request.makefile("rb").read()
        self.heard.append(said)
        request.sendall(said.upper())


CLIENT = """
import socket

def ask(address, said=b"hello"):
    if isinstance(address, str):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
    else:
        connection = socket.create_connection(address, 60)
    with connection:
        connection.sendall(said)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()
"""
"""The text of a module that talks to a `Service`."""
