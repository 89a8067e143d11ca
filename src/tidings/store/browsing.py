"""Events, people and artifacts as the page shows them: whole, and with the ids that lead from one to another."""

import struct
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, tuple_

from tidings.model import Artifact, Event, Item
from tidings.store import bodies, items, log
from tidings.store.encoding import indexable
from tidings.store.keyed import AnyRow, with_keys
from tidings.store.tables import artifacts, event_artifacts, events, identities, item_versions, people, sources
from tidings.store.tables import items as item_rows
from tidings.store.tables.log import streams

_WHO = people.c.id.label("person"), people.c.username, people.c.name.label("person_name"), people.c.bot

_touch = event_artifacts.c
TYPED = events.join(streams, streams.c.id == events.c.stream_id + 0)
TOUCHES = TYPED.join(event_artifacts, _touch.position + 0 == events.c.position)
_EVENTS = (
    select(*events.c["position", "id", "source_id", "item_id", "body_id"], *sources.c["name", "project"], *_WHO)
    .join(sources, sources.c.id == events.c.source_id)
    .outerjoin(identities, identities.c.id == events.c.author_id)
    .outerjoin(people, people.c.id == identities.c.person_id)
    .where(events.c.state == 0)
)
_BEHIND = select(identities.c.id, *_WHO).join(people, people.c.id == identities.c.person_id)
_BY_ID = _EVENTS.where(events.c.id == bindparam("id"))
_IS_FAILING = (func.coalesce(sources.c.last_status, "") == "failed") & (func.coalesce(sources.c.halt, "") != "paused")
_ORIGINS = select(*sources.c["name", "url", "project"], _IS_FAILING, sources.c.event_count).where(~sources.c.removed)
_FAILING = select(sources.c.type, func.count().filter(_IS_FAILING)).where(~sources.c.removed).group_by(sources.c.type)
_VERSION_COUNT = select(func.count()).where(item_versions.c.item_id == bindparam("id"))
_ITEM_KEY = select(item_rows.c.key).where(item_rows.c.id == bindparam("id"))
_ARTIFACTS = select(artifacts)
_TOUCHED = select(*events.c["time", "position", "touched"])
_OWN = select(_touch.position).where(_touch.state == 0)
_FIRSTS = select(
    artifacts.c.id,
    _OWN.where(_touch.artifact_id == artifacts.c.id).order_by(_touch.time, _touch.position).limit(1).scalar_subquery(),
)
_LAST_TYPE = (
    select(streams.c.type)
    .select_from(TOUCHES)
    .where(
        _touch.artifact_id == bindparam("id"), _touch.state == 0, streams.c.type.in_(bindparam("types", expanding=True))
    )
    .order_by(_touch.time.desc(), _touch.position.desc())
    .limit(1)
)


class Who(NamedTuple):
    id: str
    username: str
    name: str | None
    bot: bool


class Origin(NamedTuple):
    """A source, in what it takes to find it among thousands."""

    name: str
    url: str
    project: str | None
    is_failing: bool
    events: int


class Stored(NamedTuple):
    """A current event. `id` is in hexadecimal."""

    position: int
    id: str
    source_id: int
    source: str
    project: str | None
    item_id: int
    event: Event
    who: Who | None


def origins(db: Connection) -> list[Origin]:
    """By name."""
    return sorted(map(Origin._make, db.execute(_ORIGINS).all()))


def failing_by_type(db: Connection) -> dict[str, int]:
    """Every type that a source has, with how many of them are failing."""
    return dict(db.execute(_FAILING).all())


def at(db: Connection, positions: Sequence[int]) -> list[Stored]:
    """In the order given, less those that are not current."""
    found = {row.position: row for row in with_keys(db, _EVENTS, events.c.position, positions)}
    return _stored(db, [found[position] for position in positions if position in found])


def by_id(db: Connection, event_id: bytes) -> Stored | None:
    return next(iter(_stored(db, db.execute(_BY_ID, {"id": event_id}).all())), None)


def behind(db: Connection, identity_ids: Collection[int]) -> dict[int, Who]:
    return {row[0]: Who(*row[1:]) for row in with_keys(db, _BEHIND, identities.c.id, identity_ids)}


def named(db: Connection, artifact_ids: Collection[int]) -> dict[int, Artifact]:
    rows = with_keys(db, _ARTIFACTS, artifacts.c.id, artifact_ids)
    return {row.id: Artifact(row.scope, row.kind, row.name) for row in rows}


def called(db: Connection, name: str, limit: int) -> list[Artifact]:
    rows = db.execute(_ARTIFACTS.where(artifacts.c.name == indexable(name)).limit(limit))
    return [Artifact(row.scope, row.kind, row.name) for row in rows]


def touched(db: Connection, positions: Collection[int]) -> list[tuple[float, Sequence[int]]]:
    """Each event's time and the ids of its artifacts, newest first."""
    rows = sorted(map(tuple, with_keys(db, _TOUCHED, events.c.position, positions)), reverse=True)
    return [(time, unpacked(packed)) for time, _, packed in rows]


def unpacked(touched: bytes) -> Sequence[int]:
    return struct.unpack(f"<{len(touched) // 8}q", touched)


def first_events(db: Connection, artifact_ids: Collection[int]) -> dict[int, Stored]:
    firsts = dict(with_keys(db, _FIRSTS, artifacts.c.id, artifact_ids))
    rows = {row.position: row for row in at(db, list(filter(None, firsts.values())))}
    return {artifact_id: rows[position] for artifact_id, position in firsts.items() if position in rows}


def around(db: Connection, row: Stored, artifact_id: int, reach: int) -> list[Stored]:
    """An event with those of an artifact that come right before and after it, oldest first."""
    own = _OWN.where(_touch.artifact_id == artifact_id).limit(reach)
    place, here = tuple_(_touch.time, _touch.position), (row.event.time, row.position)
    before = db.scalars(own.where(place < here).order_by(_touch.time.desc(), _touch.position.desc())).all()
    after = db.scalars(own.where(place > here).order_by(_touch.time, _touch.position)).all()
    return at(db, [*reversed(before), row.position, *after]) if before or after else []


def last_type(db: Connection, artifact_id: int, types: Sequence[str]) -> str | None:
    """Which of these types an artifact had an event of last."""
    return db.scalars(_LAST_TYPE, {"id": artifact_id, "types": types}).first()


def version_count(db: Connection, item_id: int) -> int:
    return db.execute(_VERSION_COUNT, {"id": item_id}).scalar_one()


def item_key(db: Connection, item_id: int) -> str:
    return db.scalar(_ITEM_KEY, {"id": item_id}) or ""


def versions(db: Connection, item_id: int, limit: int) -> list[Item]:
    """An item's latest versions, newest first."""
    query = select(item_versions.c.body_id).where(item_versions.c.item_id == item_id)
    key, newest = item_key(db, item_id), db.scalars(query.order_by((item_versions.c.position + 0).desc()).limit(limit))
    return [items.decode(body, key) for body in bodies.get(db, newest.all())]


def _stored(db: Connection, rows: Sequence[AnyRow]) -> list[Stored]:
    read = zip(rows, log.read(db, [row.body_id for row in rows]), strict=True)
    return [
        Stored(position, event_id.hex(), source_id, source, project, item_id, body.event, Who(*who) if who[0] else None)
        for (position, event_id, source_id, item_id, _, source, project, *who), body in read
    ]
