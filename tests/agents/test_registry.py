"""A third agent is one class and one line in the registry."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.agents import environment, probe, programs
from graphcycle.agents.codex.settings import inline_toml
from graphcycle.agents.command import CommandTurn
from graphcycle.agents.registry import VENDORS
from graphcycle.agents.vendor import Shortfall, Vendor
from graphcycle.app import config, known_hosts, seating
from graphcycle.app.setup import doctor
from graphcycle.errors import Refused
from graphcycle.rules.run.seats import independence
from graphcycle.rules.team.names import HOSTS
from tests.agents.asking import REPLY, ask, seat

PROGRAM = f"""#!/bin/sh
case "$1" in
  --version) echo "wren 1.2.3";;
  --help) echo "--ask --whoami";;
  --whoami) test -e "$HOME/.wren";;
  --ask) cat > "$HOME/asked"; echo '{json.dumps(REPLY)}';;
esac
"""


class Wren(Vendor):
    program, package, tested_version = "wren-cli", "@example/wren", "1.2.3"

    def ask(self, seat, request):
        turn = CommandTurn(seat, request)
        turn.run([self.program, "--ask"], environment.for_worker(), request.prompt.encode())
        return turn.outcome()

    def login_problem(self, seat, cwd):
        return "Log in to Wren." if programs.query([self.program, "--whoami"], cwd).status else None

    def flags_problem(self):
        return programs.unlisted_flags(["--ask", "--sing"], [self.program, "--help"], Path("/"))

    def shortfalls(self):
        return [Shortfall("it cannot see images", "Describe them.")]


@pytest.fixture
def wren(home, monkeypatch):
    """Registered, installed and logged in."""
    monkeypatch.setitem(VENDORS, "wren", Wren())
    program = home / "bin/wren-cli"
    program.parent.mkdir()
    program.write_text(PROGRAM)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    (home / ".wren").touch()
    return program


def test_a_new_vendor_is_seated_by_default_and_as_a_spare(wren, repo):
    loaded = config.load(repo)
    seats = seating.fill(loaded, "full", "claude", seating.Wishes(tuning={"critic": {"model": "big"}}))
    assert seats["critic"] == seat("wren", model="big", timeout=1200) == seats["lens-1"]
    assert list(seating.spares(loaded)) == ["wren"]
    assert independence(["claude session"], ["wren"], seats.values()).startswith("cross-vendor")
    assert independence(["claude"], ["wren"], [seat("wren", command=["mine"])]).startswith("different agents")


def test_a_new_vendor_is_probed_in_its_own_words(wren, repo, home):
    seating.require_ready({"critic": seat("wren")}, repo)
    (home / ".wren").unlink()
    with pytest.raises(Refused, match="Log in to Wren"):
        seating.require_ready({"critic": seat("wren")}, repo)
    wren.unlink()
    assert "npm install -g @example/wren" in probe.problem(seat("wren"), repo)
    assert ask("wren", repo)["failure"] == "missing"


def test_a_new_vendor_is_called_unless_the_user_s_command_has_its_name(wren, repo, home):
    assert ask("wren", repo, "Sing.")["reply"] == REPLY and (home / "asked").read_text() == "Sing."
    assert ask(seat("wren", command=["echo", "{}"]), repo)["reply"] == {}


def test_doctor_examines_a_new_vendor(wren, repo):
    checks = [check for check in doctor.examine(repo)["checks"] if check["check"] == "wren"]
    assert [(check["status"], check["detail"]) for check in checks] == [
        ("ok", "1.2.3, has a login"),
        ("problem", "does not know --sing"),
        ("note", "it cannot see images"),
    ]
    assert "@example/wren@1.2.3" in checks[1]["next"]


def test_every_host_s_name_is_kept_from_team_members():
    assert set(known_hosts.hosts()) == set(HOSTS)


@given(
    st.recursive(
        st.text() | st.booleans() | st.integers(0, 99),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=6,
    )
)
def test_any_setting_reaches_codex_as_one_line_of_toml(value):
    written = inline_toml(value)
    assert "\n" not in written and tomllib.loads(f"key={written}") == {"key": value}
