"""Stands in for a shell inside an agent's sandbox, as `SOCKET SHELL ARGUMENT...`. See `shell`."""

import json
import os
import socket
import sys

CUT_OFF = 125


def main(address: str, *arguments: str) -> int:
    with socket.socket(socket.AF_UNIX) as engine:
        engine.connect(address)
        socket.send_fds(engine, [b"+"], [0, 1, 2])
        engine.sendall(json.dumps([os.getcwd(), *arguments]).encode() + b"\n")
        status = engine.recv(1)
    return status[0] if status else CUT_OFF


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
