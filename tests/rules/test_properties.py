"""Random agents, checks, edits and humans against the real rules, with a witness that keeps its own notes."""

import json
import random
from collections import Counter

import pytest

from graphcycle.rules import questions
from graphcycle.rules.events import Event
from graphcycle.rules.run import engine, findings, human_word, proof, table
from graphcycle.rules.run.fold import apply
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.state import driver_jobs
from graphcycle.rules.run.steps import STEPS, verdicts
from graphcycle.rules.run.steps.faults import Assignment

SEEDS = range(250)


class World:
    def __init__(self, seed, mode):
        self.random, self.run, self.seq, self.tree = random.Random(seed), None, 0, "t0"
        self.passed, self.moves, self.examined, self.reproduced = set(), Counter(), {}, {}
        self.is_base_tested = False
        pick = self.random.choice
        seat = {"command": None, "model": None, "effort": None, "timeout": 1}
        seats = {"writer": "a", "critic": "b", "arbiter": pick("ac"), **dict.fromkeys(LENSES, "b")}
        settings = {"passes": 3, "calls": 40, "spend": 9, "gate_failures": 3, "streak": 2, "check_timeout": 1}
        settings |= {
            "approve_spec": self.chance(0.2),
            "confined": self.chance(0.8),
            "probe_seconds": pick([0, 60]),
            "criteria_trusted": False,
        }
        settings["elevated"] = "off" if mode == "plan" else pick(["on", "off", "off", "ask"])
        checks = {
            what: {
                "commands": pick([[what], [what], None]),
                "why": "",
                "candidates": [],
                "sources": "",
                "opt_out": None,
            }
            for what in ("gate", "test")
            if mode in table.WRITE_MODES
        }
        started = {
            "mode": mode,
            "name": "n",
            "goal": "g",
            "root": "/",
            "tree": "t0",
            "base_tree": "base" if mode == "fix" else "t0",
            "holders": [],
        }
        started |= {
            "settings": settings,
            "checks": checks,
            "spec": self.reply({"step": "spec", "ids": []}) if mode in ("fix", "refactor") else None,
            "next_branch": pick([None, "own"]) if mode == "fix" else None,
            "planning": {"rounds": [{"plan": "p"}] * self.chance(0.2)} if mode == "plan" else None,
        }
        self.append(
            [
                (
                    "started",
                    {**started, "seats": {name: {**seat, "agent": agent} for name, agent in seats.items()}},
                ),
                *[findings.raised(findings.report("major", "t", "p", "e"), "critic")]
                * (mode == "fix" and self.chance(0.3)),
            ]
        )

    def chance(self, odds):
        return self.random.random() < odds

    def append(self, facts):
        for _ in range(200):
            for kind, data in facts:
                self.watch(kind, data)
                self.seq += 1
                self.run = apply(
                    self.run, Event(self.seq, 0, "run", "R1", kind, json.loads(json.dumps(data)))
                )
            if not (facts := engine.next_facts(self.run)):
                return
        raise AssertionError("the rules do not settle")

    def watch(self, kind, data):
        if kind == "moved":
            self.moves[data["from"], data["outcome"], self.run["mode"]] += 1
        if kind == "moved" and data["from"] in ("critique", "rebut", "challenge"):
            self.require_heard(data["outcome"])
        if kind == "noted" and data["by"] != "human":
            noted = next(finding for finding in self.run["findings"] if finding["id"] == data["id"])
            assert not human_word.closing_note(noted), "an agent reopened the human's ruling"
        if kind == "noted" and data["stage"] in findings.CLOSED_STAGES:
            assert data["by"] != "writer"
            if data["act"] == "resolved" and (tries := self.reproduced.get(data["id"], [""]))[0] == "fails":
                assert tries[-1] == "passes", "it was resolved while its repro failed"
            wrote = any(call["step"] == "write" for call in self.run["calls"])
            own_work = wrote and self.run["seats"]["arbiter"]["agent"] == "a"
            assert not (own_work and data["by"] == "arbiter" and data["stage"] == "dismissed")

    def require_heard(self, outcome):
        """A critic who does not approve leaves a blocker open, unless the human has ruled."""
        ledger, results = self.run["findings"], self.run["results"]
        said = [each["reply"] for each in (*results["readings"].values(), results["rebut"]) if each]
        lowered = any(note["by"] == "human" for each in ledger for note in each["history"])
        if any(each["verdict"] != "approved" for each in said if each) and outcome != "tree changed":
            assert lowered or findings.blocking(ledger)

    def edit(self, odds):
        if self.chance(odds):
            self.tree = f"t{self.seq}-{self.random.random()}"

    def checked(self, commands):
        outcomes = ["passed"] * 12 + ["failed"] * 3 + ["missing", "timeout", "denied"]
        results = [
            {
                "command": each,
                "outcome": self.random.choice(outcomes),
                "output": "",
                "flaky": self.chance(0.03),
            }
            for each in commands or ()
        ]
        self.passed |= {(self.tree, each["command"]) for each in results if each["outcome"] == "passed"}
        return results

    def review(self, job):
        pick = self.random.choice
        reports = [
            {
                "severity": pick(findings.SEVERITIES),
                "title": pick("abcdefgh"),
                "path": "f",
                "line": 1,
                "problem": "p",
                "evidence": "e",
                "fix": "",
                "repro": pick([None, None, {"files": [], "command": "repro"}]),
            }
            for _ in range(pick([0, 0, 0, 1, 2]))
        ]
        note = " ".join(job["ids"]) or "-"
        previous = [
            {"id": id, "status": pick(["resolved", "resolved", "still_open", "withdrawn"]), "note": note}
            for id in findings.ids(self.run["findings"])
            if id in job["ids"] or self.chance(0.05)
        ]
        verdict = "rejected" if self.chance(0.03) else pick(["approved", "changes_requested"])
        said = {"verdict": verdict, "summary": "s", "findings": reports, "previous": previous}
        return verdicts.of_review(Assignment(self.run, job), said)

    def reply(self, job):
        pick, ids = self.random.choice, job["ids"]
        answers = [{"id": id, "action": pick(["fixed", "fixed", "disputed"]), "note": "n"} for id in ids]
        return {
            "spec": {
                "goal": "g",
                "criteria": [{"text": "c", "check": pick([None, "criterion"])}],
                "scope": [],
            },
            "write": {"summary": "s", "answers": answers, "blocked": "stuck" if self.chance(0.05) else None},
            "draft": {"plan": "p", "answers": answers},
            "triage": {
                "rulings": [{"id": id, "ruling": pick(findings.RULINGS), "reason": "r"} for id in ids]
            },
            "classify": {"cause": pick(["implementation", "environment"]), "reason": "r"},
        }.get(job["step"]) or self.review(job)

    def call(self, job, changed):
        agent = self.run["seats"][job["seat"]]["agent"]
        account = {
            "agent": agent,
            "name": agent,
            "cost_usd": 0.1,
            "tokens_in": 0,
            "tokens_out": 0,
            "seconds": 0,
        }
        self.edit(0.8 * (job["step"] == "write"))
        for _ in range(self.random.choice([0, *[20] * 15])):
            result = {
                "reply": self.reply(job),
                "agent": agent,
                "blind": False,
                "secrets": [],
                "tree": self.tree,
                "changed": changed,
                "touched": ["f"] * self.chance(0.8),
            }
            result |= {"unread": ["0:f"] * self.chance(0.1), "delivered": [], "read": [], "left_out": {}}
            if not STEPS[job["step"]].faults(Assignment(self.run, job), result):
                if job["step"] in ("critique", "challenge"):
                    self.passed.add((self.tree, job["step"]))
                return {"call": account, "result": result}
        return {
            "call": account,
            "failure": {
                "kind": self.random.choice(["invalid", "limit", "auth"]),
                "detail": "",
                "resets_at": None,
            },
        }

    def experiments(self, results):
        passing = [result["command"] for result in results if result["outcome"] == "passed"]
        losses = [{"test": "old", "how": "fails", "output": ""}] * self.chance(0.1)
        self.examined[self.run["tree"]] = {
            "results": results,
            "code_changed": ["f"],
            "showing": ["new"] * self.chance(0.85),
            "losses": losses,
            "loss_count": len(losses),
            "failing_on_base": ["test"] * self.chance(0.1),
            "criteria": {
                command: self.random.choice(["proven", "held", "ran no test"]) for command in passing
            },
            "changed": ["f"] * self.chance(0.02),
        }
        return self.examined[self.run["tree"]]

    def reproduce(self, id):
        outcome = self.random.choice(["fails", "passes", "passes", "cannot run"])
        self.reproduced.setdefault(id, []).append(outcome)
        return {"tree": self.run["tree"], "outcome": outcome, "output": ""}

    def perform(self, job):
        run, step = self.run, job["step"]
        changed = ["f"] * (self.tree != run["tree"] and step != "baseline")
        if step == "write":
            answers = [each["answer"]["option"] for each in run["questions"] if each["answer"]]
            assert self.is_base_tested or "writer" in answers, "the writer began before the base was tested"
        if job["seat"]:
            return self.call(job, changed)
        if step == "base_tests":
            self.is_base_tested = True
            need = {"what": "the internet", "result": self.checked(["test"])[0], "tests": ["old"]}
            in_place = "It passes only there." if self.chance(0.1) else None
            return {"result": {"need": need if self.chance(0.1) else None, "in_place": in_place}}
        if step == "reproduce":
            assert run["mode"] in table.WRITE_MODES, "a plain review ran something"
            return {"result": {"by_finding": {id: self.reproduce(id) for id in job["ids"]}}}
        if step == "probe" and self.chance(0.3):
            return {"failure": {"kind": "refused", "detail": "", "resets_at": None}}
        commands = {"baseline": run["checks"].get("gate", {}).get("commands")}
        if step in ("gate", "tests"):
            criteria = [each["check"] for each in (run["spec"] or {}).get("criteria", ()) if each["check"]]
            read = any(each["answer"] and each["answer"]["option"] == "approve" for each in run["questions"])
            assert run["settings"]["confined"] or read or not criteria, "a model's command ran unconfined"
            commands = {
                "gate": run["checks"]["gate"]["commands"],
                "tests": [*run["checks"]["test"]["commands"], *criteria],
            }
        if step == "tests":
            return {"result": self.experiments(self.checked(commands["tests"]))}
        problem = {"key": "k", "title": "t", "path": "f", "line": 1, "problem": "p", "evidence": "e"}
        result = {
            "tree": self.tree,
            "results": self.checked(commands.get(step)),
            "changed": changed,
            "commit": None if changed and not run["next_branch"] else "c",
            "committed": self.tree,
        }
        result |= {
            "setup": [],
            "base_gate": result["results"] * self.chance(0.8),
            "environment": "e",
            "in_place": None,
            "no_sandbox": None,
            "need": None,
            "base": None,
            "base_tree": run["base_tree"],
            "secrets": [],
            "problems": [problem] * self.chance(0.1),
        }
        result |= {
            "redefined": [{"path": "m", "why": "w", "key": self.tree}] * self.chance(0.05),
            "triggers": ["t"] * self.chance(0.2),
        }
        return {"result": result}

    def step(self):
        run = self.run
        if run["mode"] in table.WRITE_MODES:
            self.edit(0.02)
        waiting = questions.still_open(run["questions"])
        assert waiting or driver_jobs(run), "a stop with nothing to answer"
        if run["findings"] and proof.takes_overrides(run) and self.chance(0.05):
            ruling = self.random.choice(["withdrawn", "valid", *findings.SEVERITIES])
            self.append([findings.overridden(self.random.choice(run["findings"]), ruling, "r")])
        elif waiting:
            offers = [each["id"] for each in waiting[0]["options"] if each["id"] != "cancel"]
            self.append(questions.answer(waiting[0], self.random.choice([*offers, None]), "typed", "human"))
        else:
            job = self.random.choice(driver_jobs(run))
            self.append([("finished", {"job": job, **self.perform(job)})])

    def play(self):
        for _ in range(400):
            if self.run["ended"] and self.run["mode"] == "review" and self.chance(0.5):
                self.append([table.move("review", "report", "again")])
            if self.run["ended"]:
                break
            self.step()
        return self


