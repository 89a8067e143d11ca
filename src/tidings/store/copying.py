"""Copying a whole store into an empty one, of either kind: a backup, a restore or a move."""

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from tidings.errors import UsageError
from tidings.folders import this_machine
from tidings.store import dialects, following, leases, log, tables
from tidings.store.database import Store
from tidings.store.tables import duties, events, sources

_ROWS_AT_ONCE = 2000
_LARGE_ROWS_AT_ONCE = 50


def copy(source: Store, target: Store, *, followers_too: bool) -> int:
    """Copy `source` as it is at one moment, in one transaction. Returns the number of events.

    A search index goes on beyond a backup, so the backup must not claim to know how far that index is.
    """
    with source.reading() as old, target.writing() as new:
        if new.scalar(select(sources.c.id).limit(1)) is not None:
            raise UsageError(f"{target.name} already holds sources; copy into an empty database")
        for table in tables.metadata.sorted_tables:
            new.execute(delete(table))
            if table is not duties:
                _copy_rows(old, new, table)
        _index_texts(new)
        leases.revoke(new, sources.c.job_id.is_not(None), "the store was copied")
        if not source.is_shared:
            new.execute(update(sources).where(sources.c.machine.is_not(None)).values(machine=this_machine()))
        if not followers_too:
            following.forget(new, "index ")
        if dialects.is_shared(new):
            new.exec_driver_sql("ANALYZE")
        return new.scalar(select(func.coalesce(func.sum(sources.c.event_count), 0))) or 0


def _copy_rows(old: Connection, new: Connection, table: Table) -> None:
    is_bulky = table in (tables.replies, tables.memory, tables.packs)
    rows = old.execute(select(table).execution_options(yield_per=_LARGE_ROWS_AT_ONCE if is_bulky else _ROWS_AT_ONCE))
    for some in rows.mappings().partitions():
        new.execute(insert(table), list(map(dict, some)))
    if dialects.is_shared(new) and (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        new.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1)))


def _index_texts(db: Connection) -> None:
    for start in range(0, following.heads(db)["events"], _ROWS_AT_ONCE):
        if rows := log.find(db, events.c.position.between(start + 1, start + _ROWS_AT_ONCE)):
            dialects.index_text(db, sorted((row.position, row.entry.text) for row in rows))
