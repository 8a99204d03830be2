"""What a reply must satisfy beyond its schema."""

import pytest

from graphcycle.rules.run.steps.faults import Assignment, of_review
from tests.support.cast import changes, finding

FIRST_CRITIQUE = Assignment({"findings": []}, {"step": "critique", "ids": []})
APPROVAL = {"verdict": "approved", "findings": [], "previous": []}


def faults(reply, blind):
    return of_review(FIRST_CRITIQUE, {"reply": {"summary": "Read it.", **reply}, "blind": blind})


@pytest.mark.parametrize(("reply", "blind"), [(APPROVAL, False), (changes(finding()), True)])
def test_a_critic_that_read_or_that_objects_is_heard(reply, blind):
    assert faults(reply, blind) == []


def test_a_critic_whose_every_tool_failed_cannot_approve():
    [fault] = faults(APPROVAL, blind=True)
    assert "cannot be an approval" in fault
