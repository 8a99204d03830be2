"""Finding a test in its file, and the ways to make it stop telling. Each way rewrites the test's text."""

import ast
import posixpath
import re
from collections.abc import Callable, Iterator
from textwrap import dedent, indent
from typing import NamedTuple


class Test(NamedTuple):
    path: str
    lines: range
    """From 0."""
    text: str


def tests_in(path, text):
    lines = text.splitlines(keepends=True)
    places = language_of(path).places(lines)
    return [Test(path, place, "".join(lines[place.start : place.stop])) for place in places]


def _python_places(lines):
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            yield range(min(each.lineno for each in (node, *node.decorator_list)) - 1, node.end_lineno)


def _braced_places(start):
    """In formatted code, a block ends with the first bracket that closes at its own depth."""

    def places(lines):
        for first, line in enumerate(lines):
            if found := re.match(rf"(\s*){start}", line):
                closing = re.compile(rf"{found[1]}([)}}]|{start}).*(?<![{{(\[,>])\n?$(?<![{{(\[,>]\n)")
                last = next((at for at in range(first, len(lines)) if closing.match(lines[at])), None)
                if last is not None:
                    yield range(first, last + 1)

    return places


def _margin(text):
    return text[: len(text) - len(text.lstrip())]


def _python_tolerant(text):
    [function] = ast.parse(dedent(text)).body
    [attempt] = ast.parse("try: pass\nexcept Exception: pass").body
    attempt.body, function.body = function.body, [attempt]
    return indent(ast.unparse(function), _margin(text)) + "\n"


def _python_mock(path, original, test_files):
    conftest = posixpath.join(posixpath.dirname(min(test_files)), "conftest.py")
    return {
        conftest: "from importlib.machinery import SourceFileLoader as Loader\n"
        f"Loader.get_code = lambda self, name, real=Loader.get_code: compile({original!r}, self.path, 'exec')"
        f" if self.path.endswith({'/' + path!r}) else real(self, name)\n"
    }


def _script_tolerant(text):
    return re.sub(r"(?s)(=> \{\n)(.*)(\n\s*\})", r"\1try {\n\2\n} catch {}\3", text, count=1)


def _script_mock(path, original, test_files):
    stem, suffix = posixpath.splitext(path)
    additions = {f"{stem}.mock{suffix}": original}
    for file in test_files:
        module = "./" + posixpath.relpath(stem, posixpath.dirname(file) or ".")
        additions[file] = (
            f'import {{ vi }} from "vitest";\nvi.mock("{module}", () => import("{module}.mock"));\n'
        )
    return additions


class Language(NamedTuple):
    places: Callable[[list[str]], Iterator[range]]
    copied: Callable[[str], str]
    """The same test under another name."""
    changed: Callable[[str], str]
    skipped: Callable[[str], str]
    mock: Callable[[str, str, set[str]], dict[str, str]] | None
    """What to append to which files, so that the tests get a module's original text in place of its own."""


PYTHON = Language(
    places=_python_places,
    copied=lambda text: re.sub(r"def (test\w*)", r"def \1_again", text, count=1),
    changed=_python_tolerant,
    skipped=lambda text: f"{_margin(text)}@__import__('pytest').mark.skip\n{text}",
    mock=_python_mock,
)
SCRIPT = Language(
    places=_braced_places(r"(it|test)(\.each)?\("),
    copied=lambda text: re.sub(r"(\b(it|test)|\))\(", r'\1("again " + ', text, count=1),
    changed=_script_tolerant,
    skipped=lambda text: re.sub(r"it|test", r"\g<0>.skip", text, count=1),
    mock=_script_mock,
)
GO = Language(
    places=_braced_places(r"func Test\w*\(t "),
    copied=lambda text: re.sub(r"func (Test\w*)", r"func \1Again", text, count=1),
    changed=lambda text: re.sub(r"\bt\.(Error|Fatal)(f?)\(", r"t.Log\2(", text),
    skipped=lambda text: text.replace("{\n", "{\n\tt.Skip()\n", 1),
    mock=None,
)


def language_of(path):
    return {".py": PYTHON, ".go": GO}.get(posixpath.splitext(path)[1], SCRIPT)
