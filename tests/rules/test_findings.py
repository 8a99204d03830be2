import pytest

from graphcycle.rules.run.findings import blocking, ruled


@pytest.mark.parametrize(
    ("severity", "by", "act", "ruling", "stage"),
    [
        ("minor", "critic", "returned", "deferred", "deferred"),
        ("major", "critic", "returned", "false_positive", "dismissed"),
        ("blocker", "human", "severity", "deferred", "fix"),
        ("minor", "human", "valid", "deferred", "fix"),
        ("major", "human", "valid", "false_positive", "rebut"),
        ("major", "challenger", "returned", "false_positive", "rebut"),
    ],
)
def test_an_arbiter_alone_undoes_neither_the_human_nor_the_challenger(severity, by, act, ruling, stage):
    finding = {"id": "F001", "severity": severity, "source": "critic", "key": ""}
    _, noted = ruled({**finding, "history": [{"by": by, "act": act}]}, ruling, "Why.", own_work=False)
    assert noted["stage"] == stage


def test_a_blocker_at_a_stage_that_is_not_known_still_blocks():
    ledger = [{"severity": "blocker", "stage": "humans"}]
    assert blocking(ledger) == ledger
