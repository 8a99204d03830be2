"""The names in manifests."""

import pytest

from graphcycle.workspace.packages import declared

PYPROJECT = """
[project]
dependencies = ["Flask_Login[x]>=1 ; python_version > '3'"]
optional-dependencies = { fast = ["orjson"] }
[dependency-groups]
dev = ["pytest", { include-group = "lint" }]
[tool.poetry.group.lint.dependencies]
python = "^3.11"
ruff = "*"
"""
GO_MOD = """module example.com/calc
go 1.19
require example.com/one v1.0.0
require (
\texample.com/two/v2 v2.1.0 // pinned
\texample.com/three v0.1.0 // indirect
)
"""


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("pyproject.toml", PYPROJECT, {"flask-login", "orjson", "pytest", "ruff"}),
        ("a/package.json", '{"dependencies": {"ms": "2"}, "devDependencies": {"@a/b": "1"}}', {"ms", "@a/b"}),
        ("Cargo.toml", "[target.'cfg(unix)'.dev-dependencies]\nlibc = '1'\n", {"libc"}),
        ("go.mod", GO_MOD, {"example.com/one", "example.com/two/v2"}),
        ("requirements-dev.txt", "# a\n-r b.txt\nSix==1 \\\n  --hash=x\n-e ./lib\n", {"six", "./lib"}),
        ("package.json", "[{", set()),
        ("notes.txt", "six\n", set()),
    ],
)
def test_a_manifest_names_its_packages_whatever_its_line_ends(path, text, names):
    assert declared(path, text.encode()) == names
    assert declared(path, text.replace("\n", "\r\n").encode("utf-8-sig")) == names
