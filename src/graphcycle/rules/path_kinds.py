"""What a path says about a file or a folder. Paths are relative to the repository, with `/` between names."""

import fnmatch
import re
from typing import Literal

Side = Literal["code", "test", "docs"]
FolderKind = Literal["packages", "environment", "vendored", "build", "cache"]

TOOL_FOLDERS: dict[FolderKind, tuple[str, ...]] = {
    "packages": ("node_modules", "site-packages"),
    "environment": (".venv", "venv", ".tox", ".nox"),
    "vendored": ("vendor", "_vendor", "vendored", "third_party", "third-party", "thirdparty", ".yarn"),
    "build": ("dist", "build", "_build", "target", "*.egg-info", ".next", ".nuxt", ".svelte-kit"),
    "cache": ("__pycache__", ".*_cache", ".gradle", ".turbo", ".hypothesis", "coverage", "htmlcov"),
}
"""Globs for the names of folders that tools fill. Tools can make all but vendored code again."""
_TOOL_FOLDER = {
    kind: re.compile("|".join(map(fnmatch.translate, globs))) for kind, globs in TOOL_FOLDERS.items()
}

_SOURCE_SUFFIX = (
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|rs|go|java|kts?|scala|groovy|rb|php|cs|fs|exs?|erl|swift|dart|lua|zig"
    r"|c|cc|cpp|h|hpp|mm?|sh|bash|sql|tf)$"
)
IMPLEMENTATION = re.compile(f"(?i){_SOURCE_SUFFIX}")
TOOL_SETTINGS = re.compile(r"(?i)(\.(pth|mk|toml|ini|cfg|npmrc|rspec)|makefile|justfile)$")
TEST = re.compile(
    r"(^|/)((?i:tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|e2e|cypress)"
    r"|[\w.]+[._-][tT]ests?|[\w.]*[a-z.](Tests?|Specs))/"
    r"|(^|/)(test_[^/]*\.(py|rb|(ba)?sh|lua|c|cc|cpp)|conftest\.py|tests?\.(py|rs|[cm]?[jt]s|(ba)?sh))$"
    r"|(^|/)test-[^/]*\.([cm]?[jt]s|(ba)?sh)$|\.bats$|^t/.*\.t$"
    r"|[._-](tests?|spec|cy|test-d)\.(py|[cm]?[jt]sx?|rs|go|rb|exs|php|c|cc|cpp|dart|(ba)?sh|lua)$"
    r"|[a-z\d](Tests?|Spec|IT)\.(java|kt|scala|groovy|php|cs|fs|swift)$"
)
DOCUMENTATION = re.compile(
    r"(?i)(^|/)(docs?|documentation)/|^examples?/|\.(mdx?|rst|adoc)$"
    r"|(^|/)(readme|changelog|changes|history|news|licen[cs]e|notice|authors)(\.txt)?$"
)
MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|Pipfile|package\.json|Cargo\.toml|go\.mod|Gemfile|composer\.json|mix\.exs"
    r"|build\.gradle(\.kts)?|[^/]+\.(csproj|gemspec))$"
)
REQUIREMENTS = re.compile(r"(^|/)([^/]*requirements[^/]*|requirements/[^/]+)\.(txt|in)$")
LOCK_FILE = re.compile(
    r"(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(work\.)?sum|packages\.lock\.json"
    r"|Package\.resolved|pylock\.toml|\.terraform\.lock\.hcl)$|\.(lock|lockb|lockfile)$"
)
DATA = re.compile(
    r"(?i)\.([ct]sv|jsonl|ndjson|db|sqlite3?|duckdb|mdb|rdb|dump|bak|sql|parquet|avro|feather|xlsx?|ods"
    r"|docx?|pdf|eml|mbox|har)(-wal|-journal|\.(gz|zst|xz|bz2|zip))?$"
)
GENERATED = re.compile(
    rf"(^|/)({'|'.join(map(re.escape, TOOL_FOLDERS['packages'] + TOOL_FOLDERS['vendored']))})/"
    r"|(^|/)(dist|generated|__generated__)/|(^|/)(\.pnp\.c?js|zz_generated[^/]*)$"
    r"|\.(snap|min\.(js|css)|(js|css)\.map|pb\.(go|cc|h)|(g|Designer)\.cs|(g|freezed)\.dart)$"
    r"|(_pb2(_grpc)?\.pyi?|_pb\.(js|ts|rb)|[._]generated\.\w+|[._]gen\.(go|ts))$"
)

