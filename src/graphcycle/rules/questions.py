"""The one question type. A question lives in the stream of the run or task that it stops.

An option carries the events that choosing it appends, so an answer needs no code of its own.
"""

import re
from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Fact

FROM_AGENT = "agent"
"""The cause of a question that an agent raised. Only an answer ends it."""


class Option(TypedDict):
    id: str
    label: str
    needs: str
    """What the human must type with this option, such as "a reason", or nothing."""
    then: list[Fact]


class Answer(TypedDict):
    option: str | None
    text: str
    by: str
    at: float


class Question(TypedDict):
    id: str
    """The owner's id and a number: `R3-Q1`."""
    cause: str
    """Why it was raised. The engine withdraws its own question once the cause has gone."""
    text: str
    context: str
    now: str
    """What happens until it is answered."""
    options: list[Option]
    recommended: str
    on_text: str | None
    """The option that an answer in free text alone stands for."""
    status: Literal["open", "answered", "withdrawn"]
    asked_at: float
    answer: Answer | None
    relays: NotRequired[str]
    """The id of the task's question for which this one holds a run."""


class Signed(TypedDict, total=False):
    """What an answer adds to each fact that its option carries."""

    by: str
    text: str


class Asked(Signed):
    question: Question


class Answered(TypedDict):
    question: str
    option: str | None
    text: str
    by: str


class Unasked(TypedDict):
    question: str


QuestionFact = (
    tuple[Literal["asked"], Asked] | tuple[Literal["answered"], Answered] | tuple[Literal["unasked"], Unasked]
)
"""Part of the union of each topic that has questions."""


def asked(question: Question) -> tuple[Literal["asked"], Asked]:
    return ("asked", Asked(question=question))


def unasked(question: Question) -> tuple[Literal["unasked"], Unasked]:
    return ("unasked", Unasked(question=question["id"]))


def option(id: str, label: str, *then: Fact, needs: str = "") -> Option:
    return {"id": id, "label": label, "needs": needs, "then": list(then)}


def question(
    cause: str, text: str, context: str, now: str, *options: Option, on_text: str | None = None
) -> Question:
    """The first option is the recommended one. The id is given when the event is applied."""
    return {
        "id": "",
        "cause": cause,
        "text": text,
        "context": context,
        "now": now,
        "options": list(options),
        "recommended": options[0]["id"],
        "on_text": on_text,
        "status": "open",
        "asked_at": 0.0,
        "answer": None,
    }


def relays(question: Question) -> str | None:
    return question["relays"] if "relays" in question else None


def is_id(name: str) -> bool:
    return re.fullmatch(r"(?i)[a-z]\d+-q\d+", name) is not None


def owner_of(question_id: str) -> str:
    return question_id.upper().partition("-")[0]


def still_open(questions: Iterable[Question]) -> list[Question]:
    return [asked for asked in questions if asked["status"] == "open"]


def named(questions: list[Question], question_id: str) -> Question:
    for asked in questions:
        if asked["id"] == question_id.upper():
            return asked
    waiting = ", ".join(asked["id"] for asked in still_open(questions)) or "none"
    raise Refused(f"There is no question {question_id}. Open questions: {waiting}.")


def option_named(asked: Question, name: str) -> Option | None:
    """By its id or its number."""
    numbered = enumerate(asked["options"], 1)
    return next((offer for n, offer in numbered if name.strip().lower() in (offer["id"], str(n))), None)


def option_meant(asked: Question, choice: str | None, text: str) -> Option | None:
    """`choice` is an option's id or number. None is words alone. Refused unless the question takes it."""
    if asked["status"] != "open":
        raise Refused(f"{asked['id']} is already {asked['status']}.")
    text = text.strip()
    ids = [offer["id"] for offer in asked["options"]]
    if choice is None and not text:
        raise Refused(f"Choose one of {', '.join(ids)}, or answer in your own words.")
    chosen = option_named(asked, (asked["on_text"] or "") if choice is None else choice)
    if chosen is None and choice is not None:
        raise Refused(f"{asked['id']} has no option {choice!r}. Choose one of {', '.join(ids)}.")
    if chosen and chosen["needs"] and not text:
        raise Refused(f"The option {chosen['id']} needs {chosen['needs']}. Give it with your answer.")
    return chosen


def answer(asked: Question, choice: str | None, text: str, by: str) -> list[Fact]:
    """The facts that record an answer and carry it out. They are of the topic that raised the question."""
    chosen, said = option_meant(asked, choice, text), {"text": text.strip(), "by": by}
    answered = ("answered", {"question": asked["id"], "option": chosen and chosen["id"], **said})
    return [answered, *((kind, {**data, **said}) for kind, data in (chosen["then"] if chosen else ()))]


def guides(asked: Question) -> bool:
    """Whether its answer says something that agents should hear."""
    return asked["answer"] is not None and bool(asked["answer"]["text"] or asked["cause"] == FROM_AGENT)


def in_words(asked: Question) -> str:
    """An answered question, as an agent or a report should read it."""
    given = asked["answer"]
    assert given is not None
    label = next((offer["label"] for offer in asked["options"] if offer["id"] == given["option"]), "")
    return f"{asked['text']} → {' '.join(filter(None, (label, given['text'])))}"


def answers(questions: Iterable[Question]) -> list[str]:
    return [in_words(asked) for asked in questions if asked["answer"]]


def signed_answers(questions: Iterable[Question]) -> list[str]:
    """For people to read. Where several share the journal, each says who gave it."""
    given = ((in_words(asked), asked["answer"]["by"]) for asked in questions if asked["answer"])
    return [f"{words} — {by}" if "@" in by else words for words, by in given]


def guidance(questions: Iterable[Question]) -> list[str]:
    """The answers that agents should hear."""
    return answers(filter(guides, questions))


def apply(questions: list[Question], fact: QuestionFact, owner: str, at: float) -> None:
    match fact:
        case "asked", raised:
            questions.append({**raised["question"], "id": f"{owner}-Q{len(questions) + 1}", "asked_at": at})
        case "answered", given:
            question = named(questions, given["question"])
            question["status"] = "answered"
            question["answer"] = Answer(option=given["option"], text=given["text"], by=given["by"], at=at)
        case "unasked", withdrawn:
            named(questions, withdrawn["question"])["status"] = "withdrawn"
