"""Stored items and their versions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct
from sqlalchemy import BigInteger, Connection, Select, bindparam, delete, select, update

from tidings.model import Item
from tidings.store import bodies, bulk
from tidings.store.database import execute_many, last_position, take_positions
from tidings.store.encoding import indexable
from tidings.store.keyed import AnyRow, first_of, with_keys
from tidings.store.plans import ASCENDING
from tidings.store.tables import ItemState, item_versions, items, sources
from tidings.text import to_json

MAX_PAGE_BYTES = 32 << 20

# Adding zero keeps the planner walking versions in order, instead of collecting a source's and sorting them.
_VERSIONS = (
    select(*item_versions.c["position", "body_id"], sources.c.name, *items.c["id", "category", "key", "latest"])
    .select_from(item_versions)
    .join(items, items.c.id == item_versions.c.item_id + 0)
    .join(sources, sources.c.id == item_versions.c.source_id + 0)
    .order_by(item_versions.c.position)
)
_LATER = select(item_versions.c.position).where(item_versions.c.position > bindparam("after", type_=BigInteger))
_KEYS = (
    select(items.c.key)
    .where(*(items.c[name] == bindparam(name) for name in ("source_id", "category")))
    .where(items.c.key > bindparam("after"), items.c.state != ItemState.WITHDRAWN)
    .order_by(items.c.key)
    .limit(bindparam("limit"))
)
_BODY_IDS = select(*item_versions.c["item_id", "position", "body_id"])
_LATEST = (
    select(item_versions.c.body_id)
    .join(items, items.c.latest == item_versions.c.position)
    .where(*(items.c[name] == bindparam(name) for name in ("source_id", "category", "key")))
)


class Page(Struct):
    items: list[Raw]
    next: int


class Version(NamedTuple):
    position: int
    source: str
    item_id: int
    category: str
    key: str
    is_latest: bool
    published: bytes
    """The envelope as JSON, with its `position` and `source` in front."""


def encode(envelope: bytes, item: Item) -> bytes:
    """Two lines of JSON, so that the envelope can be served without being parsed."""
    return envelope + b"\n" + to_json(item.hints)


def decode(body: bytes, key: str) -> Item:
    envelope, hints = map(msgspec.json.decode, body.split(b"\n"))
    return Item(envelope, key, hints)


def decode_history(history: Sequence[bytes], key: str) -> list[Item]:
    return [decode(body, key) for body in history]


def envelope_of(body: bytes) -> bytes:
    return body.partition(b"\n")[0]


def following(db: Connection, after: int, limit: int, source: Sequence[str] = (), project: Sequence[str] = ()) -> Page:
    """The first versions past a position. A reader who goes on from `next` misses none."""
    versions, reached = versions_following(db, after, limit, source, project)
    return Page([Raw(each.published) for each in versions], reached)


def versions_following(
    db: Connection, after: int, limit: int, source: Sequence[str] = (), project: Sequence[str] = ()
) -> tuple[list[Version], int]:
    last = last_position(db, "items")
    later = item_versions.c.position > after
    if source or project:
        source_ids = db.scalars(_source_ids(source, project)).all()
        first = first_of(db, _LATER, item_versions.c.source_id, source_ids, ASCENDING, limit, after=after)
        later = item_versions.c.position.in_([row.position for row in first])
    versions, size = [], 0
    for version in _read(db, db.execute(_VERSIONS.where(later).limit(limit)).all()):
        versions.append(version)
        size += len(version.published)
        if len(versions) == limit or size > MAX_PAGE_BYTES:
            return versions, version.position
    return versions, max(last, after)


def history(db: Connection, item_id: int) -> list[Version]:
    """An item's versions, oldest first."""
    return list(_read(db, db.execute(_VERSIONS.where(item_versions.c.item_id == item_id)).all()))


def stored(
    db: Connection, *, all_versions: bool, source: Sequence[str] = (), project: Sequence[str] = ()
) -> Iterator[bytes]:
    """Each item as JSON, in the order in which they were stored."""
    query = _VERSIONS.where(sources.c.id.in_(_source_ids(source, project)))
    if not all_versions:
        query = query.where(items.c.latest == item_versions.c.position)
    pages = db.execute(query.execution_options(yield_per=500)).partitions()
    return (version.published for rows in pages for version in _read(db, rows))


def latest(db: Connection, source_id: int, category: str, key: str) -> Item | None:
    body_id = db.scalar(_LATEST, {"source_id": source_id, "category": category, "key": key})
    return None if body_id is None else decode(bodies.one(db, body_id), key)


def read_histories(db: Connection, item_ids: Sequence[int], max_versions: int | None) -> Iterator[list[bytes]]:
    """Yield the bodies of each item's last `max_versions` versions, or of all, oldest first and unpacked on demand."""
    body_ids: dict[int, list[int]] = {item_id: [] for item_id in item_ids}
    for item_id, _, body_id in sorted(map(tuple, with_keys(db, _BODY_IDS, item_versions.c.item_id, item_ids))):
        body_ids[item_id].append(body_id)
    histories = [history[-max_versions:] if max_versions else history for history in body_ids.values()]
    stored_bodies = bodies.get(db, [*history for history in histories])
    return (list(islice(stored_bodies, len(history))) for history in histories)


def replace_versions(db: Connection, source_id: int, versions: Mapping[int, Sequence[bytes]]) -> None:
    """Give items, by id, other bodies. These go to the end of the log in their order, so that followers get them."""
    drop_versions(db, list(versions))
    owners = [item_id for item_id, own in versions.items() for _ in own]
    positions = take_positions(db, "items", len(owners))
    body_ids = bodies.put(db, bodies.packed(versions.values()))
    bulk.insert(db, item_versions, list(zip(positions, repeat(source_id), owners, body_ids)))
    latest = [{"which": item_id, "latest": position} for item_id, position in zip(owners, positions, strict=True)]
    execute_many(db, update(items).where(items.c.id == bindparam("which")), latest)


def drop_versions(db: Connection, item_ids: Sequence[int]) -> None:
    dropping = delete(item_versions).where(item_versions.c.item_id.in_(item_ids))
    bodies.erase(db, db.scalars(dropping.returning(item_versions.c.body_id)).all())


def note_seen(db: Connection, source_id: int, keys: Iterable[tuple[str, str]], full_pass: int) -> None:
    this = items.c.source_id == source_id, items.c.category == bindparam("kind"), items.c.key == bindparam("name")
    rows = [{"kind": category, "name": key} for category, key in keys]
    execute_many(db, update(items).where(*this).values(seen=full_pass), rows)


def keys_after(
    db: Connection, source_id: int, category: str, after: str, limit: int, unseen_by: int | None = None
) -> Sequence[str]:
    query = _KEYS if unseen_by is None else _KEYS.where(items.c.seen < unseen_by)
    return db.scalars(query, {"source_id": source_id, "category": category, "after": after, "limit": limit}).all()


def _source_ids(source: Sequence[str], project: Sequence[str]) -> Select[int]:
    named = (sources.c.name, source), (sources.c.project, project)
    return select(sources.c.id).where(*(column.in_(list(map(indexable, names))) for column, names in named if names))


def _read(db: Connection, rows: Sequence[AnyRow]) -> Iterator[Version]:
    for row, body in zip(rows, bodies.get(db, [row.body_id for row in rows]), strict=True):
        position, _, source, item_id, category, key, latest = row
        published = b'{"position":%d,"source":%b,%b' % (position, to_json(source), envelope_of(body)[1:])
        yield Version(position, source, item_id, category, key, position == latest, published)
