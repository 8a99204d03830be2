"""A commit's message and a pull request's description. What agents wrote sets nothing off in either."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from graphcycle.rules.lengths import clipped

WIDTH = 72
BODY_LIMIT = 4_000

_CONTROL = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CONVENTIONAL = re.compile(r"[a-z]+(\([^)]*\))?!?: ")
_CLOSES = re.compile(
    r"(?i)\b((?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?):? +(?:issues? +)?"
    r"(?=[\w./-]*#\d|GH-\d|https?://)"
)
_SKIPS_CI = re.compile(r"(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]")
_CODE_SPAN = re.compile(r"(?<![`\\])(`[^`]+`)(?!`)")


class Account(NamedTuple):
    """What is said of a change, below its subject."""

    own: Sequence[str] = ()
    """From the user's commits whose place it takes. This stays as they wrote it."""
    agents: Sequence[str] = ()
    closes: str | None = None
    """The issue that it came from."""
    trailers: Sequence[str] = ()


def one_line(text: str) -> str:
    return " ".join(_CONTROL.sub(" ", text).split())


def title_of(goal: str) -> str:
    """Its first line that says something. A plan's requirement begins with the heading "Goal"."""
    lines = (re.sub(r"(?i)^[#*\s-]*(goal\b[*\s]*(:[*\s]*|$))?", "", line) for line in goal.splitlines())
    return one_line(next(filter(str.strip, lines), "Change"))


def subject(title: str, recent: Sequence[str]) -> str:
    """As a conventional commit if most of the project's `recent` subjects are: a hook may demand that."""
    text = re.split(r"(?<=[^\s.]{4})\. (?=[A-Z])", one_line(title))[0].rstrip(".") or "Change"
    is_conventional = 2 * sum(bool(_CONVENTIONAL.match(earlier)) for earlier in recent) > len(recent)
    if is_conventional and not _CONVENTIONAL.match(text):
        verb = text.partition(" ")[0].lower()
        kind = {"fix": "fix", "rework": "fix", "refactor": "refactor"}.get(verb, "feat")
        text = f"{kind}: {text[0].lower() + text[1:] if text[1:2].islower() else text}"
    cut = textwrap.shorten(text, WIDTH, placeholder="…")
    return cut if len(cut) > WIDTH // 2 else clipped(text, WIDTH - 1)


def _paragraphs(texts: Sequence[str]) -> list[str]:
    """Each on one line. None closes an issue or turns CI off."""
    split = re.split(r"\n\s*\n|\n(?=\s*[-*] )", clipped("\n\n".join(texts), BODY_LIMIT))
    defused = (_SKIPS_CI.sub(r"(\1)", _CLOSES.sub(r"\1 the ticket ", one_line(text))) for text in split)
    return list(dict.fromkeys(filter(None, defused)))


def _link(account: Account) -> list[str]:
    return [f"Closes {account.closes}"] if account.closes else []


def commit_message(first_line: str, account: Account, runs: Sequence[str]) -> str:
    """It ends with a trailer of our own, so that no line of the body is taken for one."""
    wrapped = [
        re.sub(
            r"(?m)^(?=---|#)", " ", textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)
        )
        for text in _paragraphs(account.agents)
    ]
    trailers = "\n".join([*account.trailers, f"Run: {', '.join(runs)}"])
    return "\n\n".join([first_line, *account.own, *wrapped, *_link(account), trailers]) + "\n"


def _inert(text: str) -> str:
    """No markup but code spans, no mention, and none of GitLab's commands, which begin a line with `/`."""
    pieces = _CODE_SPAN.split(text)
    for index in range(0, len(pieces), 2):
        pieces[index] = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", pieces[index]).replace("@", "@\u2060")
    return re.sub(r"^[/#]", r"\\\g<0>", "".join(pieces))


def description(account: Account) -> str:
    own = clipped("\n\n".join(account.own), BODY_LIMIT)
    return "\n\n".join([own, *map(_inert, _paragraphs(account.agents)), *_link(account)]).strip()
