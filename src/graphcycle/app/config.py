"""The user's `config.toml` and the project's `.graphcycle.toml`. Both are optional.

Values are checked by msgspec, which is quick enough to import for an idle tick of the loop.
"""

import sys
import tomllib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar, get_args, get_origin

from msgspec import Meta, Struct, ValidationError, convert, field, structs

from graphcycle.app.inputs import read_text
from graphcycle.errors import Refused
from graphcycle.journal.locate import config_file
from graphcycle.rules.board.settings import MOST_PARALLEL, BoardSettings

PROJECT_FILE = ".graphcycle.toml"
_BOARD = BoardSettings()
_TRUTHS = {
    **dict.fromkeys(("yes", "y", "on", "t"), True),
    **dict.fromkeys(("no", "n", "off", "f"), False),
}


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _truth(value: object) -> object:
    return _TRUTHS.get(value.lower(), value) if isinstance(value, str) else value


def _seat_table(value: object) -> object:
    return {"agent": value} if isinstance(value, str) else value


# A function in a setting's annotation respells the value before it is checked.
Command = Annotated[str, Meta(pattern=r"\S")]
Commands = Annotated[list[Command], _listed]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Table(Struct):
    """A table of either file."""


class Tuning(Table):
    model: Annotated[str, Meta(pattern=r"^\w[\w.:/@\[\]-]*\Z")] | None = None
    effort: Annotated[Effort | None, _folded] = None
    timeout: Count | None = None


class Agent(Tuning):
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    acp: Annotated[list[str], Meta(min_length=1)] | None = None
    folders: Commands = field(default_factory=list)
    """Where an `acp` agent may write its own files."""


class SeatChoice(Tuning):
    agent: Annotated[str | None, _folded] = None


SeatEntry = Annotated[SeatChoice, _seat_table]


class Seats(Table):
    writer: SeatEntry = field(default_factory=SeatChoice)
    critic: SeatEntry = field(default_factory=SeatChoice)
    arbiter: SeatEntry = field(default_factory=SeatChoice)


class CheckCommands(Table):
    gate: Commands = field(default_factory=list)
    test: Commands = field(default_factory=list)
    setup: Commands = field(default_factory=list)
    timeout: Count = 900


class Limits(Table):
    passes: Count | None = None
    review_rounds: Count = 5
    plan_rounds: Count = 6
    gate_failures: Count = 3
    calls: Count = 60
    probe_seconds: Annotated[int, Meta(ge=0, le=1_000_000)] = 60
    spend: Annotated[float, Meta(gt=0, le=sys.float_info.max)] = 25


class Runs(Table):
    approve_spec: Annotated[bool, _truth] = False
    elevated: Annotated[Literal["ask", "on", "off"], _folded] = "ask"


class Plans(Table):
    folder: str = "docs/plans"


class UserBoard(Table):
    """These spend the user's money and write outside the repository, so a repository cannot set them."""

    parallel: Annotated[int, Meta(ge=1, le=MOST_PARALLEL)] = _BOARD.parallel
    max_ready: Count = _BOARD.max_ready
    max_blocked: Count = _BOARD.max_blocked
    poll: Count = _BOARD.poll
    folder: Command | None = None
    review_requests: Annotated[bool, _truth] = False


class ProjectBoard(Table):
    evidence: Command | None = None
    """It runs confined, like a check."""
    ui: Commands = field(default_factory=list)
    """Patterns for the files that have a UI. Empty means all."""


class Notify(Table):
    desktop: Annotated[bool, _truth] = True
    command: Annotated[list[str], Meta(min_length=1)] | None = None


class Sandbox(Table):
    """Each lists folders, and holds for the projects in them."""

    internet: Commands = field(default_factory=list)
    off: Commands = field(default_factory=list)


