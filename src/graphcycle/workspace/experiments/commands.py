"""Which files are a command's own script."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator

READS_CODE = re.compile(
    r"[ef]?grep|rg|test|\[\[?|cat|diff|cmp|ls|jq|yq|stat|wc|head|tail|sed|git|cp|chmod"
    r"|cc|c\+\+|gcc|g\+\+|clang(\+\+)?|javac|rustc|tsc|--doctest-\w+|doctest"
)
"""A file that is given to one of these is what is being checked."""
STARTS = re.compile(
    r"(\w+=\S* )*|(.*[ /])?((ba|da|z)?sh|(python|pypy)[\d.]*|node|tsx|ts-node|bun|ruby|perl|php|lua|Rscript"
    r"|bats|prove|run|exec|source|\.) (-[euxmBIS]+ )*|(.* )?make -f "
)
"""What stands before a script that is run."""


def scripts(command: str, paths: Collection[str]) -> set[str]:
    """Those of `paths` whose exit status the command may pass on. Too many, rather than too few."""
    return {path for path, _ in _first_files(command, paths)}


def started(command: str, paths: Collection[str]) -> set[str]:
    """Those that it surely runs, as in `sh checks/test.sh`, unlike `mypy app.py`."""
    return {path for path, before in _first_files(command, paths) if STARTS.fullmatch(before)}


def _first_files(command: str, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """The first of `paths` that each step names, with the words before it. Later ones are its arguments."""
    folder = ""
    for words in _deciding_steps(command):
        if words[0] == "cd":
            folder = posixpath.join(folder, *words[1:2])
        elif not any(READS_CODE.fullmatch(word) for word in words if word != "test" or word == words[0]):
            for place, word in enumerate(words):
                is_module = place > 0 and words[place - 1] == "-m"
                file = f"{word.replace('.', '/')}.py" if is_module else word.partition("::")[0]
                if (path := posixpath.normpath(posixpath.join(folder, file))) in paths:
                    yield path, "".join(f"{before} " for before in words[:place])
                    break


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
