"""Following a call to a task runner, such as `make lint` or `pnpm -r test`, into its tasks."""

import re
import shlex
from collections.abc import Callable, Hashable
from fnmatch import fnmatchcase
from posixpath import dirname
from typing import Protocol

from graphcycle.workspace.checks.discovery.files import Files, join
from graphcycle.workspace.checks.discovery.invocations import Invocation, group, ignoring_failure, single
from graphcycle.workspace.checks.discovery.knowledge import RUNNERS
from graphcycle.workspace.checks.discovery.makefile import Makefile
from graphcycle.workspace.checks.discovery.recipes import READERS, Recipe, Runner
from graphcycle.workspace.documents import dig, texts


class Follows(Protocol):
    """A task's body is shell again, so it goes back to whatever follows commands."""

    files: Files
    budget: int

    def once(self, key: Hashable, folder: str, follow: Callable[[], Invocation]) -> Invocation: ...

    def script(self, text: str, folder: str, *, strict: bool = ..., arguments: str = ...) -> Invocation: ...

    def command(self, text: str, folder: str) -> Invocation: ...


class Runners:
    def __init__(self, follower: Follows) -> None:
        self.follower, self.files = follower, follower.files
        self.read: dict[Hashable, dict[str, Recipe]] = {}

    def recipes(
        self, runner: Runner, folder: str, file: str = "", given: tuple[str, ...] = ()
    ) -> dict[str, Recipe]:
        """The tasks in the first of the runner's files that has any. `given` holds `NAME=value` words."""
        key = (runner["name"], folder, file, given)
        if key not in self.read:
            self.follower.budget -= 10
            self.read[key] = {}
            for path in (join(folder, name) for name in ([file] if file else runner["files"])):
                if self.read[key] or not self.files.text(path):
                    continue
                if runner["reader"] == "makefile":
                    overrides = dict(word.split("=", 1) for word in given)
                    self.read[key] = Makefile(self.files, path, overrides).recipes()
                else:
                    self.read[key] = READERS[runner["reader"]](self.files, path, runner)
        return self.read[key]

    def follow(self, text: str, folder: str, program: str, arguments: list[str]) -> Invocation | None:
        """None when the call names no task, and so is one of the program's own commands."""
        runner = RUNNERS[program]
        options, names, rest = _parse(runner, arguments)
        here = join(folder, options.get("folder", ""))
        given = tuple(word for word in names if re.match(r"\w+=", word))
        names = [word for word in names if word not in given] or [""]
        recipes = self.recipes(runner, here, options.get("file", ""), given)
        if re.match(runner.get("own", "$."), " ".join([program, *arguments])):
            return None
        if "workspaces" in options or runner.get("workspaces"):
            return self._workspaces(runner, here, names, rest)
        if runner.get("has_commands") and "run" not in options and names[0] not in recipes:
            launches = names[0] and program in runner.get("launches", [])
            return (
                self.follower.command(f"{shlex.quote(names[0])} {rest}".strip(), here) if launches else None
            )
        if "installs" in runner:
            names = [name for word in names for name in word.split(",")]
            names = [
                "" if name not in recipes and re.fullmatch(runner["default_for"], name) else name
                for name in names
            ]
        invocations = [self._recipe(runner, recipes, here, name, given, rest) for name in names]
        if "installs" in runner:
            invocations.append(single(text, here, "installs"))
        invocation = group(here, invocations, self.files.matching(here, runner.get("settings", [])))
        return ignoring_failure(invocation) if "ignore" in options else invocation

    def _recipe(
        self,
        runner: Runner,
        recipes: dict[str, Recipe],
        folder: str,
        name: str,
        given: tuple[str, ...],
        rest: str,
    ) -> Invocation:
        def follow(name: str, rest: str = "") -> Invocation:
            return self._recipe(runner, recipes, folder, name, given, rest)

        def body() -> Invocation:
            if name not in recipes:
                pattern = re.sub(r"^/\^?|\$?/$", "", name.replace(".*", "*").replace(".+", "*"))
                similar = [other for other in recipes if "*" in pattern and fnmatchcase(other, pattern)]
                called = [
                    self.follower.command(f"{self.caller(runner, folder)} {other}", folder)
                    for other in similar
                ]
                return group(folder, called) if called else single(name, folder, "broken")
            recipe = recipes[name]
            hooks = [form.format(name) for form in runner.get("hooks", [])]
            invocations = [follow(other) for other in recipe.needs]
            invocations += [follow(hook)._replace(standalone=False) for hook in hooks if hook in recipes]
            for line in recipe.lines:
                flags = re.match(r"[-@+ \t]*", line)
                prefix = flags[0] if flags else ""
                script = f"{line[len(prefix) :]} {rest}"
                invocation = self.follower.script(
                    script, join(folder, recipe.folder), strict="strict" in runner
                )
                invocations.append(ignoring_failure(invocation) if "-" in prefix else invocation)
            invocation = group(folder, invocations, recipe.defined)
            if "call" in runner and re.fullmatch(r"[a-z][\w:.-]*", name) and not given and not rest:
                return invocation._replace(text=f"{self.caller(runner, folder)} {name}", standalone=True)
            return invocation

        return self.follower.once((runner["name"], folder, name, given, rest), folder, body)

    def caller(self, runner: Runner, folder: str) -> str:
        """The words before a task's name. For package scripts, the repository decides the manager."""
        for reference, call in runner.get("managers", []):
            if self.files.matching(folder, [reference]) or self.files.matching("", [reference]):
                return str(call)
        return str(runner["call"])

    def _workspaces(self, runner: Runner, folder: str, names: list[str], rest: str) -> Invocation:
        """Filters are not evaluated: every package that has the script counts as running it."""
        package = self.files.data(join(folder, "package.json"))
        patterns = texts(package.get("workspaces")) + texts(dig(package, "workspaces.packages"))
        patterns += texts(self.files.data(join(folder, "pnpm-workspace.yaml")).get("packages"))
        manifests = [
            path
            for pattern in patterns[:100]
            for path in self.files.glob(join(folder, f"{pattern}/package.json"))
        ]
        turbo = self.files.data(join(folder, "turbo.json")) if runner["name"] == "turbo" else {}
        for name in names:  # grows while it is read, so that dependencies of dependencies are met
            entry = dig(turbo, f"tasks.{name}.dependsOn") or dig(turbo, f"pipeline.{name}.dependsOn")
            names += sorted({re.sub(r".*[#^]", "", other) for other in texts(entry)} - set(names))
        invocations = []
        for here in map(dirname, manifests):
            recipes = self.recipes(RUNNERS["npm"], here)
            invocations += [
                self._recipe(RUNNERS["npm"], recipes, here, name, (), rest)
                for name in names
                if name in recipes
            ]
        settings = self.files.matching(folder, runner.get("settings", []))
        return group(folder, invocations or [single(names[0], folder, "unknown")], settings)


def _parse(runner: Runner, arguments: list[str]) -> tuple[dict[str, str], list[str], str]:
    """(options by their meaning, task names, arguments that are passed on to the task)."""
    options, names, rest = dict[str, str](), list[str](), list[str]()
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        meaning = next(
            (name for name, flags in runner.get("options", {}).items() if flag in flags.split()), ""
        )
        if word == "--":
            rest += words
        elif meaning and (word.startswith("-") or not names):
            if meaning.endswith("=") and not equals:
                value = next(words, "")
            options[meaning.rstrip("=")] = value
            if meaning == "task=":
                names.append(value)
        elif names and runner.get("one_task"):
            rest.append(word)
        elif not word.startswith("-") and not word.isdigit():
            names.append(runner.get("aliases", {}).get(word, word))
    return options, names, shlex.join(rest)
