import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from graphcycle.rules.board.delivery import is_for_the_writer
from graphcycle.rules.shipping import wording

PIECES = ["\n", "\n\n", "\r", " ", "`", "``", "\\", "- ", "---", "# ", "\x1b[2J", "word " * 14, "1. ", "~~~"]
PIECES += ["/merge", "@everyone", "Fixes #12", "closes: a/b#3", "[skip ci]", "<img src=x>", "![a](http://x)"]
PIECES += ["Co-authored-by: A <a@b>", "<!-- graphcycle receipt -->"]
SAID = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
SETS_OFF = re.compile(r"(?i)\b(fixes|closes):?\s+\S*#\d|\[skip ci\]|\x1b")


@given(SAID)
def test_an_agents_words_set_nothing_off_in_a_commit_message(said):
    message = wording.commit_message("Subject", wording.Account(agents=[said]), ["R1"])
    assert message.startswith("Subject\n\n") and message.endswith("\n\nRun: R1\n")
    assert not SETS_OFF.search(message) and not re.search(r"(?m)^(---|#)", message)


@given(SAID)
def test_an_agents_words_set_nothing_off_in_a_description(said):
    text = wording.description(wording.Account(agents=[said]))
    tokens = [each for token in MarkdownIt().parse(text) for each in (token, *(token.children or ()))]
    assert not {token.type for token in tokens} & {"image", "link_open", "html_block", "html_inline", "fence"}
    assert not any("@everyone" in token.content for token in tokens if token.type == "text")
    assert not SETS_OFF.search(text) and not re.search(r"(?m)^/", text)


@pytest.mark.parametrize(
    ("goal", "recent", "expected"),
    [
        ("Add `sub`. It takes two numbers.\nMore.", ["Start"], "Add `sub`"),
        (
            "# Goal\n\nFix #12 in the parser.",
            ["fix(ui): a", "feat!: b", "Start"],
            "fix: fix #12 in the parser",
        ),
        ("**Goal:** CSV export", ["docs: a"], "feat: CSV export"),
        ("perf: cache it", ["docs: a"], "perf: cache it"),
        ("Goalkeepers get gloves", [], "Goalkeepers get gloves"),
        ("word " * 30, [], "word " * 13 + "word…"),
        ("長" * 100, [], "長" * 71 + "…"),
    ],
)
def test_a_subject_is_short_and_follows_the_projects_habit(goal, recent, expected):
    assert wording.subject(wording.title_of(goal), recent) == expected


def test_an_authors_comment_to_a_person_or_a_bot_is_no_rework():
    assert not any(map(is_for_the_writer, ["@sam thanks", " /retest", "/label ~bug", " "]))
    assert all(map(is_for_the_writer, ["Ask @sam's function", "/api/users must page"]))
