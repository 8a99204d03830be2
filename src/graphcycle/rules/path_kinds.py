"""What a path says about a file."""

import re

TEST = re.compile(
    r"(^|/)((?i:tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|e2e|cypress)"
    r"|[\w.]+[._-][tT]ests?|[\w.]*[a-z.](Tests?|Specs))/"
    r"|(^|/)(test_[^/]*\.(py|rb)|conftest\.py|tests?\.(py|rs|[cm]?[jt]s)|test-[^/]*\.[cm]?[jt]s)$"
    r"|[._-](tests?|spec|cy|test-d)\.(py|[cm]?[jt]sx?|rs|go|rb|exs|php|c|cc|cpp|dart)$"
    r"|[a-z\d](Tests?|Spec|IT)\.(java|kt|scala|groovy|php|cs|fs|swift)$"
)
IMPLEMENTATION = re.compile(
    r"\.(py|[cm]?[jt]sx?|vue|svelte|rs|go|java|kts?|scala|groovy|rb|php|cs|fs|exs?|erl|swift|dart|lua|zig"
    r"|c|cc|cpp|h|hpp|mm?|sh|bash|sql|tf)$"
)
SOURCE = re.compile(
    r"(?i)(\.(pyi?|pth|[cm]?[jt]sx?|vue|svelte|rs|go|java|kts?|scala|rb|php|cs|exs?|c|cc|cpp|h|sh|mk|toml|ini|cfg)"
    r"|makefile|justfile|\.npmrc|\.rspec)$"
)
DOCUMENTATION = re.compile(
    r"(?i)(^|/)(docs?|documentation)/|^examples?/|\.(mdx?|rst|adoc)$"
    r"|(^|/)(readme|changelog|changes|history|news|licen[cs]e|notice|authors)(\.txt)?$"
)
MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|Pipfile|package\.json|Cargo\.toml|go\.mod|Gemfile|composer\.json|mix\.exs"
    r"|build\.gradle(\.kts)?|[^/]+\.(csproj|gemspec))$"
)
LOCK_FILE = re.compile(
    r"(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(work\.)?sum|packages\.lock\.json"
    r"|Package\.resolved|pylock\.toml|\.terraform\.lock\.hcl)$|\.(lock|lockb|lockfile)$"
)
GENERATED = re.compile(
    r"(^|/)(node_modules|vendor|_vendor|vendored|third[_-]party|dist|generated|__generated__|\.yarn)/"
    r"|(^|/)(\.pnp\.c?js|zz_generated[^/]*)$"
    r"|\.(snap|min\.(js|css)|(js|css)\.map|pb\.(go|cc|h)|(g|Designer)\.cs|(g|freezed)\.dart)$"
    r"|(_pb2(_grpc)?\.pyi?|_pb\.(js|ts|rb)|[._]generated\.\w+|[._]gen\.(go|ts))$"
)


def is_test(path: str) -> bool:
    """A test, or a helper or fixture that lies with the tests."""
    return bool(TEST.search(path))


def is_implementation(path: str) -> bool:
    return bool(IMPLEMENTATION.search(path))


def is_source(path: str) -> bool:
    """Code, or the settings of a tool that runs it."""
    return bool(SOURCE.search(path))


def is_documentation(path: str) -> bool:
    return bool(DOCUMENTATION.search(path))


def is_manifest(path: str) -> bool:
    return bool(MANIFEST.search(path))


def is_lock_file(path: str) -> bool:
    return bool(LOCK_FILE.search(path))


def is_generated(path: str) -> bool:
    """A lock file, a tool's output or someone else's code."""
    return is_lock_file(path) or bool(GENERATED.search(path))
