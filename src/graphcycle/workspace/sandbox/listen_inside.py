"""Runs first inside the sandbox, as `CHANNEL ADDRESSES COMMAND...`. See `loopback`."""

import os
import signal
import socket
import sys


def hand_out(channel: socket.socket, host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # `::` takes IPv4 too, unless a service of its own has that already.
    for both in (True, False) if host == "::" else (False,):
        try:
            listener = socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=both)
        except (OSError, ValueError):
            continue
        socket.send_fds(channel, [b"+"], [listener.fileno()])
        return


def main(descriptor: str, addresses: str, *command: str) -> None:
    with socket.socket(fileno=int(descriptor)) as channel:
        for host, port in map(str.split, addresses.split(",")):
            hand_out(channel, host, int(port))
        channel.send(b".")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
