"""What graphcycle knows of each Agent Client Protocol agent. `agents.toml` has the built-in ones."""

import os
import re
import tomllib
from pathlib import Path

from msgspec import Struct, convert, structs

from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Stored(Table, frozen=True):
    """Files of the user's, of which a worker gets its own copy."""

    folder: list[str] = []
    """The first of these places whose variables are set."""
    files: list[str] = []
    private: str = ""
    """Where the copy goes in the call's private folder."""


class Settings(Stored, frozen=True):
    kept: list[str] = []
    """The dotted keys that carry over. The rest could load hooks, plugins and servers."""
    file_variable: str = ""
    text_variable: str = ""


class Login(Stored, frozen=True):
    renewed: list[str] = []
    """The fields that go back into the user's file, since renewing a token voids the old one."""
    by_provider: bool = False
    """Its files are JSON, with a login under each provider's name."""


class Imposed(Table, frozen=True):
    arguments: list[str] = []
    variables: dict[str, str] = {}
    settings: Json = {}


class Profile(Table, frozen=True):
    command: list[str]
    package: str = ""
    tested_version: str = ""
    log_in: str = "Log in to it."
    any_model: bool = False
    """It runs other vendors' models."""
    needs_model: bool = False
    model_flag: str = ""
    """Without one, a model is chosen through the protocol."""
    keys: str = ""
    """A pattern for the secret variables that it needs. It gets no others."""
    settings: Settings = Settings()
    login: Login = Login()
    always: Imposed = Imposed()
    reader: Imposed = Imposed()
    """Added in a seat that does not write."""
    no_shell: Imposed = Imposed()
    """If it insists on /bin/bash. Added where our stand-in cannot be put there."""
    emptied: list[str] = []
    """The project's folders from which it would run code."""
    rule_files: list[str] = []
    """Patterns for the names of files that it takes as instructions, whatever it is told."""
    readable: list[str] = []
    writable: list[str] = []
    notice: str = ""
    """How a message begins that is the program's own, and no part of the reply."""
    complaint: str = ""
    """How a message begins that stands for a failure."""


BUILT_IN = convert(
    tomllib.loads(Path(__file__).with_name("agents.toml").read_text("utf-8")), dict[str, Profile]
)
ANY_KEY = ".*_API_KEY"
"""Among the `keys` of an agent that can use any provider. A model's name narrows it to that one's."""
PROVIDER_KEYS = {
    "alibaba": "(ALIBABA_.*|DASHSCOPE)_API_KEY",
    "amazon": "AWS_BEARER_TOKEN_BEDROCK",
    "google": "(GOOGLE|GOOGLE_GENERATIVE_AI|GEMINI)_API_KEY",
    "moonshotai": "MOONSHOT_API_KEY",
    "togetherai": "TOGETHER_API_KEY",
    "vercel": "AI_GATEWAY_API_KEY",
    "volcengine": "ARK_.*API_KEY",
    "zai": "ZHIPU_API_KEY",
    "zhipuai": "ZHIPU_API_KEY",
}
"""By the first word of a provider's name, where its key does not begin with that."""
USUAL_FOLDERS = ("~/.{}", "$CONFIG/{}", "$CACHE/{}", "~/.local/share/{}", "~/.local/state/{}")


def of_command(seat: Seat) -> Profile:
    """The user's own command. If it starts a built-in agent, all that is known of that one still holds."""
    name, (program, *arguments) = seat["agent"], seat["command"] or [seat["agent"]]
    command = [os.path.expanduser(program), *arguments]
    folders = seat["folders"] if "folders" in seat else []
    if known := BUILT_IN.get(name) or BUILT_IN.get(os.path.basename(program)):
        command += [flag for flag in known.command if flag.startswith("--") and flag not in command]
        return structs.replace(known, command=command, writable=folders)
    own_variables = re.sub(r"\W", "_", name.upper()) + "_.*"
    usual = [place.format(name) for place in USUAL_FOLDERS if re.fullmatch(r"\w[\w-]*", name)]
    return Profile(command, keys=f"{own_variables}|{ANY_KEY}", writable=[*usual, *folders])
