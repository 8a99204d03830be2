"""Runs first inside a fetch's sandbox, as `PORTS COMMAND...`, and has Landlock refuse those TCP ports."""

import ctypes
import os
import signal
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION, PORT_RULE, CONNECT_TCP, ABSTRACT_SOCKETS = 1, 2, 2, 1
KNOWS_PORTS, KNOWS_SOCKETS = 4, 6
"""Versions of Landlock, from Linux 6.7 and 6.12."""

_syscall = ctypes.CDLL(None, use_errno=True).syscall


def call(*arguments: int | bytes) -> int:
    result: int = _syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def close(ports: set[int]) -> None:
    try:
        version = call(CREATE_RULESET, 0, 0, ASK_VERSION)
    except OSError:
        return
    if version < KNOWS_PORTS:
        return
    handled = struct.pack("QQQ", 0, CONNECT_TCP, ABSTRACT_SOCKETS if version >= KNOWS_SOCKETS else 0)
    rules = call(CREATE_RULESET, handled, len(handled), 0)
    # A rule can only allow, so there is one for each other port. `call` would take several times as long.
    adding, no_flags = [*map(ctypes.c_long, (ADD_RULE, rules, PORT_RULE))], ctypes.c_long(0)
    for port in set(range(2**16)) - ports:
        _syscall(*adding, struct.pack("QQ", CONNECT_TCP, port), no_flags)
    call(RESTRICT_SELF, rules, 0)


def main(ports: str, *command: str) -> None:
    close(set(map(int, ports.split())))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
