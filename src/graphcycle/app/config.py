"""The user's `config.toml` and the project's `.graphcycle.toml`. Both are optional."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from graphcycle.app.inputs import read_text
from graphcycle.errors import Refused
from graphcycle.journal.locate import config_file
from graphcycle.rules.board.settings import MOST_PARALLEL, Settings

PROJECT_FILE = ".graphcycle.toml"
_BOARD = Settings()

_folded = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Name = Annotated[str, _folded]
Command = Annotated[str, Field(pattern=r"\S")]
Commands = Annotated[
    list[Command], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        folded = {key.lower().replace("-", "_"): value for key, value in table.items()}
        if len(folded) < len(table):
            raise ValueError("a key is given twice, in different spellings")
        return folded


class Tuning(Table):
    model: Annotated[str, Field(pattern=r"^\w[\w.:/@\[\]-]*$")] | None = None
    effort: Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], _folded] | None = (
        None
    )
    timeout: Count | None = None


class Agent(Tuning):
    command: Annotated[list[str], Field(min_length=1)] | None = None


class SeatChoice(Tuning):
    agent: Name | None = None


SeatEntry = Annotated[
    SeatChoice, BeforeValidator(lambda value: {"agent": value} if isinstance(value, str) else value)
]


class Seats(Table):
    writer: SeatEntry | None = None
    critic: SeatEntry | None = None
    arbiter: SeatEntry | None = None


class Checks(Table):
    gate: Commands = Field(default_factory=list)
    test: Commands = Field(default_factory=list)
    setup: Commands = Field(default_factory=list)
    timeout: Count = 900


class Limits(Table):
    passes: Count | None = None
    review_rounds: Count = 5
    plan_rounds: Count = 6
    gate_failures: Count = 3
    calls: Count = 60
    spend: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 25


class Runs(Table):
    approve_spec: bool = False
    elevated: Annotated[Literal["ask", "on", "off"], _folded] = "ask"


class Plans(Table):
    folder: str = "docs/plans"


class Board(Table):
    """These spend the user's money and write outside the repository, so a repository cannot set them."""

    parallel: Annotated[int, Field(ge=1, le=MOST_PARALLEL)] = _BOARD.parallel
    max_ready: Count = _BOARD.max_ready
    max_blocked: Count = _BOARD.max_blocked
    poll: Count = _BOARD.poll
    folder: Command | None = None


class ProjectBoard(Table):
    evidence: Command | None = None
    """It runs confined, like a check."""
    ui: Commands = Field(default_factory=list)
    """Patterns for the files that have a UI. Empty means all."""


class UserConfig(Table):
    agents: dict[Name, Agent] = Field(default_factory=dict)
    seats: Seats = Field(default_factory=Seats)
    limits: Limits = Field(default_factory=Limits)
    runs: Runs = Field(default_factory=Runs)
    board: Board = Field(default_factory=Board)


class ProjectConfig(Table):
    checks: Checks = Field(default_factory=Checks)
    seats: Seats = Field(default_factory=Seats)
    plans: Plans = Field(default_factory=Plans)
    board: ProjectBoard = Field(default_factory=ProjectBoard)


class Config(NamedTuple):
    user: UserConfig
    project: ProjectConfig


Model = TypeVar("Model", bound=Table)


def _keys(file: type[Table], board: type[Table]) -> list[str]:
    return [*file.model_fields, *(f"board.{name}" for name in board.model_fields)]


def validated(model: type[Model], values: object, source: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key, problem = ".".join(map(str, first["loc"])), first["msg"]
        if first["type"] == "extra_forbidden":
            problem = "there is no such setting"
            if model is ProjectConfig and key in _keys(UserConfig, Board):
                problem = f"a repository cannot set this; it belongs in {config_file()}"
            elif model is UserConfig and key in _keys(ProjectConfig, ProjectBoard):
                problem = f"it belongs in the project's {PROJECT_FILE}"
        raise Refused(f"{source}: `{key}`: {problem}. Correct it, and try again.") from None


def _load(model: type[Model], path: Path) -> Model:
    try:
        return validated(model, tomllib.loads(read_text(path)) if path.exists() else {}, str(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}. Correct it, and try again.") from None


def load_user() -> UserConfig:
    return _load(UserConfig, config_file())


def load(root: Path) -> Config:
    return Config(load_user(), _load(ProjectConfig, root / PROJECT_FILE))
