"""Erasing what a removed source gave, a short transaction at a time."""

from itertools import accumulate

from sqlalchemy import Connection, delete, func, select

from tidings.store import leases, log, recordings, sources, tables
from tidings.store.database import Store
from tidings.store.items import drop_versions
from tidings.store.tables import EventState, events, item_versions, items
from tidings.store.tables.log import streams

_ITEMS_AT_ONCE = 300
_BYTES_AT_ONCE = 1 << 20  # forgetting text costs as much as indexing it


def purge(store: Store, source_id: int) -> None:
    """Leave only a blank tombstone for each event. If this is cut short, running it again finishes it."""
    with store.writing() as db:
        sources.forget_progress(db, source_id)
    recordings.drop(store, tables.recordings.c.source_id == source_id)
    still_removed = select(tables.sources.c.removed).where(tables.sources.c.id == source_id).with_for_update()
    while True:
        with store.writing() as db:
            if not db.scalar(still_removed):
                return
            leases.revoke(db, tables.sources.c.id == source_id, "its source is being purged")  # of a rebuild
            item_ids = _next_items(db, source_id)
            rows = log.find(db, events.c.item_id.in_(item_ids)) if item_ids else _next_without_item(db, source_id)
            if not item_ids and not rows:
                sources.forget_progress(db, source_id)  # a rebuild may have set items aside meanwhile
                return
            log.replace(db, source_id, rows, [(None, row.entry.purged()) for row in rows])
            drop_versions(db, item_ids)
            db.execute(delete(items).where(items.c.id.in_(item_ids)))


def _next_items(db: Connection, source_id: int) -> list[int]:
    """In the order in which they were stored, which empties one pack after another."""
    version = item_versions.c
    size = select(func.sum(events.c.size)).where(events.c.item_id == version.item_id).scalar_subquery()
    own = select(version.item_id, size).where(version.source_id == source_id)
    rows = db.execute(own.order_by(version.position).limit(_ITEMS_AT_ONCE)).all()
    before = accumulate((size or 0 for _, size in rows), initial=0)
    return [row.item_id for row, total in zip(rows, before, strict=False) if total < _BYTES_AT_ONCE]


def _next_without_item(db: Connection, source_id: int) -> list[log.Logged]:
    """Such as the alarms about the source."""
    own = select(streams.c.id).where(streams.c.source_id == source_id)
    left = select(events.c.position).where(events.c.stream_id.in_(own), events.c.state != EventState.PURGED)
    return log.find(db, events.c.position.in_(db.scalars(left.limit(_ITEMS_AT_ONCE)).all()))
