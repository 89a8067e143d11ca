"""Documents: the latest to appear or change, and one with its versions and what each of them changed."""

import re
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from litestar import Response, get
from litestar.exceptions import NotFoundException
from markupsafe import Markup
from sqlalchemy import Connection

from tidings import text
from tidings.errors import StoreError, UsageError
from tidings.model import Filter
from tidings.retrievers.documents.versions import Download, original, record_of, text_of
from tidings.store import browsing, documents, memory
from tidings.store.browsing import Stored
from tidings.store.documents import Document
from tidings.store.places import Place
from tidings.store.selection import Selection
from tidings.web import prose
from tidings.web.parameters import query_pairs
from tidings.web.rendering import address
from tidings.web.view import Asked, Values, View
from tidings.web.visit import Visit

_LISTED = 50
_MOST_LINES = 20_000


def _values(db: Connection, asked: Asked) -> Values:
    return _one(db, asked) if asked.one("id") else _list(db, asked)


def _list(db: Connection, asked: Asked) -> Values:
    types = documents.EVENT_TYPES[1:] if asked.one("only") == "revised" else documents.EVENT_TYPES
    wanted = Selection.of(db, Filter(type=types, source=asked.all("source"), q=asked.one("find")))
    places = wanted.newest(db, _LISTED + 1, _place(asked.one("from")))
    latest: dict[int, Stored] = {}
    for row in browsing.at(db, [position for _, position in places[:_LISTED]]):
        latest.setdefault(row.item_id, row)
    found = documents.by_ids(db, latest)
    return {
        "document": None,
        "rows": [(row, found[item_id]) for item_id, row in latest.items() if item_id in found],
        "sources": documents.source_names(db),
        "older": "{!r}_{}".format(*places[_LISTED - 1]) if places[_LISTED:] else None,
    }


def _one(db: Connection, asked: Asked) -> Values:
    document = _document(db, asked)
    number = _version(asked, "version", document, document.versions)
    against = _version(asked, "against", document, number - 1)
    item = documents.version(db, document, number)
    is_diff = against not in (0, number) and asked.one("show") != "text"
    shown = text.diff(text_of(documents.version(db, document, against)), text_of(item)) if is_diff else text_of(item)
    lines = shown.splitlines()
    return {
        "document": document,
        "record": record_of(item),
        "downloads": [record_of(each).download for each in documents.versions(db, document)],
        "against": against,
        "is_diff": is_diff,
        "lines": lines[:_MOST_LINES],
        "passages": [prose.diff(each) for each in _passages(lines[:_MOST_LINES])] if is_diff else [],
        "is_cut": len(lines) > _MOST_LINES,
    }


def _passages(diff: list[str]) -> list[list[str]]:
    """A diff's hunks without their headings, whose line numbers mean nothing to a reader."""
    passages: list[list[str]] = []
    for line in diff:
        if line.startswith("@@"):
            passages.append([])
        else:
            passages[-1].append(f"{line[:1]} {line[1:]}")
    return passages


def _document(db: Connection, asked: Asked) -> Document:
    for document in documents.by_ids(db, map(int, re.findall(r"^[0-9]{1,18}\Z", asked.one("id")))).values():
        return document
    raise NotFoundException("There is no such document. Its source may have been purged.")


def _version(asked: Asked, name: str, document: Document, default: int) -> int:
    if not (typed := asked.one(name)):
        return default
    if typed not in map(str, range(1, document.versions + 1)):
        raise NotFoundException("This document has no such version.")
    return int(typed)


def _place(written: str) -> Place | None:
    if match := re.fullmatch(r"(-?[0-9.]{1,30})_([0-9]{1,18})", written):
        with suppress(ValueError):
            return float(match[1]), int(match[2])
    if written:
        raise UsageError("from is not a place in the list")
    return None


@get("/page/original")
async def download(request: Visit) -> Response[bytes]:
    """Always a download of plain bytes, since somebody else's page must not run on this origin."""
    known, body = await request.site.reader.read(_original, Asked(query_pairs(request)))
    name = known.name if known.name.lower().endswith(f".{known.format}") else f"{known.name}.{known.format}"
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(body, media_type="application/octet-stream", headers={"Content-Disposition": disposition})


def _original(db: Connection, asked: Asked) -> tuple[Download, bytes]:
    document = _document(db, asked)
    item = documents.version(db, document, _version(asked, "version", document, document.versions))
    known = record_of(item).download
    try:
        return known, original(known, partial(memory.get, db, document.source_id))
    except StoreError as error:
        raise NotFoundException(str(error)) from None


def panel(db: Connection, row: Stored) -> Markup | None:
    """The way from an event to its document."""
    if row.event.type not in documents.EVENT_TYPES:
        return None
    link = address("documents", id=row.item_id, version=row.event.key)
    return Markup('<a href="{}">Open the document, with its versions</a>').format(link)


VIEW = View("documents", _values, label="Documents", source_types=("documents",), refresh_seconds=10)
ROUTES = [download]
