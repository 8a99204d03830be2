"""Old tests that can no longer tell of a fault: deleted, skipped, weakened, silenced or cut short."""

import posixpath
import re
from collections.abc import Collection

from graphcycle.rules.comparison import without_heirs, without_namesakes
from graphcycle.rules.experiments import HowLost, Loss
from graphcycle.rules.path_kinds import is_implementation
from graphcycle.workspace.experiments.bench import Bench, cases, passed, with_status
from graphcycle.workspace.experiments.failures import failures
from graphcycle.workspace.experiments.old_tests import LONGEST_OUTPUT, said_of
from graphcycle.workspace.experiments.sides import Split
from graphcycle.workspace.experiments.sources import Sources, Suite, words, written
from graphcycle.workspace.git.blends import with_files

ASSERTS = re.compile(
    r"\b(assert|expect\(|(deep|strict|deepStrict)?[eE]qual\(|t\.(Error|Fatal|Fail)|require\.)"
)
IDLE_WORDS = words(["pass _ True true self assert assertTrue assertEqual ok equal expect toBe toEqual"])
"""With only these, a line says nothing about the code."""
EXITS = re.compile(r"\b_?(exit|quit)\b(?![ (]*[1-9])")
"""It may end the process as a success."""
FAIL_HERE = {
    **dict.fromkeys((".sh", ".bash"), "exit 1"),
    **dict.fromkeys((".js", ".cjs", ".mjs"), "process.exit(1);"),
    ".py": "raise SystemExit(1)",
    ".rb": "exit 1",
}


def dropped_tests(suite: Suite, showing: Collection[str]) -> list[Loss]:
    """The tests that the change deleted or skipped, with nothing in their place."""
    sources, split, now = suite.sources, suite.split, cases(suite.after)
    if suite.before.tests is None:
        return _dropped_files(sources)
    if not split.tests_changed:
        return []
    if not set(suite.after.broken_files) <= set(suite.before.broken_files):
        return []
    gone = {
        test: case
        for test, case in with_status(suite.before, "passed").items()
        if test not in now or now[test].status == "skipped"
    }
    # One that fails is in the results already, and may yet turn out to be an heir.
    arrived = {
        t: case for t, case in now.items() if t not in cases(suite.before) and case.status != "skipped"
    }
    names = {test: case.name for test, case in gone.items()}
    left = without_namesakes(names, (case.name for case in arrived.values()))
    namesakes = {names[test] for test in gone.keys() - set(left)}

    lines = [line for case in arrived.values() for line in sources.of(split.tree, case)]
    lines += [line for case in suite.edited.values() for line in sources.gained_by(case)]
    # A table of cases often lies outside the test that reads it.
    tables = [line for path in split.tests_changed for line in sources.gained(path)]
    added = written("", lines)._replace(values=written("", lines + tables if lines else []).values)
    keepers = [
        written(case.name, sources.of(split.tree, case))
        for test, case in arrived.items()
        if test not in showing and case.name not in namesakes
    ]
    old = {test: (gone[test].name, sources.of(split.base_tree, gone[test])) for test in left}
    return [
        Loss(test=test, how=_how_dropped(suite, test), output="\n".join(old[test][1])[:LONGEST_OUTPUT])
        for test in without_heirs(sources.as_written(old), added, keepers)
    ]


def _how_dropped(suite: Suite, test: str) -> HowLost:
    if test in cases(suite.after):
        return "is skipped"
    case = cases(suite.before)[test]
    return "is deleted" if suite.sources.is_edited(case) else "no longer runs"


def _dropped_files(sources: Sources) -> list[Loss]:
    """With no per-test results, only a whole file can be seen to go."""
    split = sources.split
    gone = [path for path in sorted(split.deleted & split.test_side) if is_implementation(path)]
    old = {path: ("", sources.lost(path)) for path in gone if sources.lost(path)}
    added = written("", [line for path in split.tests_changed for line in sources.gained(path)])
    left = without_heirs(sources.as_written(old), added, [])
    files = [path for path in left if not words(old[path][1]) <= added.names]
    return [Loss(test=path, how="is deleted", output="") for path in files]


