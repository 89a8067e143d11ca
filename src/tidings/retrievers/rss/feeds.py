"""Finding a feed and parsing it."""

import io
import re
import sys
from typing import NamedTuple
from urllib.parse import urljoin

import msgspec
lazy import feedparser

from tidings.errors import SourceError, TooLarge
from tidings.fetching.addresses import is_web
from tidings.model import Json, Reply
from tidings.retrievers.rss.entries import time_of
from tidings.text import parse_html

MAX_BYTES = 64 << 20
START_BYTES = 8192
MEDIA_TYPES = ("application/atom+xml", "application/rss+xml", "application/rdf+xml")

_ROOT = rb"(?:rss|(?:\w+:)?feed|rdf:RDF)"
_START = re.compile(rb"<(%b|html)[\s>]" % _ROOT, re.IGNORECASE)
_END = re.compile(rb"</%b\s*>|<%b\s[^<>]*/>" % (_ROOT, _ROOT), re.IGNORECASE)
_LARGE_REFERENCES = re.compile(rb"(?:&#(?:\d{5,40}|[xX][0-9a-fA-F]{4,40});)+")
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w{1,40};|\0)", re.DOTALL)


class Feed(NamedTuple):
    entries: list[Json]
    author: Json | None
    time: float | None
    base: str
    """What its relative links are relative to."""
    is_cut_short: bool


def looks_like_one(content: bytes) -> bool:
    start = _START.search(_markup(content[:START_BYTES]))
    return start is not None and start[1].lower() != b"html"


def advertised_by(page: Reply) -> str | None:
    """The first feed that a web page names, unless that is for comments and another is not."""
    if not page.body or looks_like_one(page.body):
        return None
    document = parse_html(page.body[: 1 << 20].decode(errors="replace"))
    base = document.css_first("base[href]")
    links = [
        link.attrs
        for link in document.css('link[rel~="alternate" i][href]')
        if (link.attrs.get("type") or "").partition(";")[0].strip().lower() in MEDIA_TYPES
    ]
    if not links:
        return None
    link = min(links, key=lambda link: "comment" in f"{link.get('title')} {link['href']}".lower())
    return urljoin(urljoin(page.url, base.attrs["href"] if base else None), (link["href"] or "").strip())


def parse(reply: Reply) -> Feed:
    if len(reply.body) > MAX_BYTES:
        raise TooLarge(f"the feed at {reply.url} is larger than {MAX_BYTES >> 20} MB")
    # A stream, since feedparser would take bytes for the name of a file.
    declared = (
        {"content-type": reply.headers["content-type"]} if "charset" in reply.headers.get("content-type", "") else {}
    )
    content = _LARGE_REFERENCES.sub(_mended_references, reply.body.lstrip())
    try:
        parsed = feedparser.parse(io.BytesIO(content), response_headers=declared)
        if parsed.bozo and (escaped := _BARE_AMPERSAND.sub(lambda match: match[1] or b"&amp;", content)) != content:
            parsed = feedparser.parse(io.BytesIO(escaped), response_headers=declared)  # or "Q&A" would be "Q&A;"
    except Exception as error:  # its lenient parser lets all kinds through
        raise SourceError(f"the feed at {reply.url} is too malformed to read: {error}") from error
    if not parsed.get("version") and not (parsed.entries and looks_like_one(reply.body)):
        is_page = re.search(rb"<html|<body|<!doctype html", reply.body[:START_BYTES], re.IGNORECASE)
        found = "a web page, perhaps to sign in, that names no feed" if is_page else "not an RSS or Atom feed"
        raise SourceError(f"{reply.url} is {found if reply.body.strip() else 'empty, not a feed'}")
    head, entries = msgspec.to_builtins((parsed.feed, parsed.entries), enc_hook=str)
    is_cut_short = bool(parsed.bozo) and not _END.search(_markup(reply.body[-START_BYTES:]))
    base = reply.url if is_web(reply.url) else head.get("link", "")
    return Feed(entries[:-1] if is_cut_short else entries, head.get("author_detail"), time_of(head), base, is_cut_short)


def _mended_references(run: re.Match[bytes]) -> bytes:
    """Some feeds write an emoji as its two UTF-16 halves. That, or a number past Unicode, would cost the whole feed."""
    numbers = [int(each[1:], 16) if each[:1] in b"xX" else int(each) for each in re.findall(rb"\w+", run[0])]
    if all(number < 0xD800 or 0xDFFF < number <= sys.maxunicode for number in numbers):
        return run[0]
    halves = "".join(chr(number if number <= sys.maxunicode else 0xFFFD) for number in numbers)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode("ascii", "xmlcharrefreplace")


def _markup(content: bytes) -> bytes:
    """Enough of a reading to find a tag, in UTF-16 too."""
    return content.replace(b"\0", b"")