class UserConfig(Table):
    agents: dict[str, Agent] = field(default_factory=dict)
    seats: Seats = field(default_factory=Seats)
    limits: Limits = field(default_factory=Limits)
    runs: Runs = field(default_factory=Runs)
    notify: Notify = field(default_factory=Notify)
    board: UserBoard = field(default_factory=UserBoard)
    sandbox: Sandbox = field(default_factory=Sandbox)


class ProjectConfig(Table):
    checks: CheckCommands = field(default_factory=CheckCommands)
    seats: Seats = field(default_factory=Seats)
    plans: Plans = field(default_factory=Plans)
    board: ProjectBoard = field(default_factory=ProjectBoard)


class Config(NamedTuple):
    user: UserConfig
    project: ProjectConfig


SomeTable = TypeVar("SomeTable", bound=Table)


class _BadSetting(Exception):
    def __init__(self, path: tuple[str, ...], problem: str) -> None:
        self.key, self.problem = ".".join(path), problem


class _UnknownSetting(_BadSetting):
    def __init__(self, path: tuple[str, ...]) -> None:
        super().__init__(path, "there is no such setting")


def _entries(given: object, path: tuple[str, ...]) -> dict[str, object]:
    if not isinstance(given, dict):
        raise _BadSetting(path, "it must be a table")
    return given


def _table(model: type[SomeTable], given: object, path: tuple[str, ...]) -> SomeTable:
    """Key by key, so that a key may be in any case, and a fault is named by its whole key."""
    kinds = {setting.name: setting.type for setting in structs.fields(model)}
    values = {}
    for spelling, value in _entries(given, path).items():
        key = spelling.lower().replace("-", "_")
        if key in values:
            raise _BadSetting((*path, key), "a key is given twice, in different spellings")
        if key not in kinds:
            raise _UnknownSetting((*path, key))
        values[key] = _setting(kinds[key], value, (*path, key))
    return model(**values)


def _setting(kind: object, value: object, path: tuple[str, ...]) -> object:
    if get_origin(kind) is Annotated and callable(get_args(kind)[-1]):
        kind, respell = get_args(kind)
        value = respell(value)
    if get_origin(kind) is dict:
        _, model = get_args(kind)
        entries = _entries(value, path).items()
        return {_folded(name): _table(model, entry, (*path, name)) for name, entry in entries}
    if isinstance(kind, type) and issubclass(kind, Table):
        return _table(kind, value, path)
    try:
        return convert(value, kind, strict=False)
    except ValidationError as error:
        choices = ", ".join(_choices(kind))
        raise _BadSetting(path, f"it must be one of {choices}" if choices else str(error)) from None


def _choices(kind: object) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for part in get_args(kind) for choice in _choices(part)]


def _keys(file: type[Table], board: type[Table]) -> list[str]:
    return [*file.__struct_fields__, *(f"board.{name}" for name in board.__struct_fields__)]


def validated(model: type[SomeTable], values: object, source: str) -> SomeTable:
    try:
        return _table(model, values, ())
    except _BadSetting as bad:
        problem = bad.problem
        if isinstance(bad, _UnknownSetting):
            if model is ProjectConfig and bad.key in _keys(UserConfig, UserBoard):
                problem = f"a repository cannot set this; it belongs in {config_file()}"
            elif model is UserConfig and bad.key in _keys(ProjectConfig, ProjectBoard):
                problem = f"it belongs in the project's {PROJECT_FILE}"
        raise Refused(f"{source}: `{bad.key}`: {problem}. Correct it, and try again.") from None


def _tables(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}. Correct it, and try again.") from None


def load_user() -> UserConfig:
    return validated(UserConfig, _tables(config_file()), str(config_file()))


def load_board() -> BoardSettings:
    """The user's `[board]` alone, so that a slip in another table does not stop work that is under way."""
    tables = {name: table for name, table in _tables(config_file()).items() if name.lower() == "board"}
    return BoardSettings(**structs.asdict(validated(UserConfig, tables, str(config_file())).board))


def load(root: Path) -> Config:
    file = root / PROJECT_FILE
    return Config(load_user(), validated(ProjectConfig, _tables(file), str(file)))
