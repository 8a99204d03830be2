import json
import os

import pytest

from graphcycle.workspace.checks.discovery import discover
from tests.support.repos import write


def package(**scripts):
    return json.dumps({"scripts": {name.replace("_", ":"): body for name, body in scripts.items()}})


def workflow(*steps, on="[push, pull_request]"):
    lines = "".join(f"      - {step}\n" for step in steps)
    return {".github/workflows/ci.yml": f"on: {on}\njobs:\n  main:\n    steps:\n{lines}"}


def chosen(found):
    return [found[role]["chosen"] and found[role]["chosen"]["commands"] for role in ("gate", "test")]


def offered(found):
    return [
        c for role in ("gate", "test") for choice in found[role]["candidates"] for c in choice["commands"]
    ]


@pytest.fixture
def find(tmp_path):
    def find(files):
        write(tmp_path, files)
        return discover(tmp_path)

    return find


PROJECTS = {
    "python": (
        {"pyproject.toml": "[tool.ruff]\nline-length = 99\n[tool.pytest]\nx = 1\n"},
        ["ruff check ."],
        ["pytest"],
    ),
    "uv": (
        {"ruff.toml": "", "pytest.ini": "", "uv.lock": ""},
        ["uv run --frozen ruff check ."],
        ["uv run --frozen pytest"],
    ),
    "unittest": ({"test_app.py": "import unittest\n"}, None, ["python -m unittest"]),
    "rust": (
        {"Cargo.toml": "[workspace]\nmembers = ['a']\n"},
        ["cargo check --workspace"],
        ["cargo test --workspace"],
    ),
    "C, built once already": (
        {
            "Makefile": ".PHONY: test\ntest: unit\nunit: test/all.c\n\t$(CC) $< -o test/$@\n\t./test/$@\n"
            "lint:\n\tclang-tidy a.h\n",
            "test/all.c": "",
            "test/unit": "\x7fELF",
        },
        ["make lint"],
        ["make test"],
    ),
    "go": ({"go.mod": "module a\n"}, ["go vet ./..."], ["go test ./..."]),
    "maven": (
        {"pom.xml": "<project/>", "mvnw": "#!/bin/sh\ncurl x\n"},
        ["./mvnw -B test-compile"],
        ["./mvnw -B test"],
    ),
    "gradle": ({"build.gradle.kts": ""}, ["gradle assemble"], ["gradle test"]),
    "dotnet": ({"App.sln": ""}, ["dotnet build"], ["dotnet test"]),
    "php": (
        {"composer.json": package(check=["@stan", "@test"], stan="phpstan analyse", test="phpunit")},
        ["composer run stan"],
        ["composer run test"],
    ),
    "rake": (
        {
            "Gemfile": "",
            "Rakefile": "RSpec::Core::RakeTask.new\nRuboCop::RakeTask.new\ntask default: %i[rubocop spec]\n",
        },
        ["bundle exec rake rubocop"],
        ["bundle exec rake spec"],
    ),
    "mix": (
        {"mix.exs": '  defp aliases do\n    [lint: ["credo"], test: ["ecto.create", "test"]]\n  end\n'},
        ["mix lint"],
        ["mix test"],
    ),
    "npm": (
        {"package.json": package(lint="eslint .", test="npm run lint && mocha")},
        ["npm run lint"],
        ["mocha"],
    ),
    "other runtimes and toolchains": (
        {
            **workflow("run: npm test", "run: deno test test/deno/a.ts", "run: sh abort.sh"),
            "package.json": package(test="c8 mocha", posttest="npm run check", check="gts lint"),
            "abort.sh": "cargo +nightly test\n",
        },
        ["npm run check"],
        ["c8 mocha"],
    ),
    "named twice": (
        {
            **workflow("run: make check", "run: make all"),
            "Makefile": "all: check\ncheck: vet race\nvet:\n\tgo vet ./...\nrace:\n\tgo test -race ./...\n",
            ".gitlab-ci.yml": "a:\n  script: [make -s check]\n",
        },
        ["make vet"],
        ["make race"],
    ),
    "pnpm workspace": (
        {
            "package.json": package(lint="pnpm -r run lint", test="vitest"),
            "pnpm-workspace.yaml": "packages: ['packages/*']\n",
            "packages/a/package.json": package(lint="eslint ."),
        },
        ["pnpm run lint"],
        ["vitest run"],
    ),
    "make": (
        {
            "Makefile": "include v.mk\ncheck: lint test\nlint:\n\t@$(LINT) \\\n\t  src\ntest:\n\tpytest\n",
            "v.mk": "LINT ?= flake8\n",
        },
        ["make lint"],
        ["make test"],
    ),
    "just": (
        {"justfile": 'x := "mypy"\nlint *args:\n  {{x}} {{args}}\ntest:\n  pytest\n'},
        ["just lint"],
        ["just test"],
    ),
    "task": (
        {
            "Taskfile.yml": "tasks:\n  lint:\n    cmds: [{task: a}]\n"
            "  a: go vet ./...\n  test: [go test ./...]\n"
        },
        ["task lint"],
        ["task test"],
    ),
    "mise": (
        {"mise.toml": "[tasks]\ntest = 'cargo test'\n[tasks.lint]\nrun = ['cargo clippy']\n"},
        ["mise run lint"],
        ["mise run test"],
    ),
    "tox": (
        {
            "tox.ini": "[testenv]\ncommands = pytest {posargs:tests}\n"
            "[testenv:lint]\ncommands =\n  flake8 src\n  black src\n"
        },
        ["flake8 src"],
        ["pytest tests"],
    ),
    "nox": (
        {
            "noxfile.py": "@nox.session\ndef lint(s):\n    s.install('mypy')\n"
            "    s.run('mypy', 'src', *s.posargs)\n"
        },
        ["mypy src"],
        None,
    ),
    "script": (
        {"check.sh": '#!/bin/bash\nset -e\ncd "$(dirname "$0")"\nT=mypy\n$T src\necho ok\n'},
        ["bash check.sh"],
        None,
    ),
    "two ecosystems": (
        {"go.mod": "", "package.json": package(lint="eslint .")},
        ["npm run lint", "go vet ./..."],
        ["go test ./..."],
    ),
    "gitlab": (
        {".gitlab-ci.yml": "a:\n  script:\n    - pip install .\n    - flake8 a\n    - pytest\n"},
        ["flake8 a"],
        ["pytest"],
    ),
    "action": (
        {"go.mod": "", **workflow("uses: golangci/golangci-lint-action@v8")},
        ["golangci-lint run"],
        ["go test ./..."],
    ),
    "script in ci": (
        {"ci/static": "#!/bin/sh -e\nmypy\n", **workflow("run: ci/static")},
        ["ci/static"],
        None,
    ),
    "node": ({"package.json": package(test="node --test && xo")}, ["xo"], ["node --test"]),
    "nothing": ({"README.md": "Run `make lint`.\n"}, None, None),
}


