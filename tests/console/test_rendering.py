"""Markdown, diffs, and the drawing of a cycle."""

import html
import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.console import diffs, drawing, text
from graphcycle.rules.run import table
from graphcycle.workspace.git.changes import Change

PIECES = st.sampled_from(
    [
        *"[]()!<>`*#|\"'\\&\n ",
        "javascript:x",
        "JaVaScript&#58;x",
        "data:text/html,x",
        "<b onx=1>",
        "--:",
        "//x",
    ]
)


@given(st.lists(PIECES, max_size=25).map("".join))
def test_markdown_makes_only_harmless_tags(source):
    for tag in re.findall("<[^/][^>]*>", text.markdown(source)):
        assert re.fullmatch(r'<(?!a|img|b\b)\w+( class="[^"]*")?>', tag), tag


def test_markdown_links_only_to_the_web_and_loads_nothing():
    page = text.markdown("[a](https://example.test) ![b](https://example.test/b.png) [c](/runs)\n\n|x|\n|-:|")
    assert re.findall('href="([^"]*)"', page) == ["https://example.test", "https://example.test/b.png"]
    assert "<img" not in page and "style" not in page and "<th>" in page


@given(
    st.lists(st.text("ab<>&\"'#/*\\ \t\x0c\x85\u2028\u202e", max_size=12), min_size=1, max_size=8),
    st.sampled_from(["a.py", "a.c", "a.html", "a.unknown"]),
)
def test_a_coloured_diff_has_every_line_as_it_was_written(lines, path):
    patch = "--- a\n+++ b\n@@ -0,0 +1 @@\n" + "".join(f"+{line}\n" for line in lines)
    [block] = diffs.blocks(path, patch, colour=True)
    found = re.findall(r'data-new="(\d+)"><code>(.*?)</code>', block["rows"])
    assert [(int(n), html.unescape(re.sub("</?span[^>]*>", "", code))) for n, code in found] == [
        (n, text.visible(line)) for n, line in enumerate(lines, 1)
    ]
    assert "\u202e" not in block["rows"]


def test_lines_that_look_like_a_diffs_header_are_kept_and_numbered():
    rows = list(diffs.rows("--- a\n+++ b\n@@ -4,2 +7,2 @@\n--- old\n+++ new\n same\n\\ No newline\n"))
    assert rows[1:4] == [("del", 4, None, "-- old"), ("add", None, 7, "++ new"), ("same", 5, 8, "same")]


def test_a_file_with_no_room_on_the_page_opens_alone(monkeypatch):
    monkeypatch.setattr(diffs, "PAGE_LINES", 5)
    changed = [
        Change(path, None, "added", size, 0, False, 0, "", "@@ -0,0 +1 @@\n" + "+x\n" * size)
        for path, size in (("big\udcff", 9), ("small", 2))
    ]
    big, small = diffs.files(changed)
    assert big["blocks"] is None and small["blocks"]
    [alone] = diffs.files(changed, only=big["key"])
    assert alone["blocks"][0]["rows"].count('"add"') == 9


@pytest.mark.parametrize("mode", table.MODES)
@pytest.mark.parametrize("spacing", [drawing.LYING, drawing.UPRIGHT])
def test_the_drawing_has_the_whole_table_and_no_node_covers_another(mode, spacing):
    drawn = drawing.drawing(mode, "critique", [], spacing)
    assert {each["title"].partition(":")[0] for each in drawn["edges"]} == {
        f"{edge.node} → {edge.target}" for edge in table.edges(mode)
    }
    assert [each["name"] for each in drawn["nodes"] if each["current"]] == ["critique"]
    places, (width, height) = [each["at"] for each in drawn["nodes"]], drawn["box"]
    assert all(abs(a[0] - b[0]) > width or abs(a[1] - b[1]) > height for a, b in combinations(places, 2))
    assert all(x + width / 2 <= drawn["size"][0] and y + height / 2 <= drawn["size"][1] for x, y in places)
