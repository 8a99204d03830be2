"""Looking at per-test results."""


def statuses(run):
    assert run.tests is not None, run.result["output"]
    return {test_id: test.status for test_id, test in run.tests.items()}