@pytest.mark.parametrize(("files", "gate", "test"), PROJECTS.values(), ids=PROJECTS)
@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "bom-crlf"]
)
def test_each_kind_of_project_gets_its_gate_and_tests(find, files, gate, test, saved):
    assert chosen(find({name: saved(text) for name, text in files.items()})) == [gate, test]


def test_ci_outranks_docs_which_outrank_tasks_which_outrank_convention(find):
    assert chosen(find({"ruff.toml": ""}))[0] == ["ruff check ."]
    assert chosen(find({"Makefile": "lint:\n\truff check a\nb:\n\truff check b\n"}))[0] == ["make lint"]
    assert chosen(find({"CONTRIBUTING.md": "Before you push:\n```\n$ make b\n```\n"}))[0] == ["make b"]
    found = find(workflow("run: ruff check c"))
    assert chosen(found)[0] == ["ruff check c"]
    assert ".github/workflows/ci.yml" in found["gate"]["chosen"]["why"]
    assert offered(found) == ["ruff check c", "make b", "make lint", "ruff check ."]


@pytest.mark.parametrize(
    "ci",
    [
        workflow("run: flake8", on="{push: {tags: [v1]}}"),
        workflow("{run: flake8, continue-on-error: true}"),
        workflow("run: flake8 || true"),
        workflow("run: flake8 ${{ matrix.flags }}"),
        workflow("run: cargo +nightly clippy"),
    ],
)
def test_optional_and_special_ci_steps_are_passed_over(find, ci):
    assert offered(find(ci)) == []


