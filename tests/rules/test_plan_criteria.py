import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.rules.run import plan_criteria


def checks(plan):
    return [criterion["check"] for criterion in plan_criteria.listed(plan)]


@pytest.mark.parametrize(
    ("item", "check"),
    [
        ("- It subtracts. Check: `pytest -k sub`", "pytest -k sub"),
        ("1. It subtracts (`pytest -k sub`).", "pytest -k sub"),
        ("* [ ] It subtracts, verified by `make`", "make"),
        ("- `npm test` passes", "npm test"),
        ("- It subtracts\n  - Command: `pytest -k sub`", "pytest -k sub"),
        ("| What | How |\n|---|---|\n| It subtracts | `calc 3 1 \\| grep 2` |", "calc 3 1 | grep 2"),
        ("- `calc --bad` exits 2", None),
        ("- It holds that: `sub(3, 1) == 2`", None),
        ("- The result is in `calc.py`", None),
    ],
)
@pytest.mark.parametrize(
    "heading",
    [
        "## Acceptance Criteria",
        "**Verification**",
        "Done when:",
        "## CRITÈRES",
        "## 验收标准",
        "Abnahme\n---",
    ],
)
def test_only_what_is_given_as_a_check_is_one(heading, item, check):
    plan = f"# Verify logins\n- A step\n\n{heading}\n\n{item}\n\n## Risks\n- Run `rm -r x`\n"
    assert checks(plan) == checks(plan.replace("\n", "\r\n")) == [check]


def test_a_block_of_commands_is_one_check():
    plan = (
        "## Verification\n- It adds\n```sh\n# Both\n$ cd app\n$ pytest \\\n -q\n1 passed\n```\n"
        "```python\nadd(1)\n```\n"
    )
    assert checks(plan) == [None, "cd app && pytest -q"]


@pytest.mark.parametrize("block", ["true  # first\n{}", "for a in 1 2; do\n  {}\ndone\ntrue"])
def test_every_line_of_a_block_counts(block):
    for command, status in (("true", 0), ("false", 1)):
        [check] = checks(f"# Plan\n# Test plan\n```sh\n{block.format(command)}\n```\n")
        assert subprocess.run(["sh", "-c", check], check=False).returncode == status


def test_a_check_in_the_form_that_was_asked_for_counts_under_any_heading():
    assert checks("## Hyväksyntä\n- Vähentää. Check: `pytest`\n- Run `rm -r x`\n") == ["pytest"]


def test_a_spec_that_drops_criteria_gets_them_back():
    plan = "## Criteria\n- It adds\n- It subtracts: `pytest -q`\n"
    spec = {"goal": "", "criteria": [{"text": "It works", "check": None}], "scope": []}
    kept = plan_criteria.kept_in(spec, plan)
    assert [criterion["text"][:8] for criterion in kept["criteria"]] == ["It works", "It adds", "It subtr"]
    assert plan_criteria.kept_in(kept, plan) == kept


@given(st.lists(st.sampled_from(["## Criteria", "```", "- ", "  ", "`a b`", "Check: ", "\n", "x", "#"])))
def test_any_text_gives_criteria_whose_checks_are_not_blank(parts):
    assert all(check is None or check.strip() for check in checks("".join(parts)))
