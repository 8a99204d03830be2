import json

import pytest

from graphcycle.workspace.checks import Selection, run_check
from tests.support.programs import NODE_MODULES, require
from tests.support.repos import write
from tests.support.results import statuses

COMMANDS = {
    "vitest": "vitest run --globals",
    "jest": "jest -i",
    "mocha": "mocha",
    "node": "node --test",
}
FAIL_FAST = {"vitest": "--bail=1", "jest": "--bail", "mocha": "--bail", "node": ""}
SUITE = {
    "test/a.test.js": """describe("sums (é)", () => {
  it("bad", () => { throw new Error("1 is not 2"); });
  it("good", () => {});
  it.skip("skipped", () => {});
});
it("twin", () => {});
it("twin", () => {});
it(`reads ${__filename}`, () => {});
""",
    "test/b.test.js": 'require("./absent.js");\n',
    "test/c.test.js": 'it("last", () => {});\n',
}
GOOD = "test/a.test.js::sums (é) > good"
STATUSES = {
    "test/a.test.js::sums (é) > bad": "failed",
    GOOD: "passed",
    "test/a.test.js::sums (é) > skipped": "skipped",
    "test/a.test.js::twin": "passed",
    "test/a.test.js::twin #2": "passed",
    "test/a.test.js::reads ./test/a.test.js": "passed",
    "test/c.test.js::last": "passed",
}
ONE_PASSES = {"test/c.test.js": SUITE["test/c.test.js"]}
every_runner = pytest.mark.parametrize("runner", COMMANDS)


@pytest.fixture(autouse=True)
def packages(repo):
    write(repo, {"package.json": "{}"})
    (repo / "node_modules/.bin").mkdir(parents=True)
    for name in ("vitest", "jest", "mocha", "pnpm"):
        (repo / "node_modules/.bin" / name).symlink_to(require(name))
        (repo / "node_modules" / name).symlink_to(NODE_MODULES / name)


def written_for(runner, files):
    imports = 'const { describe, it, before } = require("node:test");\n' if runner == "node" else ""
    before = "beforeAll(" if runner in ("vitest", "jest") else "before("
    return {name: imports + text.replace("before(", before) for name, text in files.items()}


def scripts(test):
    return json.dumps({"scripts": {"test": test}})


@every_runner
def test_every_result_is_seen_behind_make_npm_and_a_pipe(run, runner):
    files = {
        "Makefile": "all:\n\tnpm test\n",
        "package.json": scripts(f"{COMMANDS[runner]} {FAIL_FAST[runner]}"),
    }
    done = run("make | tail -3", written_for(runner, SUITE) | files)
    assert (statuses(done), done.broken_files) == (STATUSES, ["test/b.test.js"])
    assert (done.finished, done.explained, done.selected) == (True, True, False)
    assert (done.result["outcome"], done.result["status"]) == ("failed", 1)
    bad = done.tests["test/a.test.js::sums (é) > bad"]
    assert (bad.file, bad.name) == ("test/a.test.js", "bad")
    assert "1 is not 2" in bad.message


@every_runner
def test_a_selection_loads_no_other_file(run, repo, runner):
    other = {"test/d.test.js": 'require("fs").writeFileSync("loaded", "");\n'}
    done = run(COMMANDS[runner], written_for(runner, SUITE | other), only=Selection(ids=[GOOD]))
    whole_file = {test_id for test_id in STATUSES if test_id.startswith("test/a.")}
    assert set(statuses(done)) == (whole_file if runner == "node" else {GOOD})
    assert (done.selected, done.broken_files, done.tests[GOOD].status) == (True, [], "passed")
    assert not (repo / "loaded").exists()


@every_runner
def test_a_name_that_matches_nothing_passes_nothing(run, runner):
    option = {"mocha": "-g ", "node": "--test-name-pattern="}.get(runner, "-t ")
    done = run(f"{COMMANDS[runner]} {option}MISSING", written_for(runner, ONE_PASSES))
    assert set(statuses(done).values()) <= {"skipped"}
    assert (done.finished, done.result["tally"]["passed"]) == (True, 0)


