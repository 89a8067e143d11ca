"""All events by time, with filters and search."""

import math
import time
from heapq import nlargest

from sqlalchemy import Connection

from tidings import people
from tidings.outputs import filters
from tidings.store import activity, browsing
from tidings.store.activity import Period
from tidings.store.selection import Selection
from tidings.store.tallies import date_of, day_of
from tidings.web import charts
from tidings.web.rendering import address
from tidings.web.view import Asked, Values, View
from tidings.web.views.source import statuses_of

_DAYS_CHARTED = 30
_SOURCES_LISTED = 8
_SHORTCUTS = 8


def _listing(db: Connection, asked: Asked) -> Selection:
    return asked.once(db, _selection)


def _selection(db: Connection, asked: Asked) -> Selection:
    return Selection.of(db, asked.filter(), bots=bool(asked.one("bots") or asked.one("person")))


def _values(db: Connection, asked: Asked) -> Values:
    wanted, streams, origins = asked.filter(), activity.all_streams(db), browsing.origins(db)
    chosen = asked.once(db, _selection).streams
    last = activity.last_day(db, min(time.time(), wanted.until or math.inf), chosen)
    period = Period("day", last - _DAYS_CHARTED + 1, last)
    filtered = [pair for pair in asked.pairs if pair[0] in ("project", "source", "type")]
    return {
        "filters": [pair for pair in asked.pairs if pair[0] in filters.NAMES],
        "choices": {
            "project": {*(each.project for each in streams.values()), *(each.project for each in origins)} - {None},
            "source": {each.source for each in streams.values()} | {each.name for each in origins},
            "type": {each.type for each in streams.values()},
            "team": set(people.teams(db)),
        },
        "chart": charts.over_time(
            *period,
            [(day, "", total) for day, total in activity.totals(db, period, chosen)],
            lambda since, until: address("./", filtered, since=since, until=until),
        ),
        "chart_end": None if last >= day_of(time.time()) - 1 else date_of(last),
        "source_count": len(origins),
        "statuses": statuses_of(db, nlargest(_SOURCES_LISTED, origins, lambda each: (each.is_failing, each.events))),
        "shortcuts": browsing.called(db, wanted.q.strip(), _SHORTCUTS) if wanted.q else [],
    }


VIEW = View("timeline", _values, "Timeline", listing=_listing, refresh_seconds=1)
