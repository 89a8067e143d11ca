"""The routes that programs follow: the log of events in each format, the items, and the stream."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, Literal, NamedTuple

import msgspec
from litestar import Response, get, route
from litestar.openapi import ResponseSpec
from litestar.response import Stream
from msgspec import Meta, Struct
from sqlalchemy import Connection

from tidings.model import Filter
from tidings.outputs import atom, filters, xml
from tidings.store import events, items
from tidings.web.parameters import (
    Position,
    described,
    filter_pairs,
    parse_filter,
    parse_query,
    parse_value,
)
from tidings.web.rendering import address
from tidings.web.visit import Visit, event_stream
from tidings.web.watching import Log, grown_past

MAX_LIMIT = 1000
MAX_WAIT_SECONDS = 120

_MEDIA_TYPES = {"xml": "application/xml", "json": "application/json", "atom": "application/atom+xml"}
_STREAMED_AT_ONCE = 200


class Start(Struct):
    after: Position = 0


class Paging(Start):
    limit: Annotated[int, Meta(ge=1, description=f"The most to give. More than {MAX_LIMIT} counts as that.")] = 100
    wait: Annotated[
        float, Meta(ge=0, description=f"Seconds to hold an empty reply. More than {MAX_WAIT_SECONDS} counts as that.")
    ] = 0

    def __post_init__(self) -> None:
        self.limit, self.wait = min(self.limit, MAX_LIMIT), min(self.wait, MAX_WAIT_SECONDS)


class EventPaging(Paging):
    format: Literal["xml", "json", "atom"] = "xml"


class Written(NamedTuple):
    """A page of a log, written out in the thread that read it."""

    body: bytes
    size: int
    next: int


@route(
    "/events",
    http_method=["GET", "HEAD"],
    summary="The events past a position, tombstones included",
    operation_class=described(EventPaging, filters.NAMES),
    responses={200: ResponseSpec(events.Page, description="As XML, JSON or Atom.", generate_examples=False)},
)
async def list_events(request: Visit) -> Response[bytes]:
    paging, wanted, read = parse_query(request, EventPaging), parse_filter(request), request.site.reader.read

    def page(after: int) -> Awaitable[Written]:
        if paging.format == "atom":
            return read(_atom_page, wanted, after, paging.limit, *_feed_heading(request))
        return read(_xml_page if paging.format == "xml" else _json_page, wanted, after, paging.limit)

    body = await _long_poll(request, paging, "events", page)
    return Response(body, media_type=_MEDIA_TYPES[paging.format])


@get(
    "/items",
    summary="The item versions past a position",
    operation_class=described(Paging, ("source", "project")),
    responses={200: ResponseSpec(dict[str, object], description="`items` and `next`.", generate_examples=False)},
)
async def list_items(request: Visit) -> Response[bytes]:
    paging, wanted = parse_query(request, Paging), parse_filter(request)

    def page(after: int) -> Awaitable[Written]:
        return request.site.reader.read(_item_page, wanted, after, paging.limit)

    body = await _long_poll(request, paging, "items", page)
    return Response(body, media_type=_MEDIA_TYPES["json"])


@get(
    "/events/stream",
    summary="Events as server-sent events, resuming from Last-Event-ID",
    media_type="text/event-stream",
    operation_class=described(Start, filters.NAMES),
)
async def stream_events(request: Visit) -> Stream:
    after, wanted = parse_query(request, Start).after, parse_filter(request)
    if last_seen := request.headers.get("last-event-id"):
        after = parse_value("Last-Event-ID", last_seen, Position)

    async def messages(after: int) -> AsyncIterator[bytes]:
        while not request.site.watcher.closed:
            page = await request.site.reader.read(_stream_page, wanted, after)
            yield page.body or b": keep-alive\n\n"
            after = page.next
            await request.hold(grown_past("events", after))

    return event_stream(messages(after))


async def _long_poll(request: Visit, paging: Paging, log: Log, read: Callable[[int], Awaitable[Written]]) -> bytes:
    deadline = time.monotonic() + paging.wait
    page = await read(paging.after)
    while not page.size and not request.site.watcher.closed and (left := deadline - time.monotonic()) > 0:
        await request.hold(grown_past(log, page.next), left)
        page = await read(page.next)
    return page.body


def _feed_heading(request: Visit) -> tuple[str, str, str]:
    """The feed's title, its own address, and that of the page with the same filter."""
    pairs, origin = filter_pairs(request), request.origin
    title = " · ".join(["Tidings", *(value for _, value in pairs)])
    return title, address(f"{origin}/events", [("format", "atom"), *pairs]), address(f"{origin}/", pairs)


def _xml_page(db: Connection, wanted: Filter, after: int, limit: int) -> Written:
    page = events.following(db, wanted, after, limit)
    return Written("".join(xml.document(page.events, page.next)).encode(), len(page.events), page.next)


def _json_page(db: Connection, wanted: Filter, after: int, limit: int) -> Written:
    page = events.following(db, wanted, after, limit)
    return Written(msgspec.json.encode(page), len(page.events), page.next)


def _atom_page(db: Connection, wanted: Filter, after: int, limit: int, *heading: str) -> Written:
    page = events.last_logged(db, wanted, after, limit)
    return Written("".join(atom.feed(page.events, *heading)).encode(), len(page.events), page.next)


def _stream_page(db: Connection, wanted: Filter, after: int) -> Written:
    page = events.following(db, wanted, after, _STREAMED_AT_ONCE)
    messages = (b"id: %d\ndata: %b\n\n" % (event.position, msgspec.json.encode(event)) for event in page.events)
    return Written(b"".join(messages), len(page.events), page.next)


def _item_page(db: Connection, wanted: Filter, after: int, limit: int) -> Written:
    page = items.following(db, after, limit, wanted.source, wanted.project)
    return Written(msgspec.json.encode(page), len(page.items), page.next)


ROUTES = [list_events, list_items, stream_events]
