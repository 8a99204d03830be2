"""A run's open findings as SARIF 2.1.0, for code scanning."""

from urllib.parse import quote

from graphcycle.rules.events import Json
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.state import Run

_LEVELS = {"blocker": "error", "major": "error", "minor": "warning", "nit": "note"}


def _result(finding: Finding) -> Json:
    text = "\n".join(
        filter(None, (finding["title"], finding["problem"], finding["evidence"], finding["fix"]))
    )
    # In a SARIF message, brackets make a link.
    message = {"text": text.replace("[", "\\[").replace("]", "\\]")}
    result: Json = {
        "ruleId": finding["severity"],
        "level": _LEVELS[finding["severity"]],
        "message": message,
        "properties": {"id": finding["id"]},
    }
    if finding["path"]:
        location = {
            "artifactLocation": {"uri": quote(finding["path"])},
            "region": {"startLine": finding["line"] or 1},
        }
        result["locations"] = [{"physicalLocation": location}]
    return result


def log(run: Run) -> Json:
    """An unfinished review is marked as failed, so that no results cannot pass for a clean one."""
    rules = [
        {"id": name, "shortDescription": {"text": f"A {name} review finding"}} for name in findings.SEVERITIES
    ]
    entry = {
        "tool": {"driver": {"name": "graphcycle", "rules": rules}},
        "invocations": [{"executionSuccessful": run["ended"] == "done"}],
        "results": [_result(finding) for finding in run["findings"] if findings.is_open(finding)],
        "properties": {"run": run["id"], "tree": run["tree"], "verdict": proof.verdict(run)},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [entry]}
