"""Which of a project's rule files a prompt quotes. They are the base's, so no change instructs its critic."""

import re
from collections.abc import Sequence
from pathlib import Path

from graphcycle.agents.prompts.wording import HouseRules
from graphcycle.rules.run import findings
from graphcycle.rules.run.state import Run
from graphcycle.workspace import rule_files
from graphcycle.workspace.git import Repo, lookup, paths_in, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.rule_files import Rule

EACH_QUOTED, ALL_QUOTED = 32_000, 64_000
ON_THE_OFF_CHANCE = 8_000
"""While nothing says which files will change, rules for parts of the project are quoted up to this length."""


def for_run(repo: Repo, run: Run) -> HouseRules:
    # A plan, or a review of whole files, has no base.
    has_base = run["base"] or run["target"]["commits"]
    tree = run["base_tree"] if has_base else tree_of(repo, lookup(repo, "HEAD"))
    changed = changed_paths(repo, tree, run["tree"]) if run["mode"] != "plan" else []
    own = {name: text for name, text in run["house_rules"].items() if name not in changed}
    rules = rule_files.at(repo, tree, own)
    if not any(rule.reach for rule in rules):
        return _chosen(rules, [])
    cited = [finding["path"] for finding in findings.still_open(run["findings"]) if finding["path"]]
    if run["mode"] == "review" and run["target"]["paths"]:
        return _chosen(rules, _named(run["target"]["paths"], [*paths_in(repo, run["tree"]), *changed]))
    if changed:
        return _chosen(rules, [*changed, *cited])
    scope = [*run["target"]["paths"], *(run["spec"]["scope"] if run["spec"] else ())]
    files = paths_in(repo, tree)
    return _chosen(rules, [*cited, *scope, *_named(scope, files), *_mentioned(run["goal"], files)])


def for_task(repo: Repo, tree: str, description: str) -> HouseRules:
    rules = rule_files.at(repo, tree, rule_files.untracked(repo))
    return _chosen(rules, _mentioned(description, paths_in(repo, tree)))


def _named(scope: Sequence[str], files: list[str]) -> list[str]:
    # It is slow to import, and `status` comes here only in a project with rules for its parts.
    from graphcycle.workspace.integrity.scope import matcher

    return list(filter(matcher(list(scope), Path("/")), files)) if scope else []


def _mentioned(text: str, files: list[str]) -> list[str]:
    """A file that is yet to be made counts too, if its folder is there."""
    paths = {word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w.@-]+/[\w./@-]*", text)}
    tops = {name.partition("/")[0] for name in files}
    known = [path for path in paths if path.partition("/")[0] in tops]
    folders = tuple(f"{path.rstrip('/')}/" for path in known)
    return [*known, *(name for name in files if name.startswith(folders))]


def _chosen(rules: list[Rule], paths: list[str]) -> HouseRules:
    everywhere = [rule for rule in rules if not rule.reach]
    in_parts = [rule for rule in rules if rule.reach]
    if paths or sum(len(rule.text) for rule in in_parts) > ON_THE_OFF_CHANCE:
        in_parts = [rule for rule in in_parts if rule.covers(paths)]
    quoted: list[Rule] = []
    room = ALL_QUOTED
    for rule in (*everywhere, *in_parts):
        if len(rule.text) > EACH_QUOTED:
            rule = rule._replace(text=f"{rule.text[:EACH_QUOTED]}\n(Read the rest in {rule.name}.)")
        is_repeat = any(rule.text == known.text and known.reach in ("", rule.reach) for known in quoted)
        if len(rule.text) <= room and not is_repeat:
            quoted.append(rule)
            room -= len(rule.text)
    names, texts = {rule.name for rule in quoted}, {rule.text for rule in quoted}
    return HouseRules(quoted, [rule for rule in rules if rule.name not in names and rule.text not in texts])
