"""An event's text as HTML: links, folded quotations, fenced code and coloured diffs. All else stays text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from tidings.store.references import WEB_ADDRESS

_OPEN_QUOTE_LINES = 5
_MOST_WORDS_COMPARED = 300
_MOST_LINES_COMPARED = 100

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_FENCE = re.compile(r"(`{3,})[\w+-]*\s*")
_TOKEN = re.compile(r"\w+|\s+|.")
_FILE = re.compile(r"([A-Z]) (?:(.+) → )?(.+?)(?: \(\+(\d+) -(\d+)\))?")
_OUTSIDE = Markup('<a href="{0}" target="_blank" rel="noreferrer">{0}</a>')
_FOLDED = Markup('<details class="quote"><summary>{} quoted lines</summary><blockquote>{}</blockquote></details>')
_LINE = Markup('<span class="{}">{}\n</span>')
_LINE_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


class ChangedFile(NamedTuple):
    action: str
    former: str | None
    name: str
    added: int | None
    removed: int | None


def split_files(content: str) -> tuple[str, list[ChangedFile]]:
    """A commit's message, and the files that its last paragraph lists."""
    message, _, last = content.rpartition("\n\n")
    matches = [_FILE.fullmatch(line) for line in last.split("\n")]
    if not all(matches):
        return content, []
    return message, [
        ChangedFile(each[1], each[2], each[3], *(int(count) if count else None for count in each.group(4, 5)))
        for each in matches
        if each
    ]


def marked_up(text: str, links: Mapping[str, str]) -> Markup:
    """`links` gives the address for each piece of text that refers to something stored."""
    names = "|".join(map(re.escape, sorted(links, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"({WEB_ADDRESS.pattern}|(?:(?<![\w/-])|(?<=PR))(?:{names})(?![\w-]))")

    def linked(lines: Sequence[str]) -> Markup:
        pieces = pattern.split("\n".join(lines).strip("\n"))
        return Markup().join(_link(piece, links) if place % 2 else piece for place, piece in enumerate(pieces))

    blocks = []
    for kind, group in groupby(_classified(text), lambda pair: pair[0]):
        lines = [line for _, line in group]
        if kind == "diff":
            blocks.append(diff(lines))
        elif kind == "code":
            blocks.append(Markup('<pre class="fenced">{}</pre>').format(linked(lines)))
        elif kind == "quote" and len(lines) > _OPEN_QUOTE_LINES:
            blocks.append(_FOLDED.format(len(lines), linked(lines)))
        elif any(map(str.strip, lines)):
            blocks.append(Markup("<{0}>{1}</{0}>").format("p" if kind == "text" else "blockquote", linked(lines)))
    return Markup().join(blocks)


def diff(lines: Sequence[str]) -> Markup:
    """Where lines replace as many others, the words that differ stand out."""
    shown = [escape(line) for line in lines]
    signs, compared = "".join(line[:1] or " " for line in lines), 0
    for run in re.finditer(r"(-+)(\+*)", signs):
        if len(run[1]) == len(run[2]) and (compared := compared + len(run[1])) <= _MOST_LINES_COMPARED:
            for old, new in zip(range(*run.span(1)), range(*run.span(2)), strict=True):
                shown[old], shown[new] = _compared(lines[old], lines[new])
    rows = (_LINE.format(_LINE_CLASSES.get(sign, "same"), line) for sign, line in zip(signs, shown, strict=True))
    return Markup('<pre class="diff">{}</pre>').format(Markup().join(rows))


def _link(text: str, links: Mapping[str, str]) -> Markup:
    return Markup('<a href="{}">{}</a>').format(links[text], text) if text in links else _OUTSIDE.format(text)


def _classified(text: str) -> Iterator[tuple[str, str]]:
    """A hunk's header says how many lines it has, which tells them from a list or a signature after it."""
    old = new = 0
    lines, fence = text.split("\n"), None
    last = {line.rstrip(): number for number, line in enumerate(lines) if line.startswith("```")}
    for number, line in enumerate(lines):
        if fence:
            fence = None if line.rstrip() == fence else fence
            yield "code", line
        elif (opening := _FENCE.fullmatch(line)) and last.get(opening[1], 0) > number:
            old, new, fence = 0, 0, opening[1]
            yield "code", line
        elif hunk := _HUNK.match(line):
            old, new = (int(count[:9]) for count in hunk.groups("1"))
            yield "diff", line
        elif (old > 0 or new > 0) and line[:1] in " +-\\":
            old, new = old - (line[:1] in " -"), new - (line[:1] in " +")
            yield "diff", line
        else:
            old = new = 0
            yield "quote" if line.startswith(">") else "text", line


def _compared(old: str, new: str) -> tuple[Markup, Markup]:
    before, after = _TOKEN.findall(old[1:]), _TOKEN.findall(new[1:])
    start = _common(before, after)
    end = _common(before[start:][::-1], after[start:][::-1])
    middles = before[start : len(before) - end], after[start : len(after) - end]
    steps: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(middles[0]), 0, len(middles[1]))]
    if sum(map(len, middles)) <= _MOST_WORDS_COMPARED:
        steps = SequenceMatcher(str.isspace, *middles, autojunk=False).get_opcodes()

    def side(sign: str, tokens: list[str], middle: list[str], spans: list[tuple[str, int, int]]) -> Markup:
        pieces = [(tag, "".join(middle[first:last])) for tag, first, last in spans if last > first]
        marked = (text if tag == "equal" else Markup("<mark>{}</mark>").format(text) for tag, text in pieces)
        return Markup().join([sign, *tokens[:start], *marked, *tokens[len(tokens) - end :]])

    return (
        side("-", before, middles[0], [(tag, first, last) for tag, first, last, _, _ in steps]),
        side("+", after, middles[1], [(tag, first, last) for tag, _, _, first, last in steps]),
    )


def _common(these: Sequence[str], those: Sequence[str]) -> int:
    pairs = enumerate(zip(these, those, strict=False))
    return next((place for place, (this, that) in pairs if this != that), min(len(these), len(those)))
