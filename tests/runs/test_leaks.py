"""No secret reaches a prompt, a critic's copy, the journal or the console."""

import pytest

from tests.support.repos import commit, git, graphcycle, graphcycle_json, write


def key(number):
    return f"q7Zt{number}LmX9vRk4Bw8Hs3Nd6Yc"


def assert_absent(markers, *texts):
    assert [marker for marker in markers for text in texts if marker in text] == []


@pytest.mark.in_process
def test_a_review_masks_keys_by_content_and_leaves_a_skipped_edit_out(project, cast, home):
    commit(project, {".env.development": "API_KEY=\n", "db.ini": "password=\n"})
    git(project, "update-index", "--skip-worktree", "db.ini")
    files = {
        "terraform.tfvars": 'region = "eu-west-1"\ndb_password = "correct-horse-9"\n',
        "token.json": f'{{"token": "{key(1)}"}}'.encode("utf-16"),
        ".mcp.json": f'{{"args": ["--with", "sk_live_{key(2)}"]}}',
        ".env.development": f"API_KEY={key(3)}\nDEBUG=true\n",
        "db.ini": "password=walrus42\n",
        "app.py": "VALUE = 1\n",
    }
    write(project, files)
    cast.will("critique", shell=f"cat {' '.join(files)} | tr -d '\\0\\377\\376' > '{home}/read'")
    assert graphcycle_json(project, "review")["left_out"] == ["db.ini"]
    prompt, read = cast.calls("critique")[0]["prompt"], (home / "read").read_text()
    journal = graphcycle(project, "journal", "export").stdout
    assert_absent(["correct-horse-9", "walrus42", key(1), key(2), key(3)], prompt, read, journal)
    assert all(kept in text for kept in ("eu-west-1", "DEBUG=true", "VALUE = 1") for text in (prompt, read))


@pytest.mark.in_process
def test_mail_is_masked(project, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "walrus42")
    graphcycle(project, "team", "send", f"Use walrus42 and sk_live_{key(1)} on localhost")
    assert "Use [secret] and [secret] on localhost" in graphcycle(project, "journal", "export").stdout
