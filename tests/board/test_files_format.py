import contextlib
import io
import unicodedata

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from graphcycle.app import inputs
from graphcycle.app.board.task_files.import_edit import choice_in
from graphcycle.app.board.task_files.markdown import DIVIDER, parse, render
from graphcycle.app.questions import from_agent
from graphcycle.errors import Refused
from graphcycle.rules.board.fold import apply
from graphcycle.rules.events import Event

PIECES = [
    *("\n", "\n", "\r", "\u2028", "\x85", " ", "\\", "---", "# ", "===", "> ", "```", "é", "*", ": ", "- "),
    *(
        DIVIDER,
        "Answer to T1-Q1: 1",
        "Note:",
        "id: T2",
        "![a](http://x)",
        "<img src=x>",
        "&a ",
        "*a",
        "[",
        "{",
    ),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def asking(question="Which way?", options=("Left", "Right"), **fields):
    task = apply(None, Event(1, 0.0, "task", "T1", "added", {"title": "Café", "by": "human", **fields}))
    return apply(
        task, Event(2, 0.0, "task", "T1", "asked", {"question": from_agent(question, "", options, "")})
    )


def saved(text):
    return parse(inputs.decoded(io.BytesIO(text.encode()), "The file"))


@settings(max_examples=100)
@given(TEXT, TEXT, TEXT)
def test_any_task_comes_back_as_it_was_and_agents_cannot_type_for_the_human(title, text, said):
    title = " ".join(f"{title}.".split())
    text = inputs.canonical(f"{text}.", "The text")
    written = render(asking(f"{said}?", [f"{said}."], title=title, text=text, brief=said), said)
    file = saved(written)
    assert (file.id, file.title, file.text, file.typed) == ("T1", title, text, {})
    tokens = MarkdownIt().parse("\n".join(file.quoted))
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    assert not kinds & {"image", "html_block", "html_inline", "fence"}


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 120), TEXT), max_size=2))
def test_a_mangled_file_is_refused_or_can_be_written_and_read_again(insertions):
    text = render(asking(), "", "tags: [a]\n")
    for at, piece in insertions:
        text = text[:at] + piece + text[at:]
    file = None
    with contextlib.suppress(Refused):
        file = saved(text)
    if file:
        again = saved(render(asking(), "", file.foreign))
        assert (again.id, again.foreign) == ("T1", file.foreign)


def reordered(text):
    _, front, rest = text.split("---\n", 2)
    return f"---\n{yaml.dump({**yaml.safe_load(front), 'aliases': ['x']})}---\n\n{rest}"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", " \n\n"),
        lambda text: unicodedata.normalize("NFD", text).rstrip(),
        lambda text: text.replace("id: T1", "ID: 't1'").replace("Answer to T1-Q1:", "**answer to t1-q1:**"),
        lambda text: text.replace("# Café", "Café\n====").replace(DIVIDER, DIVIDER.upper()),
        reordered,
    ],
)
def test_a_file_means_the_same_however_it_was_saved(change):
    clean = render(asking(text="Crème", after=["T2", "T3"]), "").replace("T1-Q1:", "T1-Q1: À droite")
    file, same = saved(clean), saved(change(clean))
    assert file.typed == {"T1-Q1": "À droite"}
    assert same._replace(foreign="", quoted=()) == file._replace(quoted=())


def test_an_answer_chooses_an_option_only_when_that_is_clear():
    [asked] = asking(options=["Left", "3", "1"])["questions"]
    for typed, meant in {
        "2.": ("option-2", ""),
        "left": ("option-1", ""),
        "2) and soon": ("2", "and soon"),
        "2.5 seconds": (None, "2.5 seconds"),
        "100 per minute": (None, "100 per minute"),
        "Left, unless it rains": (None, "Left, unless it rains"),
    }.items():
        assert choice_in(asked, typed) == meant
    for typed in ("3", "1 or 2", "2, I think"):
        with pytest.raises(Refused, match="not clear"):
            choice_in(asked, typed)
