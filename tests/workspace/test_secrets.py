import time

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.checks import run_check
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.snapshot import snapshot
from graphcycle.workspace.secrets.secret_files import is_secret, within_reach
from tests.support.repos import commit, git, make_repo, write

KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nAAAA\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
SECRET = {
    **dict.fromkeys([".env", ".ENV", ".env.local", "prod.env", "id_ed25519", "tls.key", ".netrc"], ""),
    "deploy": KEY,
    "saved.txt": "\ufeff\r\n" + KEY.replace("\n", "\r\n"),
    "bundle.pem": CERTIFICATE + KEY,
    "account.json": '{\n "type": "service_account",\n "private_key": "' + KEY,
    ".npmrc": "//registry.invalid/:_authToken=abc\n",
}
SHARED = {
    **dict.fromkeys([".env.example", ".env.local.sample", "id_rsa.pub", "secrets.py", ".env.d.ts"], ""),
    "ca.pem": CERTIFICATE,
    "hidden.py": f'"""\n{KEY}"""\nimport os\n',
    ".npmrc": "//registry.invalid/:_authToken=${TOKEN}\n",
}


@pytest.mark.parametrize(("files", "expected"), [(SECRET, True), (SHARED, False)])
def test_secrets_are_told_by_name_or_by_their_start(home, files, expected):
    for name, content in files.items():
        (home / name).write_text(content)
        assert is_secret(home / name) is expected, name


TOKEN = "sk-live-" + "9f8e7d6c5b4a39281706"
ENV = (
    f'\ufeffexport API_KEY="{TOKEN}" # ours\r\nDEBUG=true\r\nDB_PASSWORD=postgres\r\n'
    "DATABASE_URL=postgres://app:hunter22@localhost/app\r\nMODEL=small-model-2025-01-01\r\n"
)


def test_a_check_can_use_the_secret_files_but_its_output_does_not_show_them(repo, home):
    body = ["MHcCAQEEI" + "Ab3" * 9, "AwEHoUQDQ" + "Cd4" * 9]
    key = "\n".join(["-----BEGIN EC " + "PRIVATE KEY-----", *body, "-----END EC " + "PRIVATE KEY-----"])
    write(repo, {".env": ENV, "config/tls": key})
    git(repo, "add", "config")
    git(repo, "worktree", "add", "-q", home / "side")
    said = f"assert '{TOKEN[:12]}...{TOKEN[-9:]}'; hunter22 is not true on postgres at localhost; {body[1]}!"
    for root in (repo, home / "side"):
        command = f'cat "{repo}/.env" "{repo}/config/tls" && echo && echo "{said}"'
        result = run_check(command, root, timeout=120, confined=False, hidden=[])
        *printed, last = result["output"].splitlines()
        assert (result["outcome"], printed) == ("passed", ["[secret]"] * 9)
        assert (
            last == "assert '[secret]...[secret]'; [secret] is not true on postgres at localhost; [secret]!"
        )


def test_an_ordinary_env_file_garbles_no_output_and_refuses_no_edit(repo):
    placeholder = "super-secret-jwt-token-with-at-least-32-characters-long"
    settings = ("DB_PASSWORD=myshop", "SETTINGS=myshop.settings", "APP_URL=http://localhost:3000")
    more = (f"JWT_SECRET={placeholder}", "SECRET_NAME=prod-db-login-2024", f"API_KEY_DEV=development-{TOKEN}")
    commit(repo, {"manage.py": "import myshop.settings\n"})
    write(repo, {".env": "\n".join((*settings, *more)), "ci.yml": f"{placeholder} prod-db-login-2024"})
    snapshot(Repo(repo))
    said = "myshop/views.py: no myshop.settings in development at http://localhost:3000, 32 characters"
    result = run_check(f"echo '{said} {TOKEN[-9:]}'", repo, timeout=120, confined=False, hidden=[])
    assert result["output"] == f"{said} [secret]"


def test_secrets_are_found_in_ignored_folders_and_submodules_but_not_among_a_tools_files(repo, monkeypatch):
    make_repo(repo / "inner", {"tracked.key": ""})
    commit(repo, {".gitignore": "data\n.venv\n"})
    own = ["data/a/b/.env", "data/a/deploy", ".venv/.env", "inner/.env"]
    write(repo, dict.fromkeys([*own, ".venv/pyvenv.cfg", ".venv/lib/test/ssl_key.pem"], KEY))
    (repo / ".venv/pyvenv.cfg").write_text("")
    monkeypatch.setattr(time, "time", lambda: 2.0**40)  # Every folder is old enough to be remembered.
    assert within_reach(repo) == {repo / name for name in own}
    new = repo / "data/a/b/new.key"
    listed = new.parent.stat().st_ctime
    while new.parent.stat().st_ctime == listed:
        new.unlink(missing_ok=True)
        new.touch()
    assert new in within_reach(repo)


@pytest.mark.parametrize(("path", "staged"), [(".env.example", False), ("README.md", False), ("a.py", True)])
def test_a_copy_of_a_key_reaches_no_tree_until_the_user_commits_it(repo, path, staged):
    commit(repo, {".gitignore": ".env\n"})
    write(repo, {".env": ENV, "settings.py": "small-model-2025-01-01 postgres true"})
    snapshot(Repo(repo))
    write(repo, {path: f"KEY = {TOKEN}\n"})
    if staged:
        git(repo, "add", path)
    with pytest.raises(Refused, match=f"{path} holds a key from the secret file .*env") as refusal:
        snapshot(Repo(repo))
    assert TOKEN not in str(refusal.value)
    commit(repo, {})
    write(repo, {"again.txt": TOKEN})
    assert "again.txt" in git(repo, "ls-tree", snapshot(Repo(repo)).tree)


@pytest.mark.parametrize("source", ["ignored/deep/.env", "staged/.env", "inner/.env"])
def test_a_key_is_known_wherever_its_file_lies(repo, source):
    make_repo(repo / "inner", {"a.txt": ""})
    commit(repo, {".gitignore": "ignored\n"})
    write(repo, {source: ENV, "staged/a.txt": "", "copy.txt": TOKEN})
    git(repo, "add", "staged")
    with pytest.raises(Refused, match=f"copy.txt holds a key from the secret file .*{source}"):
        snapshot(Repo(repo))


def test_a_whole_copy_is_refused_even_with_a_weak_password_but_an_example_is_not(repo):
    write(repo, dict.fromkeys([".env", ".env.example"], "PASSWORD=hunter22\n"))
    assert snapshot(Repo(repo)).secrets == [".env"]
    write(repo, {"notes.txt": "PASSWORD=hunter22\n"})
    with pytest.raises(Refused, match=r"notes\.txt holds a key"):
        snapshot(Repo(repo))
