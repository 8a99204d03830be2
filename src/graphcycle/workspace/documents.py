"""A project's JSON, TOML, YAML and INI files. What is unreadable, or of another shape, counts as empty."""

import configparser
import json
import posixpath
import tomllib
from collections.abc import Callable
from typing import Any

MAX_YAML_DEPTH = 100
MAX_YAML_NODES = 200_000


def text_of(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def parsed(path: str, text: str) -> dict[str, Any]:
    parse = PARSERS.get(posixpath.splitext(path)[1])
    try:
        return table(parse(text)) if parse else {}
    except (ValueError, RecursionError, configparser.Error):
        return {}


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def texts(value: Any) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]


def dig(value: Any, keys: str) -> Any:
    for key in keys.split("."):
        value = table(value).get(key)
    return value


def _yaml(text: str) -> Any:
    """Measures the document first: libyaml crashes on deep nesting, and aliases can multiply it."""
    import yaml  # Most commands read no YAML, and it is a tenth of their start.

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    nodes, sizes, opened = 0, dict[str | None, int](), []
    try:
        for event in yaml.parse(text, loader):
            nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, nodes))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[anchor] = nodes - start
            if nodes > MAX_YAML_NODES or len(opened) > MAX_YAML_DEPTH:
                return None
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _ini(text: str) -> Any:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yml": _yaml,
    ".yaml": _yaml,
    ".ini": _ini,
    ".cfg": _ini,
}
