"""One rule file as Claude Code reads it: `paths` in its front matter, `@` imports, and no comments."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", re.DOTALL)
CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)|(?P<ticks>`+)[^\n]+?(?P=ticks)"
COMMENT = r"(?P<comment>^ {0,3}<!--.*?(?:-->[ \t]*\n?|\Z))"
CODE_OR_COMMENT = re.compile(f"{CODE}|{COMMENT}", re.DOTALL | re.MULTILINE)
IMPORT = re.compile(r"(?<![^\s*_\[])@((?:\\ |[^\s#*\]])+)\S*")
PATHS = re.compile(r"(?m)^paths:(.*(?:\n(?:[ \t-].*)?)*)")
GLOB = re.compile(r"(?:\{[^{}]*\}|[^,\n])+")


class Page(NamedTuple):
    text: str
    globs: tuple[str, ...]
    imports: list[str]

    @property
    def says_more_than_imports(self) -> bool:
        return bool(IMPORT.sub("", self.text).strip())


def read(content: str) -> Page:
    content = content.removeprefix("\ufeff").replace("\r\n", "\n")
    front = FRONT_MATTER.match(content)
    body = content[front.end() :] if front else content
    text = CODE_OR_COMMENT.sub(lambda found: "" if found["comment"] else found[0], body).strip()
    named = IMPORT.findall(CODE_OR_COMMENT.sub(" ", text))
    imports = [name.replace("\\ ", " ").rstrip(".,;:!?)_") for name in named]
    return Page(text, _globs(front[1] or "") if front else (), imports)


def importing(target: str) -> str:
    """The text of a file that stands for another, as a symbolic link does."""
    return "@" + target.replace(" ", "\\ ")


def _globs(front_matter: str) -> tuple[str, ...]:
    """Not by a YAML parser, since `paths: **/*.py` is common and is no YAML."""
    found = PATHS.search(front_matter)
    listed = re.sub(r"(?m)^\s*- |(^|\s)#.*", "", found[1] if found else "").strip()
    if listed.startswith("[") and listed.endswith("]"):
        listed = listed[1:-1]
    globs = [glob.strip().strip("'\"").removeprefix("./") for glob in GLOB.findall(listed)]
    return () if "**" in globs else tuple(glob for glob in globs if glob and not glob.startswith("!"))


def any_matches(globs: Sequence[str], paths: Sequence[str]) -> bool:
    """As in a `.gitignore`: a glob with no slash holds at any depth, and a folder's for all that is in it."""
    # Most projects have no such rule, and `status` should not pay for this import.
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.IGNORECASE | glob.FORCEUNIX
    rooted = [
        pattern.strip("/") if "/" in pattern.rstrip("/") else f"**/{pattern.rstrip('/')}" for pattern in globs
    ]
    # With too many braces to expand, the rule is quoted rather than lost.
    with suppress(Exception):
        return bool(glob.globfilter(paths, [*rooted, *(f"{pattern}/**" for pattern in rooted)], flags=flags))
    return True
