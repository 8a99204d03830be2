"""The nodes that only a plan review has. Its critique is the ordinary one."""

from graphcycle.rules.run import findings, human_word
from graphcycle.rules.run.facts import Drafted
from graphcycle.rules.run.nodes import ledger_entries, stops
from graphcycle.rules.run.nodes.decision import Decision, ask, do, engine_job, go, seat_job
from graphcycle.rules.run.state import Run


def freeze(run: Run) -> Decision:
    return go(run, "draft given" if run["planning"] and run["planning"]["rounds"] else "frozen")


def draft(run: Run) -> Decision:
    if heard := run["results"]["draft"]:
        answers = ledger_entries.answers(run, heard["reply"]["answers"])
        undoing = human_word.undoing(run["findings"], heard["reply"]["answers"])
        return go(run, "drafted", ("drafted", Drafted(plan=heard["reply"]["plan"])), *answers, *undoing)
    blocking, settings = findings.blocking(run["findings"]), run["settings"]
    if run["round"] and not blocking:
        return go(run, "overruled")
    keeps_surviving = any(finding["streak"] >= settings["streak"] for finding in blocking)
    if run["round"] >= settings["passes"] or keeps_surviving:
        return ask(stops.pass_cap(run, blocking))
    return do(seat_job(run, "draft", findings.at(run["findings"], "fix")))


def publish(run: Run) -> Decision:
    if not (published := run["results"]["publish"]):
        return do(engine_job(run, "publish"))
    return go(run, "published", ("published", published))
