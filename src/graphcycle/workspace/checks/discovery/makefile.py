"""Reading a Makefile's targets. Every conditional branch counts as taken."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import dirname

from graphcycle.workspace.checks.discovery.files import Files, join
from graphcycle.workspace.checks.discovery.knowledge import assign
from graphcycle.workspace.checks.discovery.recipes import Recipe
from graphcycle.workspace.checks.discovery.shell import UNKNOWN

MAX_EXPANDED_CHARACTERS = 2_000_000
MAX_EXPANSION_DEPTH = 15

ASSIGNMENT = re.compile(r"(?:(?:export|override) +)*([\w.-]++)\s*+(\+|\?|:{0,2}|!)=\s*(.*)", re.S)
RULE = re.compile(r"([^:=#]++)::?(?!=)([^;#]*)(?:;(.*))?")
REFERENCE = re.compile(r"\$\(([^()]*)\)|\$\{([^{}]*)\}")
CONDITION = re.compile(r"(ifn?eq|ifn?def|else|endif)\b")
AFFECTS_EVERY_TARGET = re.compile(
    r"export\b(?!.*VERSION)|(SHELL|PATH|\.SHELLFLAGS|MAKEFLAGS|\.IGNORE|\.ONESHELL)\b"
)
# Stand-ins for `$`, `(` and `)` that belong to the shell, so that expansion leaves them alone.
FOR_THE_SHELL = str.maketrans("\0\1\2", "$()")


class Makefile:
    def __init__(self, files: Files, path: str, overrides: dict[str, str]) -> None:
        self.files, self.folder, self.overrides = files, dirname(path), overrides
        self.variables = {"MAKE": "make", "CURDIR": ".", "PWD": ".", "RM": "rm -f", "CC": "cc", "CXX": "c++"}
        self.written: dict[str, list[tuple[str, str]]] = {}
        self.rules: dict[str, list[Recipe]] = {}
        self.shared: list[tuple[str, str]] = []
        self.budget = MAX_EXPANDED_CHARACTERS
        self._read(path, (path,))
        self.patterns = [target for target in self.rules if "%" in target and target != "%"]

    def _read(self, path: str, including: tuple[str, ...]) -> None:
        text = re.sub(r"\\\n[ \t]*", " ", self.files.text(path))
        self.budget -= len(text) + 1000
        rule, conditions = None, list[str]()
        for line in _statements(text):
            bare = line.split("#")[0].strip()
            source = (path, "\n".join([*conditions[-10:], line if line[0] == "\t" else bare]))
            if line[0] == "\t" and rule:
                rule.lines.append(line.strip())
                rule.defined.append(source)
                continue
            if AFFECTS_EVERY_TARGET.match(bare):
                self.shared.append(source)
            if CONDITION.match(bare):
                conditions = conditions[-10:-1] if bare == "endif" else [*conditions[-10:], bare]
            elif found := ASSIGNMENT.match(bare):
                self._assign(found, source)
            elif found := re.match(r"[-s]?include\s(.*)", bare):
                for name in self._words(found[1], set()):
                    for other in self.files.glob(join(self.folder, name)):
                        if other not in including and self.budget > 0 and len(including) < 10:
                            self._read(other, (*including, other))
            elif found := RULE.match(line):
                local = ASSIGNMENT.match(found[2].strip())
                rule = Recipe([found[3]] if found[3] else [], [] if local else [found[2]], [source])
                if local:
                    self._assign(local, source)
                for target in self._words(found[1], set()):
                    self.rules.setdefault(target, []).append(rule)

    def _assign(self, found: re.Match[str], source: tuple[str, str]) -> None:
        name, operator, value = found.groups()
        before = self.variables.get(name, "")
        self.written.setdefault(name, []).append(source)
        forms = {"+": f"{before} {value}", "?": before or value, "!": f"$(shell {value})"}
        assign(self.variables, name, forms.get(operator, value).replace(f"$({name})", before, 1)[:10_000])

    def _expand(self, text: str, used: set[str]) -> str:
        def value(found: re.Match[str]) -> str:
            name, _, rest = (found[1] or found[2] or "").partition(" ")
            used.add(rest.split(",")[0] if name == "call" else name.split(":")[0])
            if name in ("info", "warning", "error"):
                return ""
            if rest:
                return f"\0\1{rest}\2" if name == "shell" else f"{UNKNOWN} {rest.replace(',', ' ')}"
            result = self.overrides.get(name, self.variables.get(name, UNKNOWN if ":" in name else ""))
            self.budget -= len(result)
            return result if self.budget > 0 else UNKNOWN

        for _ in range(MAX_EXPANSION_DEPTH):
            text, count = REFERENCE.subn(value, text.replace("$$", "\0"))
            if not count:
                break
        return text.translate(FOR_THE_SHELL)

    def _words(self, text: str, used: set[str]) -> list[str]:
        return re.sub(r"\$\([^()]*\)|\|", " ", self._expand(text, used).replace(")/", ")./")).split()

    def recipes(self) -> dict[str, Recipe]:
        phony = set(
            self._words(" ".join(need for rule in self.rules.get(".PHONY", []) for need in rule.needs), set())
        )
        recipes = {target: self._recipe(target, target in phony) for target in self.rules if self.budget > 0}
        ordinary = [target for target in recipes if target[0] != "." and "%" not in target]
        default = self.variables.get(".DEFAULT_GOAL", "").split() or ordinary[:1]
        return {**recipes, "": Recipe([], default, self.written.get(".DEFAULT_GOAL", []))}

    def _rule_for(self, name: str) -> str:
        patterns = [] if name in self.rules else self.patterns[:100]
        return next((pattern for pattern in patterns if fnmatchcase(name, pattern.replace("%", "*"))), name)

    def _recipe(self, target: str, phony: bool) -> Recipe:
        used, rules = set[str](), self.rules[target]
        needs = [name for rule in rules for text in rule.needs for name in self._words(text, used)]
        lines = [self._expand(line, used).replace("$@", target) for rule in rules for line in rule.lines]
        defined = [source for rule in rules for source in rule.defined] + self.shared
        defined += [
            source for name in sorted(used) if "VERSION" not in name for source in self.written.get(name, [])
        ]
        self.budget -= len(defined) + len(needs) + sum(map(len, lines))
        if not phony and not needs and re.fullmatch(r"tests?|lint|check", target):
            # With a file or folder of that name, make finds the target up to date and runs nothing.
            for path in self.files.glob(join(self.folder, target)):
                lines, defined = [], [*defined, (path, "exists")]
        needs = [self._rule_for(name) for name in needs]
        # A prerequisite with no rule is a source file, unless it is named like a target.
        needs = [name for name in needs if name in self.rules or re.fullmatch(r"[a-z][\w-]*", name)]
        needs = [name for name in needs if name in self.rules or not self.files.glob(join(self.folder, name))]
        return Recipe([part for line in lines for part in line.split("\n")], needs, defined)


def _statements(text: str) -> Iterator[str]:
    """Lines, with each `define` block as one assignment."""
    for found in re.finditer(r"^define +([\w.-]+).*\n((?s:.*?))(?:^endef|\Z)|^.+", text, re.M):
        yield f"{found[1]} = {found[2]}" if found[1] else found[0]
