"""Starting an Agent Client Protocol agent in our sandbox, and finding out whether it is ready."""

import fnmatch
import json
import os
import re
import secrets
import shutil
import sys
from pathlib import Path
from string import Template

from msgspec import structs

from graphcycle.agents import confinement, environment, programs, remembered
from graphcycle.agents.acp import home, shell
from graphcycle.agents.acp.profiles import ANY_KEY, PROVIDER_KEYS, Imposed, Profile
from graphcycle.agents.acp.turn import AcpTurn
from graphcycle.agents.exchange import READER, Outcome, Request
from graphcycle.agents.vendor import Shortfall, Vendor
from graphcycle.errors import Refused
from graphcycle.journal.locate import cache_folder
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace import git, sandbox
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.sandbox.policy import expand

WRAPPING = Path(__file__).with_name("request.md")
"""The protocol has no field for a schema. The first line keeps a prompt from being taken for a command."""


class Acp(Vendor):
    optional = True

    def __init__(self, profile: Profile) -> None:
        self.profile, self.program, self.any_model = profile, profile.command[0], profile.any_model
        self.package, self.tested_version = profile.package, profile.tested_version

    def ask(self, seat: Seat, request: Request) -> Outcome:
        wrapping = Template(WRAPPING.read_text("utf-8"))
        prompt = wrapping.substitute(prompt=request.prompt, schema=json.dumps(request.schema))
        return _run(self.profile, seat, request, prompt).outcome()

    def login_problem(self, seat: Seat, cwd: Path) -> str | None:
        """A built-in agent has no command that tells, so it is asked to open a session as a worker would."""
        if not self.package:
            return None
        files = [*home.files_of(self.profile.settings), *home.files_of(self.profile.login)]
        keys = sorted(name for name in os.environ if re.fullmatch(self.profile.keys, name))
        return remembered.problem(
            f"session {self.profile.command} {seat['model']} {keys}",
            self.program,
            files,
            lambda: self._session_problem(seat),
        )

    def _session_problem(self, seat: Seat) -> str | None:
        try:
            with scratch() as folder:
                request = Request("doctor", "", {}, folder, False, [], hidden=[cache_folder()])
                turn = _run(self.profile, {**seat, "timeout": programs.QUERY_SECONDS}, request, None)
        except Refused as refusal:
            return str(refusal)
        return None if turn.over and not turn.failure else f"{seat['agent']} is not ready: {turn.detail}"

    def sandbox_problem(self, cwd: Path) -> str | None:
        return None if sandbox.available(cwd) else sandbox.problem(cwd)

    def flags_problem(self) -> str | None:
        """A flag that it does not know is a `login_problem`, as no session opens."""
        return None

    def shortfalls(self) -> list[Shortfall]:
        return []


def _run(profile: Profile, seat: Seat, request: Request, prompt: str | None) -> AcpTurn:
    from graphcycle.agents.acp import client

    turn, users = AcpTurn(seat, request, profile), home.users_settings(profile.settings)
    if profile.needs_model:
        turn.model = _chosen_model(seat, users)
    provider, is_named, _ = (turn.model or "").partition("/")
    if is_named:
        profile, users = _for_provider(profile, users, provider)
    imposed = profile.always if request.writable else _joined(profile.always, profile.reader)
    if not shell.CAN_COVER:
        imposed = _joined(imposed, profile.no_shell)
    # A writer must not reach the code that a critic runs.
    cache = programs.own_folder("writers" if request.writable else "readers")
    env = _environment(profile, users)
    withheld = confinement.secret_variables(env)
    with (
        home.private(profile, home.merged(users, imposed.settings), provider) as private,
        shell.served(request, {name: env[name] for name in env if name not in withheld}) as stand_in,
    ):
        places = {"home": private, "cache": cache, "reader": shutil.copy(READER, private)}
        own = {
            name: Template(value).substitute(places, random=secrets.token_hex())
            for name, value in imposed.variables.items()
        }
        own["PATH"] = os.pathsep.join([str(stand_in.folder), confinement.path_outside(request)])
        own["SHELL"] = str(stand_in.folder / "bash")
        turn.on_greeting = stand_in.switch_on
        with confinement.whole_process(
            _argv(profile, imposed, seat),
            request,
            own=[private, cache, *expand(profile.writable)],
            emptied=[request.cwd / name for name in (*profile.emptied, *_rule_files(profile, request))],
            readable=[stand_in.folder, Path(sys.base_prefix), *expand(profile.readable)],
            covered=stand_in.covered,
        ) as argv:
            client.converse(turn, argv, env | own, prompt)
    return turn


def _rule_files(profile: Profile, request: Request) -> list[str]:
    """Through them a writer could instruct its critic. The prompt carries the project's rules."""
    if request.writable or not profile.rule_files:
        return []
    paths = os.listdir(request.cwd)
    if ".git" in paths:
        listed = git.git(
            git.Repo(request.cwd), "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        )
        paths += map(os.fsdecode, git.records(listed))
    is_named = re.compile("|".join(map(fnmatch.translate, profile.rule_files)), re.IGNORECASE).match
    return [path for path in paths if is_named(os.path.basename(path))]


def _chosen_model(seat: Seat, users: Json) -> str:
    if model := seat["model"] or users.get("model"):
        return str(model)
    raise Refused(
        f"{seat['agent']} has no model, and would pick one that you did not choose. "
        f'Set `model = "PROVIDER/NAME"` under [agents.{seat["agent"]}] in config.toml.'
    )


def _joined(first: Imposed, second: Imposed) -> Imposed:
    settings = home.merged(first.settings, second.settings)
    return Imposed(first.arguments + second.arguments, first.variables | second.variables, settings)


def _for_provider(profile: Profile, users: Json, provider: str) -> tuple[Profile, Json]:
    """It gets the keys and settings of no other."""
    word = re.split(r"\W", provider)[0]
    keys = profile.keys.replace(ANY_KEY, PROVIDER_KEYS.get(word, f"{word.upper()}_.*API_KEY"))
    match users:
        case {"provider": dict(tables)}:
            users = {**users, "provider": {name: tables[name] for name in tables if name == provider}}
    return structs.replace(profile, keys=keys), users


def _argv(profile: Profile, imposed: Imposed, seat: Seat) -> list[str]:
    program, *arguments = profile.command
    if profile.model_flag and seat["model"]:
        arguments.append(f"{profile.model_flag}={seat['model']}")
    return ["/usr/bin/env", shutil.which(program) or program, *arguments, *imposed.arguments]


def _environment(profile: Profile, users: Json) -> dict[str, str]:
    """Of the secrets, only its own keys and those that the user's settings for it name."""
    env, named = environment.for_worker(), re.findall(r"\w+", json.dumps(users))
    secret = confinement.secret_variables(env)
    withheld = {name for name in secret if name not in named and not re.fullmatch(profile.keys, name)}
    withheld |= {profile.settings.file_variable, profile.settings.text_variable}
    return {name: value for name, value in env.items() if name not in withheld}
