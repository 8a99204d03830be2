"""Reading the tasks that a task runner's file defines. The task named "" is the default one."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Callable
from posixpath import dirname
from typing import Any, NamedTuple

from graphcycle.workspace.checks.discovery.files import Files, dig, items, join, table, texts
from graphcycle.workspace.checks.discovery.shell import UNKNOWN

MAX_JUST_ITEMS = 5000

Runner = dict[str, Any]


class Task(NamedTuple):
    lines: list[str]  # each runs in a shell of its own, and the first failure ends the task
    needs: list[str]
    defined: list[tuple[str, str]]  # (path, text) of everything that defines it
    folder: str = ""


def _fill(text: str, variables: dict[str, str], used: dict[str, str]) -> str:
    """Fills in `{{name}}` and `{{.NAME}}`. Any other expression stays visible, but unknown."""

    def value(found: re.Match[str]) -> str:
        names = re.findall(r"[\w-]+", found[1])
        used.update({name: variables[name] for name in names if name in variables and "VERSION" not in name})
        values = " ".join(variables.get(name, name) for name in names)[:1000]
        return values if len(names) == 1 and names[0] in variables else f"{UNKNOWN} {values}"

    for _ in range(3):
        text = re.sub(r"\{\{([^{}]*)\}\}", value, text, count=50)
    return text


def listed(files: Files, path: str, runner: Runner, nested: bool = False) -> dict[str, Task]:
    """Tasks kept in a JSON, TOML, YAML or INI table."""
    data, tasks = files.data(path), dict[str, Task]()
    entries = {name: entry for key in runner["tables"] for name, entry in table(dig(data, key)).items()}
    entries = entries or {name.split(":")[-1]: data[name] for name in data if name.startswith("testenv")}
    entries |= {name: entry for name, key in runner.get("base", []) if (entry := dig(data, key))}
    shared = [(path, files.select(path, selector)) for selector in runner.get("shared", [])]
    for name, entry in entries.items():
        options, used = table(entry), dict[str, str]()
        given = {"CLI_ARGS": "", **table(data.get("vars")), **table(options.get("vars"))}
        variables = {key: f"$({v['sh']})" if "sh" in table(v) else str(v) for key, v in given.items()}
        steps = [s for key in runner["run"] for s in items(options.get(key))] if options else items(entry)
        needs = [s for key in runner.get("needs", []) for s in items(options.get(key))]
        needs += [step for step in steps if "task" in table(step) or "ref" in table(step)]
        names = [str(table(need).get("task") or table(need).get("ref") or need) for need in needs]
        lines = [_fill(line, variables, used) for step in steps for line in _lines(step, runner)]
        lines += [f"{UNKNOWN} {value}" for need in needs for value in table(table(need).get("vars")).values()]
        if str(options.get("ignore_error")) == "true":
            lines = [f"{line} || true" for line in lines]
        if str(options.get("watch")) == "true":
            lines.append("watch")
        kept = {key: value for key, value in options.items() if key not in runner.get("incidental", [])}
        defined = [(path, json.dumps([kept if options else entry, used], default=str)), *shared]
        folder = "".join(texts(options.get("dir") or options.get("cwd") or options.get("changedir")))
        for alias in (name, *texts(options.get("aliases") or options.get("alias"))):
            tasks[alias] = Task(lines, names, defined, folder)
    for space, entry in {} if nested else table(data.get("includes")).items():
        other = join(dirname(path), "".join(texts(table(entry).get("taskfile", entry))))
        other = other if other.endswith("ml") else join(other, "Taskfile.yml")
        for name, task in listed(files, other, runner, nested=True).items():
            needs = [need[1:] if need[:1] == ":" else f"{space}:{need}" for need in task.needs]
            folder = join("".join(texts(table(entry).get("dir"))), task.folder)
            tasks[f"{space}:{name}"] = task._replace(needs=needs, folder=folder)
    default = tasks.get("default") or tasks.get("testenv")
    return tasks | dict.fromkeys(runner.get("defaults", [""]), default) if default else tasks


def _lines(step: Any, runner: Runner) -> list[str]:
    if isinstance(step, list):
        step = shlex.join(texts(step))
    elif isinstance(step, dict):
        ignored = " || true" if step.get("ignore_error") == "true" else ""
        step = "".join(texts(step.get("cmd") or step.get("shell") or step.get("defer")) or [":"]) + ignored
    step = str(step)
    for pattern, replacement in runner.get("replace", []):
        step = re.sub(pattern, replacement, step, flags=re.M)
    return [step]


def _blocks(text: str) -> list[str]:
    """Each line that starts in the first column, with the indented lines below it."""
    return re.split(r"\n(?=[^\s#])", text)


def justfile(files: Files, path: str, runner: Runner) -> dict[str, Task]:
    imported = re.findall(r"^import\?? +['\"](.+)['\"]", files.text(path), re.M)
    paths = dict.fromkeys([path, *(join(dirname(path), name) for name in imported[:20])])
    blocks = [(p, re.sub(r"(?m)^#.*", "", block).strip()) for p in paths for block in _blocks(files.text(p))]
    if len(blocks) > MAX_JUST_ITEMS:
        return {}
    shared = [(p, block) for p, block in blocks if re.match(r"(set|export) (?!\w*(?i:version))", block)][:100]
    assigned = [(p, re.match(r"(?:export +)?([\w-]+) *:= *(.*)", block, re.S)) for p, block in blocks]
    places = {found[1]: p for p, found in assigned if found}
    variables = {found[1]: _just_value(found[2]) for _, found in assigned if found}
    tasks, folder = dict[str, Task](), ""
    for place, block in blocks:
        head, _, body = block.replace("\\\n", " ").partition("\n")
        if found := re.match(r"alias +([\w-]+) *:= *([\w-]+)", head):
            tasks[found[1]] = Task([], [found[2]], [(place, block)])
        elif found := re.match(r"\[working-directory\W+([^'\"]+)", head):
            folder = found[1]
        elif found := re.match(r"""@?([\w-]++)((?:"[^"]*"|'[^']*'|[^:'"])*+):(?!=)([^#]*)""", head):
            parameters = re.findall(r"""([*+]?)\$?([\w-]+)(?: ?= ?("[^"]*"|'[^']*'|\S+))?""", found[2])
            given = {n: _just_value(v) if v else "" if star == "*" else UNKNOWN for star, n, v in parameters}
            used: dict[str, str] = {}
            body = _fill(body, variables | given, used).strip()
            script = body.replace("\n", "\n ") if re.match(r"#!.*\b(ba)?sh\b", body) else UNKNOWN
            lines = [script] if body.startswith("#!") else [line.strip() for line in body.split("\n")]
            needs = re.findall(r"[\w-]+", re.sub(r"\(\s*([\w-]+)[^()]*\)", r"\1", found[3]))
            # Arguments given to a dependency are not followed, so they stand as a step of their own.
            lines += [f"{UNKNOWN} {text}" for text in re.findall(r"\([\w-]+ +\W*([^()'\"]+)", found[3])]
            defined = [(place, block), *shared, *((places.get(n, place), v) for n, v in used.items())]
            before = tasks.get(found[1], Task([], [], []))  # one recipe for each platform
            tasks[found[1]] = Task(
                before.lines + lines, before.needs + needs, before.defined + defined, folder
            )
            tasks.setdefault("", tasks[found[1]])
            folder = ""
    return tasks


def _just_value(text: str) -> str:
    found = re.fullmatch(r"""\s*(?:"([^"]*)"|'([^']*)'|(`[^`]*`))\s*(?:#.*)?""", text)
    return "".join(found.groups("")) if found else UNKNOWN + " " + re.sub(r"[^\w-]+", " ", text)


def noxfile(files: Files, path: str, runner: Runner) -> dict[str, Task]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(files.text(path))
        return _sessions(module, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _sessions(module: ast.Module, path: str) -> dict[str, Task]:
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    constants = {ast.unparse(node.targets[0]): node for node in module.body if isinstance(node, ast.Assign)}
    tasks, sessions = {}, []
    for name, function in functions.items():
        calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
        lines = [
            shlex.join(str(a.value) if isinstance(a, ast.Constant) else UNKNOWN for a in arguments)
            for call in calls
            if isinstance(call.func, ast.Attribute) and call.func.attr == "run"
            if (arguments := [a for a in call.args if "posargs" not in ast.unparse(a)])
        ]
        names = sorted({node.id for node in ast.walk(function) if isinstance(node, ast.Name)})
        source = "\n".join(map(ast.unparse, [function, *(constants[n] for n in names if n in constants)]))
        needs = [other for other in names if other in functions]
        if re.search(r"\.(cd|chdir)\(", source):
            lines = [f"{line} {UNKNOWN}" for line in lines]
        tasks[name] = Task(lines, needs, [(path, re.sub(r".*\.install\(.*\n?", "", source))])
        if found := re.match(r"@.*session(?:.*\bname='([^']+)')?", source):
            tasks[found[1] or name] = tasks[name]
            sessions.append(name)
    return tasks | {"": Task([], sessions, [])}


def rakefile(files: Files, path: str, runner: Runner) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for block in _blocks(files.text(path)):
        head, _, body = block.strip().partition("\n")
        known = [entry for entry in runner["libraries"] if re.match(entry["pattern"], head)]
        if known:
            found = re.search(r"\.(?:new|create)[( ]+[:'\"]([\w:-]+)", head)
            name, needs = found[1] if found else known[0]["task"], []
            lines = [f"{known[0]['runs']} {UNKNOWN} " + " ".join(re.findall(r"(?<!\w)--?\w[\w-]*", body))]
        elif found := re.match(r"task[( ]+[:'\"]?([\w-]+(?::[\w-]+)*)(.*)", head):
            name = found[1]
            needs = re.findall(r"\w[\w-]*(?::[\w-]+)*", re.sub(r"%[iwIW]|\bdo\b.*|[#{].*", "", found[2]))
            code = [line.strip() for line in body.split("\n") if line.strip()[:1] not in ("", "#")]
            code += re.findall(r"\{(.*)", found[2])
            runs = [re.fullmatch(r"sh[( ]+(['\"])([^'\"#]*)\1\)?", line) for line in code]
            lines = [run[2] if run else UNKNOWN for run in runs]
        else:
            continue
        before = tasks.get(name, Task([], [], []))
        defined = [*before.defined, (path, re.sub(r"(?m)^#.*", "", block).strip())]
        tasks[name] = Task(before.lines + lines, before.needs + needs, defined)
    return tasks | ({"": tasks["default"]} if "default" in tasks else {})


def mixfile(files: Files, path: str, runner: Runner) -> dict[str, Task]:
    section = files.select(path, r"~(?:defp? aliases|aliases: \[)(?s:.*?)(?:^ {0,2}end\b|\Z)")
    tasks = {}
    for name, body in re.findall(r'(?<![\w.])"?([\w.]++)"?:\s*+(\[[^\[\]]*\]|"[^"]*"|&)', section):
        # An alias that names itself calls the original task, which cannot be reached from outside.
        calls = [f"{c} {UNKNOWN}" if c.split(" ")[0] == name else c for c in re.findall(r'"([^"]*)"', body)]
        lines = [f"mix {call}".removeprefix("mix cmd ") for call in calls]
        tasks[name] = Task(lines + [UNKNOWN] * ("&" in body), [], [(path, body)])
    return tasks


READERS: dict[str, Callable[[Files, str, Runner], dict[str, Task]]] = {
    reader.__name__: reader for reader in (listed, justfile, noxfile, rakefile, mixfile)
}