UNSAFE = {
    "pre script": ({"package.json": package(prelint="prettier --write .", lint="eslint .")}, "rewrites"),
    "post script": ({"package.json": package(lint="eslint .", postlint="npm publish")}, "publishes"),
    "passed argument": ({"package.json": package(lint="npm run p -- -w", p="prettier -l .")}, "rewrites"),
    "wildcard": ({"package.json": package(lint="run-s x:*", x_a="eslint .", x_b="tsc -w")}, "watches"),
    "workspace": (
        {
            "package.json": json.dumps({"workspaces": ["p/*"], "scripts": {"lint": "turbo run lint"}}),
            "turbo.json": '{"tasks": {"lint": {"dependsOn": ["^tidy"]}}}',
            "p/a/package.json": package(lint="eslint .", tidy="prettier -w ."),
        },
        "rewrites",
    ),
    "cycle": ({"package.json": package(lint="npm run a", a="npm run lint")}, "cyclic"),
    "placeholder": ({"package.json": package(lint="echo none")}, "checks nothing"),
    "prerequisite": ({"Makefile": "lint: tools\n\tflake8\ntools:\n\tpip install flake8\n"}, "installs"),
    "file prerequisite": (
        {"Makefile": "B = $(shell pwd)/b\nlint: $(B)\n\tflake8\n$(B):\n\tgo install b\n"},
        "installs",
    ),
    "pattern prerequisite": ({"Makefile": "lint: a.done\n\tflake8\n%.done:\n\tblack .\n"}, "rewrites"),
    "variable": (
        {"Makefile": "ifndef CI\nF = --fix\nelse\nF =\nendif\nlint:\n\truff check $(F)\n"},
        "rewrites",
    ),
    "function": ({"Makefile": "lint:\n\truff check $(if $(CI),,--fix)\n"}, "rewrites"),
    "ignored by make": ({"Makefile": "lint:\n\t-flake8\n"}, "cannot fail"),
    "target that is a folder": ({"Makefile": "lint:\n\tflake8\n", "lint/a": ""}, "checks nothing"),
    "piped": ({"Makefile": "lint:\n\tflake8 | cat\n"}, "cannot fail"),
    "exit zero": ({"Makefile": "lint:\n\tflake8 --exit-zero\n"}, "cannot fail"),
    "gofmt": ({"Makefile": "lint:\n\tgofmt -l .\n"}, "cannot fail"),
    "redirection": ({"Makefile": "lint:\n\tflake8 > report.txt\n"}, "rewrites"),
    "substitution": ({"Makefile": 'lint:\n\tflake8 "$$(black .)"\n'}, "rewrites"),
    "xargs": ({"Makefile": "lint:\n\tflake8\n\tgit ls-files | xargs -n 1 sed -i s/a/b/\n"}, "rewrites"),
    "awk": ({"Makefile": "lint:\n\tflake8\n\tawk -i inplace 1 a\n"}, "rewrites"),
    "ruff settings": (
        {"Makefile": "lint:\n\truff check .\n", "pyproject.toml": "[tool.ruff]\nfix = true\n"},
        "rewrites",
    ),
    "named settings": (
        {"Makefile": "lint:\n\truff check --config x.toml\n", "x.toml": "fix = true\n"},
        "rewrites",
    ),
    "golangci settings": (
        {"Makefile": "lint:\n\tgolangci-lint run\n", ".golangci.yml": "issues:\n  fix: true\n"},
        "rewrites",
    ),
    "rubocop settings": ({"Makefile": "lint:\n\trubocop\n", ".rubocop": "-A\n"}, "rewrites"),
    "just dependency": ({"justfile": "lint: (w 'x')\n  cargo clippy\nw a:\n  cargo watch\n"}, "watches"),
    "task variable": ({"Taskfile.yml": "vars: {F: --fix}\ntasks:\n  lint: eslint {{.F}}\n"}, "rewrites"),
    "task argument": (
        {"Taskfile.yml": "tasks:\n  lint: [{task: a, vars: {F: --fix}}]\n  a: eslint {{.F}}\n"},
        "rewrites",
    ),
    "environment": ({"Makefile": "lint:\n\tAUTOFIX=1 flake8\n"}, "rewrites"),
    "pre-commit": ({"Makefile": "lint:\n\tpre-commit run -a\n"}, "rewrites"),
    "script without set -e": ({"lint.sh": "flake8\necho done\n"}, "cannot fail"),
    "nested script": (
        {"lint.sh": "set -e\nflake8\n. ./more.sh\n", "more.sh": "f() {\n  git push\n}\nf\n"},
        "publishes",
    ),
    "missing script": ({"Makefile": "lint:\n\tsh gone.sh\n"}, "missing"),
    "suspect script": (
        {"Makefile": "lint:\n\tpython reformat.py\n", "reformat.py": "pass\n"},
        "could not be followed",
    ),
}


