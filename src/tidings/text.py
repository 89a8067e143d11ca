"""Other people's text, made plain and safe to store."""

import re
from collections import Counter
from itertools import islice
from typing import Any
lazy from difflib import unified_diff

import msgspec
lazy from selectolax.lexbor import LexborHTMLParser

from tidings.errors import TooLarge

MOST_OPEN_ELEMENTS = 20_000

_encode = msgspec.json.Encoder(order="sorted").encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"[ \t\r\n\f]+")
_TAGS_TOO_FEW_TO_MATTER = 50_000
# Any tag but those that are empty, or that the next of their kind closes.
_NESTING = re.compile(
    r"<(/?)(?!(?:a|area|[bh]r|col|img|input|li|link|meta|option|p|source|t[dhr]|wbr)[\s/>])([a-z][\w:-]*+)[^<>]*?(/?)>"
)
_HIDDEN = frozenset({"head", "script", "style", "template", "-comment"})
_LINES = frozenset({"br", "dd", "div", "dt", "figcaption", "li", "tr"})
_PARAGRAPHS = frozenset(
    {"article", "blockquote", "dl", "figure", "h1", "h2", "h3", "h4", "h5", "h6", "hr"}
    | {"ol", "p", "pre", "section", "table", "ul"}
)


def one_line(text: str) -> str:
    return " ".join(text.split())


def well_formed(value: Any) -> Any:
    """A JSON value with each lone surrogate, which UTF-8 cannot hold, replaced."""
    if isinstance(value, str):
        return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", value)
    if isinstance(value, dict):
        return {well_formed(key): well_formed(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [well_formed(member) for member in value]
    return value


def to_json(value: object) -> bytes:
    """With sorted keys, so that equal values give equal bytes."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(well_formed(msgspec.to_builtins(value)))


def diff(old: str, new: str) -> str:
    """The lines that changed, each after a + or a -, with two lines around them."""
    return "\n".join(islice(unified_diff(old.splitlines(), new.splitlines(), n=2, lineterm=""), 2, None))


def parse_html(markup: str | bytes) -> LexborHTMLParser:
    """Bytes are read in the encoding that they declare."""
    _refuse_deep(markup if isinstance(markup, str) else markup.decode("latin-1"))
    return LexborHTMLParser(markup, encoding=isinstance(markup, bytes))


def _refuse_deep(markup: str) -> None:
    """At each tag the parser looks through all open elements, so a megabyte of unclosed ones would take minutes."""
    if markup.count("<") <= _TAGS_TOO_FEW_TO_MATTER:
        return
    open_now, depth = Counter[str](), 0
    for closing, name, closes_itself in _NESTING.findall(markup.lower()):
        if closes_itself and open_now["svg"] + open_now["math"]:  # elsewhere the slash means nothing
            continue
        change = 1 if not closing else -1 if open_now[name] else 0
        open_now[name] += change
        if (depth := depth + change) > MOST_OPEN_ELEMENTS:
            raise TooLarge(f"its markup leaves more than {MOST_OPEN_ELEMENTS:,} elements open")


def html_to_text(html: str) -> str:
    """What a reader of this markup sees, with its lines and paragraphs."""
    parts: list[str] = []
    gap = ""  # the widest break asked for since the last text
    pending: list[tuple[Any, bool]] = [(parse_html(html).root, False)]
    while pending:
        node, verbatim = pending.pop()
        if isinstance(node, str):
            gap = max(gap, node, key=("", " ", "\n", "\n\n").index)
        elif node.tag == "-text":
            text = node.text_content if verbatim else _SPACE.sub(" ", node.text_content)
            words = text if verbatim else text.strip(" ")
            if words:
                parts += (gap or (" " if text[0] == " " and not verbatim else ""), words)
                gap = " " if text[-1] == " " and not verbatim else ""
            else:
                gap = gap or text
        elif node.tag == "br" and gap == "\n":
            gap = "\n\n"
        elif node.tag not in _HIDDEN:
            edge = "\n\n" if node.tag in _PARAGRAPHS else "\n" if node.tag in _LINES else ""
            edge = " " if node.tag in ("td", "th") else edge
            children = [(child, verbatim or node.tag == "pre") for child in node.iter(include_text=True)]
            pending += [(edge, False), *reversed(children), (edge, False)]
    return "".join(parts).strip()
