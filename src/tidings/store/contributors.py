"""Who did how much: in a period, of late, or on one artifact."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from heapq import nlargest
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, BindParameter, Connection, bindparam, case, cast, func, select

from tidings.store import browsing, renames
from tidings.store.activity import Period
from tidings.store.browsing import Who
from tidings.store.keyed import LIMIT, Query, among, first_of, with_keys
from tidings.store.places import NEWEST
from tidings.store.plans import not_by_bots
from tidings.store.renames import Stint
from tidings.store.selection import Keys
from tidings.store.tables import event_artifacts, events, identities
from tidings.store.tables.log import authors, authorship, streams
from tidings.store.tallies import DAY, day_of, month_of

_RECENT = 1000  # events
_ALWAYS = Period("month", month_of(day_of(-math.inf)), month_of(day_of(math.inf)))

_ENDS: tuple[BindParameter[Any], BindParameter[Any]] = bindparam("first"), bindparam("last")
_touch = event_artifacts.c
_PERSONS = select(identities.c.id, identities.c.person_id)
_TOTALS = select(
    identities.c.person_id, select(authors.c.total).where(authors.c.author_id == identities.c.id).scalar_subquery()
).where(identities.c.person_id.in_(bindparam("people", expanding=True)))


class Active(NamedTuple):
    who: Who
    total: int
    time: float | None = None


class People(NamedTuple):
    active_count: int
    most_active: list[Active]
    new_count: int = 0
    newest: Sequence[Active] = ()


class Work(NamedTuple):
    """An artifact's latest events: how many each month has, how many people did them, and who did the most."""

    months: Counter[int]
    people: int
    most_active: list[Active]
    has_more: bool


def in_period(db: Connection, period: Period, stream_ids: Keys, limit: int) -> People:
    """Who did anything in a period, and whose first thing that was. Bots are left out."""
    rows = db.execute(_in_period(period.unit, stream_ids is not None), _values(db, period, stream_ids)).all()
    new = [row for row in rows if row[2] is not None and row[2] >= period.since]
    most, latest = nlargest(limit, rows, lambda row: row[1]), nlargest(limit, new, lambda row: row[2])
    return People(len(rows), _listed(db, most), len(new), _listed(db, latest))


def ever(db: Connection, stream_ids: Keys, limit: int) -> People:
    values = _values(db, _ALWAYS, stream_ids) | {"limit": limit}
    rows = db.execute(_ever(stream_ids is not None), values).all()
    return People(rows[0][-1] if rows else 0, _listed(db, [row[1:3] for row in rows]))


def recent(db: Connection, limit: int) -> Sequence[str]:
    """The ids of those who did the most of the latest events. Bots are left out."""
    return db.scalars(_recent(), {"limit": limit}).all()


def totals_of(db: Connection, person_ids: Sequence[str]) -> dict[str, int]:
    totals = Counter[str]()
    for person, count in db.execute(_TOTALS, {"people": person_ids}).all() if person_ids else ():
        totals[person] += count or 0
    return totals


def work_on(db: Connection, stints: Sequence[Stint], most_events: int, limit: int) -> Work:
    query = _touches(renames.bounded(stints))
    found = first_of(db, query, _touch.artifact_id, renames.keys(stints), NEWEST, most_events)
    rows = {position: (time, author_id) for time, position, author_id in found}.values()
    persons = dict(with_keys(db, _PERSONS, identities.c.id, {author_id for _, author_id in rows}))
    totals = Counter([persons[author_id] for _, author_id in rows if author_id in persons])
    last = {persons.get(author_id): (author_id, time) for time, author_id in reversed(rows)}
    most = [(last[person][0], total, last[person][1]) for person, total in totals.most_common(limit)]
    months = Counter[int]()
    for day, total in Counter([time // DAY for time, _ in rows]).items():
        months[month_of(day_of(day * DAY))] += total
    return Work(months, len(totals), _listed(db, most), len(found) == most_events)


def _listed(db: Connection, rows: Iterable[Sequence[Any]]) -> list[Active]:
    """Each row has the id of one of the person's identities, and then the rest of an `Active`."""
    by_id = {author_id: rest for author_id, *rest in rows}
    who = browsing.behind(db, by_id)
    return [Active(who[author_id], *rest) for author_id, rest in by_id.items()]


def _values(db: Connection, period: Period, stream_ids: Keys) -> dict[str, Any]:
    """Naming every stream lets a period be read as a short range for each."""
    chosen = db.scalars(select(streams.c.id)).all() if stream_ids is None else stream_ids
    ends = (period.since, period.until) if period.unit == "day" else (period.first, period.last)
    first_month = month_of(period.first) if period.unit == "day" else period.first
    return {"streams": chosen, "first": ends[0], "last": ends[1], "first_month": first_month}


def _by_author(unit: str) -> Query:
    if unit == "day":
        query: Query = select((events.c.author_id + 0).label("author"), func.count().label("total"))
        query = query.where(among(events.c.stream_id, "streams"), events.c.time.between(*_ENDS), events.c.state == 0)
    else:
        query = select((authorship.c.author_id + 0).label("author"), func.sum(authorship.c.total).label("total"))
        query = query.where(among(authorship.c.stream_id, "streams"), authorship.c.month.between(*_ENDS))
    return query.group_by("author")


def _by_person(by_author: Query) -> Query:
    """Each person's id, that of one of their identities, and their total."""
    counted = by_author.subquery()
    author, total = counted.c
    columns = func.min(author).label("author"), cast(func.sum(total), BigInteger).label("total")
    query = select(identities.c.person_id, *columns).join_from(counted, identities, identities.c.id == author)
    return query.where(not_by_bots(author)).group_by(identities.c.person_id)


def _most(by_author: Query) -> Query:
    query = _by_person(by_author)
    return query.order_by(query.selected_columns.total.desc(), identities.c.person_id).limit(LIMIT)


@cache
def _in_period(unit: str, is_filtered: bool) -> Query:
    """With the time of each one's first event, or else nothing if that was in an earlier month."""
    active = _by_person(_by_author(unit)).subquery()
    own, months, event = identities.alias(), authorship.alias(), events.alias()

    def first_own(value: Query, rows: Any) -> Any:
        chosen = [among(rows.stream_id + 0, "streams")] if is_filtered else []
        first = value.where(rows.author_id == own.c.id, *chosen).order_by(*value.selected_columns).limit(1)
        return first.correlate(own).scalar_subquery()

    theirs = own.c.person_id == active.c.person_id
    first = first_own(select(event.c.time).where(event.c.state == 0), event.c)
    began = select(func.min(first)).select_from(own).where(theirs).scalar_subquery()
    # Most were there in an earlier month, which is quicker to tell than when they began.
    month = first_own(select(months.c.month).where(months.c.month < bindparam("first_month")), months.c)
    earlier = select(own.c.id).where(theirs, month.is_not(None)).limit(1).scalar_subquery()
    return select(active.c.author, active.c.total, case((earlier.is_(None), began)))


@cache
def _ever(is_filtered: bool) -> Query:
    by_author = _by_author("month") if is_filtered else select(authors)
    return _most(by_author).add_columns(func.count().over())


@cache
def _recent() -> Query:
    latest = select(events.c.author_id).where(events.c.state == 0).order_by(events.c.time.desc()).limit(_RECENT)
    (author,) = latest.subquery().c
    return _most(select(author, func.count()).group_by(author))


@lru_cache
def _touches(bounded: tuple[Stint, ...]) -> Query:
    return select(*_touch["time", "position", "author_id"]).where(_touch.state == 0, *renames.in_time(bounded))
