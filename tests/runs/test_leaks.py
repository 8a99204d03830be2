"""No secret reaches a prompt, a critic's copy, the journal or the console."""

import pytest

from graphcycle.app.project import open_project
from tests.console.driving import as_human, served
from tests.support.cast import changes, finding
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
def test_mail_and_tasks_are_masked(project, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "walrus42")
    graphcycle(project, "team", "send", f"Use walrus42 and sk_live_{key(1)} on localhost")
    graphcycle(project, "task", "add", "Stop using walrus42")
    assert "Stop using [secret]" in graphcycle(project, "journal", "export").stdout
    assert "Use [secret] and [secret] on localhost" in graphcycle(project, "journal", "export").stdout


def test_no_kind_of_secret_outlives_a_failing_run(project, cast, home, monkeypatch):
    exported = {
        "PGPASSWORD": "walrus41",
        "STRIPE_SECRET_KEY": key(1),
        "DATABASE_URL": "mysql://a:walrus42@db/x",
    }
    for name, value in exported.items():
        monkeypatch.setenv(name, value)
    files = {
        "local_settings.py": f'SECRET_KEY = "{key(2)}"\n',
        "wide.cfg": "password = walrus43\n".encode("utf-16"),
        ".env": f"API_TOKEN={key(3)}\n",
    }
    shaped = "ghp_" + key(4) + "a1B2c3D4e5F6"
    markers = [*(f"walrus4{n}" for n in range(1, 5)), *map(key, range(1, 4)), shaped]
    printed = f"echo $PGPASSWORD $STRIPE_SECRET_KEY $DATABASE_URL; cat {' '.join(files)} db.ini out.txt"
    test = f"grep -q 'VALUE = 0' app.py || {{ {printed}; echo still readable; exit 1; }}\n"
    ignored = "\n".join([*files, "out.txt"])
    commit(project, {".gitignore": ignored, "db.ini": "password=\n", "checks/test.sh": test})
    git(project, "update-index", "--skip-worktree", "db.ini")
    write(project, {**files, "db.ini": "password=walrus44\n", "out.txt": shaped})
    said = " ".join(markers)
    cast.configure("[limits]\npasses = 1")
    cast.will("write", stdout=f"Not JSON: {said}")
    cast.will("write", reply={"summary": said})
    cast.will("critique", reply={**changes(finding(said)), "summary": said})

    done = graphcycle(project, "run", f"Raise the value, with {said}", status=3)
    prompts = [call["prompt"] for call in cast.calls()]
    journal = graphcycle(project, "journal", "export").stdout
    with served(open_project(project)) as console:
        paths = ["/", *(f"/runs/R1?tab={tab}" for tab in ("overview", "checks", "changes"))]
        pages = "".join(as_human(console, path).text for path in paths)
    assert all("still readable" in text and "[secret]" in text for text in ("".join(prompts), journal, pages))
    assert_absent(
        markers, *prompts, journal, pages, done.stdout, done.stderr, git(project, "log", "--all", "-p")
    )
    assert "walrus" not in git(project, "branch")
