"""Texts and charts, before they reach a template."""

from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from tidings.web import charts, prose

PIECES = [
    "\n",
    "\n+",
    "\n-",
    "\n> ",
    "\n```\n",
    "\n@@ -1,2 +1,2 @@\n",
    " ",
    "<i>",
    '"',
    "&lt;",
    "a",
    "#1",
    "http://a",
    "javascript:a",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_a_text_keeps_its_words_and_gains_no_markup_of_its_own(pieces):
    text = "".join(pieces)
    page = LexborHTMLParser(prose.marked_up(text, {"#1": "event?id=1"}))
    assert {node.tag for node in page.css("body *")} <= {
        "p",
        "a",
        "pre",
        "span",
        "mark",
        "blockquote",
        "details",
        "summary",
    }
    assert all(link.attributes["href"].startswith(("http://", "event?")) for link in page.css("a"))
    page.strip_tags(["summary"])
    assert "".join(page.body.text().split()) == "".join(text.split())


def test_a_list_after_a_patch_is_no_part_of_it():
    page = LexborHTMLParser(prose.marked_up("@@ -1 +1 @@\n-old\n+new\n- a point\n-- \nAna", {}))
    assert [node.text().strip() for node in page.css(".removed, .added")] == ["-old", "+new"]


def test_only_a_last_paragraph_of_files_is_a_list_of_files():
    assert prose.split_files("Move\n\nR a b → c (+1 -0)\nD d") == (
        "Move",
        [("R", "a b", "c", 1, 0), ("D", None, "d", None, None)],
    )
    assert prose.split_files("Why\n\nA reason\nand another")[1] == []


NAMES = st.text("ab /.(+-1", min_size=1)
COUNTS = st.tuples(st.integers(0, 999), st.integers(0, 999)) | st.just((None, None))


@given(st.text("a\n "), st.lists(st.tuples(st.sampled_from("AMR"), st.none() | NAMES, NAMES, COUNTS), min_size=1))
def test_a_list_of_files_is_read_as_it_was_written(message, files):
    lines = [
        f"{action} {f'{former} → ' if former else ''}{name}{'' if added is None else f' (+{added} -{removed})'}"
        for action, former, name, (added, removed) in files
    ]
    expected = [(*rest, *counts) for *rest, counts in files]
    assert prose.split_files(f"{message}\n\n" + "\n".join(lines)) == (message, expected)


@given(st.lists(st.tuples(st.integers(0, 700), st.sampled_from("abcdefghi"), st.integers(1, 5000)), min_size=1))
def test_a_chart_holds_every_event_and_fits_its_frame(counts):
    months = [month for month, _, _ in counts]
    chart = charts.over_time("month", min(months), max(months), counts)
    total = sum(count for _, _, count in counts)
    assert sum(column.total for column in chart.columns) == sum(series.total for series in chart.series) == total
    assert all(piece.top >= 0 and piece.top + piece.height < 100.1 for each in chart.columns for piece in each.pieces)


def test_fenced_code_is_set_apart_once_it_is_closed():
    page = LexborHTMLParser(prose.marked_up("See\n```py\n>>> 1 < 2\n```\nand\n```\nmore", {}))
    blocks = [(node.tag, node.text()) for node in page.css("body > *")]
    assert blocks == [("p", "See"), ("pre", "```py\n>>> 1 < 2\n```"), ("p", "and\n```\nmore")]
