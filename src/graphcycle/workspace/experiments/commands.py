"""Which files are a command's own script."""

import posixpath
import re
import shlex
from collections.abc import Collection

READS_CODE = re.compile(
    r"[ef]?grep|rg|test|\[\[?|cat|diff|cmp|ls|jq|yq|stat|wc|head|tail|sed|git|cp|chmod"
    r"|cc|c\+\+|gcc|g\+\+|clang(\+\+)?|javac|rustc|tsc|--doctest-\w+|doctest"
)
"""A file that is given to one of these is what is being checked."""


def scripts(command: str, paths: Collection[str]) -> set[str]:
    """Those of `paths` whose exit status the command passes on, as in `sh checks/test.sh`."""
    found: set[str] = set()
    folder = ""
    for words in _deciding_steps(command):
        if words[0] == "cd":
            folder = posixpath.join(folder, *words[1:2])
        elif not any(READS_CODE.fullmatch(word) for word in words if word != "test" or word == words[0]):
            files = [word.partition("::")[0] for word in words]
            # `python -m checks.run` names a file too.
            files += [f"{word.replace('.', '/')}.py" for word in words if "-m" in words]
            named = [posixpath.normpath(posixpath.join(folder, file)) for file in files]
            # Later files are the script's own arguments.
            found.update([path for path in named if path in paths][:1])
    return found


def _deciding_steps(command: str) -> list[list[str]]:
    """The last program of each pipeline."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    steps: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                steps[-1] = []
            elif word in (";", "&&", "||"):
                steps.append([])
            else:
                steps[-1].append(word.strip("()"))
    except ValueError:
        return []
    return [step for step in steps if step]
