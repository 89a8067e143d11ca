"""What concerns one person, as a view and as a feed. Who that is, and what they watch, is all in the address."""

import time

from litestar import Response, get
from sqlalchemy import Connection

from tidings import people
from tidings.outputs import atom
from tidings.store import activity, browsing, contributors, events, overlaps
from tidings.store.concerns import Concerns
from tidings.store.tallies import DAY
from tidings.web.parameters import query_pairs
from tidings.web.rendering import address
from tidings.web.view import Asked, Values, View
from tidings.web.views.artifact import titled
from tidings.web.visit import Visit

LATELY_DAYS = 14

_OFFERED = 24
_OVERLAPS = 20
_FEED_ENTRIES = 100


def _person(db: Connection, asked: Asked) -> people.Person | None:
    return people.find(db, asked.one("person")) if asked.one("person") else None


def _listing(db: Connection, asked: Asked) -> Concerns | None:
    return asked.once(db, _concerns) if asked.once(db, _person) else None


def _concerns(db: Connection, asked: Asked) -> Concerns:
    person = asked.once(db, _person)
    own = [int(each.id, 16) for each in person.identities] if person else []
    return Concerns.of(db, own, asked.artifact_ids("watch"), bots=bool(asked.one("bots")))


def _values(db: Connection, asked: Asked) -> Values:
    person = asked.once(db, _person)
    if person is None:
        if asked.one("find"):
            return {"person": None, "offered": people.listed(db, asked.one("find"), limit=_OFFERED)}
        return {"person": None, "offered": people.with_ids(db, contributors.recent(db, _OFFERED))}
    concerns = asked.once(db, _concerns)
    since = (activity.last_day(db, time.time()) - LATELY_DAYS) * DAY
    latest = [position for at, position in concerns.latest if at >= since]
    return {
        "person": person,
        "overlaps": overlaps.find(db, concerns.identity_ids, latest, since)[:_OVERLAPS],
        "watched": titled(db, browsing.named(db, asked.artifact_ids("watch")).values()),
    }


@get("/me.atom")
async def feed(request: Visit) -> Response[str]:
    body = await request.site.reader.read(_feed, Asked(query_pairs(request)), request.origin)
    return Response(body, media_type="application/atom+xml")


def _feed(db: Connection, asked: Asked, base: str) -> str:
    person = asked.person(db, "person")
    concerns = _concerns(db, asked)
    found = events.at_positions(db, [position for _, position in concerns.newest(db, _FEED_ENTRIES)])
    own, page = (address(f"{base}/{path}", asked.pairs) for path in ("me.atom", "me"))
    return "".join(atom.feed(found, f"Tidings · For {person.name or person.username}", own, page))


VIEW = View("me", _values, "For me", listing=_listing, refresh_seconds=10)
ROUTES = [feed]
