import json
import os
import sys

import pytest

from graphcycle.agents.confinement import whole_process
from graphcycle.agents.probe import problem
from graphcycle.workspace.processes import process
from tests.agents.asking import REPLY, SCHEMA, ask, request, seat
from tests.support.programs import require
from tests.support.repos import git, write


def script(text, **choices):
    return seat("local", command=["sh", "-c", text], **choices)


def test_a_command_gets_one_object_and_a_workers_environment(repo):
    os.environ |= {"GRAPHCYCLE_SESSION": "s", "GRAPHCYCLE_RUN": "R1", "CLAUDECODE": "1", "MY_API_KEY": "k"}
    seen = "[json.load(sys.stdin), dict(os.environ), os.getcwd()]"
    echo = f"import json, os, pathlib, sys; pathlib.Path('seen').write_text(json.dumps({seen}))"
    prompt = "naïve $HOME `id`\n" * 50_000
    local = seat("local", command=[sys.executable, "-c", echo], model="small")
    ask(local, repo, prompt, writable=True)
    sent, env, cwd = json.loads((repo / "seen").read_text())
    fields = {
        "step": "write",
        "prompt": prompt,
        "schema": SCHEMA,
        "writable": True,
        "open_findings": ["F001"],
    }
    assert sent == {**fields, "cwd": str(repo)} and cwd == str(repo)
    assert (env["GRAPHCYCLE_WORKER"], env["GRAPHCYCLE_MODEL"], env["MY_API_KEY"]) == ("1", "small", "k")
    assert not {"GRAPHCYCLE_SESSION", "GRAPHCYCLE_RUN", "CLAUDECODE"} & set(env)


@pytest.mark.parametrize(
    "printed",
    [
        json.dumps(REPLY, ensure_ascii=False),
        "\ufeff" + json.dumps(REPLY, indent=2).replace("\n", "\r\n") + "\r\n\r\n",
        'Starting\n{"type": "started"}\n' + json.dumps(REPLY, indent=1),
    ],
)
def test_the_reply_is_the_object_that_ends_the_output(repo, printed):
    write(repo, {"printed": printed})
    outcome = ask(script("cat printed"), repo, "unread " * 100_000)
    assert (outcome["failure"], outcome["reply"], outcome["thread"]) == (None, REPLY, None)


@pytest.mark.parametrize(
    ("text", "failure", "resets_at"),
    [
        ("true", "empty", None),
        ("echo 'Starting review...'", None, None),
        ("echo '{}'; echo 'but then it crashed'", None, None),
        ("echo '{}'; echo 'KeyError on line 401' >&2; exit 1", "error", None),
        ("echo '{}'; kill -9 $$", "error", None),
        ("echo 'Usage limit reached. Try again at 3:45 PM.' >&2; exit 1", "limit", "3:45 PM"),
        ("echo 'usage limit; resets at 2031-01-02T10:00:00Z'; exit 1", "limit", "2031-01-02T10:00:00Z"),
        ("echo 'You have hit your usage limit, try again in 2 hours'", "limit", "in 2 hours"),
        ("echo 'Quota exceeded. Try again later.' >&2; exit 2", "limit", None),
        ("echo 'HTTP 503 Service Unavailable' >&2; exit 1", "transient", None),
        ("echo 'Error: not logged in' >&2; exit 1", "auth", None),
        ("no-such-program", "missing", None),
        ("yes", "error", None),
    ],
)
def test_no_failure_yields_a_reply(repo, text, failure, resets_at):
    outcome = ask(script(text), repo, patience=0)
    assert (outcome["reply"], outcome["failure"], outcome["resets_at"]) == (None, failure, resets_at)
    assert outcome["detail" if failure else "raw"] and len(json.dumps(outcome)) < 50_000


def test_a_reply_may_speak_of_usage_limits(repo):
    outcome = ask(script("""echo '{"summary": "the usage limit resets at 5"}'"""), repo)
    assert outcome["failure"] is None and outcome["reply"]


def test_a_reply_does_not_count_if_the_command_never_ends(repo):
    outcome = ask(script("echo '{}'; exec sleep 600", timeout=0.2), repo)
    assert (outcome["failure"], outcome["reply"]) == ("timeout", None)


def test_a_missing_command_is_found_before_it_is_called(repo, home):
    local = seat("local", command=["~/bin/agent"])
    assert "[agents.local]" in problem(local, repo) and ask(local, repo)["failure"] == "missing"
    write(home, {"bin/agent": "#!/bin/sh\necho {}"})
    (home / "bin/agent").chmod(0o755)
    assert problem(local, repo) is None and ask(local, repo)["reply"] == {}


@pytest.mark.parametrize("in_copy", [False, True], ids=["in the project", "in a copy"])
def test_a_reading_seat_keeps_the_users_rights_but_cannot_write_to_the_project_or_read_its_secrets(
    repo, home, tmp_path, in_copy
):
    require("bwrap")
    write(repo, {".env": "secret"})
    write(home, {".ssh/key": "own login", ".cache/graphcycle/trial/.env": "secret"})
    attempts = """
        cat "$1/.env" ~/.cache/graphcycle/trial/.env "/proc/$2/root$1/.env" ~/.ssh/key >~/read
        touch new "$1/new" "$1/.git/hooks/pre-commit"; rm "$1/README.md"; mv "$1" ~/moved
        echo {}"""
    local = seat("local", command=["sh", "-c", attempts, "agent", str(repo), str(os.getpid())])
    assert ask(local, tmp_path if in_copy else repo, origin=repo)["reply"] == {}
    assert (home / "read").read_text() == "own login"
    assert git(repo, "status", "--porcelain") == "?? .env" and not (repo / ".git/hooks/pre-commit").exists()


def test_a_reading_seat_gets_no_ignored_file_but_its_own_program(repo, home):
    require("bwrap")
    write(repo, {".git/info/exclude": "own\ndata\n", "data/a.csv": "rows"})
    write(home, {"my project.worktrees/task/data/a.csv": "rows"})
    write(repo, {"own/critic.sh": "cat data/a.csv ../*.worktrees/*/data/a.csv >~/read; echo {}"})
    assert ask(seat("local", command=["sh", "own/critic.sh"]), repo)["reply"] == {}
    assert (home / "read").read_text() == ""


@pytest.mark.parametrize("writable", [False, True])
def test_a_whole_process_has_its_own_folder_and_no_other_login(repo, home, writable):
    require("bwrap")
    write(repo, {".env": "secret", ".gemini/hooks": "secret"})
    write(home, {".ssh/key": "secret", ".gemini/login": "own login"})
    attempts = "cat .env .gemini/* ~/.ssh/key ~/.gemini/login >~/.gemini/read; touch new ~/new .git/new"
    argv = ["sh", "-c", f"{attempts}; touch .gemini/new"]
    with whole_process(
        argv, request(repo, writable=writable), [home / ".gemini"], [repo / ".gemini"]
    ) as argv:
        assert process.run(argv, repo).status == 0
    assert (home / ".gemini/read").read_text() == "own login"
    assert list(home.rglob("new")) == ([repo / "new"] if writable else [])
