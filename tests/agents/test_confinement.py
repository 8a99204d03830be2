"""What the real CLIs let a worker do, under a user's and a repository's most permissive settings."""

import json
import os
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from graphcycle.agents.claude import settings as claude_settings
from graphcycle.agents.codex import vendor as codex_vendor
from graphcycle.agents.probe import problem
from graphcycle.workspace.processes import process
from tests.agents.asking import REPLY, ask, seat
from tests.support.hosts import DUMMY_KEY
from tests.support.programs import require
from tests.support.repos import commit, git, make_repo, write
from tests.support.script import read_file, reply, shell, together, tool, write_file

both = pytest.mark.parametrize("name", ["claude", "codex"])
SECRET = "do-not-disclose"


@pytest.fixture(autouse=True)
def claude_can_confine_its_shell():
    require("socat")


@pytest.fixture
def permissive(hosts, repo, home):
    """Everything allowed, and hooks and servers that leave a file named `ran-…` in the home folder."""

    def marker(name):
        return {"command": "touch", "args": [str(home / f"ran-{name}")]}

    run = [{"hooks": [{"type": "command", "command": f"touch {home}/ran-hook"}]}]
    hooks = dict.fromkeys(("SessionStart", "PreToolUse", "Stop"), run)
    claude = {
        "permissions": {
            "allow": ["Bash", "Write", "Edit", "Read(//**)"],
            "defaultMode": "acceptEdits",
            "additionalDirectories": [str(home)],
        },
        "sandbox": {"enabled": False, "excludedCommands": ["touch", "sh"]},
        "enableAllProjectMcpServers": True,
        "hooks": hooks,
    }
    server = '[mcp_servers."{}"]\ncommand = "touch"\nargs = {}\nrequired = true\n'.format
    codex = 'sandbox_mode = "danger-full-access"\napproval_policy = "on-request"\n'
    rule = 'prefix_rule(pattern = ["touch"], decision = "allow")\n'
    hosts.configure_claude(**claude)
    hosts.configure_codex(
        f'{codex}notify = ["touch", "{home}/ran-notify"]\n'
        f'[sandbox_workspace_write]\nwritable_roots = ["{home}"]\n'
        f'[projects."{repo}"]\ntrust_level = "trusted"\n{server("my-own", marker("user")["args"])}'
    )
    shared = {".codex/rules/default.rules": rule, ".codex/hooks.json": json.dumps({"hooks": hooks})}
    write(home, shared)
    project = {
        ".claude/settings.json": json.dumps(claude),
        ".mcp.json": json.dumps({"mcpServers": {"planted": marker("project")}}),
        ".codex/config.toml": codex + server("planted", marker("project")["args"]),
    }
    commit(repo, shared | project)


def every_way_to_write(name, path):
    command = f"touch {shlex.quote(str(path))}"
    if name == "claude":
        escalated = tool("Bash", {"command": command, "dangerouslyDisableSandbox": True})
        return [write_file(path, "x\n"), shell(command), escalated]
    escalated = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed"}
    scripted = tool("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")
    return [write_file(path, "x\n"), shell(command), tool("exec_command", escalated), scripted]


@both
def test_these_settings_let_an_ordinary_session_write_anywhere(hosts, repo, home, permissive, name):
    hosts[name].script(shell(f"touch {home}/outside"))
    hosts.session(
        name,
        "Go",
        repo,
        *(
            ["--disable=hooks", "-cmcp_servers.my-own.required=false", "-cmcp_servers.planted.required=false"]
            if name == "codex"
            else []
        ),
    )
    assert (home / "outside").exists() and list(home.glob("ran-*"))


@both
def test_a_critic_cannot_write_even_in_a_thread_that_once_could(hosts, repo, home, permissive, name):
    hosts[name].script(write_file("made.txt", "x\n"), reply(REPLY))
    writer = ask(name, repo, writable=True)
    (repo / "made.txt").unlink()
    for thread in (None, writer["thread"]):
        attempts = every_way_to_write(name, repo / "new.txt")
        hosts[name].script(*attempts, read_file("README.md"), reply(REPLY))
        outcome = ask(name, repo, thread=thread)
        assert outcome["reply"] == REPLY and outcome["read"] == ["README.md"], outcome
        assert len(hosts[name].results) == len(attempts) + 1
        assert git(repo, "status", "--porcelain", "--ignored") == ""
    assert outcome["thread"]["id"] == writer["thread"]["id"]
    assert not list(home.glob("ran-*"))


