import math

import pytest

from graphcycle.workspace.experiments import red_first


@pytest.fixture(autouse=True)
def quick_suite(monkeypatch):
    """However busy the machine is."""
    monkeypatch.setattr(red_first, "QUICK_SECONDS", math.inf)


@pytest.fixture
def slow_suite(quick_suite, monkeypatch):
    monkeypatch.setattr(red_first, "QUICK_SECONDS", 0)
