"""All that a task may do to its run. The board builds no fact of a run's itself."""

from graphcycle.rules import questions
from graphcycle.rules.events import Nothing
from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.lengths import clipped
from graphcycle.rules.questions import Question
from graphcycle.rules.run import findings, human_word
from graphcycle.rules.run.facts import CarriedOver, RunFact, Specified
from graphcycle.rules.run.nodes.decision import REVISIT, is_witnessed
from graphcycle.rules.run.requests import steering
from graphcycle.rules.run.shapes import Rework
from graphcycle.rules.run.state import Run

GIVEN_LATE = "It was given after work began. Where the spec or the code differs, the human's word wins."


def _hold(asked: Question) -> RunFact:
    options: list[questions.Option] = [{**option, "then": []} for option in asked["options"]]
    return questions.asked(
        {**asked, "cause": questions.FROM_AGENT, "options": options, "relays": asked["id"]}
    )


def _overrule_guesses(run: Run, asked: Question) -> list[RunFact]:
    """Earlier work may go against the answer, so the run cannot end until a critic has looked."""
    # The spec begins once the gate has run.
    may_have_spec = is_witnessed(run, "gate") or any(call["step"] == "spec" for call in run["calls"])
    if run["node"] == "preflight" and not may_have_spec:
        return []
    if run["node"] in ("preflight", "spec"):
        return [("spec_dropped", Nothing()), REVISIT]
    title = f"Follow the human's answer to {asked['id']}"
    return [human_word.instruction(title, GIVEN_LATE, questions.in_words(asked))]


def _release(run: Run, held: Question, asked: Question) -> list[RunFact]:
    given = asked["answer"]
    if given is None or not questions.guides(asked):
        return [questions.unasked(held)]
    return [
        *steering.answer(held, given["option"], given["text"], given["by"]),
        *_overrule_guesses(run, asked),
    ]


def relay(run: Run, task_questions: list[Question]) -> list[RunFact]:
    """Hold the run while its task has a question open, and hand it the answers."""
    held = {questions.relays(question): question for question in questions.still_open(run["questions"])}
    facts: list[RunFact] = []
    for asked in task_questions:
        if asked["status"] == "open" and asked["id"] not in held:
            facts.append(_hold(asked))
        elif asked["status"] != "open" and asked["id"] in held:
            facts += _release(run, held[asked["id"]], asked)
    return facts or _write_again(run)


def _write_again(run: Run) -> list[RunFact]:
    """A writer that was at work when the answer came has not heard it."""
    wrote = run["results"]["write"]
    if wrote is None or wrote["reply"]["blocked"]:
        return []
    heard = {answer["id"] for answer in wrote["reply"]["answers"]}
    due = {
        finding["id"] for finding in findings.at(run["findings"], "fix") if finding["source"] == HUMAN_NAME
    }
    return [REVISIT] if due - heard else []


def pass_on(run: Run, notes: list[str]) -> list[RunFact]:
    """The human's notes that came too late for the run's goal."""
    known = {finding["evidence"] for finding in run["findings"] if finding["source"] == HUMAN_NAME}
    unheard = (note for note in dict.fromkeys(notes) if note not in known)
    return [
        human_word.instruction(
            f"Heed the note: {clipped(note.strip().splitlines()[0], 60)}", GIVEN_LATE, note
        )
        for note in unheard
    ]


def carry_over(run: Run, carried: CarriedOver | None) -> list[RunFact]:
    """A run reads its checks from its work tree, where the last writer may have chosen them."""
    just_begun = run["visit"] == 0 and not (run["jobs"] or run["questions"] or run["results"]["baseline"])
    return (
        [("carried_over", carried)] if carried and just_begun and not carried.items() <= run.items() else []
    )


def quote(run: Run, answers: list[str], rework: list[Rework], touched: list[str]) -> list[RunFact]:
    """Writer and critic see only the spec, so its author must not be able to leave these out."""
    if run["node"] != "spec" or not run["spec"]:
        return []
    spec = run["spec"].copy()
    if answers:
        spec["answers"] = answers
    if rework:
        spec["rework"] = rework
    if spec["scope"]:
        # Earlier runs' work is judged again, so a scope that names only the rework would outlaw it.
        spec["scope"] = list(dict.fromkeys([*spec["scope"], *touched]))
    return [("specified", Specified(spec=spec))] if spec != run["spec"] else []
