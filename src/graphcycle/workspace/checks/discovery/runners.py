"""Following a call to a task runner, such as `make lint` or `pnpm -r test`, into its tasks."""

import re
import shlex
from collections.abc import Hashable
from fnmatch import fnmatchcase
from posixpath import dirname
from typing import TYPE_CHECKING

from graphcycle.workspace.checks.discovery.files import dig, join, texts
from graphcycle.workspace.checks.discovery.knowledge import RUNNERS
from graphcycle.workspace.checks.discovery.makefile import Makefile
from graphcycle.workspace.checks.discovery.steps import Step, group, ignoring_failure, single
from graphcycle.workspace.checks.discovery.tasks import READERS, Runner, Task

if TYPE_CHECKING:
    from graphcycle.workspace.checks.discovery.follow import Follower


class Runners:
    def __init__(self, follower: "Follower") -> None:
        self.follower, self.files = follower, follower.files
        self.read: dict[Hashable, dict[str, Task]] = {}

    def tasks(
        self, runner: Runner, folder: str, file: str = "", given: tuple[str, ...] = ()
    ) -> dict[str, Task]:
        """The tasks in the first of the runner's files that has any. `given` holds `NAME=value` words."""
        key = (runner["name"], folder, file, given)
        if key not in self.read:
            self.follower.budget -= 10
            self.read[key] = {}
            for path in (join(folder, name) for name in ([file] if file else runner["files"])):
                if self.read[key] or not self.files.text(path):
                    continue
                if runner["reader"] == "makefile":
                    self.read[key] = Makefile(self.files, path, dict(w.split("=", 1) for w in given)).tasks()
                else:
                    self.read[key] = READERS[runner["reader"]](self.files, path, runner)
        return self.read[key]

    def follow(self, text: str, folder: str, program: str, arguments: list[str]) -> Step | None:
        """None when the call names no task, and so is one of the program's own commands."""
        runner = RUNNERS[program]
        options, names, rest = _parse(runner, arguments)
        here = join(folder, options.get("folder", ""))
        given = tuple(word for word in names if re.match(r"\w+=", word))
        names = [word for word in names if word not in given] or [""]
        tasks = self.tasks(runner, here, options.get("file", ""), given)
        if re.match(runner.get("own", "$."), " ".join([program, *arguments])):
            return None
        if "workspaces" in options or runner.get("workspaces"):
            return self._workspaces(runner, here, names, rest)
        if runner.get("has_commands") and "run" not in options and names[0] not in tasks:
            launches = names[0] and program in runner.get("launches", [])
            return (
                self.follower.command(f"{shlex.quote(names[0])} {rest}".strip(), here) if launches else None
            )
        if "installs" in runner:
            names = [name for word in names for name in word.split(",")]
            names = ["" if n not in tasks and re.fullmatch(runner["default_for"], n) else n for n in names]
        steps = [self._task(runner, tasks, here, name, given, rest) for name in names]
        steps += [single(text, here, "installs")] * ("installs" in runner)
        step = group(here, steps, self.files.matching(here, runner.get("settings", [])))
        return ignoring_failure(step) if "ignore" in options else step

    def _task(
        self,
        runner: Runner,
        tasks: dict[str, Task],
        folder: str,
        name: str,
        given: tuple[str, ...],
        rest: str,
    ) -> Step:
        def follow(name: str, rest: str = "") -> Step:
            return self._task(runner, tasks, folder, name, given, rest)

        def body() -> Step:
            if name not in tasks:
                pattern = re.sub(r"^/\^?|\$?/$", "", name.replace(".*", "*").replace(".+", "*"))
                similar = [other for other in tasks if "*" in pattern and fnmatchcase(other, pattern)]
                called = [
                    self.follower.command(f"{self.caller(runner, folder)} {n}", folder) for n in similar
                ]
                return group(folder, called) if called else single(name, folder, "broken")
            task = tasks[name]
            hooks = [form.format(name) for form in runner.get("hooks", [])]
            steps = [follow(other) for other in task.needs]
            steps += [follow(hook)._replace(standalone=False) for hook in hooks if hook in tasks]
            for line in task.lines:
                flags = re.match(r"[-@+ \t]*", line)
                prefix = flags[0] if flags else ""
                script = f"{line[len(prefix) :]} {rest}"
                step = self.follower.script(script, join(folder, task.folder), strict="strict" in runner)
                steps.append(ignoring_failure(step) if "-" in prefix else step)
            step = group(folder, steps, task.defined)
            if "call" in runner and re.fullmatch(r"[a-z][\w:.-]*", name) and not given and not rest:
                return step._replace(text=f"{self.caller(runner, folder)} {name}", standalone=True)
            return step

        return self.follower.once((runner["name"], folder, name, given, rest), folder, body)

    def caller(self, runner: Runner, folder: str) -> str:
        """The words before a task's name. For package scripts, the repository decides the manager."""
        for reference, call in runner.get("managers", []):
            if self.files.matching(folder, [reference]) or self.files.matching("", [reference]):
                return str(call)
        return str(runner["call"])

    def _workspaces(self, runner: Runner, folder: str, names: list[str], rest: str) -> Step:
        """Filters are not evaluated: every package that has the script counts as running it."""
        package = self.files.data(join(folder, "package.json"))
        patterns = texts(package.get("workspaces")) + texts(dig(package, "workspaces.packages"))
        patterns += texts(self.files.data(join(folder, "pnpm-workspace.yaml")).get("packages"))
        manifests = [
            path for p in patterns[:100] for path in self.files.glob(join(folder, f"{p}/package.json"))
        ]
        turbo = self.files.data(join(folder, "turbo.json")) if runner["name"] == "turbo" else {}
        for name in names:  # grows while it is read, so that dependencies of dependencies are met
            entry = dig(turbo, f"tasks.{name}.dependsOn") or dig(turbo, f"pipeline.{name}.dependsOn")
            names += sorted({re.sub(r".*[#^]", "", other) for other in texts(entry)} - set(names))
        steps = [
            self._task(RUNNERS["npm"], tasks, here, name, (), rest)
            for here in [*map(dirname, manifests)]
            for tasks in [self.tasks(RUNNERS["npm"], here)]
            for name in names
            if name in tasks
        ]
        settings = self.files.matching(folder, runner.get("settings", []))
        return group(folder, steps or [single(names[0], folder, "unknown")], settings)


def _parse(runner: Runner, arguments: list[str]) -> tuple[dict[str, str], list[str], str]:
    """(options by their meaning, task names, arguments that are passed on to the task)."""
    options, names, rest = dict[str, str](), list[str](), list[str]()
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        meaning = next((m for m, flags in runner.get("options", {}).items() if flag in flags.split()), "")
        if word == "--":
            rest += words
        elif meaning and (word.startswith("-") or not names):
            if meaning.endswith("=") and not equals:
                value = next(words, "")
            options[meaning.rstrip("=")] = value
            names += [value] * (meaning == "task=")
        elif names and runner.get("one_task"):
            rest.append(word)
        elif not word.startswith("-") and not word.isdigit():
            names.append(runner.get("aliases", {}).get(word, word))
    return options, names, shlex.join(rest)
