"""What a task requires of its run. It is applied in the transaction that changes either."""

from graphcycle.rules import questions
from graphcycle.rules.board.task import AT_REST, HUMAN, LOOP, SET_ASIDE, Task, answers
from graphcycle.rules.events import Fact
from graphcycle.rules.questions import Question
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.nodes.decision import REVISIT, moved, record
from graphcycle.rules.run.state import Run


def _relay(asked: Question) -> Fact:
    options = [{**each, "then": []} for each in asked["options"]]
    return (
        "asked",
        {"question": {**asked, "cause": questions.FROM_AGENT, "options": options, "relays": asked["id"]}},
    )


def _overrule_guesses(run: Run, asked: Question) -> list[Fact]:
    """Earlier work may go against the answer, so the run cannot end until a critic has looked."""
    if run["node"] == "preflight":
        return []
    if run["node"] == "spec":
        return [record(spec=None), REVISIT]
    report = {
        "severity": "major",
        "title": f"Follow the human's answer to {asked['id']}",
        "problem": "It was given after work began. Where the spec or the code differs, the answer wins.",
        "evidence": questions.in_words(asked),
    }
    return [findings.raised(report, findings.HUMAN, "fix")]


def _released(run: Run, held: Question, asked: Question) -> list[Fact]:
    if (given := asked["answer"]) is None or not questions.guides(asked):
        return [("unasked", {"question": held["id"]})]
    return [
        *questions.answer(held, given["option"], given["text"], given["by"]),
        *_overrule_guesses(run, asked),
    ]


def for_run(task: Task, run: Run) -> list[Fact]:
    if run["ended"]:
        return []
    if task["column"] in AT_REST:
        return [("cancelled", {"by": HUMAN if task["column"] in SET_ASIDE else LOOP})]
    if facts := _as_before(task, run):
        return facts
    held = {questions.relays(each): each for each in questions.still_open(run["questions"])}
    for asked in task["questions"]:
        if asked["status"] == "open" and asked["id"] not in held:
            facts.append(_relay(asked))
        elif asked["status"] != "open" and asked["id"] in held:
            facts += _released(run, held[asked["id"]], asked)
    return facts or _write_again(run) or _word_for_word(task, run) or _against_base(task, run)


def _as_before(task: Task, run: Run) -> list[Fact]:
    """A run reads its checks from its work tree, where the last writer may have chosen them."""
    carried, just_begun = task["carried"], not (run["jobs"] or run["questions"] or run["results"])
    if run["node"] != "preflight" or not just_begun or not carried or carried.items() <= run.items():
        return []
    return [record(**carried)]


def _write_again(run: Run) -> list[Fact]:
    """A writer that was at work when the answer came has not heard it."""
    if run["node"] != "write" or not (written := run["results"].get("write")) or written["reply"]["blocked"]:
        return []
    heard = {each["id"] for each in written["reply"]["answers"]}
    due = {each["id"] for each in findings.at(run["findings"], "fix") if each["source"] == findings.HUMAN}
    return [REVISIT] if due - heard else []


def _word_for_word(task: Task, run: Run) -> list[Fact]:
    """Writer and critic see only the spec, so its author must not be able to leave these out."""
    if run["node"] != "spec" or not run["spec"]:
        return []
    rework = [
        {"by": each["by"], "asks": each["text"]} for each in task["rework"][task["met"] : task["given"]]
    ]
    # Earlier runs' work is judged again, so a scope that names only the rework would outlaw it.
    scope = run["spec"]["scope"] and list(dict.fromkeys([*run["spec"]["scope"], *task["touched"]]))
    parts = {"answers": answers(task), "rework": rework, "scope": scope}
    said = {name: words for name, words in parts.items() if words}
    return [record(spec=spec)] if (spec := run["spec"] | said) != run["spec"] else []


def _against_base(task: Task, run: Run) -> list[Fact]:
    """A later run starts on the task's own work, which must be neither excused nor left unreviewed."""
    base, baseline = task["base"], task["baseline"]
    if not base or not baseline or run["base"] == base["commit"]:
        return []
    if run["node"] != "preflight":
        rules, results = baseline["house_rules"], baseline["results"]
        return [record(base=base["commit"], base_tree=base["tree"], baseline=results, house_rules=rules)]
    found = run["results"].get("baseline")
    if not found or run["evidence"].get("gate", {}).get("visit") != run["visit"] or found["changed"]:
        return []
    # Its own unfinished work fails the gate, which is the writer's to mend and no question for the human.
    outcomes = {each["outcome"] for each in proof.unproven(run, found["results"])}
    return [moved(run, "red")] if outcomes == {"failed"} else []