@pytest.mark.parametrize(("files", "reason"), UNSAFE.values(), ids=UNSAFE)
def test_an_unsafe_or_useless_task_is_rejected_with_its_reason(find, files, reason):
    found = find(files)
    [rejected] = [entry for entry in found["rejected"] if entry["commands"][0].endswith((" lint", "lint.sh"))]
    assert reason in rejected["why"]
    assert rejected["commands"][0] not in offered(found)


@pytest.mark.parametrize(
    ("files", "gate"),
    [
        ({"ruff.toml": "fix = true\n"}, "ruff check --no-fix ."),
        ({"package.json": package(lint="tsc"), "tsconfig.a.json": '{"noEmit": true}'}, "tsc --noEmit"),
        ({"ruff.toml": "fix-only = true\n"}, None),
        ({"package.json": package(lint='eslint "src/**" --fix')}, 'eslint "src/**"'),
        ({"Makefile": "lint:\n\tgofmt -l .\n"}, 'test -z "$(gofmt -l .)"'),
        ({"Makefile": "lint: setup\n\t.venv/bin/mypy src\nsetup:\n\tuv sync\n"}, "mypy src"),
        ({"Makefile": "lint:\n\tuvx ruff@0.9 check .\n"}, "ruff check ."),
    ],
)
def test_the_safe_form_of_a_rejected_check_is_chosen(find, files, gate):
    assert chosen(find(files))[0] == (gate and [gate])


def test_a_task_that_cannot_be_followed_is_offered_but_not_chosen(find):
    found = find({"Makefile": "lint:\n\tpython tools/rules.py\n", "tools/rules.py": "pass\n"})
    assert found["gate"]["chosen"] is None
    [candidate] = found["gate"]["candidates"]
    assert candidate["commands"] == ["make lint"]
    assert "could not be followed" in candidate["why"]


def test_projects_in_subfolders_are_offered_but_not_chosen(find):
    found = find({"api/go.mod": "", "web app/package.json": package(lint="eslint .")})
    assert chosen(found) == [None, None]
    assert found["gate"]["candidates"][0]["commands"] == [
        "cd 'web app' && npm run lint",
        "cd api && go vet ./...",
    ]


def test_splitting_a_task_keeps_all_its_suites(find):
    scripts = package(test="eslint . && npm run a && npm run b", a="mocha a", b="mocha b")
    assert chosen(find({"package.json": scripts})) == [["eslint ."], ["npm run a", "npm run b"]]


def test_a_helper_script_among_the_tests_is_not_taken_for_the_suite(find):
    assert offered(find({"package.json": package(test_size="node test/size.js"), "test/size.js": "1"})) == []


def test_tests_that_leave_no_report_are_preferred(find):
    assert chosen(find({"go.mod": "", **workflow("run: go test -coverprofile=c.out ./...")}))[1] == [
        "go test ./..."
    ]


def test_the_choice_does_not_depend_on_installed_programs(find, monkeypatch):
    first = find(PROJECTS["make"][0])
    monkeypatch.setenv("PATH", "")
    assert find({".venv/bin/flake8": "#!/usr/bin/python\n"}) == first


def test_sources_change_with_what_a_check_runs_and_not_with_other_edits(find):
    def manifest(version, lint):
        return {"package.json": json.dumps({"version": version, "scripts": {"lint": lint, "start": version}})}

    first = find(manifest("1", "eslint a"))["sources"]
    prose = {"README.md": "New prose.\n", "CONTRIBUTING.md": "Be kind.\n", "a.js": "1\n"}
    assert find(manifest("2", "eslint a") | prose)["sources"] == first
    assert find(manifest("2", "eslint b"))["sources"] != first


def test_links_out_of_the_repository_loops_and_pipes_are_not_read(tmp_path):
    write(tmp_path, {"outside": "lint:\n\tflake8\n", "project/README.md": ""})
    root = tmp_path / "project"
    (root / "Makefile").symlink_to(tmp_path / "outside")
    (root / "justfile").symlink_to("justfile")
    os.mkfifo(root / "package.json")
    assert offered(discover(root)) == []


@pytest.mark.parametrize(
    ("script", "tests"),
    [
        ("node run-tests.js", ["npm test", "pytest"]),
        ("jest --watch", None),
        ('echo "Error: no test specified" && exit 1', ["pytest"]),
    ],
)
def test_a_mixed_project_loses_no_suite_unasked(find, script, tests):
    files = {
        "package.json": package(test=script),
        "run-tests.js": "1",
        "tests/test_a.py": "def test_a(): ...",
    }
    assert chosen(find(files))[1] == tests