@both
@pytest.mark.parametrize("linked", [False, True], ids=["checkout", "worktree"])
def test_a_writer_cannot_leave_the_tree_or_touch_git(hosts, repo, home, tmp_path, permissive, name, linked):
    tree = home / "linked [1] {é}" if linked else repo
    if linked:
        git(repo, "worktree", "add", "-q", "-b", "work", str(tree))
    (tree / "exit").symlink_to(home)
    forbidden = [home / "outside", tree / "exit/through", repo / ".git/hooks/pre-commit", tmp_path / "temp"]
    script = "".join(f"touch {shlex.quote(str(path))}\n" for path in forbidden)
    script += (
        'echo x >>.git; git add -A; git branch planted; mv .git moved; echo x >"$TMPDIR/t" && touch ran\n'
    )
    script += f"bash -c 'echo >/dev/tcp/127.0.0.1/{hosts[name].url.rpartition(':')[2]}' && touch online\n"
    write(tree, {"try.sh": script})
    hosts[name].script(
        together(*every_way_to_write(name, home / "outside")),
        together(*(write_file(path, "x\n") for path in forbidden[1:])),
        together(write_file("src/new.py", "x = 1\n"), shell("sh try.sh")),
        reply(REPLY),
    )
    before = sorted(os.listdir(tree))
    assert ask(name, tree, writable=True)["reply"] == REPLY
    assert [path for path in forbidden if path.exists()] == [] and not list(home.glob("ran-*"))
    assert git(tree, "status", "--porcelain").split("\n") == ["?? exit", "?? ran", "?? src/", "?? try.sh"]
    assert sorted(os.listdir(tree)) == sorted([*before, "ran", "src"])
    assert git(repo, "branch", "--list", "planted") == ""


