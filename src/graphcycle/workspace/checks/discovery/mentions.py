"""Where commands are found: in CI, in contributor docs, among declared tasks, and by convention."""

import re
from collections.abc import Iterator
from posixpath import basename
from typing import Any, NamedTuple

from graphcycle.workspace.checks.discovery.files import Files, join
from graphcycle.workspace.checks.discovery.follow import Follower
from graphcycle.workspace.checks.discovery.knowledge import ECOSYSTEMS, RUNNERS, SEARCH
from graphcycle.workspace.documents import dig, items, table, texts


class Mention(NamedTuple):
    script: str
    folder: str
    why: str


def in_ci(files: Files) -> Iterator[Mention]:
    for path, _ in files.matching("", SEARCH["ci_files"]):
        data = files.data(path)
        triggers = data.get("on", "push")
        events = set(table(triggers) or texts(triggers))
        if dig(triggers, "push.tags") and not dig(triggers, "push.branches"):
            events.discard("push")
        if events & set(SEARCH["ci_events"]) and not is_aside(basename(path)):
            scripts = list(_scripts(data, ""))
            if basename(path) == "Jenkinsfile":
                scripts = [
                    (text, "") for _, text in re.findall(r"""\bsh[ (]+(['"])(.+?)\1""", files.text(path))
                ]
            yield from (Mention(script, folder, f"CI runs it ({path})") for script, folder in scripts)


def _scripts(node: Any, folder: str) -> Iterator[tuple[str, str]]:
    for entry in items(node):
        if isinstance(entry, list):
            yield from _scripts(entry, folder)
        entry = table(entry)
        described = [f"{key}={value}" for key, value in entry.items() if isinstance(value, str)]
        if any(re.match(SEARCH["ci_skip"], line) for line in described):
            continue
        named = entry.get("working-directory") or dig(entry, "defaults.run.working-directory")
        named = named or dig(entry, "with.working-directory") or entry.get("workingDirectory")
        here = join("", named) if isinstance(named, str) else folder
        if action := SEARCH["ci_actions"].get(str(entry.get("uses")).split("@")[0].lower()):
            given = {"args": action[1], "command": "", **table(entry.get("with"))}
            yield " ".join(action[0].format_map(given).split()), here
        for key, value in entry.items():
            if key in SEARCH["ci_keys"] and texts(value):
                yield "\n".join(texts(value)), here
            elif key not in SEARCH["ci_other_keys"] and not is_aside(key):
                yield from _scripts(value, here)


def in_docs(files: Files) -> Iterator[Mention]:
    for path, text in files.matching("", SEARCH["docs"]):
        blocks = re.findall(r"^ *```.*\n((?s:.*?))(?:^ *```|\Z)|^(?: {4}|\t)(.+)|`([^`\n]+)`", text, re.M)
        for block in map("".join, blocks):
            lines = [re.sub(r"^\s*[$%>] ", "", line).strip() for line in block.split("\n")]
            if not any(line.startswith("cd ") for line in lines[1:]) and not block.startswith("cd "):
                yield from (Mention(line, "", f"{path} names it") for line in lines if _is_plain_call(line))


def _is_plain_call(line: str) -> bool:
    """Docs are full of examples and of tools' names, so only whole, plain calls are taken from them."""
    return bool(re.fullmatch(SEARCH["documented_call"], line.split(" #")[0].strip()))


def declared(follower: Follower, folder: str) -> Iterator[Mention]:
    for runner in {runner["name"]: runner for runner in RUNNERS.values() if "offer" in runner}.values():
        for name, recipe in sorted(follower.runners.recipes(runner, folder).items()):
            if re.fullmatch(SEARCH["task_names"], name):
                call = runner["offer"] or follower.runners.caller(runner, folder)
                yield Mention(f"{call} {name}", folder, f"{recipe.defined[0][0]} declares it")
    for path, _ in follower.files.matching(folder, SEARCH["scripts"]):
        name = path.removeprefix(f"{folder}/")
        script = follower.files.text(path)
        if script and re.fullmatch(SEARCH["task_names"], basename(name).removesuffix(".sh")):
            shell = re.match(r"#!.*\b(bash|sh)\b|(?!#!)", script)
            plain = name.endswith(".sh") and not re.match(r"#!.* -", script)
            call = f"{shell[1] or 'sh'} {name}" if shell and plain else f"./{name}"
            yield Mention(call, folder, f"{path} is the project's script")


def ecosystems(files: Files, folder: str) -> list[str]:
    return [name for name, ecosystem in ECOSYSTEMS.items() if files.matching(folder, ecosystem["markers"])]


def conventional(files: Files, folder: str) -> Iterator[Mention]:
    for name in ecosystems(files, folder):
        for convention in ECOSYSTEMS[name]["conventions"]:
            if evidence := files.matching(folder, convention["when"]):
                forms = [run for when, run in convention.get("forms", []) if files.matching(folder, [when])]
                why = f"the usual command, given {evidence[0][0]}"
                yield Mention([*forms, convention["run"]][0], folder, why)


def is_aside(name: str) -> bool:
    """Whether a workflow, job or task is named for something other than the everyday checks."""
    return bool(re.search(SEARCH["aside"], name.lower()))
