"""What import-linter cannot check of the layout, and the paths that the docs give for it."""

import re
from collections import Counter

import pytest

from tests.support.programs import CHECKOUT

PACKAGE = CHECKOUT / "src/graphcycle"
MOST_MODULES = 18


def test_no_folder_but_the_commands_is_crowded():
    modules = (file for file in PACKAGE.rglob("*.py") if file.name != "__init__.py")
    sizes = Counter(str(file.parent.relative_to(PACKAGE)) for file in modules)
    assert {folder for folder, size in sizes.items() if size > MOST_MODULES} <= {"cli"}


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_every_path_given_to_a_contributor_exists(page):
    paths = re.findall(r"`(\w[\w-]*/[\w./-]*)`", (CHECKOUT / page).read_text())
    assert paths
    assert [path for path in paths if not ((PACKAGE / path).exists() or (CHECKOUT / path).exists())] == []
