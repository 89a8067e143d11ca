"""How much happened when, and to what."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

from sqlalchemy import BigInteger, Connection, Table, bindparam, cast, func, select

from tidings.model import Artifact
from tidings.store import browsing
from tidings.store.keyed import Query, among, with_keys
from tidings.store.selection import Keys, Selection
from tidings.store.tables import sources
from tidings.store.tables.log import authorship, daily, monthly, streams
from tidings.store.tallies import DAY, day_of, first_day

_STREAMS = (
    select(streams.c.id, sources.c.name, sources.c.project, streams.c.type)
    .join(sources, sources.c.id == streams.c.source_id)
    .where(streams.c.total > 0)
)
_BY_AUTHORS = (
    select(authorship.c.month, streams.c.source_id, cast(func.sum(authorship.c.total), BigInteger))
    .join(streams, streams.c.id == authorship.c.stream_id + 0)
    .group_by(authorship.c.month, streams.c.source_id)
)
_SOURCE_NAMES = select(sources.c.id, sources.c.name)


class Stream(NamedTuple):
    source: str
    project: str | None
    type: str


class Period(NamedTuple):
    """Whole days or months in UTC, counted from 1970. Both ends belong to it."""

    unit: Literal["day", "month"]
    first: int
    last: int

    @property
    def since(self) -> float:
        return DAY * (self.first if self.unit == "day" else first_day(self.first))

    @property
    def until(self) -> float:
        return DAY * (self.last + 1 if self.unit == "day" else first_day(self.last + 1)) - 1e-3


def all_streams(db: Connection) -> dict[int, Stream]:
    """Those that have current events."""
    return {key: Stream(*rest) for key, *rest in db.execute(_STREAMS).all()}


def last_day(db: Connection, now: float, stream_ids: Keys = None) -> int:
    """The last day with events, up to today. In a store of old projects, "lately" ends there."""
    last = Selection(stream_ids).newest(db, 1, ((day_of(now) + 1) * DAY, 0))
    return day_of(last[0][0] if last else now)


def first_month(db: Connection, stream_ids: Keys) -> int | None:
    query = select(monthly.c.month).order_by(monthly.c.month).limit(1)
    return db.scalar(_of_streams(query, monthly, stream_ids is not None), {"streams": stream_ids})


def counts(db: Connection, period: Period, stream_ids: Keys) -> Sequence[tuple[int, int, int]]:
    """Each day or month, stream and number of events."""
    return db.execute(_counts(period.unit, stream_ids is not None), {**period._asdict(), "streams": stream_ids}).all()


def totals(db: Connection, period: Period, stream_ids: Keys) -> Sequence[tuple[int, int]]:
    """Each day or month, and its number of events."""
    return db.execute(_totals(period.unit, stream_ids is not None), {**period._asdict(), "streams": stream_ids}).all()


def counts_of(db: Connection, identity_ids: Sequence[int]) -> list[tuple[int, str, int]]:
    """Each month, source and number of events by these authors."""
    rows = with_keys(db, _BY_AUTHORS, authorship.c.author_id, identity_ids)
    names = dict(with_keys(db, _SOURCE_NAMES, sources.c.id, {row[1] for row in rows}))
    return [(month, names[source_id], total) for month, source_id, total in rows]


def busiest(db: Connection, selection: Selection, most_events: int, limit: int) -> dict[Artifact, int]:
    """The artifacts that the latest `most_events` of these events touch most often."""
    touched = browsing.touched(db, selection.latest(db, most_events))
    most = dict(Counter([key for _, keys in touched for key in keys]).most_common(limit))
    names = browsing.named(db, most)
    return {names[key]: total for key, total in most.items()}


@cache
def _counts(unit: str, is_filtered: bool) -> Query:
    table = daily if unit == "day" else monthly
    within = table.c[unit].between(bindparam("first"), bindparam("last"))
    return _of_streams(select(table).where(within), table, is_filtered)


@cache
def _totals(unit: str, is_filtered: bool) -> Query:
    query = _counts(unit, is_filtered)
    when, _, total = query.selected_columns
    return query.with_only_columns(when, cast(func.sum(total), BigInteger)).group_by(when)


def _of_streams(query: Query, table: Table, is_filtered: bool) -> Query:
    return query.where(among(table.c.stream_id + 0, "streams")) if is_filtered else query
