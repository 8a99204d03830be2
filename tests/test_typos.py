"""Slips of one letter that would silently change a verdict. Each is planted in a copy, and must fail mypy."""

import ast
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.support.programs import CHECKOUT


class Typo(NamedTuple):
    """It replaces the first match in the folder, so that it outlives edits nearby."""

    folder: str
    right: str
    wrong: str


TYPOS = {
    "cancel does nothing": Typo("rules/run/nodes", r'\("cancelled",', '("canceled",'),
    "a blocker stops blocking": Typo("rules/run", r'stage = "human"', 'stage = "humans"'),
    "a rule never comes to rest": Typo("rules/run/nodes", r'\("edited_outside",', '("editted_outside",'),
    "an answer has no effect": Typo("rules/run/nodes", r"configure\(elevated=", "configure(elevate="),
    "weakened tests raise no finding": Typo("rules/run/nodes", r'\["problems"\]', '["problem"]'),
    "a critic that read nothing approves": Typo("rules/run/steps", r'\["blind"\]', '["blinded"]'),
    "a receipt needs no challenge": Typo("rules/run", r'\["elevated"\] == "on"', '["elevated"] == "true"'),
    "two runs write in one tree": Typo("app/runs", r"labels\.writing_in\(", "labels.writting_in("),
    "hooks never announce mail": Typo("app/hosts", r"labels\.unread_by\((\w+\.id)\)", r'f"unraed:{\1}"'),
    "a task never completes": Typo("rules/board", r'\("pull_request_merged",', '("pull_request_merge",'),
}


def plant(copy, typo):
    """The file that now has the typo, and the lines of the statement that it is in."""
    for file in sorted((copy / "src/graphcycle" / typo.folder).glob("*.py")):
        text = file.read_text()
        if found := re.search(typo.right, text):
            file.write_text(re.sub(typo.right, typo.wrong, text, count=1))
            line = text.count("\n", 0, found.start()) + 1
            statements = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
            spans = (range(node.lineno, node.end_lineno + 1) for node in statements)
            return str(file.relative_to(copy)), min((span for span in spans if line in span), key=len)
    pytest.fail(f"Nothing in {typo.folder} matches {typo.right}. Plant this typo where its code has gone.")


def test_each_typo_fails_mypy(tmp_path):
    shutil.copytree(CHECKOUT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    if (CHECKOUT / ".mypy_cache").exists():
        # Then only the files with a typo are checked again.
        shutil.copytree(CHECKOUT / ".mypy_cache", tmp_path / ".mypy_cache")
    places = {effect: plant(tmp_path, typo) for effect, typo in TYPOS.items()}
    done = subprocess.run([sys.executable, "-m", "mypy", "src"], cwd=tmp_path, capture_output=True, text=True)
    errors = {(file, int(line)) for file, line in re.findall(r"(?m)^(.+?):(\d+): error", done.stdout)}
    unnoticed = [
        effect for effect, (file, lines) in places.items() if errors.isdisjoint((file, n) for n in lines)
    ]
    assert unnoticed == [], done.stdout + done.stderr
