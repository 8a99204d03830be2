"""Which probes a change gets. Each is an edit, and the edited file is made only when its turn comes."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphcycle.rules.path_kinds import is_generated, is_manifest, side
from graphcycle.workspace.git.patches import as_text
from graphcycle.workspace.probes.versions import ChangedFile, Hunk, Version, hunks
from graphcycle.workspace.syntax.inline_tests import with_tests_of
from graphcycle.workspace.syntax.languages import Language, language_of
from graphcycle.workspace.syntax.trees import Span, still_parses

TYPES_OR_REQUIREMENTS = re.compile(r"\.(pyi|d\.[cm]?ts)$|(^|/)requirements[\w/.-]*\.(txt|in)$")
ONLY_BRACKETS = re.compile(rb"[\x01\x02()\[\]{},;:]*")


class Probe(NamedTuple):
    span: Span
    replacement: bytes
    lines: list[int]
    """What is unpinned if it survives. These count from 1."""
    is_revert: bool = False


class FileProbes(NamedTuple):
    path: str
    bom: bytes
    new: Version
    reverts: list[Probe]
    drops: list[Probe]
    negations: list[Probe]

    def content_with(self, probe: Probe) -> bytes | None:
        """None if it would not parse, as when a block's two ends lie in different hunks."""
        content, language = self.new.content, self.new.language
        edited = content[: probe.span.start] + probe.replacement + content[probe.span.end :]
        if probe.is_revert:
            if language and not still_parses(language, content, edited):
                return None
            edited = with_tests_of(self.path, edited, content)
        return self.bom + edited


def probes_for(files: Sequence[ChangedFile]) -> list[FileProbes]:
    """One for each file in which something can be probed."""
    wanted = [file for file in files if _can_matter(file)]
    versions = [_comparable(file) for file in wanted]
    targets = map(_file_probes, wanted, versions, hunks(versions))
    return [target for target in targets if target.reverts or target.drops or target.negations]


def _can_matter(file: ChangedFile) -> bool:
    """A probe of a manifest would only start an install."""
    if is_generated(file.path) or is_manifest(file.path) or TYPES_OR_REQUIREMENTS.search(file.path):
        return False
    return side(file.path) == "code" and as_text(file.new, file.path) is not None


def _comparable(file: ChangedFile) -> tuple[bytes, bytes]:
    """The old version gets the new inline tests, or reverting a hunk could take its own test with it."""
    old, new = (content.removeprefix(codecs.BOM_UTF8) for content in (file.old or b"", file.new))
    return with_tests_of(file.path, old, new), new


def _file_probes(file: ChangedFile, contents: tuple[bytes, bytes], differences: list[Hunk]) -> FileProbes:
    language = language_of(file.path)
    old, new = (Version(file.path, content, language) for content in contents)
    changes = [hunk for hunk in differences if _changes_meaning(hunk, old, new)]
    added = {line for hunk in changes for line in hunk.new if new.line_meaning(line)}
    drops = list(_drops(new, language, added)) if language else []
    negations = list(_negations(new, language, added)) if language else []
    reverts = list(_reverts(old, new, changes, drops))
    if file.old is None and (drops or negations):
        reverts = []  # Emptying a new file would only break its import.
    bom = codecs.BOM_UTF8 if file.new.startswith(codecs.BOM_UTF8) else b""
    return FileProbes(file.path, bom, new, reverts, drops, negations)


def _changes_meaning(hunk: Hunk, old: Version, new: Version) -> bool:
    return old.meaning(old.span_of(hunk.old)) != new.meaning(new.span_of(hunk.new))


def _reverts(old: Version, new: Version, changes: list[Hunk], drops: list[Probe]) -> Iterator[Probe]:
    dropped = {drop.lines[0]: drop.span for drop in drops}
    for hunk in changes:
        old_span, new_span = old.span_of(hunk.old), new.span_of(hunk.new)
        lines = _worth_naming(new, hunk.new)
        statement = dropped.get(lines[0])
        adds_one_statement = statement and new.meaning(statement) == new.meaning(new_span).lstrip(b"\x01\x02")
        if old.meaning(old_span) or not adds_one_statement:
            yield Probe(new_span, old.content[old_span.start : old_span.end], lines, is_revert=True)


def _drops(new: Version, language: Language, added: set[int]) -> Iterator[Probe]:
    for span in new.parts.statements:
        line = new.line_at(span.start)
        if line in added and new.meaning(span):
            yield Probe(span, language.empty_statement, [line + 1])


def _negations(new: Version, language: Language, added: set[int]) -> Iterator[Probe]:
    for span in new.parts.conditions:
        lines = [line + 1 for line in new.lines_of(span) if line in added]
        if lines and new.meaning(span):
            yield Probe(span, language.negation % new.content[span.start : span.end], lines)


def _worth_naming(new: Version, lines: range) -> list[int]:
    """The lines that hold code. Where code was only removed, the line that stands in its place."""
    code = [line + 1 for line in lines if not ONLY_BRACKETS.fullmatch(new.line_meaning(line))]
    return code or [max(1, min(lines.start + 1, new.line_count))]
