"""The nodes that only a plan review has. Its critique is the ordinary one."""

from graphcycle.rules.run import findings
from graphcycle.rules.run.nodes import stops
from graphcycle.rules.run.nodes.decision import Decision, ask, do, go, job, record
from graphcycle.rules.run.nodes.writing import answers
from graphcycle.rules.run.state import Run


def freeze(run: Run) -> Decision:
    return go(run, "draft given" if run["plan"] and run["plan"]["rounds"] else "frozen")


def draft(run: Run) -> Decision:
    if drafted := run["results"].get("draft"):
        return go(
            run, "drafted", ("drafted", {"plan": drafted["reply"]["plan"]}), *answers(run, drafted["reply"])
        )
    blocking, settings = findings.blocking(run["findings"]), run["settings"]
    if run["round"] and not blocking:
        return go(run, "overruled")
    if run["round"] >= settings["passes"] or any(each["streak"] >= settings["streak"] for each in blocking):
        return ask(stops.pass_cap(run, blocking))
    return do(job(run, "draft", "writer", findings.at(run["findings"], "fix")))


def publish(run: Run) -> Decision:
    if not (written := run["results"].get("publish")):
        return do(job(run, "publish"))
    return go(run, "published", record(published=written))
