"""Filling a run's seats from the caller's wishes, the configuration and what is installed."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from graphcycle.agents import probe
from graphcycle.app.config import Config, SeatChoice, validated
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run import seats as rules
from graphcycle.rules.run.seats import SESSION, VENDORS, Seat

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
        critics = {"critic" if n == 1 else f"critic-{n}": name for n, name in enumerate(self.critics, 1)}
        named = {"writer": self.writer, "arbiter": self.arbiter, **critics}
        return {seat: name.strip().lower() for seat, name in named.items() if name}

    def tuned(self, seat: str) -> Json:
        given = {**self.tuning.get(EVERY_SEAT, {}), **self.tuning.get(_role(seat), {})}
        return validated(SeatChoice, given, f"The {_role(seat)}").model_dump(exclude_none=True)


def _role(seat: str) -> str:
    return seat if seat in ROLES else "critic"


def installed() -> list[str]:
    return [name for name in VENDORS if probe.installed(name)]


def _configured(config: Config, role: str) -> list[SeatChoice]:
    """Weakest first."""
    return [choice for seats in (config.user.seats, config.project.seats) if (choice := getattr(seats, role))]


def _usual_agents(config: Config) -> dict[str, str]:
    return {role: each.agent for role in ROLES for each in _configured(config, role) if each.agent}


def seat(config: Config, name: str, agent: str, wishes: Wishes) -> Seat:
    defined = config.user.agents.get(agent)
    if agent not in (*VENDORS, SESSION) and not (defined and defined.command):
        known = ", ".join(dict.fromkeys((*VENDORS, SESSION, *config.user.agents)))
        raise Refused(
            f"There is no agent {agent!r} with a command. Choose from {known}, or define it in config.toml."
        )
    layers = [defined.model_dump(exclude_none=True)] if defined else []
    # A model belongs to one agent, so a seat's tuning does not follow the seat to another.
    layers += [
        each.model_dump(exclude_none=True)
        for each in _configured(config, _role(name))
        if each.agent in (None, agent)
    ]
    chosen = {key: value for layer in (*layers, wishes.tuned(name)) for key, value in layer.items()}
    timeout = chosen.get("timeout", TIMEOUTS.get(name, TIMEOUTS["other"]))
    return Seat(
        agent=agent,
        command=chosen.get("command"),
        model=chosen.get("model"),
        effort=chosen.get("effort"),
        timeout=timeout,
    )


def _plain_seat(config: Config, name: str, agent: str) -> Seat:
    return {
        **seat(config, name, agent, Wishes()),
        "model": getattr(config.user.agents.get(agent), "model", None),
    }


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
        raise Refused(
            "No session is here to write or rule. Name an agent, or start from Claude Code or Codex."
        )
    present = installed()
    agents = rules.default_agents(mode, host, present, named)
    require_seatable(f"A {mode} run", agents, wishes)
    filled = {name: seat(config, name, agent, wishes) for name, agent in agents.items()}
    if mode != "plan":
        critics = {each["agent"]: each for name, each in filled.items() if _role(name) == "critic"}
        for lens, agent in rules.lens_agents(agents["critic"], named, present).items():
            filled[lens] = critics.get(agent) or _plain_seat(config, lens, agent)
    return filled


def stand_in(config: Config, role: str) -> str:
    """Who takes a session's seat when a run goes on from a terminal."""
    named = {name: agent for name, agent in _usual_agents(config).items() if agent != SESSION}
    return named.get(role) or rules.default_agents("full", "", installed(), named)["arbiter"]


def spares(config: Config) -> dict[str, Seat]:
    defined = (name for name, agent in config.user.agents.items() if agent.command)
    return {name: _plain_seat(config, "writer", name) for name in (*installed(), *defined)}


def require_ready(seats: Mapping[str, Seat], root: Path) -> None:
    distinct = {each["agent"]: each for each in seats.values() if each["agent"] != SESSION}
    with ThreadPoolExecutor() as pool:
        if problems := list(
            filter(None, pool.map(lambda each: probe.problem(each, root), distinct.values()))
        ):
            raise Refused(" ".join(problems))
