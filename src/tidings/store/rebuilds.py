"""Reading a source's stored items in order to derive their events again, and recording the progress."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, func, select, update

from tidings.model import Item, Transformer
from tidings.store import items, tables
from tidings.store.batches import Key, Rederivation
from tidings.store.keyed import AnyRow, Order, first_of, with_keys
from tidings.store.leases import HAS_SET_ASIDE, RebuildState
from tidings.store.plans import ASCENDING, DESCENDING
from tidings.store.tables import ItemState, item_versions, sources
from tidings.store.tables.polling import IS_SET_ASIDE

# Smaller than a poll's batch, since a changed event is both deleted and inserted while the write lock is held.
MAX_PAGE_ITEMS = 100
MAX_PAGE_BYTES = 256 << 10

_item, _version = tables.items.c, item_versions.c
_ITEMS = select(*_item["id", "category", "key", "digest", "latest", "state"])
_VERSIONS = select(_version.position, _version.item_id).where(_version.position > bindparam("after", type_=BigInteger))
_PAGE_OF_SET_ASIDE = (
    _ITEMS.where(_item.source_id == bindparam("source_id"), IS_SET_ASIDE, _item.latest > bindparam("after"))
    .order_by(_item.latest)
    .limit(bindparam("limit"))
)


class SourceState(NamedTuple):
    id: int
    name: str
    type: str
    has_set_aside: bool
    rebuild: RebuildState


class ItemPage(NamedTuple):
    rederivations: dict[Key, Rederivation]
    position: int
    """The item position after which the next page begins."""


def read_page(
    db: Connection, source_id: int, transformer: Transformer, after: int, *, only_set_aside: bool
) -> ItemPage | None:
    """Return the next items past the position `after` that are not withdrawn, or None if there are none."""
    if only_set_aside:
        rows = db.execute(_PAGE_OF_SET_ASIDE, {"source_id": source_id, "after": after, "limit": MAX_PAGE_ITEMS}).all()
        last_position = rows[-1].latest if rows else None
    else:
        rows, last_position = _scan_items(db, source_id, ASCENDING, after)
        rows = [row for row in rows if row.state != ItemState.WITHDRAWN]
    rederivations, byte_count = {}, 0
    histories = items.read_histories(db, [row.id for row in rows], None if transformer.keeps_earlier_events else 2)
    for row, history in zip(rows, histories, strict=True):
        rederivations[row.category, row.key] = Rederivation(items.decode_history(history, row.key), row.digest)
        byte_count += sum(map(len, history))
        if byte_count >= MAX_PAGE_BYTES:
            return ItemPage(rederivations, row.latest)
    return ItemPage(rederivations, last_position) if last_position else None


def read_newest_histories(db: Connection, source_id: int, limit: int) -> list[list[Item]]:
    """Return the last two versions of each of the newest `limit` items whose events were derived without error."""
    rows = [row for row in _scan_items(db, source_id, DESCENDING, 0)[0] if row.state == ItemState.CURRENT][:limit]
    histories = items.read_histories(db, [row.id for row in rows], 2)
    return [items.decode_history(history, row.key) for row, history in zip(rows, histories, strict=True)]


def count_items(db: Connection, source_id: int, *, excluded_state: ItemState, limit: int | None = None) -> int:
    """Count a source's items that are not in `excluded_state`, up to `limit`."""
    matching = select(_item.id).where(_item.source_id == source_id, _item.state != excluded_state).limit(limit)
    return db.execute(select(func.count()).select_from(matching.subquery())).scalar_one()


def list_states(db: Connection) -> list[SourceState]:
    """Return the state of every source, including removed ones, whose events are still published."""
    query = select(*sources.c["id", "name", "type"], HAS_SET_ASIDE, *sources.c[RebuildState._fields])
    return [
        SourceState(source_id, name, type_name, has_set_aside, RebuildState(*state))
        for source_id, name, type_name, has_set_aside, *state in db.execute(query.order_by(sources.c.name))
    ]


def save_state(db: Connection, source_id: int, state: RebuildState) -> None:
    db.execute(update(sources).where(sources.c.id == source_id).values(state._asdict()))


def _scan_items(db: Connection, source_id: int, order: Order, after: int) -> tuple[Sequence[AnyRow], int | None]:
    """Read one page of a source's versions. Return the items whose latest version is in it, and its last position.

    With a join in place of the second query, PostgreSQL would read all items for each page.
    """
    versions = first_of(db, _VERSIONS, _version.source_id, [source_id], order, MAX_PAGE_ITEMS, after=after)
    rows = {row.latest: row for row in with_keys(db, _ITEMS, _item.id, {version.item_id for version in versions})}
    positions = [version.position for version in versions]
    return [rows[position] for position in positions if position in rows], positions[-1] if positions else None
