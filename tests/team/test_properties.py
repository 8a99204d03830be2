"""Any sequence of calls leaves the journal agreeing with a model made of plain lists."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from graphcycle.app.project import Project
from graphcycle.app.team import handoffs, mail
from graphcycle.errors import Refused
from graphcycle.journal.sqlite.store import SqliteStore
from tests.team.people import NAMES, join_all, texts

callers = st.sampled_from(list(NAMES))
picks = st.integers(0, 50)


def only_if(allowed):
    return nullcontext() if allowed else pytest.raises(Refused)


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        folder = Path(tempfile.mkdtemp(dir=Path.home()))
        self.project = Project(folder, folder, SqliteStore(folder))
        join_all(self.project)
        self.messages, self.keys, self.offers = [], {}, []
        self.unread = {caller: [] for caller in NAMES}

    def teardown(self):
        self.project.journal.close()

    @rule(sender=callers, to=st.none() | callers, text=st.sampled_from("abc"), key=st.sampled_from(["", "k"]))
    def send(self, sender, to, text, key):
        number = self.keys.get((sender, key), len(self.messages))
        is_new = number == len(self.messages)
        with only_if(is_new or self.messages[number] == (to, text)):
            assert mail.send(self.project, sender, text, NAMES.get(to), key=key)["id"] == f"M{number + 1}"
        if is_new:
            self.messages.append((to, text))
            self.keys |= {(sender, key): number} if key else {}
            for reader in [to] if to else set(NAMES) - {sender}:
                self.unread[reader].append(number)

    @precondition(lambda self: self.messages)
    @rule(caller=callers, pick=picks)
    def acknowledge(self, caller, pick):
        number = pick % len(self.messages)
        to = self.messages[number][0]
        with only_if(to in (None, caller)):
            mail.acknowledge(self.project, caller, [f"M{number + 1}"])
            cleared = [number] if to else [n for n in range(number + 1) if not self.messages[n][0]]
            self.unread[caller] = [n for n in self.unread[caller] if n not in cleared]

    @rule(sender=callers, to=st.sampled_from(["claude", "codex", *NAMES.values()]))
    def offer(self, sender, to):
        with only_if(to != NAMES[sender]):
            handoffs.offer(self.project, sender, to, "Note")
            may = {who for who in NAMES if who != sender and to in (who.host, NAMES[who])}
            self.offers.append({"sender": sender, "may": may, "received": False})

    @precondition(lambda self: self.offers)
    @rule(caller=callers, pick=picks)
    def receive(self, caller, pick):
        offer = self.offers[number := pick % len(self.offers)]
        with only_if(caller in offer["may"]):
            handoffs.receive(self.project, caller, f"H{number + 1}")
            offer |= {"may": {caller}, "received": True}

    @precondition(lambda self: self.offers)
    @rule(caller=callers, pick=picks)
    def withdraw(self, caller, pick):
        offer = self.offers[number := pick % len(self.offers)]
        with only_if(caller == offer["sender"] and not offer["received"]):
            handoffs.withdraw(self.project, caller, f"H{number + 1}")
            offer["may"] = set()

    @invariant()
    def everyone_sees_what_is_theirs(self):
        for caller in NAMES:
            assert texts(self.project, caller) == [self.messages[n][1] for n in self.unread[caller]]
            expected = {
                f"H{n}" for n, o in enumerate(self.offers, 1) if caller in o["may"] and not o["received"]
            }
            assert {offer["id"] for offer in handoffs.waiting(self.project.journal, caller)} == expected


TestTeam = Team.TestCase
TestTeam.settings = settings(max_examples=20, stateful_step_count=30)
