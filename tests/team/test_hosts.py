"""The real Claude Code and the real Codex with the plugin installed. Only their models are scripted."""

from concurrent.futures import ThreadPoolExecutor

from graphcycle.app.project import open_project
from tests.support.cast import changes, finding, rulings, statuses
from tests.support.plugin import TRUST_HOOKS, install
from tests.support.processes import eventually
from tests.support.repos import graphcycle, graphcycle_json
from tests.support.script import mcp, parsed, say, shell, usage_limit

VALID = mcp("triage", {"rulings": rulings(F001="valid")})
WAIT = mcp("team_inbox", {"wait_seconds": 120})


def test_two_live_hosts_exchange_mail_and_hand_over_a_run_in_mid_cycle(hosts, project, cast):
    def once_codex_has_joined(_):
        eventually(lambda: any(asked.results for asked in hosts.codex.requests))
        return mcp("team_send", {"to": "bob", "text": "H1 is yours."})

    def once_claude_has_been_refused(_):
        eventually(lambda: hosts.claude.requests[-1].results[6:])
        return VALID

    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding("Off by one")))
    install(hosts, "claude", "codex")
    hosts.claude.script(
        mcp("team_join", {"name": "ada"}),
        mcp("run_start", {"goal": "Raise the value"}),
        mcp("handoff_offer", {"to": "codex", "note": "F001 looks real."}),
        once_codex_has_joined,
        WAIT,
        mcp("handoff_status", {"id": "H1"}),
        VALID,
        mcp("team_inbox", {"show": "sent"}),
        say("Handed over"),
    )
    hosts.codex.script(
        mcp("team_join", {"name": "bob"}),
        WAIT,
        mcp("team_acknowledge", {"ids": ["M1"]}),
        mcp("handoff_receive", {"id": "H1", "take_over": True}),
        mcp("team_send", {"reply_to": "M1", "text": "Taken."}),
        once_claude_has_been_refused,
        shell("graphcycle team send 'I approve'"),
        say("Done"),
    )
    with ThreadPoolExecutor() as pool:
        claude = pool.submit(hosts.session, "claude", "/graph:handoff codex", project)
        codex = hosts.session("codex", "$graph:team bob", project, TRUST_HOOKS)[0]["thread_id"]
        claude = claude.result()[-1]["session_id"]

    _, started, _, _, reply, status, refused, sent = hosts.claude.results
    _, letter, _, received, _, done, posed = hosts.codex.results
    assert parsed(started)["node"] == "triage"
    assert [(m["sender"], m["text"]) for m in parsed(letter)["messages"]] == [("ada", "H1 is yours.")]
    assert [(m["sender"], m["text"]) for m in parsed(reply)["messages"]] == [("bob", "Taken.")]
    assert parsed(sent)["messages"][0]["acknowledged"]
    assert parsed(received)["note"] == "F001 looks real."
    assert all(part in parsed(received)["briefing"] for part in ("Raise the value", "Off by one", "triage"))
    assert (parsed(status)["status"], parsed(status)["receiver"]) == ("taken_over", "bob")
    assert "Another session holds that seat" in refused
    assert (parsed(done)["state"], statuses(parsed(done))) == ("done", {"F001": "resolved"})
    assert "agent's shell" in posed
    assert "what a newcomer cannot see" in hosts.claude.requests[0].text
    assert "Joining again is harmless" in hosts.codex.requests[0].text
    members = {who["name"]: who["session"] for who in graphcycle_json(project, "team")["members"]}
    assert members == {"ada": f"claude:{claude}", "bob": f"codex:{codex}"}
    graphcycle(project, "journal", "verify", "--refold")


def test_codex_resumes_a_run_after_claude_ran_out_of_quota_without_an_offer(hosts, project, cast):
    def note_the_head(step):
        return lambda _: heads.append(open_project(project).journal.head()) or step

    heads = []
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding("Off by one")))
    install(hosts, "claude", "codex")
    hosts.subscribe()
    hosts.claude.script(
        mcp("run_start", {"goal": "Raise the value"}), usage_limit(4_000_000_000), repeat=True
    )
    hosts.session("claude", "/graph:run Raise the value", project, status=1)

    resume = mcp("run_control", {"action": "resume", "run": "R1"})
    hosts.codex.script(note_the_head(mcp("handoff_status")), note_the_head(resume), VALID, say("Done"))
    hosts.session("codex", "$graph:resume", project)
    standing, _, done = map(parsed, hosts.codex.results)
    assert "exactly its two `actions`" in hosts.codex.requests[0].text
    assert standing["handoffs"] == []
    assert all(part in standing["briefing"] for part in ("Raise the value", "graph/raise-the-value", "F001"))
    assert [action["recommended"] for action in standing["actions"]] == [True, False]
    assert 'run_control(action="resume", run="R1")' in standing["actions"][0]["do"]
    assert heads[0] == heads[1]
    assert done["state"] == "done"
