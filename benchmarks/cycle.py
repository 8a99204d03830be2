"""What one cycle costs a session."""

import json

from benchmarks.stage import BARE, BIN, Row, at_most, command, medians, throwaway_home
from tests.support.cast import FILES, Cast, changes, finding, rulings
from tests.support.mcp import Client
from tests.support.programs import CHECKOUT
from tests.support.repos import make_repo

PEER_SKILL_CHARACTERS = 35_954
PEER_PAID_CALLS = 7


def size(value):
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


def one_fix(session, cast, goal):
    """The results of the session's calls, as the model gets them."""
    cast.will("critique", reply=changes(finding()))
    texts = [session.start("run_start", goal=goal).text()]
    while (shown := json.loads(texts[-1]))["state"] != "done":
        ruled = rulings(**{each["id"]: "valid" for each in shown["findings"]})
        texts.append(session.start("triage", rulings=ruled).text())
    return texts


def session_rows(home, cast):
    with Client(make_repo(home / "small", FILES)) as session:
        tools = {
            each["name"]: {key: each[key] for key in ("name", "description", "inputSchema")}
            for each in session.tools()
        }
        clean = 1 + (session.call("run_start", goal="Clean")["state"] != "done")
        texts = one_fix(session, cast, "One fix")
        cast.will("write", files={"app.py": "WRONG\n"})
        paid = json.loads(one_fix(session, cast, "A failing test too")[-1])["cost"]["calls"]
        fixed = (CHECKOUT / "skills/run/SKILL.md").read_text() + session.greeting["instructions"]
    text = len(fixed) + size([tools["run_start"], tools["triage"]]) + sum(map(len, texts))
    schemas = size(list(tools.values()))
    peer = PEER_SKILL_CHARACTERS
    yield Row(
        "Text that a session takes in, one fix",
        f"{text:,} chars",
        f"{peer:,} chars",
        f"{text / peer:.2f}x",
        "<= 7,000",
        text <= 7000,
    )
    yield Row(
        "Session's tool calls: clean / one fix",
        f"{clean} / {len(texts)}",
        "",
        "",
        "1 / 2",
        (clean, len(texts)) == (1, 2),
    )
    yield Row(
        f"Schemas of all {len(tools)} tools", f"{schemas:,} bytes", "", "", "<= 12,000", schemas <= 12_000
    )
    yield Row(
        "Paid calls: a finding and a failed test",
        str(paid),
        str(PEER_PAID_CALLS),
        f"{paid / PEER_PAID_CALLS:.2f}x",
        "<= 5",
        paid <= 5,
    )


def rows():
    with throwaway_home() as home:
        cast = Cast(home)
        cast.configure(arbiter=None)
        yield from session_rows(home, cast)
        yield at_most(
            "graphcycle status / bare",
            *medians(command(BIN / "graphcycle", "status", cwd=home / "small"), command(*BARE), rounds=30),
            4,
        )
