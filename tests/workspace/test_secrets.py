import json
import os
import time

import pytest

from graphcycle.agents.confinement import MODEL_KEYS, secret_variables
from graphcycle.errors import Refused
from graphcycle.workspace.checks import run_check
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.private import pin
from graphcycle.workspace.processes import memory, process
from graphcycle.workspace.secrets.masking import masked
from graphcycle.workspace.secrets.secret_files import is_secret
from graphcycle.workspace.secrets.sources import within_reach
from graphcycle.workspace.versions.snapshot import snapshot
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
        assert result["outcome"] == "passed"
        assert printed[:5] == [
            '\ufeffexport API_KEY="[secret]" # ours',
            "DEBUG=true",
            "DB_PASSWORD=postgres",
            "DATABASE_URL=[secret]",
            "MODEL=[secret]",
        ]
        assert printed[6:8] == ["[secret]"] * 2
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


RANDOM = "q7Zt2LmX9vRk4Bw8" + "Hs3Nd6Yc"
SETTINGS = {
    "local_settings.py": 'DATABASES = {{"default": {{"PASSWORD": "{}"}}}}\n',
    "conf/db": "[main]\npassword = {}\n",
    "app.yml": "smtp:\n  pass: {}\n",
    "web.config": "<password>{}</password>",
    "config.php": "$c['db_secret'] = '{}';",
    "tool.json": '{{"a":{{"apiKey":"{}"}}}}',
    "dsn.json": '{{"dsn": "host=db password={} port=5"}}',
    "run.sh": "export SERVICE_TOKEN={}\n",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "latin-1"])
def test_a_password_is_known_whatever_the_name_or_encoding_of_its_ignored_file(repo, encoding):
    commit(repo, {".gitignore": "\n".join(SETTINGS)})
    texts = {name: text.format(f"walrus{n}x") + "# é" for n, (name, text) in enumerate(SETTINGS.items())}
    write(repo, {name: text.encode(encoding) for name, text in texts.items()})
    said = " ".join(f"walrus{n}x" for n in range(len(SETTINGS)))
    assert masked(said, repo).split() == ["[secret]"] * len(SETTINGS)
    assert within_reach(repo) == {repo / name for name in SETTINGS}


def test_the_environments_secrets_are_masked_in_each_spelling_and_its_settings_are_not(repo, monkeypatch):
    secret = {"PGPASSWORD": 'tr0ub"dor&3', "DB_PASS": "correcthorse", "ANYTHING": RANDOM}
    plain = {
        "DEBUG": "true",
        "DB_HOST": "localhost",
        "MAX_TOKENS": "100000",
        "SORT_KEY": "created_at",
        "DB_PASSWORD": "postgres",
        "OLDPWD": "/home/ann2/work",
        "PASSWORD_FILE": "secrets/db1.txt",
        "CI_COMMIT": "3f786850e387550fdab836ed7e6dc881de23001b",
        "SSH_AUTH_SOCK": "/tmp/ssh-1/agent.2",
    }
    for name, value in {**secret, **plain, "DATABASE_URL": "postgres://app:p%40ss99word@db/app"}.items():
        monkeypatch.setenv(name, value)
    spellings = [*secret.values(), json.dumps(secret["PGPASSWORD"])[1:-1], "p@ss99word", "p%40ss99word"]
    assert masked(" ".join(spellings), repo).split() == ["[secret]"] * len(spellings)
    assert set(secret_variables(os.environ)) - set(MODEL_KEYS) == {*secret, "DATABASE_URL", "SSH_AUTH_SOCK"}
    assert masked(said := " ".join(plain.values()), repo) == said


@pytest.mark.parametrize(
    "prefix", ["sk_live_", "ghp_" + "a1B2c3D4e5F6", "sk-ant-api03-", '"token": "', "url: /a?b=1&token="]
)
def test_a_key_is_known_by_its_shape_alone(home, prefix):
    shown = masked(f'a {prefix}{RANDOM}" b', home)
    assert "[secret]" in shown and RANDOM[4:12] not in shown


def test_code_stays_readable_and_none_hides_between_a_keys_markers(repo):
    code = """password = form.password; token = self.oauth2_client_secret
def sign(private_key: Ed25519PrivateKey, key=SHA256WithRSAEncryption, auth=x509.load_pem_x509): ...
login(password="hunter22", url="postgres://postgres:postgres@localhost/app")
"integrity": "sha512-9f8E7d6C5b4A39281706aBcDeF==", cache_key = "user-profile-v2-2024-01"
"""
    code += "# -----BEGIN RSA " + "PRIVATE KEY-----\nos.system(1)\n# -----END RSA " + "PRIVATE KEY-----\n"
    write(repo, {"login.py": code, "de.json": '{"password": "Passwort", "key": "username"}'})
    assert masked(code + "Passwort username", repo) == code + "Passwort username"


def test_a_writers_commit_does_not_make_a_password_public(repo):
    write(repo, {".env": "PASSWORD=hunter22"})
    pin(Repo(repo))
    git(repo, "add", "README.md")
    write(repo, {"a.py": "hunter22"})
    git(repo, "add", "a.py")
    git(repo, "commit", "-qm", "Copy it")
    assert masked("hunter22", repo) == "[secret]"


def test_a_secret_that_a_program_makes_during_a_job_is_known_at_once(repo):
    with memory.for_one_job():
        assert masked("hunter22", repo) == "hunter22"
        process.run(["sh", "-c", "echo PASSWORD=hunter22 > .env"], repo)
        assert masked("hunter22", repo) == "[secret]"
