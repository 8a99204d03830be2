"""Runs first inside the sandbox, as `CHANNEL COMMAND...`. See `loopback`.

Every check waits for it. `socket` and `signal` would double its time, so it uses the modules beneath them.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

LONGEST_LIST = 256 * 1024


def hand_out(channel: _socket.socket, host: str, port: int) -> None:
    # `::` takes IPv4 too, unless a service of its own has that already.
    for only_ipv6 in (False, True) if host == "::" else (True,):
        try:
            listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
            listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, True)
            if ":" in host:
                listener.setsockopt(_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY, only_ipv6)
            listener.bind((host, port))
            listener.listen(1024)
        except OSError:
            continue
        descriptor = listener.fileno().to_bytes(4, sys.byteorder)
        channel.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
        return


def main(descriptor: str, *command: str) -> None:
    channel = _socket.socket(fileno=int(descriptor))
    for address in filter(None, channel.recv(LONGEST_LIST).decode().split(",")):
        host, port = address.split()
        hand_out(channel, host, int(port))
    channel.send(b".")
    channel.close()
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
