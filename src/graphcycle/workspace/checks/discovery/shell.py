"""Splitting shell text into its simple commands. Every branch counts as taken."""

import re
from collections.abc import Iterator
from typing import NamedTuple

UNKNOWN = "$UNKNOWN"

SIMPLIFY = [
    (re.compile(pattern, re.M), replacement)
    for pattern, replacement in [
        (r"[ \t]?\\\n[ \t]*", " "),
        (r"\$\{\{[^\n]{0,300}?\}\}|\$\(\([^()\n]*\)\)", UNKNOWN),
        (r"(?<!<)<<-? ?['\"]?(\w++)['\"]?(.*)\n(?s:.*?)(?:^\t*\1$|\Z)", r"\2"),
        (r"(?<!\\)`([^`\n]*)`", r"$(\1)"),
        (r"=\(([^()\"]*)\)", r'="\1"'),
    ]
]
FUNCTION = re.compile(r"^[ \t]*+(?:function +([\w:-]+)(?: ?\(\))?|([\w:-]++) ?\(\))", re.M)
PLAIN = re.compile(r"""(?<!\S)#.*|'[^']*'|\\.|[$<]\(|&&|\|\||\d?>&[\d-]|&>|[\w ./=-]+|(?s:.)""")
QUOTED = re.compile(r'\\.|\$\(|[^"\\$]+|(?s:.)')
KEYWORDS = re.compile(r"(?:(?:if|then|elif|else|fi|while|until|do|done|esac|!|\{|\})(?:\s+|$))*")
REDIRECT = re.compile(r"""'[^']*'|"[^"]*"|(?:\d|&)?>>?\s*([^\s>]+)""")
SEPARATORS = ("&&", "||", "|", ";", "&", "\n")


class Simple(NamedTuple):
    text: str
    depth: int  # of subshells
    ignored: bool  # its failure does not fail the whole text
    piped: bool  # it reads the previous command's output
    writes: list[str]


def split(text: str, strict: bool) -> Iterator[Simple]:
    """`strict` says that the shell stops at the first failure, as under `set -e`."""
    functions = {first or second for first, second in FUNCTION.findall(text)}
    strict = strict or bool(re.search(r"\A#!.* -\w*e|\bset -\w*e|errexit|\bexit ([1-9$]|\"\$)", text))
    pipefail = "pipefail" in text
    for pattern, replacement in [*SIMPLIFY, (FUNCTION, "")]:
        text = pattern.sub(replacement, text)
    parts = [part for part in _scan(text) if part[0]]
    lost, ignored = False, []
    for index in reversed(range(len(parts))):
        _, after, _, captured = parts[index]
        following = parts[index + 1][0] if index + 1 < len(parts) else None
        if after == "||":
            fails = any(re.match(r"exit [^0]|false", part[0]) for part in parts[index + 1 : index + 5])
            lost = following in ("true", ":", "exit 0") or (
                not fails and (following or "").startswith("echo")
            )
        elif after in (";", "\n", "&"):
            lost = after == "&" or (not strict and following is not None)
        ignored.append(lost or captured or (after == "|" and not pipefail))
    for index, (command, _, depth, _) in enumerate(parts):
        if command.split()[0] not in functions and not command.endswith("]]"):
            writes = [found[1] for found in REDIRECT.finditer(command) if found[1]]
            yield Simple(command, depth, ignored[-1 - index], parts[index - 1][1] == "|", writes)


def _scan(text: str) -> Iterator[tuple[str, str, int, bool]]:
    """(command, the separator after it, depth, whether its output is captured)."""
    outer: list[tuple[list[str], bool, bool]] = []
    current: list[str] = []
    position, quoted, captured = 0, False, False
    text += "\n"
    while found := (QUOTED if quoted else PLAIN).match(text, position):
        token, position = found[0], found.end()
        if token == "$(" or (not quoted and token in ("(", "<(")):
            outer.append(([] if token == "(" else current, quoted, captured))
            current.append(UNKNOWN)
            current, quoted, captured = [], False, captured or token != "("
        elif not quoted and token == ")" and not outer:
            current = []  # a label in a `case`
        elif not quoted and (token in SEPARATORS or token == ")"):
            yield KEYWORDS.sub("", "".join(current).strip(), 1), token, len(outer), captured
            current, quoted, captured = outer.pop() if token == ")" else ([], False, captured)
        elif quoted or not token.startswith("#") or token == "#":
            quoted ^= token == '"'
            current.append(token)
    if quoted or outer:
        yield UNKNOWN, "\n", 0, False


def substitute(text: str, variables: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found["all"] or found["bare"] or found["name"]
        return variables.get(name, found[0] if found["default"] is None else found["default"])

    pattern = r'"\$\{?(?P<all>@)\}?"|\$(?P<bare>\w+|[@*])|\$\{(?P<name>\w+|@)(?::?[-=](?P<default>[^{}]*))?\}'
    return re.sub(pattern, value, text, count=100)
