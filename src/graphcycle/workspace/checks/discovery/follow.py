"""Following a command through launchers, scripts and task runners to the tools that it runs."""

import re
import shlex
from collections.abc import Callable, Hashable
from posixpath import basename

from graphcycle.workspace.checks.discovery import shell
from graphcycle.workspace.checks.discovery.files import Files, join
from graphcycle.workspace.checks.discovery.invocations import (
    KINDS,
    Invocation,
    Kind,
    group,
    ignoring_failure,
    single,
)
from graphcycle.workspace.checks.discovery.knowledge import COMMANDS, RUNNERS, TOOLS, assign, first_rule
from graphcycle.workspace.checks.discovery.runners import Runners

MAX_COMMANDS = 20_000
MAX_DEPTH = 24
MAX_COMMAND_LENGTH = 10_000

LAUNCHER = re.compile("(?:{}) +(?=\\S)".format("|".join(COMMANDS["launchers"])))
INSTALLING_LAUNCHER = re.compile("(?:{}) +(?=\\S)".format("|".join(COMMANDS["installing_launchers"])))
LOCATED = re.compile(r"""^(?:(["'])[^"']*|\S*)/(python[\d.]*|uv|go|php|node)(?(1)\1)(?= )""")
ASSIGNMENT = re.compile(r"""(?:export |local |readonly )?(\w+)\+?=("[^"]*"|'[^']*'|\S*)""")


