import pytest

from graphcycle.app import config, seating
from graphcycle.errors import Refused
from graphcycle.rules.run.seats import Vendors, default_agents, lens_agents
from tests.support.repos import graphcycle, graphcycle_json, write

BOTH = ["claude", "codex"]


@pytest.mark.parametrize(
    ("mode", "host", "installed", "named", "expected"),
    [
        ("full", "claude", BOTH, {}, "claude codex session"),
        ("full", "claude", BOTH, {"writer": "codex"}, "codex claude session"),
        ("full", "claude", BOTH, {"critic": "claude"}, "codex claude session"),
        ("full", "claude", BOTH, {"writer": "mine"}, "mine codex session"),
        ("review", "claude", BOTH, {"writer": "codex"}, "codex session"),
        ("review", "", BOTH, {}, "codex claude"),
        ("full", "", [], {"critic": "mine"}, "mine mine mine"),
        ("full", "codex", BOTH, {}, "codex claude session"),
        ("full", "codex", BOTH, {"writer": "session"}, "session claude session"),
        ("full", "", BOTH, {}, "claude codex claude"),
        ("full", "claude", ["claude"], {}, "claude claude session"),
        ("full", "", ["codex"], {}, "codex codex codex"),
        ("plan", "codex", BOTH, {}, "codex claude"),
        ("plan", "", BOTH, {"critic": "claude"}, "codex claude"),
        ("plan", "claude", ["codex"], {}, "codex codex"),
    ],
)
def test_default_seats(mode, host, installed, named, expected):
    agents = default_agents(mode, host, Vendors(BOTH, installed), named)
    assert " ".join(agents[seat] for seat in seating.ROLES if seat in agents) == expected


def test_lenses_use_both_vendors_unless_a_critic_was_named():
    assert list(lens_agents("codex", {}, BOTH).values()) == ["codex", "claude", "codex"]
    assert set(lens_agents("codex", {"critic": "codex"}, BOTH).values()) == {"codex"}
    assert list(lens_agents("a", {"critic": "a", "critic-2": "b"}, BOTH).values()) == ["a", "b", "a"]


def test_a_seats_model_does_not_follow_it_to_another_agent(repo, home):
    write(home, {"graphcycle/config.toml": '[seats.critic]\nagent = "claude"\nmodel = "opus"\n'})
    loaded, high = config.load(repo), seating.Wishes(tuning={"critic": {"effort": "HIGH"}})
    assert [seating.seat(loaded, "critic", agent, high)["model"] for agent in BOTH] == ["opus", None]
    assert [seating.seat(loaded, seat, "claude", high)["effort"] for seat in ("critic", "writer")] == [
        "high",
        None,
    ]


def test_a_file_as_people_save_it_means_the_same(repo):
    write(repo, {".graphcycle.toml": '\ufeff\r\n[Checks]\r\n\r\nGATE = "echo café"\r\ntest = ["true"]\r\n'})
    assert graphcycle_json(repo, "gate", "--explain")["gate"] == ["echo café"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[agents.evil]\ncommand = ["sh"]', "a repository cannot set this"),
        ("[limits]\nspend = 9000", "a repository cannot set this"),
        ('[checks]\ngaet = ["true"]', "`checks.gaet`: there is no such setting"),
        ('[seats]\ncritic = { model = "--yolo" }', "seats.critic.model"),
        ("[checks", "not valid TOML"),
    ],
)
def test_a_wrong_project_file_is_refused_by_its_cause(repo, text, cause):
    write(repo, {".graphcycle.toml": text})
    with pytest.raises(Refused, match=cause):
        config.load(repo)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[agents.Local]\ncommand = []", "`agents.Local.command`: .*length >= 1"),
        ("agents = 3", "`agents`: it must be a table"),
        ('[seats.critic]\neffort = "hard"', "`seats.critic.effort`: it must be one of none, minimal, low"),
        ('[seats.critic]\nmodel = "opus\\n"', "`seats.critic.model`"),
        ("[limits]\nspend = inf", "`limits.spend`"),
        ("[limits]\nspend = nan", "`limits.spend`"),
        ("[limits]\ncalls = 1.5", "`limits.calls`"),
        ("[board]\nmax-ready = 1\nMAX_READY = 2", "`board.max_ready`: a key is given twice"),
        ('[board]\nui = "*.css"', "belongs in the project's"),
    ],
)
def test_a_wrong_user_file_is_refused_by_its_cause(home, text, cause):
    write(home, {"graphcycle/config.toml": text})
    with pytest.raises(Refused, match=cause):
        config.load_user()


def test_values_with_one_reading_are_read(home):
    text = '[agents.Local]\ntimeout = "30"\n[runs]\napprove-spec = "Yes"\nelevated = " ON"\n'
    write(home, {"graphcycle/config.toml": f'{text}[seats]\nwriter = "LOCAL"'})
    user = config.load_user()
    assert (user.agents[user.seats.writer.agent].timeout, user.runs) == (30, config.Runs(True, "on"))


def test_a_slip_in_another_table_leaves_the_board_readable(home):
    write(home, {"graphcycle/config.toml": "[limits]\ncalls = 0\n[board]\npoll = 5"})
    assert config.load_board().poll == 5


def test_the_gate_runs_on_its_own(project):
    assert "passed" in graphcycle(project, "gate").stdout
    write(project, {"app.py": "BROKEN\n"})
    assert "1:BROKEN" in graphcycle(project, "gate", status=1).stdout
    assert graphcycle_json(project, "gate", "--gate", "echo > other.py", status=1)["changed"] == ["other.py"]
    assert (project / "other.py").read_text() == "OTHER = 0\n"


def test_with_no_configuration_the_checks_are_found_and_run(repo, cast):
    write(
        repo,
        {"Makefile": "lint:\n\tpython -m py_compile app.py\ntest:\n\tpython -m unittest\n", "app.py": ""},
    )
    explained = graphcycle_json(repo, "gate", "--explain")
    assert (explained["gate"], explained["test"], explained["question"]) == (
        ["make lint"],
        ["make test"],
        None,
    )
    assert graphcycle_json(repo, "gate")["passed"]
