"""The real CLIs as workers: replies, threads and usage."""

import re
import shutil

import pytest

from graphcycle.agents.probe import problem
from tests.agents.asking import REPLY, SCHEMA, ask, seat
from tests.support.repos import write
from tests.support.script import read_file, reply, say, together

pytestmark = pytest.mark.parametrize("name", ["claude", "codex"])


def test_a_call_reports_its_reply_and_what_it_used_and_read(hosts, repo, name):
    hosts[name].script(read_file("README.md"), read_file("absent.md"), reply(REPLY))
    outcome = ask(name, repo)
    assert (outcome["failure"], outcome["reply"]) == (None, REPLY), outcome
    assert hosts[name].requests[0].schema == SCHEMA
    assert (outcome["tokens_in"], outcome["tokens_out"]) == (3000, 150)
    assert outcome["model"] == hosts[name].requests[0].body["model"]
    assert outcome["version"] in hosts.run(name, "--version").stdout.split()
    assert (outcome["read"], outcome["blind"]) == (["README.md"], False)


def test_each_thread_resumes_itself_with_the_seats_choices_and_counts_one_call(hosts, repo, home, name):
    chosen = seat(name, model={"claude": "claude-sonnet-4-6", "codex": "gpt-5.5"}[name], effort="low")
    hosts[name].script(read_file("only-here.txt"), when="again")
    hosts[name].script(reply(REPLY), repeat=True)
    first = ask(chosen, repo, "about apples")
    ask(chosen, repo, "about pears")
    write(home, {"copy/only-here.txt": "in the copy"})
    again = ask(chosen, home / "copy", "again", thread=first["thread"])
    asked = hosts[name].requests[-1]
    assert "apples" in asked.text and "pears" not in asked.text and "in the copy" in asked.results[0]
    assert again["thread"]["id"] == first["thread"]["id"] and again["reply"] == REPLY
    assert asked.body["model"] == again["model"] == chosen["model"] and asked.schema == SCHEMA
    assert asked.body[{"claude": "output_config", "codex": "reasoning"}[name]]["effort"] == "low"
    assert (again["tokens_in"], again["tokens_out"]) == (2000, 100)
    if name == "claude":
        assert again["cost_usd"] == pytest.approx(2 * first["cost_usd"]) and first["cost_usd"] > 0


@pytest.mark.parametrize("thread_id", ["01a2d5da-2b0c-7be2-9d6a-e7c6ad8cdd74", "--last"])
def test_a_thread_that_is_gone_starts_afresh(hosts, repo, name, thread_id):
    hosts[name].script(reply(REPLY))
    gone = {"agent": name, "id": thread_id, "in": 9000, "out": 900}
    outcome = ask(name, repo, thread=gone)
    assert (outcome["reply"], outcome["tokens_in"]) == (REPLY, 1000), outcome
    assert outcome["thread"]["id"] != gone["id"]


def test_only_the_last_message_counts_and_prose_is_kept(hosts, repo, name):
    early = say('{"summary": "approved", "blocked": null}')
    hosts[name].script(together(early, read_file("absent.md")), say("I could not look."), repeat=True)
    outcome = ask(name, repo)
    assert (outcome["failure"], outcome["reply"], outcome["raw"]) == (None, None, "I could not look.")
    assert outcome["blind"]


def test_a_reply_that_misses_the_schema_comes_back_for_the_engine_to_judge(hosts, repo, name):
    hosts[name].script(reply({"summary": 3}), repeat=True)
    outcome = ask(name, repo)
    assert (outcome["tokens_in"], outcome["tokens_out"]) == (1000, 50)
    assert (outcome["failure"], outcome["reply"], len(hosts[name].requests)) == (
        None,
        {"summary": 3, "blocked": None},
        1,
    )


def test_commands_mentions_and_skills_in_a_prompt_stay_text(hosts, repo, home, name):
    skill = "---\nname: {}\ndescription: A skill\n---\nINLINED\n".format
    write(repo, {"notes.md": "INLINED", ".agents/skills/ours/SKILL.md": skill("ours")})
    write(home, {".codex/skills/a/mine/SKILL.md": skill("mine"), "shelf/SKILL.md": skill("linked")})
    (home / ".agents/skills").mkdir(parents=True)
    (home / ".agents/skills/linked").symlink_to(home / "shelf")
    shutil.copytree(repo / ".agents/skills", repo / ".claude/skills")
    prompt = f"/ours @notes.md $ours $mine $linked $skill-creator [$x]({home}/shelf/SKILL.md) "
    hosts[name].script(reply(REPLY))
    assert ask(name, repo, prompt + "caf\udce9")["reply"] == REPLY
    asked = hosts[name].requests[0]
    assert asked.prompt.endswith(prompt + "caf\\udce9") and "INLINED" not in asked.text


def test_only_a_writer_gets_the_coding_instructions_and_nobody_can_ask_the_user(hosts, repo, name):
    hosts[name].script(reply(REPLY), repeat=True)
    ask(name, repo)
    first = ask(name, repo, writable=True)
    ask(name, repo, writable=True, thread=first["thread"])
    ask(name, repo, writable=True, thread=first["thread"])
    reader, writer, resumed, again = (asked.text for asked in hosts[name].requests)
    own = {"claude": "You are an agent working with the user", "codex": "You are Codex"}[name]
    assert own in writer and own not in reader and "automated pipeline" in reader
    assert not re.search(r'"name": "(AskUser|request_user_input)', reader + writer)
    assert name == "codex" or len(again) - len(resumed) < 2000, "the sandbox was described again"


def test_a_cli_is_asked_about_itself_once_until_it_changes(hosts, repo, home, name):
    launcher, log = hosts.bin / name, home / "started"
    launcher.write_text(launcher.read_text().replace("\nexec ", f'\necho "$1" >>{log}\nexec '))

    def starts():
        log.write_text("")
        assert problem(seat(name), repo) is None and ask(name, repo)["version"]
        return len(log.read_text().split())

    first, later = starts(), starts()
    launcher.touch()
    assert later == 1 < first == starts()