class Follower:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.runners = Runners(self)
        self.budget = MAX_COMMANDS
        self.done: dict[Hashable, Invocation] = {}
        self.open: set[Hashable] = set()
        self.built: set[str] = set()
        """The programs that a compiler has been seen to write."""

    def once(self, key: Hashable, folder: str, follow: Callable[[], Invocation]) -> Invocation:
        """Follows each thing once, and stops at cycles and at the limits."""
        if key not in self.done:
            self.budget -= 1
            if key in self.open or len(self.open) > MAX_DEPTH or self.budget < 0:
                return single("", folder, "broken")
            self.open.add(key)
            self.done[key] = follow()
            self.open.remove(key)
        return self.done[key]

    def script(self, text: str, folder: str = "", *, strict: bool = False, arguments: str = "") -> Invocation:
        variables = {"@": arguments, "*": arguments}
        folders, invocations = {0: folder}, list[Invocation]()
        for simple in shell.split(text, strict):
            self.budget -= 1
            folders = {depth: name for depth, name in folders.items() if depth <= simple.depth}
            here, line = folders[max(folders)], shell.substitute(simple.text, variables).strip()
            if self.budget < 0 or len(line) > MAX_COMMAND_LENGTH:
                return group(folder, [*invocations, single("", folder, "broken")])
            if found := ASSIGNMENT.fullmatch(line):
                assign(variables, found[1], found[2].strip("'\""))
            elif found := re.fullmatch(r"(?:cd|pushd) (.*)|popd.*", line):
                target = (found[1] or "-").strip("'\"")
                # A computed folder is nearly always the script finding its way to the top.
                computed = "$" in target or target == "-"
                folders[simple.depth] = folder if computed else join(here, target)
                if computed and not re.search(COMMANDS["top_folder"], target):
                    invocations.append(single(line, here, "unknown"))
            else:
                invocation = self.command(line, here)
                if not all(re.match(COMMANDS["scratch"], path) for path in simple.writes):
                    invocation = group(
                        here, [invocation._replace(standalone=False), single(line, here, "rewrites")]
                    )
                if simple.piped or simple.writes:
                    invocation = invocation._replace(standalone=False)
                invocations.append(ignoring_failure(invocation) if simple.ignored else invocation)
        return group(folder, invocations)

    def command(self, text: str, folder: str) -> Invocation:
        text = re.sub(COMMANDS["on_path"], "", text)
        return self.once((text, folder), folder, lambda: self._launch(text, folder))

    def _launch(self, text: str, folder: str) -> Invocation:
        line = LOCATED.sub(r"\2", text)
        defined = []
        while found := LAUNCHER.match(line) or INSTALLING_LAUNCHER.match(line):
            line = line[found.end() :]
            if found.re is INSTALLING_LAUNCHER:
                inner = self.command(re.sub(r"^(?:\S*/)?([\w-]+)(?:/v\d+)?(@|==)\S+", r"\1", line), folder)
                return group(folder, [single(text, folder, "installs"), inner])._replace(text=text)
            if re.search(r"-m ?$", found[0]):
                module = join(folder, line.split()[0].replace(".", "/"))
                paths = [f"{module}.py", f"{module}/__main__.py"]
                defined += [(path, self.files.text(path)) for path in paths if not is_test_file(path)]
        try:
            program, *arguments = shlex.split(line)
        except ValueError:
            return single("", folder, "unknown")
        invocation = self._program(text, folder, program, arguments)
        kind = first_rule(COMMANDS["unsafe"], _spaced([text, *arguments])) if invocation.effects else None
        if kind:
            invocation = invocation._replace(effects=invocation.effects | single(text, folder, kind).effects)
        standalone = not re.search(COMMANDS["needs_context"], text) and invocation.standalone
        return invocation._replace(text=text, defined=(*invocation.defined, *defined), standalone=standalone)

    def _program(self, text: str, folder: str, program: str, arguments: list[str]) -> Invocation:
        name, path = basename(program), join(folder, re.sub(r"^\$\{?\w+\}?/", "", program))
        operands = [word for word in arguments if not word.startswith("-")]
        if program in COMMANDS["shells"] and operands:
            if re.match(r"-\w*c$", arguments[0]):
                return self.script(operands[0], folder)._replace(standalone=True)
            rest = arguments[arguments.index(operands[0]) + 1 :]
            path = join(folder, re.sub(r"^\$\{?\w+\}?/", "", operands[0]))
            return self._file(path, folder, rest, strict=bool(re.match(r"-\w*e", arguments[0])))
        if "/" in program and path in self.built:
            return single(text, folder, "test" if re.search(COMMANDS["test_program"], path) else "unknown")
        if "/" in program and not re.search(COMMANDS["installed_folder"], path):
            source = self.files.text(path)
            if source and re.match(r"(?!#!)|#!.*\b(ba|da|z)?sh\b", source) and not name.endswith("w"):
                return self._file(path, folder, arguments, strict=False)
            if name in TOOLS and TOOLS[name]["ecosystem"] != "shell":
                invocation = self._tool(text, folder, name, arguments)
                return invocation._replace(defined=((path, source),), standalone=bool(source))
            return self._opaque(text, folder, path)
        if name in RUNNERS and (recipe := self.runners.follow(text, folder, name, arguments)):
            return recipe._replace(standalone=True)
        invocation = self._tool(text, folder, name, arguments)
        if re.fullmatch(COMMANDS["interpreters"], name) and invocation.kinds == {"unknown"}:
            scripts = [word for word in operands if re.search(r"\.\w+$|/", word) and " " not in word]
            if scripts:
                return self._opaque(text, folder, join(folder, scripts[0]))
        return invocation

    def _file(self, path: str, folder: str, arguments: list[str], strict: bool) -> Invocation:
        source = self.files.text(path)

        def follow() -> Invocation:
            if not source:
                return single(path, folder, "nothing" if path.endswith("/activate") else "broken")
            here = re.sub(COMMANDS["own_folder"], lambda _: "./" + join(path, ".."), source)
            return self.script(here, folder, strict=strict, arguments=shlex.join(arguments))

        invocation = self.once((path, folder, tuple(arguments), strict), folder, follow)
        return group(folder, [invocation], [(path, source)])._replace(standalone=True)

    def _opaque(self, text: str, folder: str, path: str) -> Invocation:
        """A program in another language: known only by its name."""
        present = "*" in path or self.files.read(path) is not None
        is_test = is_test_file(path) or re.search(COMMANDS["test_runner_file"], path)
        kind: Kind = "test" if is_test else "unknown"
        invocation = single(text, folder, kind if present else "broken")
        return (
            invocation
            if is_test_file(path)
            else invocation._replace(defined=((path, self.files.text(path)),))
        )

    def _tool(self, text: str, folder: str, name: str, arguments: list[str]) -> Invocation:
        tool, line = TOOLS.get(name, {}), _spaced(arguments)
        kind = first_rule(tool.get("rules", []), line) or "unknown"
        if kind not in ("nothing", "unknown"):
            kind = first_rule(COMMANDS["unsafe"] + COMMANDS["idle"], line) or kind
        if (configured := tool.get("configured")) and re.search(configured["arguments"], line):
            names = configured.get("settings", tool["settings"])
            settings = [self.files.text(path) for path in named_settings(text, folder)]
            if not settings:
                settings = [part for parent in {"", folder} for _, part in self.files.matching(parent, names)]
            if re.search(configured["pattern"], "\n".join([line, *settings])):
                kind = KINDS[configured["kind"]]
        if kind == "prepares":
            self.built.update(join(folder, output) for output in re.findall(r" -o ?(\S+)", line))
        invocation = single(text, folder, kind, tool.get("name", ""))
        for fault, pattern, replacement in tool.get("repairs", []):
            if kind == fault and (repaired := re.sub(pattern, replacement, text)) != text:
                # A tool that only lists what is wrong fails once its output is required to be empty.
                tested = single(repaired, folder, "format", tool["name"])
                return invocation._replace(
                    parts=(tested if kind == "toothless" else self.command(repaired, folder),)
                )
        return invocation


def _spaced(arguments: list[str]) -> str:
    return " ".join(["", *arguments, ""])


def is_test_file(path: str) -> bool:
    return bool(re.search(COMMANDS["test_file"], path)) and not re.search(COMMANDS["test_runner_file"], path)


def named_settings(text: str, folder: str) -> list[str]:
    """Files that a command line names as its settings."""
    return [join(folder, name) for name in re.findall(COMMANDS["settings_option"], text)]
