"""Activity over a period: by source and type, its people, and its busiest artifacts."""

import time

from sqlalchemy import Connection

from tidings.errors import UsageError
from tidings.model import Filter
from tidings.store import activity, contributors, selection
from tidings.store.activity import Period
from tidings.store.selection import Selection
from tidings.store.tallies import date_of, day_of, month_of
from tidings.web import charts, wording
from tidings.web.rendering import address
from tidings.web.view import Asked, Values, View
from tidings.web.views.artifact import busiest

PERIODS = {"week": "7 days", "month": "30 days", "year": "12 months", "all": "All time"}

_LISTED = 10
_EVENTS_FOR_BUSIEST = 10_000


def _values(db: Connection, asked: Asked) -> Values:
    name, origin = asked.one("period") or "month", [pair for pair in asked.pairs if pair[0] in ("project", "source")]
    if name not in PERIODS:
        raise UsageError(f"period: {name!r} is none of {', '.join(PERIODS)}")
    wanted, streams = asked.filter(), activity.all_streams(db)
    chosen = selection.stream_ids(db, Filter(project=wanted.project, source=wanted.source))
    last = activity.last_day(db, time.time(), chosen)
    period = _period(db, name, last, chosen)
    counts = [(when, streams[key], total) for when, key, total in activity.counts(db, period, chosen) if key in streams]
    total = sum(each[2] for each in counts)

    def chart(named: list[tuple[int, str, int]]) -> charts.Chart:
        return charts.over_time(*period, named, lambda since, until: address("./", origin, since=since, until=until))

    within = Selection(chosen, since=period.since, until=period.until, bots=False)
    type_names = {each.type: wording.words(each.type) for each in streams.values()}
    return {
        "periods": PERIODS,
        "period": name,
        "dates": (date_of(day_of(period.since)), date_of(last)),
        "choices": {
            "project": {each.project for each in streams.values()} - {None},
            "source": {each.source for each in streams.values()},
        },
        "total": total,
        "source_count": len({stream.source for _, stream, _ in counts}),
        "by_source": chart([(when, stream.source, count) for when, stream, count in counts]),
        "by_type": chart([(when, type_names[stream.type], count) for when, stream, count in counts]),
        "people": contributors.ever(db, chosen, _LISTED)
        if name == "all"
        else contributors.in_period(db, period, chosen, _LISTED),
        "busiest": busiest(db, within, _EVENTS_FOR_BUSIEST, _LISTED),
        "busiest_among": _EVENTS_FOR_BUSIEST if total > _EVENTS_FOR_BUSIEST else None,
    }


def _period(db: Connection, name: str, last: int, stream_ids: selection.Keys) -> Period:
    if name in ("week", "month"):
        return Period("day", last - (6 if name == "week" else 29), last)
    first = activity.first_month(db, stream_ids) if name == "all" else None
    return Period("month", min(month_of(last) - 11, month_of(last) if first is None else first), month_of(last))


VIEW = View("overview", _values, "Overview", refresh_seconds=10)