@pytest.fixture(scope="module")
def worlds():
    return {mode: [World(seed, mode).play() for seed in SEEDS] for mode in table.MODES}


def overruled(run, key):
    return any(found["key"].startswith(key) and human_word.closing_note(found) for found in run["findings"])


def test_no_run_is_done_unless_gate_review_and_tests_name_its_final_tree(worlds):
    finished = [world for mode in table.WRITE_MODES for world in worlds[mode] if world.run["ended"] == "done"]
    assert len(finished) > len(SEEDS)
    for world in finished:
        run, tree = world.run, world.run["tree"]
        assert (tree, "critique") in world.passed
        assert (tree, "challenge") in world.passed or run["settings"]["elevated"] != "on"
        assert not any(map(findings.is_open, run["findings"]))
        assert all(each["severity"] in ("minor", "nit") for each in findings.at(run["findings"], "deferred"))
        for checks in run["checks"].values():
            assert checks["commands"] or checks["opt_out"]["by"] == "human"
            for command in checks["commands"]:
                keys = {f"check:{tree}:{command}", f"base:{run['base_tree']}:{command}"}
                waivers = [run["waivers"][key]["by"] for key in keys & run["waivers"].keys()]
                waivers += ["human"] * overruled(run, f"tests:{command}")
                assert (tree, command) in world.passed or set(waivers) == {"human"}