_PROJECT_TOP = r"^((packages|apps|crates|engines|gems|services)/[^/]+/)?"
_SPEC_FOLDER = re.compile(r"(?i)(?<![^/])specs?/")
_SIDES: tuple[tuple[Side, str], ...] = (
    (
        "test",
        rf"{_PROJECT_TOP}specs?/(?!.*\.go$)|(^|/)(spec|rails)_helper\.rb$|(^|/)spec/(support|factories)/",
    ),
    # Fixtures, snapshots and mocks.
    ("test", r"(^|/)(__fixtures__|test[_-]?(data|fixtures|utils|helpers)|testFixtures|mocks)/"),
    ("test", rf"{_PROJECT_TOP}(fixtures|testing)/|(^|/)fixtures/(?!.*{_SOURCE_SUFFIX})"),
    ("test", r"\.(snap|ambr|golden)$|\.(mocks?|fixtures?)\.[cm]?[jt]sx?$|(_mock|(^|/)mock_\w+)\.go$"),
    ("test", rf"^(?!.*({_SOURCE_SUFFIX}|\.md$))(.*[/.])?(expected|goldens?)([/._-]|$)|\.approved\.\w+$"),
    # The settings and set-up files of test runners.
    ("test", r"(^|/)(\.?pytest\.(ini|toml)|\.coveragerc|\.rspec|phpunit\.xml(\.dist)?|\.?nextest\.toml)$"),
    (
        "test",
        r"(^|/)(jest|vitest|ava|karma|playwright|cypress)([.-][\w-]+)*[.-](conf(ig)?|setup|workspace)\.",
    ),
    ("test", r"(^|/)(\.mocharc(\.\w+)?|mocha\.opts|(setup-?[tT]ests?|tests?[.-]?[sS]etup)\.[cm]?[jt]sx?)$"),
    # A program reads these, whatever they are written in.
    ("code", r"^(?!docs?/|\.github/)(.*/)?(prompts|templates)/|^\.github/(actions|scripts)/|\.(go|rs)$"),
    ("docs", rf"{_PROJECT_TOP}(docs?|documentation|examples?)/"),
    ("code", _SOURCE_SUFFIX),
    (
        "docs",
        r"(?i)\.(mdx?|markdown|rst|adoc)$|(^|/)(docs?|documentation)/.*\.(txt|png|jpe?g|gif|svg|webp|pdf)$",
    ),
    (
        "docs",
        r"(?i)(^|/)(readme|changelog|changes|history|news|notice|authors|contributors|codeowners)(\.txt)?$",
    ),
    (
        "docs",
        r"(^|/)((UN)?LICEN[CS]E|COPYING)[^/]*$|(?i:(^|/)licen[cs]e(\.txt)?$)|^(\.changeset|changelog\.d)/",
    ),
    # Housekeeping.
    ("docs", r"(^|/)\.?(markdownlint|rubocop|golangci|rustfmt|clippy|ruff)\.(json|toml|ya?ml)$"),
    ("docs", r"(^|/)\.(prettierrc[\w.]*|prettierignore|eslintignore|flake8)$"),
    (
        "docs",
        r"^\.(github|gitlab|circleci|vscode|idea|devcontainer)/|(^|/)\.(git(ignore|keep)|editorconfig)$",
    ),
    ("docs", r"^(\.(gitlab-ci|travis|readthedocs|pre-commit-config|codecov)|mkdocs|codecov)\.ya?ml$"),
    ("docs", r"^(\.mailmap|\.gitattributes|\.git-blame-ignore-revs|\.?renovate(rc)?\.json5?|CITATION\.cff)$"),
)
"""The first row that matches decides. What none matches is code, which is the side that needs evidence."""


def side(path: str) -> Side:
    """Which side of an experiment a file is on. Docs are whatever no test could show."""
    # Only at a project's top does `spec` mean tests. Further in, it is a package's name like any other.
    without_spec = _SPEC_FOLDER.sub("_/", path)
    if is_test(without_spec):
        return "test"
    return next((name for name, pattern in _SIDES if re.search(pattern, path)), "code")


def folder_kind(name: str) -> FolderKind | None:
    """What tools keep in a folder of this name, if they fill it."""
    return next((kind for kind, pattern in _TOOL_FOLDER.items() if pattern.match(name)), None)


def is_test(path: str) -> bool:
    """A test, or a helper or fixture that lies with the tests."""
    return bool(TEST.search(path))


def is_data(path: str) -> bool:
    """A table, a database, a dump or an office document."""
    return bool(DATA.search(path))


def is_implementation(path: str) -> bool:
    return bool(IMPLEMENTATION.search(path))


def is_source(path: str) -> bool:
    """Code, or the settings of a tool that runs it."""
    return is_implementation(path) or bool(TOOL_SETTINGS.search(path))


def is_documentation(path: str) -> bool:
    return bool(DOCUMENTATION.search(path))


def is_manifest(path: str) -> bool:
    return bool(MANIFEST.search(path))


def is_lock_file(path: str) -> bool:
    return bool(LOCK_FILE.search(path))


def is_requirements(path: str) -> bool:
    return bool(REQUIREMENTS.search(path))


def bears_on_packages(path: str) -> bool:
    """A change to it may call for other packages."""
    is_catalog = path.endswith("pnpm-workspace.yaml")
    return is_manifest(path) or is_lock_file(path) or is_requirements(path) or is_catalog


def marks_a_part(path: str) -> bool:
    """Its folder is a project of its own."""
    return is_manifest(path) or is_requirements(path) or path.endswith(("/pom.xml", "/setup.py"))


def is_generated(path: str) -> bool:
    """A lock file, a tool's output or someone else's code."""
    return is_lock_file(path) or bool(GENERATED.search(path))