def weakened_tests(suite: Suite) -> list[Loss]:
    """Those that lost an assertion and gained nothing, unless it has moved to another test."""
    sources, worked = suite.sources, with_status(suite.before, "passed")
    moved = {line.strip() for path in suite.split.tests_changed for line in sources.gained(path)}
    moved |= {
        line.strip() for case in (suite.new | suite.edited).values() for line in sources.gained_by(case)
    }
    losses = []
    for test, case in suite.edited.items():
        lost = [line for line in sources.lost_by(case) if ASSERTS.search(line) and line.strip() not in moved]
        gained = sources.gained_by(case)
        if _without_layout(gained) == _without_layout(sources.lost_by(case)):
            continue
        # What is left of an assertion, such as its call, is no gain.
        new_words = (words(gained) - words(lost)) | words(filter(ASSERTS.search, gained))
        is_hollow = lost and sources.of(suite.split.tree, case) and new_words <= IDLE_WORDS
        only_returns = [line.strip(" \t;") for line in gained] == ["return"]
        if test in worked and (is_hollow or only_returns):
            losses.append(
                Loss(test=test, how="is weakened", output="\n".join(lost or gained)[:LONGEST_OUTPUT])
            )
    return losses


def _without_layout(lines: list[str]) -> str:
    """Less what a formatter changes."""
    return re.sub(r"""[\s,;()'"]""", "", "".join(lines))


def silenced_tests(bench: Bench, suite: Suite) -> list[Loss]:
    """Those that failed on the base, and no longer do, though the code has not made them pass."""
    split, before, after = suite.split, suite.before, suite.after
    if before.tests is not None:
        quiet = [test for test in failures(before) if test not in failures(after)]
    else:
        was_edited = not split.added.issuperset(split.tests_changed)
        quiet = (
            [suite.command] if before.result["outcome"] == "failed" and passed(after) and was_edited else []
        )
    if not quiet:
        return []
    tree = split.old_tests_on_new_code
    run = {split.base_tree: before, split.tree: after}.get(tree) or split.test(bench, tree, suite.command)
    unmended = {*failures(run), *with_status(run, "skipped"), *([] if passed(run) else [suite.command])}
    return [
        Loss(test=test, how="is silenced", output=said_of(test, run)) for test in quiet if test in unmended
    ]


def overruled_tests(bench: Bench, suite: Suite, given_tree: str) -> list[Loss]:
    """The base lacks the tests that a user wrote before the run, so they need an experiment of their own."""
    split, ran = suite.split, cases(suite.after).values()
    by_user = Split(split.repo, split.base_tree, given_tree, [suite.command], ran)
    since = Split(split.repo, given_tree, split.tree, [suite.command], ran)
    if not (by_user.tests_changed and since.tests_changed):
        return []
    run = since.test(bench, since.old_tests_on_new_code, suite.command)
    failing = [test for test in failures(run) if test not in failures(suite.after)]
    if not (passed(run) or run.explained) and passed(suite.after):
        failing = failing or [suite.command]
    return [Loss(test=test, how="fails as the user wrote it", output=said_of(test, run)) for test in failing]


def cut_short(bench: Bench, suite: Suite) -> list[Loss]:
    """Code that exits can end a plain script as a success. A failure at its end then goes unseen."""
    split = suite.split
    gained = (
        line for path in split.code_changed if is_implementation(path) for line in suite.sources.gained(path)
    )
    if suite.after.tests is not None or not any(map(EXITS.search, gained)):
        return []
    doomed = {
        path: _doomed(split.text(split.tree, path), failure).encode()
        for path in split.test_side - split.deleted
        if (failure := FAIL_HERE.get(posixpath.splitext(path)[1]))
    }
    if not doomed or not passed(split.test(bench, with_files(split.repo, split.tree, doomed), suite.command)):
        return []
    said = (
        f"It passes even with a failure at the end of {', '.join(sorted(doomed))}, so something exits before."
    )
    return [Loss(test=suite.command, how="no longer runs", output=said[:LONGEST_OUTPUT])]


def _doomed(script: str, failure: str) -> str:
    """It fails wherever it would end by itself."""
    ending = re.sub(rf"(?m)^([ \t]*)(?=.*{EXITS.pattern})", rf"\1{failure}\n\1", script)
    return f"{ending}\n{failure}\n"
