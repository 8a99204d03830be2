"""Unified diffs made from content alone, so that no attribute or setting can hide a change."""

import json
import os
import re

from graphcycle.rules.path_kinds import is_source
from graphcycle.workspace.git import Repo, git
from graphcycle.workspace.processes.scratch import scratch

SAMPLE_BYTES = 8000
CONTROL_BYTES = bytes([*range(8), *range(14, 27), *range(28, 32)])
WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
NARROW_TEXT = re.compile(rb"[a-z_ .=()]{12}")
NO_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
UNCONFIGURED = {
    "GIT_DIR": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
}

File = tuple[str, str]
"""A path and its mode."""


def as_text(content: bytes, path: str) -> str | None:
    r"""None for a binary file. Bytes of a legacy encoding are written `\xe9`, so that each still differs."""
    if encoding := wide_encoding(content):
        return content.decode(encoding, "backslashreplace").replace("\0", r"\x00").removeprefix("\ufeff")
    sample = content[:SAMPLE_BYTES]
    # To git one NUL makes a file binary, which would let a comment hide the code around it.
    odd = b"\0" in sample and len(sample.translate(None, CONTROL_BYTES)) < 0.95 * len(sample)
    if odd and not (is_source(path) or content.startswith(b"#!")):
        return None
    return content.decode(errors="backslashreplace").replace("\0", r"\x00")


def wide_encoding(content: bytes) -> str | None:
    """UTF-16 or UTF-32, with or without a byte order mark."""
    sample = content[:SAMPLE_BYTES]
    # Read as wide characters, ordinary code would turn into Chinese.
    if b"\0" not in sample or NARROW_TEXT.search(content):
        return None
    shares = {}
    for encoding in WIDE:
        text = sample.decode(encoding, "replace")[:-1] or "\0"
        if sample.startswith("\ufeff".encode(encoding)):
            return encoding
        if len(NO_TEXT.findall(text)) <= len(text) // 100:
            shares[encoding] = len(text.encode("ascii", "ignore")) / len(text)
    likely = [encoding for encoding, share in shares.items() if share >= 0.02]
    return max(likely, key=shares.__getitem__, default=None)


def hunks(versions: list[tuple[str, str]]) -> list[str]:
    """The hunks from each old text to its new one, with one call to git at most."""
    found = [_whole(old, new) if bool(old) != bool(new) else "" for old, new in versions]
    edited = {number: (old, new) for number, (old, new) in enumerate(versions) if old and new and old != new}
    if not edited:
        return found
    with scratch() as folder:
        (folder / "a").mkdir()
        (folder / "b").mkdir()
        for number, (old, new) in edited.items():
            (folder / "a" / str(number)).write_bytes(old.encode())
            (folder / "b" / str(number)).write_bytes(new.encode())
        options = ("--no-index", "--text", "--no-prefix", "--no-renames")
        output = git(Repo(folder), "diff", *options, "a", "b", env=UNCONFIGURED, allow=[1])
    # Git cuts the context in a hunk's header at a byte count, which may be inside a character.
    sections = re.split(r"\ndiff --git a/(\d+) ", "\n" + output.decode(errors="replace").removesuffix("\n"))
    bodies = dict(zip(map(int, sections[1::2]), sections[2::2], strict=True))
    for number in edited:
        found[number] = bodies[number][bodies[number].index("\n@@") + 1 :] + "\n"
    return found


def patch(old: File | None, new: File | None, body: str | None) -> str:
    """Git's header, then the hunks. A body of None stands for a binary file."""
    present = [file for file in (old, new) if file]
    (old_path, old_mode), (new_path, new_mode) = present[0], present[-1]
    before, after = _quoted(f"a/{old_path}"), _quoted(f"b/{new_path}")
    lines = [f"diff --git {before} {after}"]
    if not old:
        lines.append(f"new file mode {new_mode}")
        before = "/dev/null"
    elif not new:
        lines.append(f"deleted file mode {old_mode}")
        after = "/dev/null"
    if old_mode != new_mode:
        lines += [f"old mode {old_mode}", f"new mode {new_mode}"]
    if old_path != new_path:
        lines += [f"rename from {_quoted(old_path)}", f"rename to {_quoted(new_path)}"]
    if body is None:
        lines.append(f"Binary files {before} and {after} differ")
    elif body:
        lines += [f"--- {before}", f"+++ {after}"]
    return "\n".join(lines) + "\n" + (body or "")


def _whole(old: str, new: str) -> str:
    text, sign = (new, "+") if new else (old, "-")
    lines = text.removesuffix("\n")
    count = lines.count("\n") + 1
    span = f"1,{count}" if count > 1 else "1"
    header = f"@@ -0,0 +{span} @@" if new else f"@@ -{span} +0,0 @@"
    ending = "\n" if text.endswith("\n") else "\n\\ No newline at end of file\n"
    return header + f"\n{lines}".replace("\n", f"\n{sign}") + ending


def _quoted(path: str) -> str:
    return path if path.isprintable() else json.dumps(path, ensure_ascii=False)
