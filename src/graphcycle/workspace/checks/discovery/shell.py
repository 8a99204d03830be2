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


class Scanned(NamedTuple):
    text: str
    separator: str  # what follows it
    depth: int
    captured: bool  # by `$(...)` or `<(...)`


def split(text: str, strict: bool) -> Iterator[Simple]:
    """`strict` says that the shell stops at the first failure, as under `set -e`."""
    functions = {first or second for first, second in FUNCTION.findall(text)}
    strict = strict or bool(re.search(r"\A#!.* -\w*e|\bset -\w*e|errexit|\bexit ([1-9$]|\"\$)", text))
    pipefail = "pipefail" in text
    for pattern, replacement in [*SIMPLIFY, (FUNCTION, "")]:
        text = pattern.sub(replacement, text)
    parts = [part for part in _scan(text) if part.text]
    ignored = _ignored(parts, strict, pipefail)
    for index, part in enumerate(parts):
        if part.text.split()[0] not in functions and not part.text.endswith("]]"):
            writes = [found[1] for found in REDIRECT.finditer(part.text) if found[1]]
            yield Simple(part.text, part.depth, ignored[index], parts[index - 1].separator == "|", writes)


def _ignored(parts: list[Scanned], strict: bool, pipefail: bool) -> list[bool]:
    """Whether each one's failure is lost. From the end, as a chain of `&&` shares its last link's fate."""
    lost, ignored = False, []
    for index, part in reversed(list(enumerate(parts))):
        following = [later.text for later in parts[index + 1 : index + 5]]
        if part.separator == "||":
            fallback = following[0] if following else ""
            fails = any(re.match(r"exit [^0]|false", text) for text in following)
            lost = fallback in ("true", ":", "exit 0") or (fallback.startswith("echo") and not fails)
        elif part.separator in (";", "\n", "&"):
            lost = part.separator == "&" or (bool(following) and not strict)
        ignored.append(lost or part.captured or (part.separator == "|" and not pipefail))
    return ignored[::-1]


def _scan(text: str) -> Iterator[Scanned]:
    # For each open bracket: the command that it interrupted, and whether that was quoted and captured.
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
            yield Scanned(KEYWORDS.sub("", "".join(current).strip(), 1), token, len(outer), captured)
            current, quoted, captured = outer.pop() if token == ")" else ([], False, captured)
        elif quoted or not token.startswith("#") or token == "#":
            if token == '"':
                quoted = not quoted
            current.append(token)
    if quoted or outer:
        yield Scanned(UNKNOWN, "\n", 0, False)


def substitute(text: str, variables: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found["all"] or found["bare"] or found["name"]
        return variables.get(name, found[0] if found["default"] is None else found["default"])

    pattern = r'"\$\{?(?P<all>@)\}?"|\$(?P<bare>\w+|[@*])|\$\{(?P<name>\w+|@)(?::?[-=](?P<default>[^{}]*))?\}'
    return re.sub(pattern, value, text, count=100)
