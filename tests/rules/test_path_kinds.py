import pytest

from graphcycle.rules.path_kinds import folder_kind, is_source, side

SIDES = {
    "test": """
        tests/test_a.py tests/data/README.md pkg/a_test.go pkg/testdata/in.txt src/a.test.tsx src/a.spec.ts
        conftest.py pytest.ini jest.config.js web/vitest.config.mts vitest.unit.config.ts jest.setup.ts
        .mocharc.yml src/setupTests.ts src/__snapshots__/a.snap src/snapshots/a.snap src/__mocks__/fs.js
        spec/helpers/db.js packages/core/spec/helper.js lib/x/spec/a_spec.rb app/fixtures/users.json
        src/test/java/A.java store/mock_db.go docs/test_examples.py src/pkg/spec/test_parser.py
        test.sh test_calc.sh calc_test.sh calc.bats expected/add.txt cases/add.expected golden/a.json
    """,
    "docs": """
        README.md pkg/README CHANGES.rst LICENSE LICENSE-MIT docs/conf.py docs/img/a.png src/pkg/docs/a.png
        docs/templates/page.html packages/core/docs/demo.tsx .github/workflows/ci.yml .gitignore
        web/.gitignore .editorconfig .vscode/settings.json .gitlab-ci.yml .changeset/brave-cats.md
        .prettierrc .rubocop.yml
    """,
    "code": """
        src/a.py src/pkg/docs/render.py pkg/docs/page.html src/pkg/spec/parser.py api/spec/openapi.yaml
        spec/schema.go docs/docs.go src/license.py src/history.ts src/LICENSE.py src/pkg/fixtures/load.py
        src/agent/prompts/review.md pyproject.toml package.json uv.lock requirements.txt CMakeLists.txt
        Makefile static/logo.png src/latest.py src/contest.py .github/actions/deploy/index.js vite.config.ts
        latest.sh src/expected.py src/golden/ratio.go unexpected.json
    """,
}


@pytest.mark.parametrize("expected", SIDES)
def test_each_file_is_on_its_side(expected):
    assert {path: side(path) for path in SIDES[expected].split() if side(path) != expected} == {}


def test_source_is_any_language_and_the_settings_of_tools():
    assert all(map(is_source, ["a.py", "a.swift", "A.PY", "Makefile", "setup.cfg"]))
    assert not is_source("a.png")


def test_tool_folders_are_known_by_their_whole_name():
    names = ["node_modules", ".venv", "vendor", "a.egg-info", ".mypy_cache", "builder", "src"]
    kinds = ["packages", "environment", "vendored", "build", "cache", None, None]
    assert list(map(folder_kind, names)) == kinds
