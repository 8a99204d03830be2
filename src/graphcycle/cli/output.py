"""Printing. Everything goes through `say` or `emit`, so that nobody's text can steer the terminal.

`status` loads this, so it does without click.
"""

import json
import sys

_STYLES = {"bold": 1, "red": 31, "green": 32, "yellow": 33, "cyan": 36, "bright_black": 90}
# Control characters but for tab and newline, then the marks that change the direction of text.
_UNSAFE = [
    *range(0x09),
    *range(0x0B, 0x20),
    *range(0x7F, 0xA0),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
]
_VISIBLE = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def plain(text: str) -> str:
    """Spell out control characters, direction overrides and undecodable bytes."""
    return text.replace("\r\n", "\n").translate(_VISIBLE).encode(errors="backslashreplace").decode()


def say(text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False) -> None:
    if (stream := sys.stderr if err else sys.stdout) is None:
        return
    shown = plain(text)
    styles = [str(_STYLES[style]) for style in (colour, bold and "bold") if style]
    if styles and stream.isatty():
        shown = f"\x1b[{';'.join(styles)}m{shown}\x1b[0m"
    # A locale of plain ASCII is one that nobody has set.
    encoding = "utf-8" if stream.encoding == "ascii" else stream.encoding
    stream.buffer.write(f"{shown}\n".encode(encoding, "backslashreplace"))
    stream.flush()


def emit(value: object) -> None:
    say(json.dumps(value, indent=2))
