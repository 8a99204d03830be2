"""A question as a form that the host shows to the human."""

from collections.abc import Mapping

from mcp_types import ClientCapabilities, ElicitRequestFormParams

from graphcycle.app.own_command import spelled_out
from graphcycle.errors import Refused
from graphcycle.rules import questions
from graphcycle.rules.questions import Option, Question

OWN_WORDS = "own-words"
# Claude Code shows this much of a form's message, and has no way to open the rest.
LINES_SHOWN, COLUMNS = 4, 76


def supported(client: ClientCapabilities | None) -> bool:
    """A client that names no mode of elicitation has forms."""
    modes = client.elicitation if client else None
    return modes is not None and (modes.form is not None or modes.url is None)


def form(question: Question, problem: str) -> ElicitRequestFormParams:
    """No option is a default, so a host that fills in defaults decides nothing."""
    labels = {option["id"]: _label(option, question["recommended"]) for option in question["options"]}
    labels[OWN_WORDS] = "Answer in my own words"
    lines = list(filter(None, (problem, f"{question['id']}: {question['text']}", question["context"])))
    below = question["now"]
    if sum(len(line) // COLUMNS + 1 for line in "\n".join(lines).splitlines()) > LINES_SHOWN:
        below += spelled_out(
            f" If the question is cut short, `graphcycle answer {question['id']}` shows it all."
        )
    choice = {"type": "string", "title": "Answer", "description": below}
    choice_from = {"enum": list(labels), "enumNames": list(labels.values())}
    return ElicitRequestFormParams(
        message="\n".join(lines),
        requested_schema={
            "type": "object",
            "properties": {"option": choice | choice_from, "text": {"type": "string", "title": "Your words"}},
            "required": ["option"],
        },
    )


def read(question: Question, filled: Mapping[str, object]) -> tuple[str | None, str]:
    option, text = filled.get("option"), filled.get("text") or ""
    if not isinstance(option, str | None) or not isinstance(text, str):
        raise Refused("Choose one option, and give your words as text.")
    choice = None if option == OWN_WORDS else option
    questions.option_meant(question, choice, text)
    return choice, text.strip()


def _label(option: Option, recommended: str) -> str:
    notes = ["recommended"] if option["id"] == recommended else []
    if option["needs"]:
        notes.append(f"give {option['needs']}")
    return f"{option['label']} ({'; '.join(notes)})" if notes else option["label"]
