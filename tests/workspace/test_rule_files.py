"""Finding a project's rule files."""

import re

import pytest

from graphcycle.workspace import rule_files
from graphcycle.workspace.git import Repo, tree_of
from tests.support.repos import commit, write
from tests.support.script import read_file, say

EDITED = "pkg/deep/a.py"
TOP = """RULE_top @docs/plain.md and `@docs/span.md`, a@docs/mail.md (@docs/bracket.md) and @docs/stop.md.
@docs/my\\ file.md @docs/part.md#top **@docs/bold.md** @package.json @hop1.md

```
@docs/fenced.md
```

<!-- RULE_comment @docs/commented.md -->
"""
IMPORTS = ("plain", "span", "mail", "bracket", "stop", "my file", "part", "bold", "fenced", "commented", "up")
FRONT_MATTERS = {
    "anywhere": 'paths: "*.py"',
    "unquoted": "paths: **/*.py",
    "commas": "paths: lib/**, pkg/**",
    "folder": "paths:\n  - pkg",
    "braces": 'paths:\n  - "lib/**"\n  - "pkg/**/*.{py,ts}"\ndescription: RULE_front',
    "flow": 'paths: ["lib/**", "pkg/**"]',
    "capitals": "paths: PKG/**",
    "elsewhere": 'paths:\n  - "lib/**"',
    "rooted": "paths: deep/*.py",
    "unknown": 'globs: "lib/**"',
}


def loaded(root):
    repo = Repo(root)
    rules = rule_files.at(repo, tree_of(repo, "HEAD"), rule_files.untracked(repo))
    return marks("\n".join(rule.text for rule in rules if rule.covers([EDITED])))


def marks(text):
    return set(re.findall(r"RULE_([a-z\d]+)", text))


def test_claude_code_loads_the_same(hosts, repo):
    files = {
        "CLAUDE.md": TOP,
        "package.json": '{"name": "RULE_manifest"}',
        ".claude/CLAUDE.md": "RULE_dotted @../docs/up.md",
        ".claude/rules/a/b.md": "RULE_always",
        "pkg/CLAUDE.md": "RULE_nested",
        "pkg/.claude/rules/deep.md": "---\npaths: deep/*.py\n---\nRULE_relative",
        "other/CLAUDE.md": "RULE_other",
        EDITED: "A = 1\n",
        ".gitignore": "*.local.md\n",
    }
    files |= {f"docs/{name}.md": f"RULE_{name.split()[0]}" for name in IMPORTS}
    files |= {f"hop{n}.md": f"RULE_hop{n} @hop{n + 1}.md" for n in range(1, 7)}
    files |= {
        f".claude/rules/{name}.md": f"---\n{text}\n---\nRULE_{name}" for name, text in FRONT_MATTERS.items()
    }
    commit(repo, files)
    write(repo, {"CLAUDE.local.md": "RULE_local", "pkg/CLAUDE.local.md": "RULE_nestedlocal"})
    hosts.claude.script(read_file(repo / EDITED), say("Done."))
    hosts.session("claude", "Read it.", repo)
    assert {"hop4", "relative", "nestedlocal"} < loaded(repo) == marks(hosts.claude.requests[-1].text)


def test_an_override_takes_the_place_of_agents_md_as_in_codex(hosts, repo):
    files = {"AGENTS.md": "RULE_top", "pkg/AGENTS.md": "RULE_overridden", "lib/AGENTS.md": "RULE_lib"}
    commit(repo, {**files, "pkg/AGENTS.override.md": "RULE_override", "pkg/deep/AGENTS.md": "RULE_deep"})
    hosts.session("codex", "Hello.", repo / "pkg/deep")
    assert {"top", "override", "deep"} == loaded(repo) == marks(hosts.codex.requests[-1].text)


@pytest.mark.parametrize("tracked", [True, False])
def test_no_secret_and_nothing_outside_the_project_is_loaded(repo, home, tracked):
    key = "-----BEGIN PRIVATE KEY-----\nRULE_key\n"
    commit(repo, {".gitignore": "settings.py\n", ".env": "A=RULE_env\n", "key.md": key})
    write(home, {"outside.md": "RULE_outside", "rules/a.md": "RULE_folder"})
    write(repo, {"settings.py": "RULE_ignored", ".claude/CLAUDE.md": "@../CLAUDE.md"})
    links = {"AGENTS.md": "../outside.md", "a.md": ".env", "b.md": "settings.py", "loop.md": "loop.md"}
    for link, target in {**links, ".claude/rules": home / "rules", "up": ".."}.items():
        (repo / link).symlink_to(target)
    targets = (".env", "key.md", "settings.py", "../outside.md", "~/outside.md", "up/outside.md", *links)
    imports = " ".join(
        f"@{target}" for target in (*targets, home / "outside.md", ".git/config", "x" * 300 + ".md")
    )
    (commit if tracked else write)(repo, {"CLAUDE.md": f"RULE_top {imports}"})
    assert loaded(repo) == {"top"}
    assert marks(str(rule_files.untracked(Repo(repo)))) <= {"top"}


@pytest.mark.parametrize("tracked", [True, False])
def test_links_inside_the_project_a_bom_and_crlf_change_nothing(repo, tracked):
    scoped = "\ufeff---\r\npaths:\r\n  - {}/**\r\n---\r\nRULE_{}\r\n"
    shared = {f"shared/{name}.md": scoped.format(name, name) for name in ("pkg", "lib")}
    commit(repo, {**shared, "docs/the rules é.md": "RULE_linked", ".claude/settings.json": "{}"})
    (repo / "CLAUDE.md").symlink_to("docs/the rules é.md")
    (repo / ".claude/rules").symlink_to("../shared")
    if tracked:
        commit(repo, {})
    assert loaded(repo) == {"linked", "pkg"}
