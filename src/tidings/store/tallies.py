"""Keeping the counts that spare readers a pass over the log. They change in the transaction that changes the log."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from itertools import groupby

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from tidings.store import bulk
from tidings.store.database import execute_many
from tidings.store.tables import sources
from tidings.store.tables.log import authors, authorship, daily, monthly, spans, streams
from tidings.times import EARLIEST, LATEST

DAY = 86400
SPAN = 1024  # positions

_FIRST_COUNTED = EARLIEST + 800 * DAY  # a chart reaches back from its last day, and dates end at the year 1
_EPOCH = date(1970, 1, 1)


def day_of(time: float) -> int:
    return int(min(max(time, _FIRST_COUNTED), LATEST) // DAY)


def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


@lru_cache(4096)
def month_of(day: int) -> int:
    on = date_of(day)
    return (on.year - 1970) * 12 + on.month - 1


def first_day(month: int) -> int:
    return (date(1970 + month // 12, month % 12 + 1, 1) - _EPOCH).days


def stream_ids(db: Connection, source_id: int, types: set[str]) -> dict[str, int]:
    """The ids of a source's streams, made where they are missing."""
    known = dict(db.execute(select(streams.c.type, streams.c.id).where(streams.c.source_id == source_id)).all())
    for name in sorted(types - known.keys()):
        known[name] = (db.scalar(select(func.max(streams.c.id))) or 0) + 1
        db.execute(insert(streams).values(id=known[name], source_id=source_id, type=name, total=0))
    return known


def count(db: Connection, source_id: int, changes: Mapping[tuple[int, int, int], int]) -> None:
    """Add to the number of current events of each day, stream and author, who is 0 for nobody."""
    counts = {table: Counter[tuple[int, ...]]() for table in (daily, monthly, authors, authorship)}
    by_stream = Counter[int]()
    for (day, stream_id, author_id), change in changes.items():
        counts[daily][day, stream_id] += change
        counts[monthly][month_of(day), stream_id] += change
        by_stream[stream_id] += change
        if author_id:
            counts[authors][author_id,] += change
            counts[authorship][author_id, month_of(day), stream_id] += change
    for table, counted in counts.items():
        _add(db, table, counted)
    grow = update(streams).where(streams.c.id == bindparam("stream")).values(total=streams.c.total + bindparam("by"))
    execute_many(db, grow, [{"stream": stream_id, "by": change} for stream_id, change in by_stream.items() if change])
    if change := by_stream.total():
        db.execute(update(sources).where(sources.c.id == source_id).values(event_count=sources.c.event_count + change))


def note_times(db: Connection, times: Sequence[tuple[int, float]]) -> None:
    """`times` holds pairs of a position and its event's time, in the order of position."""
    rows = []
    for number, pairs in groupby(times, lambda pair: pair[0] // SPAN):
        within = [time for _, time in pairs]
        rows.append((number, min(within), max(within)))
    earliest = "CASE WHEN excluded.earliest < spans.earliest THEN excluded.earliest ELSE spans.earliest END"
    latest = "CASE WHEN excluded.latest > spans.latest THEN excluded.latest ELSE spans.latest END"
    bulk.insert_or(db, spans, rows, earliest=earliest, latest=latest)


def _add(db: Connection, table: Table, changes: Mapping[tuple[int, ...], int]) -> None:
    rows = [(*key, change) for key, change in changes.items() if change]
    bulk.insert_or(db, table, rows, total=f"{table.name}.total + excluded.total")
    keys = table.primary_key.columns.keys()
    if fewer := [dict(zip(keys, key, strict=True)) for key, change in changes.items() if change < 0]:
        db.execute(delete(table).where(table.c.total == 0, *(table.c[key] == bindparam(key) for key in keys)), fewer)
