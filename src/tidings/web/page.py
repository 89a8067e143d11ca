"""The web page's routes: each view, and the pieces that its script asks for. All HTML is made on the server."""

from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from litestar import Response, Router, get, route
from litestar.exceptions import NotFoundException, ValidationException
from litestar.handlers import HTTPRouteHandler
from litestar.response import Stream
from msgspec import Meta, Struct
from sqlalchemy import Connection

from tidings.errors import UsageError
from tidings.store import browsing, events
from tidings.store.places import Place
from tidings.web import timeline, views
from tidings.web.access import cookie_name
from tidings.web.parameters import Position, parse_query, query_pairs
from tidings.web.rendering import STATIC, html, render
from tidings.web.view import Asked, Listing, View
from tidings.web.visit import Visit, event_stream
from tidings.web.watching import AnyChange, Pulse

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: (path.read_bytes(), kind) for end, kind in _MEDIA_TYPES.items() for path in STATIC.glob(f"*{end}")}
_VIEWS = {view.name: view for view in views.VIEWS}

PATHS = {"/" + view.address.removeprefix("./"): view for view in views.VIEWS}


class Shown(Struct):
    """What a page shows: `count` rows of the log as it was at `after`, back to this `time` and `position`."""

    view: str = "timeline"
    after: Position = 0
    count: Annotated[int, Meta(ge=0, le=timeline.MOST_ROWS)] = 0
    time: float | None = None
    position: Position = 0

    @property
    def oldest(self) -> Place | None:
        return None if self.time is None else (self.time, self.position)


def _handler(path: str, view: View) -> HTTPRouteHandler:
    @route(path, http_method=["GET", "HEAD"])
    async def whole_page(request: Visit) -> Response[str]:
        asked = Asked(query_pairs(request), request.may_change, cookie_name(request) in request.cookies)
        with_rows = "tidings-refresh" not in request.headers  # an open page keeps its own rows true
        return html(*await request.site.reader.read(_page, view.name, asked, with_rows))

    return whole_page


@get("/static/{name:str}")
async def static_file(request: Visit) -> Response[bytes]:
    if request.path_params["name"] not in _FILES:
        raise NotFoundException
    body, media_type = _FILES[request.path_params["name"]]
    return Response(body, media_type=media_type)


@get("/page/older")
async def older(request: Visit) -> timeline.Stretch:
    return await request.site.reader.read(_older, Asked(query_pairs(request)), parse_query(request, Shown))


@get("/page/changes")
async def changes(request: Visit) -> timeline.Changes | timeline.Stretch:
    return await request.site.reader.read(_changes, Asked(query_pairs(request)), parse_query(request, Shown))


@get("/page/pulse")
async def pulse(request: Visit) -> Stream:
    """Says when there is something to ask for. Repeating itself shows that the connection is alive."""

    async def messages() -> AsyncIterator[bytes]:
        told, watcher = Pulse(), request.site.watcher
        while not watcher.closed:
            await request.hold(AnyChange(told))
            told = watcher.pulse
            yield b"data: %b\n\n" % msgspec.json.encode(told)

    return event_stream(messages())


def _page(db: Connection, name: str, asked: Asked, with_rows: bool) -> tuple[str, int]:
    asked = asked._replace(found={})
    view, head, failing = _VIEWS[name], events.head(db), browsing.failing_by_type(db)
    entries = [
        each for each in views.VIEWS if each.label and (not each.source_types or failing.keys() & each.source_types)
    ]
    shell = {"view": view, "asked": asked, "head": head, "entries": entries, "failing": sum(failing.values())}
    try:
        listing = view.listing(db, asked) if view.listing and with_rows else None
        first = None if listing is None else timeline.stretch(db, listing, head)
        return render(f"views/{name}.html", **shell, first=first, **view.values(db, asked)), 200
    except UsageError as error:
        return render("problem.html", **shell, heading="This address cannot be used", problem=error), 400
    except NotFoundException as error:
        return render("problem.html", **shell, heading="Not found", problem=error.detail), 404


def _older(db: Connection, asked: Asked, shown: Shown) -> timeline.Stretch:
    return timeline.stretch(db, _listing(db, asked, shown), events.head(db), shown.oldest)


def _changes(db: Connection, asked: Asked, shown: Shown) -> timeline.Changes | timeline.Stretch:
    return timeline.changes(db, _listing(db, asked, shown), shown.after, shown.count, shown.oldest)


def _listing(db: Connection, asked: Asked, shown: Shown) -> Listing:
    view = _VIEWS.get(shown.view)
    try:
        listing = view.listing(db, asked) if view and view.listing else None
    except UsageError as error:
        raise ValidationException(str(error)) from None
    if listing is None:
        raise NotFoundException("this view lists no events")
    return listing


_PIECES = [static_file, older, changes, pulse, *views.ROUTES]
ROUTES = [Router("/", route_handlers=[*map(_handler, PATHS, PATHS.values()), *_PIECES], include_in_schema=False)]
