"""Asking the search index which events hold some phrases, without going through all that do."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from tidings.store import dialects
from tidings.store.keyed import key_list, with_keys

_BLOCK = 256  # positions; reading this many costs SQLite about as much as finding the first


def some(db: Connection, phrases: Sequence[str], after: int, limit: int) -> Sequence[int]:
    """Positions past `after`. On SQLite they are the first ones."""
    query = dialects.positions_matching(phrases, after)
    if not dialects.is_shared(db):
        return db.scalars(query.order_by(query.selected_columns[0]).limit(limit)).all()
    # PostgreSQL takes splitting a text into words to be cheap, and would go through the texts instead of their index.
    db.exec_driver_sql("SET LOCAL enable_seqscan = off")
    found = db.scalars(query.limit(limit)).all()
    db.exec_driver_sql("SET LOCAL enable_seqscan = DEFAULT")
    return found


def out_of(db: Connection, phrases: Sequence[str], positions: Sequence[int]) -> set[int]:
    """Those of these positions that hold the phrases, and maybe others near them."""
    query = dialects.positions_matching(phrases, 0)
    position = query.selected_columns[0]
    if dialects.is_shared(db):
        return {row[0] for row in with_keys(db, query, position, positions)}
    block = func.json_each(key_list("blocks")).table_valued("value")
    query = dialects.positions_matching(phrases, block.c.value).where(position <= block.c.value + _BLOCK)
    listed = query.with_only_columns(func.group_concat(position)).correlate(block).scalar_subquery()
    blocks = list({(each - 1) // _BLOCK * _BLOCK for each in positions})
    found = db.scalars(select(listed).select_from(block), {"blocks": blocks})
    return {int(each) for hits in found if hits for each in hits.split(",")}
