"""Following a file or page through its names."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, or_, select

from tidings.store.keyed import AnyRow, Condition, with_keys
from tidings.store.tables import artifacts, event_artifacts
from tidings.store.tables.log import renames

_MOST_EARLIER_NAMES = 100

_touch = event_artifacts.c
_RENAMES = select(renames)
_USED = select(
    artifacts.c.id,
    *(
        select(end(_touch.time)).where(_touch.artifact_id == artifacts.c.id).scalar_subquery()
        for end in (func.min, func.max)
    ),
)
_SUCCESSOR = (
    select(artifacts.c.id, artifacts.c.name, renames.c.time)
    .join(renames, renames.c.new_id == artifacts.c.id)
    .where(renames.c.old_id == bindparam("id"))
    .order_by(renames.c.time.desc())
    .limit(1)
)


class Stint(NamedTuple):
    """The time for which something went by an artifact's name: after `since`, up to and including `until`."""

    artifact_id: int
    since: float = -math.inf
    until: float = math.inf
    former_name: str | None = None


def history(db: Connection, artifact_ids: Collection[int]) -> list[Stint]:
    """These artifacts, and the names that they had before. What took an old name later on is another thing."""
    stints = [Stint(each) for each in artifact_ids]
    latest, followed = list(stints), set[tuple[int, int]]()
    while latest and len(followed) < _MOST_EARLIER_NAMES:
        by_key = defaultdict(list)
        for each in latest:
            by_key[each.artifact_id].append(each)
        into = with_keys(db, _RENAMES, renames.c.new_id, by_key)
        steps = [
            row
            for row in sorted(into, key=lambda row: -row.time)
            if (row.position, row.old_id) not in followed
            and any(each.since <= row.time <= each.until for each in by_key[row.new_id])
        ][:_MOST_EARLIER_NAMES]
        if not steps:
            break
        followed |= {(row.position, row.old_id) for row in steps}
        latest, leaving = [], defaultdict(list)
        for row in away_from(db, {row.old_id for row in steps}):
            leaving[row.old_id].append(row)
        for row in steps:
            # The same rename can be there twice, from two branches. Only one to another name ends a stint.
            left = (each for each in leaving[row.old_id] if each.new_id != row.new_id)
            since = max((each.time for each in left if each.time < row.time), default=-math.inf)
            latest.append(Stint(row.old_id, since, row.time, row.old_name))
        stints += latest
    return _unbounded(db, stints)


def away_from(db: Connection, artifact_ids: Collection[int]) -> Sequence[AnyRow]:
    return with_keys(db, _RENAMES, renames.c.old_id, artifact_ids)


def successor(db: Connection, artifact_id: int) -> tuple[int, str, float] | None:
    """The id and name that an artifact was last renamed to, and when."""
    row = db.execute(_SUCCESSOR, {"id": artifact_id}).first()
    return (row.id, row.name, row.time) if row else None


def keys(stints: Collection[Stint]) -> list[int]:
    return list({each.artifact_id for each in stints})


def bounded(stints: Collection[Stint]) -> tuple[Stint, ...]:
    """The stints of those artifacts that count for only a part of their time."""
    whole = {each.artifact_id for each in stints if (each.since, each.until) == (-math.inf, math.inf)}
    return tuple(each for each in stints if each.artifact_id not in whole)


def in_time(bounded: Collection[Stint]) -> list[Condition]:
    """Leaves out the rows of `event_artifacts` that have these stints' keys, but are of another time."""
    if not bounded:
        return []
    key, time = _touch.artifact_id + 0, _touch.time + 0
    within = ((key == each.artifact_id) & (time > each.since) & (time <= each.until) for each in bounded)
    return [or_(key.not_in(keys(bounded)), *within)]


def _unbounded(db: Connection, stints: list[Stint]) -> list[Stint]:
    """Few names are used twice. Without the bounds that exclude nothing, queries are much shorter."""
    ends = with_keys(db, _USED, artifacts.c.id, {each.artifact_id for each in stints if each.former_name})
    used = {key: (first, last) for key, first, last in ends if first is not None}
    return [
        each
        if each.artifact_id in used
        and (used[each.artifact_id][0] <= each.since or used[each.artifact_id][1] > each.until)
        else each._replace(since=-math.inf, until=math.inf)
        for each in stints
    ]
