import pytest

from graphcycle.app.project import open_project
from graphcycle.app.questions import open_questions
from graphcycle.errors import Refused
from tests.support.github_api import github
from tests.support.gitlab_api import gitlab

__all__ = ["github", "gitlab"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Whatever stops a task becomes a question, so that is where a failure's cause is."""
    report = yield
    root = item.funcargs.get("project") or item.funcargs.get("repo")
    if report.failed and root and report.when != "teardown":
        try:
            asked = open_questions(open_project(root))
            said = "\n".join(f"{each['id']}: {each['text']}\n{each['context']}" for each in asked)
        except Refused as refusal:
            said = str(refusal)
        report.sections.append(("Open questions", said or "None"))
    return report
