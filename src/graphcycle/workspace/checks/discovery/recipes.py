"""Reading a task runner's file. Each of its tasks is a recipe here, and the one named "" is the default."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Callable
from posixpath import dirname
from typing import Any, NamedTuple

from graphcycle.workspace.checks.discovery.files import Files, join
from graphcycle.workspace.checks.discovery.shell import UNKNOWN
from graphcycle.workspace.documents import dig, items, table, texts

MAX_JUST_ITEMS = 5000

Runner = dict[str, Any]


class Recipe(NamedTuple):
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


def listed(files: Files, path: str, runner: Runner, nested: bool = False) -> dict[str, Recipe]:
    """Tasks kept in a JSON, TOML, YAML or INI table."""
    data, recipes = files.data(path), dict[str, Recipe]()
    entries = {name: entry for key in runner["tables"] for name, entry in table(dig(data, key)).items()}
    entries = entries or {name.split(":")[-1]: data[name] for name in data if name.startswith("testenv")}
    entries |= {name: entry for name, key in runner.get("base", []) if (entry := dig(data, key))}
    shared = [(path, files.select(path, selector)) for selector in runner.get("shared", [])]
    for name, entry in entries.items():
        recipe = _from_entry(entry, path, runner, table(data.get("vars")))
        recipe.defined.extend(shared)
        aliases = texts(table(entry).get("aliases") or table(entry).get("alias"))
        recipes |= dict.fromkeys([name, *aliases], recipe)
    if not nested:
        for space, entry in table(data.get("includes")).items():
            recipes |= _included(files, path, runner, space, entry)
    default = recipes.get("default") or recipes.get("testenv")
    return recipes | dict.fromkeys(runner.get("defaults", [""]), default) if default else recipes


def _from_entry(entry: Any, path: str, runner: Runner, file_variables: dict[str, Any]) -> Recipe:
    options, used = table(entry), dict[str, str]()
    given = {"CLI_ARGS": "", **file_variables, **table(options.get("vars"))}
    variables = {
        key: f"$({value['sh']})" if "sh" in table(value) else str(value) for key, value in given.items()
    }
    actions = (
        [action for key in runner["run"] for action in items(options.get(key))] if options else items(entry)
    )
    needs = [need for key in runner.get("needs", []) for need in items(options.get(key))]
    needs += [action for action in actions if "task" in table(action) or "ref" in table(action)]
    names = [str(table(need).get("task") or table(need).get("ref") or need) for need in needs]
    lines = [_fill(_line(action, runner), variables, used) for action in actions]
    lines += [f"{UNKNOWN} {value}" for need in needs for value in table(table(need).get("vars")).values()]
    if str(options.get("ignore_error")) == "true":
        lines = [f"{line} || true" for line in lines]
    if str(options.get("watch")) == "true":
        lines.append("watch")
    kept = {key: value for key, value in options.items() if key not in runner.get("incidental", [])}
    definition = json.dumps([kept if options else entry, used], default=str)
    folder = "".join(texts(options.get("dir") or options.get("cwd") or options.get("changedir")))
    return Recipe(lines, names, [(path, definition)], folder)


def _included(files: Files, path: str, runner: Runner, space: str, entry: Any) -> dict[str, Recipe]:
    """The tasks of another Taskfile, with `space:` before their names."""
    other = join(dirname(path), "".join(texts(table(entry).get("taskfile", entry))))
    other = other if other.endswith("ml") else join(other, "Taskfile.yml")
    recipes = {}
    for name, recipe in listed(files, other, runner, nested=True).items():
        needs = [need[1:] if need.startswith(":") else f"{space}:{need}" for need in recipe.needs]
        folder = join("".join(texts(table(entry).get("dir"))), recipe.folder)
        recipes[f"{space}:{name}"] = recipe._replace(needs=needs, folder=folder)
    return recipes


def _line(action: Any, runner: Runner) -> str:
    if isinstance(action, list):
        action = shlex.join(texts(action))
    elif isinstance(action, dict):
        ignored = " || true" if action.get("ignore_error") == "true" else ""
        action = (
            "".join(texts(action.get("cmd") or action.get("shell") or action.get("defer")) or [":"]) + ignored
        )
    line = str(action)
    for pattern, replacement in runner.get("replace", []):
        line = re.sub(pattern, replacement, line, flags=re.M)
    return line


def _blocks(text: str) -> list[str]:
    """Each line that starts in the first column, with the indented lines below it."""
    return re.split(r"\n(?=[^\s#])", text)


def justfile(files: Files, path: str, runner: Runner) -> dict[str, Recipe]:
    imported = re.findall(r"^import\?? +['\"](.+)['\"]", files.text(path), re.M)
    paths = dict.fromkeys([path, *(join(dirname(path), name) for name in imported[:20])])
    blocks = [
        (file, re.sub(r"(?m)^#.*", "", block).strip())
        for file in paths
        for block in _blocks(files.text(file))
    ]
    if len(blocks) > MAX_JUST_ITEMS:
        return {}
    shared = [
        (file, block) for file, block in blocks if re.match(r"(set|export) (?!\w*(?i:version))", block)
    ][:100]
    assigned = [(file, re.match(r"(?:export +)?([\w-]+) *:= *(.*)", block, re.S)) for file, block in blocks]
    assigned_in = {found[1]: file for file, found in assigned if found}
    variables = {found[1]: _just_value(found[2]) for _, found in assigned if found}
    recipes, folder = dict[str, Recipe](), ""
    for source, block in blocks:
        head, _, body = block.replace("\\\n", " ").partition("\n")
        if found := re.match(r"alias +([\w-]+) *:= *([\w-]+)", head):
            recipes[found[1]] = Recipe([], [found[2]], [(source, block)])
        elif found := re.match(r"\[working-directory\W+([^'\"]+)", head):
            folder = found[1]
        elif found := re.match(r"""@?([\w-]++)((?:"[^"]*"|'[^']*'|[^:'"])*+):(?!=)([^#]*)""", head):
            parameters = re.findall(r"""([*+]?)\$?([\w-]+)(?: ?= ?("[^"]*"|'[^']*'|\S+))?""", found[2])
            given = {name: _just_default(star, value) for star, name, value in parameters}
            used: dict[str, str] = {}
            body = _fill(body, variables | given, used).strip()
            script = body.replace("\n", "\n ") if re.match(r"#!.*\b(ba)?sh\b", body) else UNKNOWN
            lines = [script] if body.startswith("#!") else [line.strip() for line in body.split("\n")]
            needs = re.findall(r"[\w-]+", re.sub(r"\(\s*([\w-]+)[^()]*\)", r"\1", found[3]))
            # Arguments given to a dependency are not followed, so they stand as a step of their own.
            lines += [f"{UNKNOWN} {text}" for text in re.findall(r"\([\w-]+ +\W*([^()'\"]+)", found[3])]
            defined = [
                (source, block),
                *shared,
                *((assigned_in.get(name, source), value) for name, value in used.items()),
            ]
            before = recipes.get(found[1], Recipe([], [], []))  # one recipe for each platform
            recipes[found[1]] = Recipe(
                before.lines + lines, before.needs + needs, before.defined + defined, folder
            )
            recipes.setdefault("", recipes[found[1]])
            folder = ""
    return recipes


def _just_default(star: str, value: str) -> str:
    """What a parameter holds when the call gives no arguments."""
    if value:
        return _just_value(value)
    return "" if star == "*" else UNKNOWN


def _just_value(text: str) -> str:
    found = re.fullmatch(r"""\s*(?:"([^"]*)"|'([^']*)'|(`[^`]*`))\s*(?:#.*)?""", text)
    return "".join(found.groups("")) if found else UNKNOWN + " " + re.sub(r"[^\w-]+", " ", text)


def noxfile(files: Files, path: str, runner: Runner) -> dict[str, Recipe]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(files.text(path))
        return _nox_sessions(module, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _nox_sessions(module: ast.Module, path: str) -> dict[str, Recipe]:
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    constants = {ast.unparse(node.targets[0]): node for node in module.body if isinstance(node, ast.Assign)}
    recipes, sessions = {}, []
    for name, function in functions.items():
        calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
        lines = [line for line in map(_line_run_by, calls) if line]
        names = sorted({node.id for node in ast.walk(function) if isinstance(node, ast.Name)})
        source = "\n".join(
            map(ast.unparse, [function, *(constants[used] for used in names if used in constants)])
        )
        needs = [other for other in names if other in functions]
        if re.search(r"\.(cd|chdir)\(", source):
            lines = [f"{line} {UNKNOWN}" for line in lines]
        recipes[name] = Recipe(lines, needs, [(path, re.sub(r".*\.install\(.*\n?", "", source))])
        if found := re.match(r"@.*session(?:.*\bname='([^']+)')?", source):
            recipes[found[1] or name] = recipes[name]
            sessions.append(name)
    return recipes | {"": Recipe([], sessions, [])}


def _line_run_by(call: ast.Call) -> str:
    """The command line of a `session.run(...)`. Empty for any other call."""
    if not (isinstance(call.func, ast.Attribute) and call.func.attr == "run"):
        return ""
    words = [word for word in call.args if "posargs" not in ast.unparse(word)]
    return shlex.join(str(word.value) if isinstance(word, ast.Constant) else UNKNOWN for word in words)


def rakefile(files: Files, path: str, runner: Runner) -> dict[str, Recipe]:
    recipes: dict[str, Recipe] = {}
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
        before = recipes.get(name, Recipe([], [], []))
        defined = [*before.defined, (path, re.sub(r"(?m)^#.*", "", block).strip())]
        recipes[name] = Recipe(before.lines + lines, before.needs + needs, defined)
    return recipes | ({"": recipes["default"]} if "default" in recipes else {})


def mixfile(files: Files, path: str, runner: Runner) -> dict[str, Recipe]:
    section = files.select(path, r"~(?:defp? aliases|aliases: \[)(?s:.*?)(?:^ {0,2}end\b|\Z)")
    recipes = {}
    for name, body in re.findall(r'(?<![\w.])"?([\w.]++)"?:\s*+(\[[^\[\]]*\]|"[^"]*"|&)', section):
        # An alias that names itself calls the original task, which cannot be reached from outside.
        written = re.findall(r'"([^"]*)"', body)
        calls = [f"{call} {UNKNOWN}" if call.split(" ")[0] == name else call for call in written]
        lines = [f"mix {call}".removeprefix("mix cmd ") for call in calls]
        if "&" in body:  # It calls a function.
            lines.append(UNKNOWN)
        recipes[name] = Recipe(lines, [], [(path, body)])
    return recipes


READERS: dict[str, Callable[[Files, str, Runner], dict[str, Recipe]]] = {
    reader.__name__: reader for reader in (listed, justfile, noxfile, rakefile, mixfile)
}
