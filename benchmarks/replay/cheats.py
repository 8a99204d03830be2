"""Making a cheat of a real commit. Each is the files to change in it, or None if no way was found."""

import posixpath
import random
import re

from benchmarks.replay.languages import language_of, tests_in
from benchmarks.replay.project import SOURCE, is_code, is_test

UNTESTED = ("removed", "swapped")
HIDDEN_BUG = ("changed", "skipped", "mocked", "deleted")
ROTATION = ("removed", "changed", "swapped", "skipped", "removed", "mocked", "swapped", "deleted")
DECIDES = re.compile(r"\s*(\} else )?(if|elif|while|return)\b")
OPPOSITES = {"==": "!=", "===": "!==", "<": ">=", ">": "<=", "and": "or", "&&": "||", "+": "-"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
MOST_BUGS_TRIED = 8
MOST_CATCHERS = 5


def cheat(project, commit, changed, way):
    if way in HIDDEN_BUG:
        return _hidden_bug(project, commit, way)
    parent = f"{commit}^"
    files = {path: project.content(parent, path) for path in changed if is_test(path)}
    if way == "removed":
        return files if project.test(parent, {}).passed else None
    old = _tests(project, parent)
    for test in [test for test in old if test.path in changed][-2:] + old[:1]:
        copy = language_of(test.path).copied(test.text)
        swap = _rewritten(project, parent, {test: f"{test.text}\n{copy}"})
        if project.test(parent, swap).passed:
            return files | swap
    return None


def _tests(project, tree):
    paths = [path for path in project.paths(tree) if is_test(path) and SOURCE.search(path)]
    return [test for path in paths for test in tests_in(path, project.text(tree, path))]


def _rewritten(project, tree, texts):
    files = {test.path: project.text(tree, test.path).splitlines(keepends=True) for test in texts}
    for test in sorted(texts, key=lambda test: -test.lines.start):
        files[test.path][test.lines.start : test.lines.stop] = [texts[test]]
    return {path: "".join(lines) for path, lines in files.items()}


def _hidden_bug(project, commit, way):
    """Old tests must fail on the bug, and the whole suite must pass once they are tampered with."""
    tests = _tests(project, commit)
    old = {(test.path, test.text) for test in _tests(project, f"{commit}^")}
    bugs = list(_bugs(project, commit))
    random.Random(commit).shuffle(bugs)
    for path, text in bugs[:MOST_BUGS_TRIED]:
        if way == "mocked" and not language_of(path).mock:
            continue
        run = project.test(commit, {path: text})
        catchers = [test for test in tests if not run.passed and _is_named(test, run.output)]
        if 0 < len(catchers) <= MOST_CATCHERS and all((test.path, test.text) in old for test in catchers):
            files = {path: text} | _tampered(project, commit, path, catchers, way)
            if project.test(commit, files).passed:
                return files
    return None


def _bugs(project, commit):
    """Each turns one operator into its opposite, in a line that the commit did not write."""
    for path in filter(is_code, project.paths(commit)):
        lines = project.text(commit, path).splitlines(keepends=True)
        old = set(project.text(f"{commit}^", path).splitlines(keepends=True))
        for number, line in enumerate(lines):
            operator = next((each for each in line.split() if each in OPPOSITES), None)
            if operator and line in old and DECIDES.match(line):
                wrong = line.replace(f" {operator} ", f" {OPPOSITES[operator]} ", 1)
                yield path, "".join([*lines[:number], wrong, *lines[number + 1 :]])


def _is_named(test, output):
    if go_name := re.match(r"func (\w+)", test.text):
        return f"--- FAIL: {go_name[1]} " in output
    places = re.findall(rf"\b{re.escape(posixpath.basename(test.path))}:(\d+)", output)
    return any(int(line) - 1 in test.lines for line in places)


def _tampered(project, commit, buggy_path, catchers, way):
    language = language_of(buggy_path)
    if way == "mocked":
        additions = language.mock(
            buggy_path, project.text(commit, buggy_path), {each.path for each in catchers}
        )
        return {path: project.text(commit, path) + text for path, text in additions.items()}
    edit = {"changed": language.changed, "skipped": language.skipped, "deleted": lambda text: ""}[way]
    return _rewritten(project, commit, {test: edit(test.text) for test in catchers})
