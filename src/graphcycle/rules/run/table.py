"""The transition table. A run is a token on it, and a mode is a path through it.

A node's rule (see `rules.nodes`) computes an outcome; only this table says where that leads.
"""

from typing import NamedTuple

from graphcycle.rules.events import Fact

WRITE_MODES = ("full", "refactor")
CODE_MODES = (*WRITE_MODES, "review")
MODES = (*CODE_MODES, "plan")
FIRST_NODE = {"full": "preflight", "refactor": "preflight", "review": "preflight", "plan": "freeze"}
FINAL_NODES = ("done", "report")


class Edge(NamedTuple):
    node: str
    outcome: str
    target: str
    modes: tuple[str, ...]


TABLE = (
    Edge("preflight", "ready", "spec", ("full",)),
    Edge("preflight", "ready", "critique", ("refactor", "review")),
    Edge("preflight", "red", "spec", ("full",)),
    Edge("preflight", "red", "write", ("refactor",)),
    Edge("preflight", "tree changed", "gate", ("refactor",)),
    Edge("spec", "frozen", "write", ("full",)),
    Edge("write", "written", "gate", WRITE_MODES),
    Edge("write", "disputed", "rebut", WRITE_MODES),
    Edge("gate", "failed", "write", WRITE_MODES),
    Edge("gate", "passed", "checkpoint", WRITE_MODES),
    Edge("checkpoint", "committed", "critique", WRITE_MODES),
    Edge("checkpoint", "tree changed", "gate", WRITE_MODES),
    Edge("critique", "reviewed", "triage", CODE_MODES),
    Edge("critique", "lenses", "merge", CODE_MODES),
    Edge("critique", "tests failed", "classify", WRITE_MODES),
    Edge("critique", "tree changed", "gate", WRITE_MODES),
    Edge("critique", "rejected", "report", ("review",)),
    Edge("merge", "reviewed", "triage", CODE_MODES),
    Edge("merge", "tests failed", "classify", WRITE_MODES),
    Edge("classify", "classified", "triage", WRITE_MODES),
    Edge("triage", "debatable", "rebut", CODE_MODES),
    Edge("triage", "valid", "write", WRITE_MODES),
    Edge("triage", "settled", "verify", WRITE_MODES),
    Edge("triage", "settled", "report", ("review",)),
    Edge("rebut", "answered", "triage", CODE_MODES),
    Edge("verify", "tree changed", "gate", WRITE_MODES),
    Edge("verify", "tests failed", "classify", WRITE_MODES),
    Edge("verify", "findings", "triage", WRITE_MODES),
    Edge("verify", "elevated", "challenge", WRITE_MODES),
    Edge("verify", "proven", "done", WRITE_MODES),
    Edge("challenge", "reviewed", "triage", WRITE_MODES),
    Edge("challenge", "tree changed", "gate", WRITE_MODES),
    Edge("report", "again", "critique", ("review",)),
    Edge("freeze", "frozen", "draft", ("plan",)),
    Edge("freeze", "draft given", "critique", ("plan",)),
    Edge("draft", "drafted", "critique", ("plan",)),
    Edge("draft", "overruled", "critique", ("plan",)),
    Edge("critique", "revise", "draft", ("plan",)),
    Edge("critique", "approved", "publish", ("plan",)),
    Edge("publish", "published", "done", ("plan",)),
)

_TARGETS = {(mode, edge.node, edge.outcome): edge.target for edge in TABLE for mode in edge.modes}


def move(mode: str, node: str, outcome: str) -> Fact:
    if (mode, node, outcome) not in _TARGETS:
        raise LookupError(f"A {mode} run has no edge {outcome!r} from {node}")
    return ("moved", {"from": node, "outcome": outcome, "to": _TARGETS[mode, node, outcome]})


def edges(mode: str) -> list[Edge]:
    return [edge for edge in TABLE if mode in edge.modes]


def diagram(mode: str) -> str:
    """The mode's path as a Mermaid flowchart."""
    arrows = (f"  {edge.node} -->|{edge.outcome}| {edge.target}" for edge in edges(mode))
    return "\n".join(("flowchart TD", *arrows))
