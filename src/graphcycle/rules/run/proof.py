"""What a run has shown about a tree. `done` and a fresh receipt both mean that `gaps` is empty."""

from graphcycle.rules.baseline import nothing_new
from graphcycle.rules.events import Json
from graphcycle.rules.run import findings, seats
from graphcycle.rules.run.state import Run


def inherited(run: Run, result: Json) -> bool:
    """Whether the base failed in just this way. A criterion's check must pass all the same."""
    promised = any(each["check"] == result["command"] for each in criteria(run))
    return (
        run["settings"]["tolerate_base"]
        and not promised
        and any(nothing_new(each, result) for each in run["baseline"])
    )


def waiver_key(run: Run, command: str) -> str:
    return f"check:{run['tree']}:{command}"


def standing(run: Run, result: Json) -> str:
    """A check's outcome, allowing for retries, the base and the human's waivers."""
    if waiver_key(run, result["command"]) in run["waivers"]:
        return "waived"
    if result["outcome"] == "failed" and inherited(run, result):
        return "inherited"
    if result["outcome"] == "passed" and (
        result["flaky"] or [run["tree"], result["command"]] in run["failed"]
    ):
        return "flaky"
    return str(result["outcome"])


def unproven(run: Run, results: list[Json]) -> list[Json]:
    return [each for each in results if standing(run, each) not in ("passed", "waived", "inherited")]


def failed_checks(run: Run, what: str) -> list[Json]:
    red = unproven(run, run["evidence"][what]["results"]) if what in run["evidence"] else []
    return [{"command": each["command"], "output": each["output"]} for each in red]


def criteria(run: Run) -> list[Json]:
    return run["spec"]["criteria"] if run["spec"] else []


def chosen_commands(run: Run) -> list[str]:
    """The project's gate and tests."""
    return [command for each in run["checks"].values() for command in each["commands"] or ()]


def test_commands(run: Run) -> list[str]:
    """The project's tests, then each criterion's check."""
    own = [each["check"] for each in criteria(run) if each["check"]]
    return list(dict.fromkeys([*(run["checks"]["test"]["commands"] or []), *own]))


def evidence(run: Run, what: str) -> Json | None:
    """The latest evidence of one kind, if it names the run's tree."""
    found = run["evidence"].get(what)
    return found if found and found["tree"] == run["tree"] else None


def check_gaps(run: Run, what: str, commands: list[str]) -> list[str]:
    found = evidence(run, what)
    results = {each["command"]: each for each in found["results"]} if found else {}
    return [
        f"{what}: `{command}` has not passed on this tree"
        for command in commands
        if command not in results or unproven(run, [results[command]])
    ]


def gaps(run: Run) -> list[str]:
    """Why the run's tree is not proven."""
    missing = check_gaps(run, "gate", run["checks"]["gate"]["commands"] or [])
    missing += check_gaps(run, "tests", test_commands(run))
    for what in ("gate", "test") if run["mode"] == "full" else ("gate",):
        if not run["checks"][what]["commands"] and not run["checks"][what]["opt_out"]:
            missing.append(f"{what}: none is set, and no human has opted out")
    for what in ("review", "challenge") if run["settings"]["elevated"] == "on" else ("review",):
        if not evidence(run, what):
            missing.append(f"{what}: none names this tree")
    return missing + [f"{each['id']} is open" for each in run["findings"] if findings.is_open(each)]


def verdict(run: Run) -> str | None:
    review = run["evidence"].get("review")
    if review and review["rejected"] and findings.blocking(run["findings"]):
        return "rejected"
    if review and findings.blocking(run["findings"]):
        return "changes_requested"
    return "approved" if run["ended"] == "done" else None


def is_over(run: Run) -> bool:
    """A review that asked for changes has ended, but can be taken up again."""
    return run["ended"] == "cancelled" or (run["ended"] == "done" and verdict(run) != "changes_requested")


def takes_overrides(run: Run) -> bool:
    """A plan that is being published has been approved."""
    return not is_over(run) and run["node"] != "publish"


def agents_of(run: Run, *steps: str) -> list[str]:
    return list(dict.fromkeys(call["name"] for call in run["calls"] if call["step"] in steps and call["ok"]))


def writers(run: Run) -> list[str]:
    """The agents whose work is under review. A call that failed may have left some too."""
    wrote = (call for call in run["calls"] if call["step"] in ("write", "draft"))
    own = (call["name"] for call in wrote if call["ok"] or call.get("edited"))
    return list(dict.fromkeys((*run["target"].get("writers", ()), *own)))


def independence(run: Run) -> str:
    authors = writers(run)
    if run["mode"] == "review" or run["edited"]:
        authors = list(
            dict.fromkeys((*authors, *(f"{each.partition(':')[0]} session" for each in run["holders"])))
        )
    ruled = "".join(f", {name} ruled" for name in agents_of(run, "triage"))
    return seats.independence(authors, agents_of(run, "critique", "challenge")) + ruled


def cost(run: Run) -> Json:
    """Sessions' steps are not counted: their host pays for them."""
    return cost_of([call for call in run["calls"] if call["agent"] != seats.SESSION])


def cost_of(calls: list[Json]) -> Json:
    return {
        "calls": len(calls),
        "usd": round(sum(call["cost_usd"] or 0 for call in calls), 4),
        "unpriced": sum(call["cost_usd"] is None for call in calls),
        "tokens": sum(call["tokens_in"] + call["tokens_out"] for call in calls),
        "seconds": round(sum(call["seconds"] for call in calls), 1),
    }


def cost_in_words(total: Json) -> str:
    unpriced = f" ({total['unpriced']} calls report no price)" if total["unpriced"] else ""
    return (
        f"{total['calls']} calls, {total['tokens']:,} tokens, ${total['usd']:.2f}{unpriced}, "
        f"{total['seconds']} s"
    )
