"""One person: what they did when, what they work on, and the identities that they go by."""

import time

from sqlalchemy import Connection

from tidings import people
from tidings.store import activity, contributors
from tidings.store.selection import Selection
from tidings.store.tallies import day_of, month_of
from tidings.web import charts
from tidings.web.rendering import address
from tidings.web.view import Asked, Values, View
from tidings.web.views.artifact import busiest

_EVENTS_FOR_WORK = 300
_LISTED = 10


def _find(db: Connection, asked: Asked) -> people.Person:
    return asked.person(db, "id")


def _listing(db: Connection, asked: Asked) -> Selection:
    return Selection(authors=[int(each.id, 16) for each in asked.once(db, _find).identities])


def _values(db: Connection, asked: Asked) -> Values:
    person, own = asked.once(db, _find), _listing(db, asked)
    counts = activity.counts_of(db, own.authors or ())
    months = {month for month, _, _ in counts}
    now = month_of(day_of(time.time()))
    last = max((month for month in months if month <= now), default=now)
    suggestions = people.suggestions(db, _LISTED, person=person.id) if asked.may_change else []
    doubted = [each.id for pair in suggestions for each in (pair.first, pair.second)]
    return {
        "person": person,
        "total": sum(total for _, _, total in counts),
        "chart": charts.over_time(
            "month",
            min([last - 11, *months]),
            last,
            counts,
            lambda since, until: address("./", person=person.username, since=since, until=until),
        ),
        "work": busiest(db, own, _EVENTS_FOR_WORK, _LISTED),
        "suggestions": suggestions,
        "totals": contributors.totals_of(db, doubted),
    }


VIEW = View("person", _values, listing=_listing, refresh_seconds=10)
