"""Filling a run's seats from the caller's wishes, the configuration and what is installed."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from graphcycle.agents import probe
from graphcycle.agents.registry import VENDORS
from graphcycle.app import known_hosts
from graphcycle.app.config import Agent, Config, SeatChoice, Tuning, validated
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run import seats as rules
from graphcycle.rules.run.seats import SESSION, Seat

TIMEOUTS = {"writer": 3600, "other": 1200}
ROLES = ("writer", "critic", "arbiter")
EVERY_SEAT = ""


class Wishes(NamedTuple):
    writer: str | None = None
    critics: Sequence[str] = ()
    arbiter: str | None = None
    tuning: Mapping[str, Json] = {}
    """Model, effort and timeout, by role or for `EVERY_SEAT`."""

    def agents(self) -> dict[str, str]:
        critics = {_critic_seat(number): name for number, name in enumerate(self.critics, 1)}
        named = {"writer": self.writer, "arbiter": self.arbiter, **critics}
        return {seat: name.strip().lower() for seat, name in named.items() if name}

    def tuned(self, seat: str) -> Json:
        """Only the fields that were wished for."""
        return {
            key: value for key, value in structs.asdict(self.tuning_of(seat)).items() if value is not None
        }

    def tuning_of(self, seat: str) -> Tuning:
        given = {**self.tuning.get(EVERY_SEAT, {}), **self.tuning.get(_role(seat), {})}
        return validated(SeatChoice, given, f"The {_role(seat)}")


def _critic_seat(number: int) -> str:
    return "critic" if number == 1 else f"critic-{number}"


def _role(seat: str) -> str:
    return seat if seat in ROLES else "critic"


def installed() -> list[str]:
    return [name for name in VENDORS if probe.installed(name)]


def _vendors(config: Config, named: Mapping[str, str]) -> rules.Vendors:
    """An optional vendor counts only if it is ready, and the review would otherwise lack a second vendor."""
    found = installed()
    usable = [name for name in found if not VENDORS[name].optional]
    wanted = 0 if "critic" in named else 2
    for name in (name for name in found if VENDORS[name].optional):
        if len(usable) < wanted and not probe.problem(_plain_seat(config, "critic", name), Path.home()):
            usable.append(name)
    return rules.Vendors(known=list(VENDORS), installed=usable)


def _configured(config: Config, role: str) -> list[SeatChoice]:
    """Weakest first."""
    return [getattr(config.user.seats, role), getattr(config.project.seats, role)]


def _usual_agents(config: Config) -> dict[str, str]:
    return {role: choice.agent for role in ROLES for choice in _configured(config, role) if choice.agent}


def seat(config: Config, name: str, agent: str, wishes: Wishes) -> Seat:
    defined = config.user.agents.get(agent, Agent())
    command = defined.command or defined.acp
    if defined.command and defined.acp:
        raise Refused(f"[agents.{agent}] in config.toml has both `command` and `acp`. Remove one.")
    if agent not in (*VENDORS, SESSION) and not command:
        known = ", ".join(dict.fromkeys((*VENDORS, SESSION, *config.user.agents)))
        raise Refused(
            f"There is no agent {agent!r} with a command. Choose from {known}, or define it in config.toml."
        )
    # A model belongs to one agent, so a seat's tuning does not follow the seat to another.
    configured = [choice for choice in _configured(config, _role(name)) if choice.agent in (None, agent)]
    timeout = TIMEOUTS.get(name, TIMEOUTS["other"])
    chosen = Seat(agent=agent, command=command, model=None, effort=None, timeout=timeout)
    if defined.acp:
        chosen["acp"], chosen["folders"] = True, defined.folders
    if agent in VENDORS and VENDORS[agent].any_model:
        chosen["any_model"] = True
    for stronger in (defined, *configured, wishes.tuning_of(name)):
        chosen["model"] = stronger.model or chosen["model"]
        chosen["effort"] = stronger.effort or chosen["effort"]
        chosen["timeout"] = stronger.timeout or chosen["timeout"]
    return chosen


def _plain_seat(config: Config, name: str, agent: str) -> Seat:
    """With the agent's own model, and not one that was chosen for a seat."""
    return {**seat(config, name, agent, Wishes()), "model": config.user.agents.get(agent, Agent()).model}


def require_seatable(run: str, seats: Collection[str], wishes: Wishes) -> None:
    named = wishes.agents()
    if missing := [name for name in named if name not in seats]:
        raise Refused(f"{run} has no seat for {' or '.join(missing)}. Leave that out.")
    critics = [name for name in seats if name.startswith("critic")]
    if len(critics) > 1 and SESSION in map(named.get, critics):
        raise Refused("A live session can only be the sole critic. Name other agents, or only `session`.")


def fill(config: Config, mode: str, host: str, wishes: Wishes) -> dict[str, Seat]:
    """`host` is the calling session's, or "" when no session is there to take a step."""
    usual = _usual_agents(config)
    named = {role: agent for role, agent in usual.items() if host or agent != SESSION} | wishes.agents()
    if mode == "plan":
        named.pop("arbiter", None)
    if not host and SESSION in (named.get("writer"), named.get("arbiter")):
        titles = " or ".join(known.title for known in known_hosts.with_plugin().values())
        raise Refused(f"No session is here to write or rule. Name an agent, or start from {titles}.")
    vendors = _vendors(config, named)
    agents = rules.default_agents(mode, host, vendors, named)
    require_seatable(f"A {mode} run", agents, wishes)
    filled = {name: seat(config, name, agent, wishes) for name, agent in agents.items()}
    if mode != "plan":
        critics = {agent: filled[name] for name, agent in agents.items() if _role(name) == "critic"}
        for lens, agent in rules.lens_agents(agents["critic"], named, vendors.installed).items():
            filled[lens] = critics.get(agent) or _plain_seat(config, lens, agent)
    return filled


def stand_in(config: Config, role: str) -> str:
    """Who takes a session's seat when a run goes on from a terminal."""
    named = {name: agent for name, agent in _usual_agents(config).items() if agent != SESSION}
    usual = rules.default_agents("full", "", _vendors(config, named), named)
    return named.get(role) or usual["critic" if role == "critic" else "arbiter"]


def spares(config: Config) -> dict[str, Seat]:
    defined = (name for name, agent in config.user.agents.items() if agent.command or agent.acp)
    return {name: _plain_seat(config, "writer", name) for name in (*installed(), *defined)}


def require_ready(seats: Mapping[str, Seat], root: Path) -> None:
    by_agent = {filled["agent"]: filled for filled in seats.values()}
    with ThreadPoolExecutor() as pool:
        answers = pool.map(partial(probe.problem, cwd=root), by_agent.values())
    if problems := [problem for problem in answers if problem]:
        raise Refused(" ".join(problems))
