"""The transition table. A run is a token on it, and a mode is a path through it.

A node's rule (see `nodes`) computes an outcome; only this table says where that leads.
"""

from typing import Literal, NamedTuple, TypedDict

Mode = Literal["full", "fix", "refactor", "review", "plan"]
Node = Literal[
    "preflight", "spec", "write", "gate", "checkpoint",
    "critique", "merge", "classify", "triage", "rebut", "verify", "challenge",
    "freeze", "draft", "publish",
    "done", "report",
]  # fmt: skip
Outcome = Literal[
    "ready", "red", "frozen", "written", "disputed", "failed", "passed", "committed", "tree changed",
    "reviewed", "lenses", "tests failed", "rejected", "classified",
    "debatable", "valid", "settled", "answered", "findings", "elevated", "proven", "again",
    "draft given", "drafted", "overruled", "revise", "approved", "published",
]  # fmt: skip

WRITE_MODES: tuple[Mode, ...] = ("full", "fix", "refactor")
CODE_MODES: tuple[Mode, ...] = (*WRITE_MODES, "review")
MODES: tuple[Mode, ...] = (*CODE_MODES, "plan")
FIRST_NODE: dict[Mode, Node] = {
    "full": "preflight",
    "fix": "preflight",
    "refactor": "preflight",
    "review": "preflight",
    "plan": "freeze",
}
FINAL_NODES: tuple[Node, ...] = ("done", "report")

Moved = TypedDict("Moved", {"from": Node, "outcome": Outcome, "to": Node})


class Edge(NamedTuple):
    node: Node
    outcome: Outcome
    target: Node
    modes: tuple[Mode, ...]


TABLE = (
    Edge("preflight", "ready", "spec", ("full",)),
    Edge("preflight", "ready", "critique", ("refactor", "review")),
    Edge("preflight", "red", "spec", ("full",)),
    Edge("preflight", "ready", "gate", ("fix",)),
    Edge("preflight", "findings", "triage", ("fix",)),
    Edge("preflight", "red", "write", ("fix", "refactor")),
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


def move(mode: Mode, node: Node, outcome: Outcome) -> tuple[Literal["moved"], Moved]:
    if (mode, node, outcome) not in _TARGETS:
        raise LookupError(f"A {mode} run has no edge {outcome!r} from {node}")
    return ("moved", {"from": node, "outcome": outcome, "to": _TARGETS[mode, node, outcome]})


def edges(mode: Mode) -> list[Edge]:
    return [edge for edge in TABLE if mode in edge.modes]


def diagram(mode: Mode) -> str:
    """The mode's path as a Mermaid flowchart."""
    arrows = (f"  {edge.node} -->|{edge.outcome}| {edge.target}" for edge in edges(mode))
    return "\n".join(("flowchart TD", *arrows))
