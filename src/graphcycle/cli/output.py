"""Printing. Everything goes through `say` or `emit`, so that nobody's text can steer the terminal."""

import json

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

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
    click.secho(plain(text), fg=colour, bold=bold or None, err=err)


def emit(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