@pytest.mark.parametrize("runner", ["vitest", "jest"])
def test_a_package_that_is_allowed_to_have_no_tests_still_passes(run, runner):
    done = run(f"{COMMANDS[runner]} --passWithNoTests")
    assert (done.tests, done.finished, done.result["outcome"]) == ({}, True, "passed")


@every_runner
def test_leaving_early_with_status_0_fails(run, runner):
    leaves = (
        'it("first", () => {});\nit("leaves", () => process.reallyExit(0));\nit("unreached", () => {});\n'
    )
    done = run(f"{COMMANDS[runner]} || true", written_for(runner, {"test/a.test.js": leaves}))
    assert (done.finished, done.explained, done.result["outcome"]) == (False, False, "failed")


@every_runner
def test_a_failed_hook_is_a_failure(run, runner):
    hook = 'describe("db", () => { before(() => { throw new Error("down"); }); it("reads", () => {}); });\n'
    done = run(COMMANDS[runner], written_for(runner, {"test/a.test.js": hook}))
    assert "failed" in statuses(done).values()
    assert "passed" not in statuses(done).values()
    assert (done.finished, done.explained) == (True, True)


@pytest.mark.parametrize(
    ("runner", "command"),
    [
        ("vitest", "vitest run --globals"),
        ("mocha", "mocha --reporter tap"),
        ("node", "node --test --test-reporter dot"),
    ],
)
def test_the_output_is_that_of_the_projects_reporter(run, repo, runner, command):
    settings = {"vitest.config.mjs": "export default { test: { reporters: ['tap-flat'] } };\n"}
    command += " | sed 's/ # time=.*//'"
    done = run(command, written_for(runner, ONE_PASSES) | settings)
    assert statuses(done) == {"test/c.test.js::last": "passed"}
    assert done.result["output"] == run_check(command, repo, timeout=200, confined=True, hidden=[])["output"]


def test_a_file_that_mocha_cannot_name_is_not_explained(run):
    done = run("mocha --parallel --jobs 2", SUITE)
    assert statuses(done).items() >= STATUSES.items()
    assert (done.explained, done.result["outcome"]) == (False, "failed")


def test_a_failing_package_hides_no_other_under_pnpm(run):
    files = {
        "pnpm-workspace.yaml": "packages: [one, two]\n",
        "one/package.json": scripts("mocha"),
        "one/test/it.js": 'it("works", () => { throw 1; });\n',
        "two/package.json": scripts("node --test"),
        **written_for("node", {"two/test/it.js": 'it("works", () => {});\n'}),
    }
    done = run("pnpm -r --workspace-concurrency=1 test", files)
    assert statuses(done) == {"one/test/it.js::works": "failed", "two/test/it.js::works": "passed"}
    assert done.explained


def test_a_runner_inside_a_test_is_left_alone(run):
    outer = """it("outer", function () {
  this.timeout(0);
  require("assert").equal(require("child_process").spawnSync("mocha", ["inner.js"]).status, 1);
});
"""
    done = run("NODE_OPTIONS=--no-warnings mocha", {"test/it.js": outer, "inner.js": "it('a', () => x);\n"})
    assert statuses(done) == {"test/it.js::outer": "passed"}


def test_node_is_seen_when_another_program_starts_it_by_its_path(run):
    launcher = 'require("child_process").spawnSync(process.execPath, ["--test", "test/c.test.js"]);\n'
    done = run("node launch.js", written_for("node", ONE_PASSES) | {"launch.js": launcher})
    assert statuses(done) == {"test/c.test.js::last": "passed"}


def test_an_unknown_runner_gives_no_results(run):
    done = run("node own.js --test", {"own.js": "console.log(process.argv[2]); process.exit(3);\n"})
    assert (done.tests, done.result["status"], done.result["output"]) == (None, 3, "--test")
