"""Whole runs on projects whose checks need more than the sandbox gives, and on writers that want more."""

import os

import pytest

from tests.runs.helpers import answer, options, run
from tests.support.networks import CLIENT, OUTSIDE, Service, in_own_network
from tests.support.repos import git, graphcycle_json, make_repo, write
from tests.workspace.experiments.projects import HONEST, PYTEST, PYTHON

pytestmark = pytest.mark.in_process

PORT = 8443
REMOTE = (OUTSIDE, PORT)


def asking(address, count=1):
    """Tests whose failure says nothing of its cause."""
    body = (
        f"    try:\n        ask({address!r})\n    except OSError:\n        raise ValueError('no') from None\n"
    )
    return "from client import ask\n" + "".join(f"\n\ndef test_{n}():\n{body}" for n in range(count))


def calc(home, files, checks=f'gate = "true"\ntest = "{PYTEST}"'):
    own = {".graphcycle.toml": f"[checks]\n{checks}\n", ".gitignore": ".env\n", "client.py": CLIENT}
    return make_repo(home / "calc", {**PYTHON, **own, **files})


@in_own_network
def test_a_writers_code_cannot_post_a_secret_from_a_check(home, cast):
    outside = Service(*REMOTE)
    project = calc(
        home, {"tests/test_old.py": "def test_a():\n    assert 0\n\n\ndef test_b():\n    assert 0\n"}
    )
    write(project, {".env": "TOKEN=hunter2hunter2\n"})
    post = f"from client import ask\ntry:\n    ask({REMOTE}, open('.env', 'rb').read())\n"
    post += "except OSError:\n    pass\n"
    cast.will("write", files={**HONEST, "calc.py": post + HONEST["calc.py"]})
    assert run(project)["state"] == "done"
    # The next run builds on that code. Its old failures are not tried with more, as the user's own were.
    cast.will("write", reply={"blocked": "Far enough."})
    run(project, "--name", "next", status=3)
    assert (cast.steps()[-1], outside.heard) == ("write", [])


@in_own_network
def test_one_old_test_that_needs_the_internet_is_excused_by_its_id(home, cast):
    outside = Service(*REMOTE)
    project = calc(home, {"tests/test_online.py": asking(REMOTE)})
    cast.will("write", files=HONEST)
    assert run(project)["state"] == "done"
    assert "tests/test_online.py::test_0" in str(graphcycle_json(project, "receipt")) and not outside.heard


@pytest.mark.parametrize(
    ("needed", "offered"), [("the internet", ["internet", "unconfined"]), ("Docker", ["unconfined"])]
)
@in_own_network
def test_a_suite_that_needs_more_is_one_question_for_the_project(home, cast, tmp_path, needed, offered):
    Service(*REMOTE)
    docker = Service(tmp_path / "docker").server_address
    os.environ["DOCKER_HOST"] = f"unix://{docker}"
    project = calc(home, {"tests/test_more.py": asking(docker) if needed == "Docker" else asking(REMOTE, 2)})
    cast.will("write", files=HONEST)
    stopped = run(project, status=3)
    [question] = stopped["questions"]
    assert needed in question["text"] and "tests/test_more.py::test_0" in question["context"]
    assert (options(stopped), cast.steps()) == ([*offered, "keep", "cancel"], ["spec"])
    done, receipt = answer(project, offered[0]), graphcycle_json(project, "receipt")
    assert done["state"] == "done" and "test_more" not in str(receipt), "nothing is excused"
    assert len(cast.calls("spec")) == 1
    said = "checks ran with no sandbox" if needed == "Docker" else "checks had the internet"
    assert said in str(done) and said in receipt["shown"]
    assert (receipt["internet"], receipt["confined"]) == (True, needed != "Docker")
    git(project, "switch", "-q", "main")
    cast.will("write", files=HONEST)
    assert run(project, "--name", "next")["state"] == "done"


@in_own_network
def test_what_the_user_sets_up_in_place_of_allowing_more_reaches_the_checks(home, cast):
    Service(*REMOTE)
    needy = asking(REMOTE, 2).replace("        ask(", "        os.path.exists('.env') or ask(")
    project = calc(home, {"tests/test_more.py": f"import os\n{needy}"})
    cast.will("write", files=HONEST)
    assert "keep" in options(run(project, status=3))
    write(project, {".env": "OFFLINE=1\n"})
    assert answer(project, "keep")["state"] == "done"
    receipt = graphcycle_json(project, "receipt")
    assert "test_more" not in str(receipt) and not receipt["in_place"]


@pytest.mark.parametrize("setting", ["", "internet", "off"])
@in_own_network
def test_a_gate_that_needs_the_internet_is_asked_about_unless_a_setting_allows_it(home, cast, setting):
    Service(*REMOTE)
    project = calc(
        home, {"gate.py": f"import client\nclient.ask({REMOTE})\n"}, 'gate = "python gate.py"\ntest = "true"'
    )
    cast.configure(f'[sandbox]\n{setting or "off"} = ["{"~/calc" if setting else "~/cal"}"]')
    cast.will("write", reply={"blocked": "Far enough."})
    asked = run(project, status=3)["questions"][0]["text"]
    assert ("need the internet" in asked, "write" in cast.steps()) == (not setting, bool(setting))
    if not setting:
        assert "gate on the untouched tree fails" in answer(project, "keep")["questions"][0]["text"]


@in_own_network
def test_setup_and_the_base_may_warm_a_cache_with_no_question(home, cast):
    registry = Service(*REMOTE)
    fetch = f"import client, sys\nclient.ask({REMOTE}, sys.argv[1].encode())\n"
    cached = 'test -e "$XDG_CACHE_HOME/$1" || { python fetch.py $1 && touch "$XDG_CACHE_HOME/$1"; }\n'
    checks = 'setup = "python fetch.py setup"\ngate = "sh cached.sh gate"\ntest = "sh cached.sh test"'
    project = calc(home, {"fetch.py": fetch, "cached.sh": cached}, checks)
    cast.will("write", files={"README.md": "Words.\n"})
    assert run(project, "--worktree")["state"] == "done"
    assert registry.heard == [b"setup", b"gate", b"test"]


@in_own_network
def test_the_gate_on_its_own_warms_a_cache_and_names_a_need(home):
    Service(*REMOTE)
    project = calc(home, {"fetch.py": f"import client\nclient.ask({REMOTE})\n"}, 'gate = "python fetch.py"')
    write(project, {"calc.py": "EDITED = 1\n"})
    assert "needs the internet" in graphcycle_json(project, "gate", status=1)["results"][0]["output"]
    cached = "test -e $XDG_CACHE_HOME/a || { python fetch.py && touch $XDG_CACHE_HOME/a; }"
    write(project, {".graphcycle.toml": f'[checks]\ngate = "{cached}"\n'})
    assert graphcycle_json(project, "gate")["passed"]
