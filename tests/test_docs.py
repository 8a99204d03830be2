"""What the manual says is what the product does."""

import json
import re
import runpy
import shlex
import subprocess
import tomllib

import pytest
from msgspec.structs import replace

from graphcycle.app import config, demo
from tests.support.programs import CHECKOUT
from tests.support.repos import commit, git, graphcycle, write

PAGES = sorted((*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")))


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text())


def test_the_generated_pages_have_not_drifted():
    for page, text in runpy.run_path(CHECKOUT / "docs/generate.py")["pages"]():
        assert page.read_text() == text, f"{page.name} has drifted; run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_the_example_configuration_loads_and_shows_the_defaults(repo, home):
    user, project = blocks("configuration.md", "toml")
    write(home, {"graphcycle/config.toml": user})
    write(repo, {".graphcycle.toml": project})
    loaded, defaults = config.load(repo), config.UserConfig()
    assert (loaded.user.runs, loaded.user.board) == (defaults.runs, defaults.board)
    assert replace(loaded.user.limits, passes=None) == defaults.limits
    assert loaded.project.checks.timeout == config.CheckCommands().timeout


def test_the_pre_push_hook_lets_only_a_proven_commit_through(project, home):
    (hook,) = (each for each in blocks("cycle.md", "sh") if each.startswith("#!"))
    write(project, {".git/hooks/pre-push": hook})
    (project / ".git/hooks/pre-push").chmod(0o755)
    git(home, "init", "-q", "--bare", "remote")
    graphcycle(project, "run", "Do it")
    push = ["git", "push", home / "remote", "HEAD"]
    assert subprocess.run(push, cwd=project, capture_output=True).returncode == 0
    commit(project, {"app.py": "unreviewed\n"})
    assert b"Receipt: stale" in subprocess.run(push, cwd=project, capture_output=True).stdout


def test_the_walkthrough_shows_real_output(home):
    (home / "demo").mkdir()
    project, printed = demo.prepare(home / "demo").root, ""
    for block in blocks("first-run.md", "console"):
        command, *lines = block.splitlines()
        printed += graphcycle(project, *shlex.split(command)[2:]).stdout
        for line in lines:
            assert re.search(".*".join(map(re.escape, line.split("…"))), printed), f"{line}\n{printed}"
    assert "FAILURES" in git(project, "show", "main:login.py")
    for line in blocks("../README.md", "text")[0].splitlines():
        assert line.strip(" …") in printed


def test_the_package_and_both_plugins_have_one_version():
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    for host in ("claude", "codex"):
        assert json.loads((CHECKOUT / f".{host}-plugin/plugin.json").read_text())["version"] == version
