import json
import os
import pty
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcycle.app.setup import doctor, host_configs, registration
from graphcycle.errors import Refused
from graphcycle.workspace import jsonc
from tests.support.mcp import Client
from tests.support.repos import graphcycle, graphcycle_json, write

SAMPLE = """// Mine, with "quotes" and a } brace
{
\t"theme": "café // no comment",
\t"mcpServers": { /* all of them */
\t\t"other": {"command": "npx", "args": ["a,]",], "env": {"KEY": "s3cret"}}, // keep
\t},
}
"""
SAVED = {
    "comments": SAMPLE,
    "windows": "\ufeff" + SAMPLE.replace("\n", "\r\n"),
    "one line": '{"mcpServers":{"other":{"command":"npx"}}}',
    "no servers": '{\n    "theme": "dark"\n}',
    "empty object": "{}",
    "only a comment": "// nothing yet",
    "empty": "",
}


@pytest.fixture
def file(home):
    write(home, {".cursor/mcp.json": SAMPLE})
    return home / ".cursor/mcp.json"


def register(host="cursor"):
    return registration.apply(registration.plan(host))


def restore():
    registration.apply(registration.plan_restore("cursor"))


def is_within(small, large):
    rest = iter(large)
    return all(letter in rest for letter in small)


@pytest.mark.parametrize(
    ("host", "path", "key"),
    [
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("vscode", "Code/User/mcp.json", "servers"),
        ("gemini", ".gemini/settings.json", "mcpServers"),
    ],
)
def test_the_entry_starts_a_server_that_knows_its_host_and_project(repo, home, host, path, key):
    write(repo, {"graphcycle/__init__.py": "raise SystemExit('the wrong graphcycle')"})
    register(host)
    (file,) = home.rglob(path)
    entry = json.loads(file.read_text())[key]["graph"]
    argv = [entry["command"], *(word.replace("${workspaceFolder}", str(repo)) for word in entry["args"])]
    del os.environ["GRAPHCYCLE_HOME"]
    with Client(
        home if host == "cursor" else repo, "its-client", None, argv=argv, env=entry["env"]
    ) as client:
        assert client.call("team_join")["member"] == f"{host}-1"
    assert (home / "graphcycle/key").exists()


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_it_only_inserts_and_a_restore_gives_the_same_bytes(file, text):
    file.write_bytes(text.encode())
    register()
    after = file.read_bytes().decode()
    assert is_within(text, after)
    assert host_configs.is_ours(jsonc.loads(after)["mcpServers"]["graph"])
    assert after.count("\r\n") in (0, after.count("\n"))
    assert registration.plan("cursor").action == "none"
    restore()
    assert file.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("own", "added"), [(["--project=/x"], []), (["--call-limit", "900"], ["--project", "${workspaceFolder}"])]
)
def test_an_update_keeps_the_users_own_options_and_previews_them(file, own, added):
    file.write_text(json.dumps({"mcpServers": {"graph": {"command": "graphcycle", "args": ["serve", *own]}}}))
    edit = registration.plan("cursor")
    for shown in (edit.snippet, json.loads(edit.after)):
        assert shown["mcpServers"]["graph"]["args"][4:] == [*added, *own]
    registration.apply(edit)
    assert registration.plan("cursor").action == "none"


def test_a_link_and_permissions_stay_and_the_backup_is_private(file, home):
    real = file.rename(home / "dotfile.json")
    file.symlink_to(real)
    real.chmod(0o640)
    backup = register()
    assert file.is_symlink() and "graphcycle" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    assert (backup / "before").read_text() == SAMPLE and not (backup / "before").stat().st_mode & 0o077


def test_a_restore_keeps_later_edits_and_removes_a_file_that_setup_made(file):
    register()
    file.write_text(file.read_text().replace("café", "tea"))
    restore()
    assert file.read_text() == SAMPLE.replace("café", "tea")
    file.unlink()
    register()
    restore()
    assert not file.exists()
    with pytest.raises(Refused, match="no change"):
        restore()


