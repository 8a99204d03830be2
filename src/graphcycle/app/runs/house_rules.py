"""A project's own instructions to agents, as prompts quote them."""

from pathlib import Path

from graphcycle.workspace.git import Repo, read

RULE_FILES = ("AGENTS.md", "CLAUDE.md")
RULES_QUOTED = 32_000


def in_folder(root: Path) -> dict[str, str]:
    rules: dict[str, str] = {}
    for name in RULE_FILES:
        path = (root / name).resolve()
        if path.is_file() and path.is_relative_to(root) and path.suffix.lower() == ".md":
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(RULES_QUOTED).strip()
                if file.read(1):
                    text += f"\n(Read the rest in {name}.)"
            if text not in rules.values():
                rules[name] = text
    return rules


def as_before(repo: Repo, old_tree: str, new_tree: str) -> dict[str, str]:
    """The old text of those that a change alters, since it must not instruct its critic.

    A file that git ignores is in neither tree, and is the user's own.
    """
    rules = {}
    for name in RULE_FILES:
        before = read(repo, old_tree, name)
        if before != read(repo, new_tree, name):
            rules[name] = (before or b"").decode("utf-8-sig", "replace")[:RULES_QUOTED]
    return rules