def test_no_run_is_done_with_a_lost_test_or_an_unshown_change_that_nobody_ruled_on(worlds):
    finished = [world for world in worlds["full"] if world.run["ended"] == "done"]
    for world in finished:
        run, found = world.run, world.examined[world.run["tree"]]
        set_aside = " ".join(
            finding["title"] for finding in findings.at(run["findings"], "dismissed", "withdrawn")
        )
        assert run["tree"] != run["base_tree"]
        assert not found["losses"] or "An old test fails" in set_aside
        is_shown = found["showing"] or "proven" in found["criteria"].values()
        is_waived = run["waivers"] or overruled(run, "tests:")
        assert is_shown or is_waived or run["checks"]["test"]["opt_out"] or "No test shows" in set_aside
    assert any(world.examined[world.run["tree"]]["losses"] for world in finished)


def test_no_plan_is_approved_with_a_blocker_or_an_unreviewed_draft(worlds):
    approved = [world.run for world in worlds["plan"] if world.run["ended"] == "done"]
    assert approved
    for run in approved:
        assert not findings.blocking(run["findings"])
        assert [call["step"] for call in run["calls"] if call["ok"]][-1] == "critique"


def test_the_random_runs_take_every_edge_of_the_table(worlds):
    taken = {move[:2] for played in worlds.values() for world in played for move in world.moves}
    assert taken == {(edge.node, edge.outcome) for edge in table.TABLE}
