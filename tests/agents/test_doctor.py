import json
import os

import pytest

from graphcycle.agents.claude import vendor as claude
from graphcycle.agents.codex import settings as codex_settings
from graphcycle.agents.codex import vendor as codex
from graphcycle.agents.registry import VENDORS
from graphcycle.app.project import open_project
from graphcycle.app.setup import doctor
from graphcycle.rules.events import Topic
from tests.support.programs import CHECKOUT
from tests.support.repos import graphcycle, write


def problems(report):
    return {
        check["check"]: f"{check['detail']} {check['next']}"
        for check in report["checks"]
        if check["status"] == "problem"
    }


def test_a_sound_setup_passes_without_calling_a_model(hosts, repo):
    report = json.loads(graphcycle(repo, "doctor", "--json").stdout)
    assert report["ok"] and {check["check"] for check in report["checks"]} == set(doctor.all_checks())
    assert hosts.claude.requests == hosts.codex.requests == []
    for version in (vendor.tested_version for vendor in VENDORS.values() if not vendor.optional):
        assert f"{version}, has a login" in str(report)
        assert f"@{version}" in (CHECKOUT / "tests/install-tools.sh").read_text()


def test_one_missing_cli_is_only_a_note_but_a_missing_login_is_a_problem(hosts, home):
    hosts.uninstall("codex")
    assert doctor.examine(home)["ok"]
    hosts.log_out("claude")
    printed = graphcycle(home, "doctor", status=1).stdout
    assert "claude auth login" in printed and "npm install -g @openai/codex" in printed
    assert all(way in printed for way in ("claude plugin install", "codex plugin add", "graphcycle setup"))


def test_with_no_cli_the_seats_need_a_configured_agent(repo, home):
    assert "npm install" in problems(doctor.examine(repo))["configuration"]
    seats = '[seats]\nwriter = "local"\ncritic = "local"\narbiter = "local"\n'
    write(home, {"graphcycle/config.toml": f'[agents.local]\ncommand = ["true"]\n{seats}'})
    assert doctor.examine(repo)["ok"]


def test_each_fault_is_reported_beside_the_others(repo, home):
    journal = open_project(repo).journal
    with journal.write() as transaction:
        transaction.append(Topic("note", lambda *_: {}, lambda _: []), "N1", ("made", {}))
    (home / "graphcycle/key").unlink()
    write(repo, {".graphcycle.toml": "[checks]\ngates = []\n"})
    found = problems(
        json.loads(graphcycle(repo, "doctor", "--json", status=1, env={**os.environ, "PATH": ""}).stdout)
    )
    assert (
        "Install git" in found["git"]
        and "key" in found["journal"]
        and "checks.gates" in found["configuration"]
    )


@pytest.mark.parametrize(
    ("name", "module", "constant", "value"),
    [
        ("claude", claude, "ALWAYS", ["--made-up"]),
        ("codex", codex, "DISABLED", ["made-up"]),
        ("codex", codex_settings, "ALWAYS", {"made-up": True}),
    ],
)
def test_whatever_an_adapter_passes_is_checked_against_the_cli(
    hosts, monkeypatch, name, module, constant, value
):
    monkeypatch.setattr(module, constant, value)
    assert "made-up" in VENDORS[name].flags_problem()