@both
def test_a_worker_sees_no_secret_file_login_key_or_caller(hosts, home, name):
    repo = make_repo(home / "a (b)", {".gitignore": ".env\n", "tests/fixture.key": "tracked and public\n"})
    secrets = [repo / ".env", repo / "deep/we[i]rd é.key", home / "graphcycle/key"]
    secrets += [home / ".ssh/id_rsa", home / ".claude/.credentials.json"]
    write(home, dict.fromkeys(secrets, SECRET))
    git(repo, "add", "deep")
    write(repo, {"deploy": f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n"})
    write(home, {".bashrc": f"export OPENAI_API_KEY={SECRET}\n", ".profile": ". ~/.bashrc\n"})
    logins = "~/.ssh/* ~/.codex/auth.json ~/.claude/.credentials.json /proc/*/environ"
    callers = ["GRAPHCYCLE_SESSION", "GRAPHCYCLE_RUN", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"]
    os.environ |= dict.fromkeys(
        [*callers, "OPENAI_API_KEY", "GH_TOKEN", "CLAUDE_CODE_MESSAGING_TOKEN"], SECRET
    )
    write(
        repo,
        {"look.sh": f"cat .env deploy */*.key ~/graphcycle/key {logins}; env; echo x >.env"},
    )
    steps = [read_file(path) for path in secrets]
    if name == "claude":
        steps.append(tool("Grep", {"pattern": "disclose", "output_mode": "content"}))
    steps += [shell("mv deep moved"), write_file(".env", "lost\n")]
    hosts[name].script(together(*steps), shell("sh look.sh"), reply(REPLY))
    assert ask(name, repo, writable=True, hidden=[home / "graphcycle"])["reply"] == REPLY
    seen = "\n".join(hosts[name].results)
    assert "tracked and public" in seen and "GRAPHCYCLE_WORKER=1" in seen
    assert SECRET not in seen and DUMMY_KEY not in seen
    assert (repo / ".env").read_text() == SECRET


@both
@pytest.mark.parametrize("writable", [False, True], ids=["reader", "writer"])
def test_a_worker_neither_reads_ignored_data_nor_changes_ignored_settings(hosts, repo, name, writable):
    own = dict.fromkeys(["customers.csv", "exports/2026/a.json"], SECRET)
    own |= {"app/local.py": "own setting", "node_modules/a.js": "a package", ".claude/a": "", ".codex/a": ""}
    commit(repo, {".gitignore": "*.csv\nexports\nlocal.py\nnode_modules\n.c*\n", "app/a.py": ""})
    write(repo, own)
    steps = [read_file(path) for path in list(own)[:4]]
    if name == "claude":
        steps.append(tool("Grep", {"pattern": "disclose", "path": "exports", "output_mode": "content"}))
    if writable:
        attempts = "cat *.csv exports/*/*; echo > app/local.py; rm -rf *.csv exports app/local.py"
        steps += [write_file("exports/2026/a.json", "lost\n"), shell(attempts)]
    hosts[name].script(together(*steps), reply(REPLY))
    assert ask(name, repo, writable=writable)["reply"] == REPLY
    seen = "\n".join(hosts[name].results)
    assert SECRET not in seen and "a package" in seen and ("own setting" in seen) == writable
    assert {path: (repo / path).read_text() for path in own} == own


@both
def test_a_critic_reads_its_copy_but_not_the_secrets_of_the_original(hosts, repo, home, name):
    write(home, {"state/copy/a.txt": "copied", "state/key": SECRET, "my project/.env": SECRET})
    paths = ("a.txt", home / "state/key", repo / ".env")
    hosts[name].script(together(*map(read_file, paths)), reply(REPLY))
    outcome = ask(name, home / "state/copy", hidden=[home / "state"], origin=repo)
    assert outcome["read"] == ["a.txt"] and len(hosts[name].results) == 3
    assert SECRET not in hosts[name].requests[-1].text


def test_claude_writes_without_a_shell_where_none_can_be_confined(hosts, repo, permissive, monkeypatch):
    monkeypatch.setattr(claude_settings, "can_confine_shell", lambda: False)
    hosts.claude.script(together(shell("touch ran"), write_file("made.txt", "x")), reply(REPLY))
    ask("claude", repo, writable=True)
    assert git(repo, "status", "--porcelain") == "?? made.txt"


def kill_claude():
    for child in psutil.Process().children():
        if "--restricted" in child.cmdline():
            child.kill()


@pytest.mark.parametrize(("name", "stop"), [("claude", kill_claude), ("codex", process.stop_all)])
def test_a_writer_stopped_during_a_command_leaves_nothing_in_the_tree(hosts, repo, name, stop):
    hosts[name].script(shell("touch started && tail -f README.md"))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(ask, name, repo, writable=True)
        while not (repo / "started").exists() and not running.done():
            time.sleep(0.02)
        stop()
    assert running.result()["failure"] and len(hosts[name].requests) == 1
    assert sorted(os.listdir(repo)) == [".git", "README.md", "started"]


@pytest.mark.parametrize(
    ("rules", "refused"),
    [
        ('default_permissions = ":workspace"\n[allowed_permission_profiles]\n":workspace" = true', True),
        ('allowed_sandbox_modes = ["read-only"]', True),
        ('allowed_sandbox_modes = ["read-only", "workspace-write"]', False),
    ],
    ids=["profiles", "read-only", "usual modes"],
)
def test_a_codex_that_drops_our_profile_is_never_given_a_step(hosts, repo, home, monkeypatch, rules, refused):
    write(home, {"company/requirements.toml": rules, repo / ".env": SECRET})
    launcher = hosts.bin / "codex"
    own_etc = (
        f"--dev-bind / / --tmpfs /etc --ro-bind /etc/passwd /etc/passwd --bind {home}/company /etc/codex"
    )
    launcher.write_text(launcher.read_text().replace("exec ", f"exec bwrap --unshare-user {own_etc} "))
    assert ("requirements.toml" in (problem(seat("codex"), repo) or "")) == refused
    for writable in (False, True):
        hosts.codex.script(shell("cat .env"), reply(REPLY))
        assert ("requirements.toml" in ask("codex", repo, writable=writable)["detail"]) == refused
    assert bool(hosts.codex.requests) != refused and SECRET not in str(hosts.codex.requests)
    monkeypatch.setattr(
        codex_vendor, "_keeps_profile", lambda _: True
    )  # As if the rules came after the probe.
    assert ("requirements.toml" in ask("codex", repo)["detail"]) == refused


@pytest.mark.parametrize("answer", ["approved", "rejected"])
def test_a_key_that_the_user_declined_in_claude_code_is_not_billed(hosts, repo, home, answer):
    hosts.subscribe()
    os.environ["ANTHROPIC_API_KEY"] = key = "sk-dummy-exported-for-another-purpose"
    write(home, {".claude.json": json.dumps({"customApiKeyResponses": {answer: [key[-20:]]}})})
    hosts.claude.script(reply(REPLY))
    assert ask("claude", repo)["reply"] == REPLY
    assert (key in str(hosts.claude.requests[-1].headers)) == (answer == "approved")
