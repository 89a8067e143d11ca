"""The sources: how each is doing, and for an admin the means to add and change them."""

from sqlalchemy import Connection

from tidings.fetching import registry
from tidings.store import browsing, set_aside
from tidings.web.view import Asked, Values, View
from tidings.web.views.source import REASONS_LISTED, statuses_of

_LISTED = 50


def _values(db: Connection, asked: Asked) -> Values:
    origins, find = browsing.origins(db), asked.one("find").strip().lower()
    found = [each for each in origins if find in f"{each.name} {each.url} {each.project or ''}".lower()]
    listed = statuses_of(db, sorted(found, key=lambda each: not each.is_failing)[:_LISTED])
    names = [status.source.name for status in listed if status.set_aside]
    return {
        "count": len(origins),
        "types": registry.names(),
        "listed": listed,
        "unlisted": len(found) - len(listed),
        "projects": sorted({each.project for each in origins if each.project}),
        "reasons": {name: set_aside.list_records(db, name, REASONS_LISTED) for name in names},
    }


VIEW = View("manage", _values, "Sources", refresh_seconds=0.5)
