"""Bringing the services on the user's loopback into a check's own.

We tell the check's first program (`listen_inside`) each service's address. It listens there, hands those
sockets out to us, and becomes the check. We join each connection that arrives on one to its address out here.
"""

import os
import re
import select
import socket
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from graphcycle import locks
from graphcycle.workspace.sandbox.policy import own_folder, places, read_text

PYTHON = Path(os.path.realpath(sys.executable))
LISTENING = re.compile(r"(?m)^\s*\d+: (\w+):(\w{4}) \w+:0000 0A ")
"""A row of /proc/net/tcp."""
LEADS_OUT = re.compile(r"(?i).*_proxy|DOCKER_HOST")
"""Variables that name a service which would pass a request on."""
TO_A_PROXY = re.compile(
    rb"\s*(CONNECT\s+\S+:\d+\s+HTTP/"
    rb"|(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE)\s+(https?|ftp|wss?)://)"  # HTTP
    rb"|(?-i:\x05(\x01.|\x02..|\x03...|\x04....)\Z|\x04\x01(?!\0\0).{6}[ -~]*\0)",  # SOCKS 5 and 4
    re.IGNORECASE | re.DOTALL,
)
"""How a client begins when it asks to be connected elsewhere."""
OPENING = 256
CHUNK = 256 * 1024
CONNECT_SECONDS = 10
OF_THE_INTERNET = (53, 80, 443)
"""Landlock closes a port on every host, so these stay open."""

Address = tuple[str, int]


@contextmanager
def kept_from_checks(port: int) -> Iterator[None]:
    """No check that starts meanwhile, of any project, reaches this port."""
    with open(own_folder() / f"port-{port}", "a+b") as mark:
        locks.lock(mark.fileno())
        yield


def closed_ports() -> set[int]:
    marks = own_folder().glob("port-*")
    named = [value for name, value in os.environ.items() if LEADS_OUT.fullmatch(name)]
    return {
        *places().closed_ports,
        *(int(mark.name.split("-")[1]) for mark in marks if locks.is_held(mark)),
        *(int(found[1]) for value in named if (found := re.search(r":(\d{1,5})/?$", value))),
    }


def services() -> list[Address]:
    """Those that a check may reach."""
    closed = closed_ports()
    return [(host, port) for host, port in _listening() if port not in closed]


def closing(but: Collection[int]) -> list[str]:
    """The words to put before a command that shares the user's network, to keep it from their services."""
    ports = {port for _, port in _listening()} - {*but, *OF_THE_INTERNET}
    return [*_inside("close_inside.py"), " ".join(map(str, ports))]


def _inside(script: str) -> list[str]:
    """As text, since this package may lie in a folder that the command cannot see."""
    return [str(PYTHON), "-ISc", Path(__file__).with_name(script).read_text("utf-8")]


def _listening() -> list[Address]:
    """Where the user's programs listen now, IPv4 first."""
    found: list[Address] = []
    for digits, port in LISTENING.findall(
        read_text(Path("/proc/net/tcp")) + read_text(Path("/proc/net/tcp6"))
    ):
        words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
        host = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
        if isinstance(host, IPv6Address) and host.ipv4_mapped:
            host = host.ipv4_mapped  # As Java listens.
        if host.is_loopback or host.is_unspecified:
            found.append((str(host), int(port, 16)))
    return found


@contextmanager
def forwarding() -> Iterator[tuple[list[str], int]]:
    """The words to put before the check's own inside the sandbox, and the descriptor that they need."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    stopped, stop = socket.socketpair()
    relay = threading.Thread(target=_relay, args=[ours, stopped], daemon=True)
    relay.start()
    with theirs:
        try:
            yield [*_inside("listen_inside.py"), str(theirs.fileno())], theirs.fileno()
        finally:
            stop.shutdown(socket.SHUT_WR)
            relay.join()
            stop.close()


def _relay(channel: socket.socket, stopped: socket.socket) -> None:
    with channel, stopped, ExitStack() as opened:
        # Here, while the sandbox starts, since the kernel takes about as long to list them.
        channel.send(",".join(f"{host} {port}" for host, port in services()).encode())
        channel.shutdown(socket.SHUT_WR)
        listeners: dict[int, socket.socket] = {}
        waiting = select.poll()
        waiting.register(channel, select.POLLIN)
        waiting.register(stopped, select.POLLIN)
        while stopped.fileno() not in (ready := dict(waiting.poll())):
            for listener in map(listeners.__getitem__, ready.keys() & listeners):
                with suppress(OSError):
                    threading.Thread(target=_join, args=[listener.accept()[0]], daemon=True).start()
            if channel.fileno() in ready:
                _, received, _, _ = socket.recv_fds(channel, 1, 1)
                for descriptor in received:
                    listeners[descriptor] = opened.enter_context(socket.socket(fileno=descriptor))
                    listeners[descriptor].setblocking(False)
                    waiting.register(descriptor, select.POLLIN)
                if not received:  # That was all, and the check itself gets no say.
                    waiting.unregister(channel)


def _join(inside: socket.socket) -> None:
    address = inside.getsockname()[:2]
    with inside, suppress(OSError), socket.create_connection(address, CONNECT_SECONDS) as outside:
        for end in (inside, outside):
            end.settimeout(None)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        answers = threading.Thread(target=_copy, args=[outside, inside], daemon=True)
        answers.start()
        _copy(inside, outside, watched=True)
        answers.join()


def _copy(source: socket.socket, target: socket.socket, watched: bool = False) -> None:
    """The end of one direction is passed on alone, since a reply may still follow. A fault ends both."""
    opening = b""
    try:
        while data := source.recv(CHUNK):
            if watched and len(opening) < OPENING and TO_A_PROXY.match(opening := opening + data[:OPENING]):
                raise ConnectionRefusedError
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
