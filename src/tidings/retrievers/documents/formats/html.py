"""Web pages. A page of a day's debates has thousands of elements, so no Python code visits each of them."""

import re
from contextlib import suppress
from datetime import date

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from tidings.model import Json
from tidings.retrievers.documents.formats import Reading, Unreadable, paragraphs
from tidings.text import one_line, parse_html

EXTENSIONS = ("html", "htm", "xhtml", "php", "asp", "aspx")

_BREAK = "\N{PARAGRAPH SEPARATOR}"
_UNSEEN = "script, style, template, noscript, [hidden]"
_BLOCKS = (
    "address, article, aside, blockquote, br, caption, dd, div, dt, figcaption, footer, h1, h2, h3, h4, h5, h6,"
    " header, hr, li, main, nav, option, p, pre, section, summary, tr"
)
_DATES = "meta[name=available], meta[name=date i], meta[name='dcterms.issued' i], meta[property$=published_time]"
_START = re.compile(
    rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*+<(?:!doctype html|html|head|body|h1)\b"
)


def is_page(body: bytes) -> bool:
    return bool(_START.match(body[:4096]))


def headline(body: bytes) -> str:
    heading = parse_html(body[:65536]).css_first("title, h1, body")
    return one_line(heading.text())[:80] if heading else ""


def read(body: bytes, reading: Reading) -> Json:
    page = _parsed(body, reading.charset)
    title, stated = page.css_first("title") or page.css_first("h1"), page.css_first(_DATES)
    fields = {
        "title": title and one_line(title.text()),
        "published": stated and _date(stated.attributes.get("content")),
    }
    try:
        for node in reversed(page.css(f"{_UNSEEN}, {reading.ignore}" if reading.ignore else _UNSEEN)):
            node.decompose(recursive=False)
        parts = _outermost(page.css(reading.select or "body"))
    except SelectolaxError:
        raise Unreadable("the rule's select or ignore is not a CSS selector") from None
    for node in page.css("pre, pre *"):
        for child in list(node.iter(include_text=True)):
            if text := child.text_content:
                child.replace_with(text.replace("\n", _BREAK))
    for node in page.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    for node in page.css("td, th"):
        node.insert_after(" ")
    content = paragraphs(line for part in parts for line in part.text().split(_BREAK))
    if not content:
        raise Unreadable(f"it has no text in {reading.select!r}" if reading.select else "it has no text")
    return {"content": content} | {name: value for name, value in fields.items() if value}


def _parsed(body: bytes, charset: str | None) -> LexborHTMLParser:
    with suppress(LookupError, UnicodeDecodeError):
        if charset:
            return parse_html(body.decode(charset).removeprefix("\ufeff"))
    return parse_html(body)


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    chosen = {node.mem_id: node for node in nodes}

    def is_inside_another(node: LexborNode | None) -> bool:
        while node and (node := node.parent):
            if node.mem_id in chosen:
                return True
        return False

    return [node for node in chosen.values() if not is_inside_another(node)]


def _date(text: str | None) -> str | None:
    """From an ISO date, or the Parliament's 31-01-2024."""
    with suppress(ValueError):
        return date.fromisoformat(re.sub(r"^(\d\d)-(\d\d)-(\d{4})", r"\3-\2-\1", text or "")[:10]).isoformat()
    return None
