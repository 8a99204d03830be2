"""The sandbox of macOS. It has no loopback of its own to give, so a check shares the user's."""

import json
from collections.abc import Collection
from typing import NamedTuple

from graphcycle.workspace.sandbox import loopback
from graphcycle.workspace.sandbox.policy import Access, Policy

ALWAYS = (
    '(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))',
    "(deny appleevent-send)(deny lsopen)(deny job-creation)",
)
# To Seatbelt, connecting to a socket in a folder is use of the network, and no access to the folder.
_REACHABLE = "(allow network-outbound (remote unix-socket {0}))"
_HIDDEN = (
    "(deny file-read* file-write* {0})(allow file-read-metadata {0})"
    "(deny network-outbound (remote unix-socket {0}))"
)
RULES: dict[Access, str] = {
    "write": "(allow file-read* file-write* {0})" + _REACHABLE,
    "read": "(allow file-read* {0})(deny file-write* {0})" + _REACHABLE,
    "deny": _HIDDEN,
    "empty": _HIDDEN,
}
LOOPBACK_ONLY = (
    '(deny network-outbound (remote ip "*:*"))(allow network-outbound (remote ip "localhost:*"))',
    # These would look up a name, fetch an address or open the Keychain on the check's behalf.
    '(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond")'
    ' (global-name "com.apple.SecurityServer"))',
)


class Seatbelt(NamedTuple):
    program: str
    name: str = "sandbox-exec"

    def command(self, policy: Policy, internet: bool) -> list[str]:
        """The last rule that matches decides."""
        profile = [
            *ALWAYS,
            *(RULES[allowed].format(f"(subpath {_quoted(path)})") for path, allowed in policy.items()),
            *(f"(deny file-write-unlink (literal {_quoted(path)}))" for path in policy),
        ]
        if not internet:
            profile += LOOPBACK_ONLY
            profile += (
                f'(deny network-outbound (remote ip "localhost:{port}"))'
                for port in sorted(loopback.closed_ports())
            )
        return [self.program, "-p", "\n".join(profile)]

    def without_services(self, command: list[str], but: Collection[int]) -> list[str]:
        rules = ['(deny network-outbound (remote ip "localhost:*"))']
        rules += (f'(allow network-outbound (remote ip "localhost:{port}"))' for port in sorted(but))
        return [*command[:-1], "\n".join([command[-1], *rules])]


def _quoted(path: object) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def cure(complaint: str) -> str:
    if not complaint:
        return "Put /usr/bin, which holds `sandbox-exec`, on your PATH."
    return f"Seatbelt fails: {complaint}\nIt cannot start inside another sandbox, so start from a terminal."
