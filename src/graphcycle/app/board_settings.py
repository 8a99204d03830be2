"""The user's `[board]` settings."""

from contextlib import suppress

from graphcycle.journal.locate import config_file
from graphcycle.rules.board.settings import MOST_PARALLEL, Settings


def load() -> Settings:
    """Checking the whole configuration costs more than an idle tick, so plainly right values skip it."""
    if not config_file().exists():
        return Settings()
    import tomllib

    with suppress(OSError, ValueError, TypeError, RecursionError):
        tables = tomllib.loads(config_file().read_text(encoding="utf-8-sig"))
        plain = Settings(**tables.get("board", {}))
        counts = (plain.parallel, plain.max_ready, plain.max_blocked, plain.poll)
        sound = all(type(each) is int and each > 0 for each in counts) and plain.parallel <= MOST_PARALLEL
        named = plain.folder is None or (type(plain.folder) is str and plain.folder.strip())
        if sound and named and all(map(str.islower, tables)):
            return plain
    from graphcycle.app import config

    return Settings(**config.load_user().board.model_dump())