def test_an_old_entry_is_brought_up_to_date_and_keeps_what_the_user_added(file):
    old = '{"mcpServers": {"graph": {"command": "/gone/graphcycle", "args": ["serve"], // why\n"x": 1}}}'
    file.write_text(old)
    register()
    entry = jsonc.loads(file.read_text())["mcpServers"]["graph"]
    assert (entry["command"], entry["x"]) == (sys.executable, 1) and "// why" in file.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ("[]", "not a JSON object"),
        ('{"a": ' + "[" * 100_000, "nested too deeply"),
        ('{"mcpServers": []}', "is not an object"),
        ('{"mcpServers": {}, "mcpServers": {}}', "twice"),
        ('{"mcpServers": {"graph": {"command": "neo4j"}}}', "another server is called"),
        (
            '{"mcpServers": {"graph": {"command": "/x/graphcycle/notes", "args": ["serve"]}}}',
            "another server",
        ),
        (
            '{"mcpServers": {"graph": {"command": "node", "args": ["graphcycle-ui/serve.js"]}}}',
            "another server",
        ),
        ('{"mcpServers": {"gc": {"command": "uvx", "args": ["graphcycle@1.0", "serve"]}}}', "already"),
        ('{"mcpServers": {"gc": {"command": "graphcycle", "args": ["serve"]}}}', "already, as 'gc'"),
        ("{} /* left open", "Extra data"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (lambda file: file.chmod(0o444), "read-only"),
        (lambda file: file.with_name("twin").hardlink_to(file), "hard links"),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_kept_is_refused_with_the_snippet(file, content, cause):
    content(file) if callable(content) else write(file.parent, {file.name: content})
    before = file.read_bytes()
    with pytest.raises(Refused, match=f'(?s){cause}.*merge in.*"graphcycle"'):
        register()
    assert file.read_bytes() == before


def test_an_edit_made_after_the_preview_is_not_overwritten(file):
    edit = registration.plan("cursor")
    file.write_text("{}")
    with pytest.raises(Refused, match="changed since the preview"):
        registration.apply(edit)
    assert file.read_text() == "{}"


def test_the_command_lists_previews_and_asks_before_it_writes(file, home):
    def answering(answer):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        argv = [sys.executable, "-m", "graphcycle", "setup", "Cursor"]
        subprocess.run(argv, stdin=theirs, capture_output=True, check=True, timeout=60)
        os.close(ours), os.close(theirs)

    assert "cursor  not registered: graphcycle setup cursor" in graphcycle(home, "setup").stdout
    unasked = graphcycle(home, "setup", "cursor", status=2)
    assert '"graph"' in unasked.stdout and "s3cret" not in unasked.stdout and "--yes" in unasked.stderr
    assert not graphcycle_json(home, "setup", "cursor", "--preview", "--yes")["changes"][0]["applied"]
    assert "plugin install" in graphcycle(home, "setup", "cursor", "claude", "--yes", status=2).stderr
    answering(b"\n")
    assert file.read_text() == SAMPLE and not (home / "graphcycle").exists()
    answering(b"y\n")
    assert host_configs.registrations("cursor", home) == [{"name": "graph", "file": str(file)}]
    graphcycle(home, "setup", "cursor", "--restore", "--yes")
    assert file.read_text() == SAMPLE


def test_doctor_counts_a_project_s_entry_unless_it_replaces_the_user_s(repo):
    register()
    for name, status in (("graph", "ok"), ("second", "problem")):
        servers = {name: {"command": "graphcycle", "args": ["serve"]}}
        write(repo, {".cursor/mcp.json": json.dumps({"mcpServers": servers})})
        assert [result[0] for result in doctor.CHECKS["registration"](repo)] == [status]


TEXT = st.text('ab"\\/*,]}\né', max_size=5)
VALUES = st.recursive(
    TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=3
)
GAPS = st.lists(st.sampled_from(["", " ", "\r\n", '// "}, \n', "/* ,{ // */"]), min_size=8, max_size=8)


@settings(max_examples=60)
@given(st.dictionaries(TEXT, VALUES, max_size=3), GAPS, st.booleans(), VALUES)
def test_putting_and_dropping_a_member_disturbs_no_other_and_no_comment(servers, gaps, last_comma, value):
    members = [f"{gaps[0]}{json.dumps(k)}{gaps[1]}:{json.dumps(v)}{gaps[2]}" for k, v in servers.items()]
    inside = ",".join(members) + ("," if last_comma and servers else "")
    text = f'{gaps[3]}{{{gaps[4]}"s":{gaps[5]}{{{inside}{gaps[6]}}}}}{gaps[7]}'
    added = jsonc.put(text, ["s", "new"], value)
    assert jsonc.loads(added) == {"s": {"new": value, **servers}} and is_within(text, added)
    assert "".join(jsonc.drop(added, ["s", "new"]).split()) == "".join(text.split())
    for name in servers:
        rest = {key: server for key, server in servers.items() if key != name}
        assert jsonc.loads(jsonc.drop(text, ["s", name])) == {"s": rest}
