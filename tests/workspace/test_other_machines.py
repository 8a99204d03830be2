"""Machines that no test here has. What their systems are documented to do is injected."""

import errno
import fcntl
import os
import stat
import sys

import psutil
import pytest
from click.testing import CliRunner

from graphcycle.agents import probe, programs
from graphcycle.app.project import open_project
from graphcycle.cli.main import main
from graphcycle.errors import Refused
from graphcycle.rules.events import Topic
from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox import bubblewrap, loopback
from graphcycle.workspace.sandbox.policy import for_check
from graphcycle.workspace.sandbox.seatbelt import Seatbelt
from tests.support.repos import write


def test_seatbelt_is_told_to_close_the_outside_docker_the_ssh_agent_browsers_and_the_console(repo, home):
    hidden = [".docker/run", "agent", "Library/Application Support/Google", "Library/Cookies"]
    write(home, {f"{folder}/file": "" for folder in hidden})
    os.environ["SSH_AUTH_SOCK"] = str(home / "agent")
    seatbelt, policy = Seatbelt("sandbox-exec"), for_check(repo, [])
    with loopback.kept_from_checks(7423):
        profile = seatbelt.command(policy, internet=False)[-1]
    assert profile.count("(") == profile.count(")")
    for place in (f'(subpath "{home / folder}")' for folder in hidden):
        assert f"(deny file-read* file-write* {place})" in profile
        assert f"(deny network-outbound (remote unix-socket {place}))" in profile
    rules = ['deny network-outbound (remote ip "*:*")', '(remote ip "localhost:*")', '"localhost:7423"']
    assert sorted(rules, key=profile.index) == rules, "the last rule that matches decides"
    assert "remote ip" not in seatbelt.command(policy, internet=True)[-1]


def test_seatbelt_is_told_to_keep_a_fetch_from_loopback_but_for_a_mirror(repo):
    seatbelt = Seatbelt("sandbox-exec")
    profile = seatbelt.without_services(seatbelt.command(for_check(repo, []), internet=True), [4873])[-1]
    assert profile.splitlines()[-2:] == [
        '(deny network-outbound (remote ip "localhost:*"))',
        '(allow network-outbound (remote ip "localhost:4873"))',
    ]


def test_seatbelt_leaves_chromium_the_services_that_it_starts_with(repo):
    """It registers a Mach service and opens IOKit, which a profile that denies by default refuses."""
    profile = Seatbelt("sandbox-exec").command(for_check(repo, []), internet=False)[-1]
    assert "(allow default)" in profile
    assert [word for word in ("deny default", "mach-register", "iokit", "ipc-posix") if word in profile] == []


@pytest.mark.parametrize("question", ["environ", "cmdline"])
def test_psutils_system_error_on_macos_loses_no_reply_and_spares_no_child(repo, monkeypatch, question):
    def broken(_):
        raise SystemError("returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, question, broken)
    child = int(process.run(["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!"], repo).stdout)
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie"


def add_note(repo):
    with open_project(repo).journal.write() as transaction:
        transaction.append(Topic("note", lambda *_: {}, lambda _: []), "N1", ("made", {}))


def test_the_journal_is_written_on_nfs(repo, monkeypatch):
    """NFS locks a file at the server, which needs it open for writing. A folder's lock stays local."""

    def on_nfs(descriptor, operation, flock=fcntl.flock):
        is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if (
            is_file
            and operation & fcntl.LOCK_EX
            and not fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
        ):
            raise OSError(errno.EBADF, "Bad file descriptor")
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", on_nfs)
    add_note(repo)
    assert open_project(repo).journal.head() == 1


def test_a_drive_with_no_locks_is_refused_with_the_cure(repo, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(Refused, match="GRAPHCYCLE_HOME"):
        add_note(repo)


@pytest.mark.parametrize(
    ("settings", "complaint", "cure"),
    [
        ({"kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "uid map: denied", "apparmor_parser"),
        ({"kernel/unprivileged_userns_clone": "0\n"}, "No permissions", "unprivileged_userns_clone=1"),
        ({"user/max_user_namespaces": "0\n"}, "", "user.max_user_namespaces="),
        ({"user/max_user_namespaces": "9\n"}, "No permissions", "seccomp=unconfined"),
        ({"kernel/apparmor_restrict_unprivileged_userns": "0\n"}, "", "Install the `bubblewrap` package"),
    ],
)
def test_each_way_to_lack_a_sandbox_has_its_own_cure(home, monkeypatch, settings, complaint, cure):
    write(home, settings)
    monkeypatch.setattr(bubblewrap, "SETTINGS", home)
    assert cure in bubblewrap.cure(complaint)


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("claude", "Library/Application Support/Claude/claude-code/2.1.9/claude.app/Contents/MacOS"),
        ("claude", ".vscode/extensions/anthropic.claude-code-2.1.9-darwin-arm64/resources/native-binary"),
        ("codex", ".cursor/extensions/openai.chatgpt-0.5.0/bin/macos-aarch64"),
    ],
)
def test_an_agent_that_only_an_app_or_an_extension_brings_is_found(home, name, folder):
    assert not probe.installed(name)
    write(home, {f"{folder}/{name}": "#!/bin/sh\necho 2.1.9\n"})
    (home / folder / name).chmod(0o755)
    assert probe.installed(name) and programs.version(name) == "2.1.9"


@pytest.mark.parametrize("args", [["run", "Do it"], ["--help"]])
def test_native_windows_is_pointed_to_wsl(monkeypatch, args):
    monkeypatch.setattr(sys, "platform", "win32")
    done = CliRunner().invoke(main, args)
    assert done.exit_code == 2 and "WSL" in done.stderr
