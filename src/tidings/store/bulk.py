"""Writing many rows at once. They are tuples in the order of the table's columns, of which the key comes first.

They go straight to the driver, since SQLAlchemy would take several times as long as the database does. So JSON is
given as text, and the values of a column are of one Python type.
"""

from collections.abc import Sequence
from itertools import batched, chain

from sqlalchemy import Connection, Table

from tidings.store.dialects import is_shared

Rows = Sequence[tuple[object, ...]]

# A thread gives up the GIL for each statement and may wait milliseconds to get it back, so there must be few.
_ROWS_AT_ONCE = 256, 16, 1


def insert(db: Connection, table: Table, rows: Rows, *columns: str) -> None:
    """If columns are named, the rows hold only those."""
    _write(db, table, rows, "", columns)


def insert_missing(db: Connection, table: Table, rows: Rows) -> None:
    """Leave a stored row with the same key as it is."""
    _write(db, table, rows, "ON CONFLICT DO NOTHING")


def overwrite(db: Connection, table: Table, rows: Rows) -> None:
    """Of rows with the same key, stored or given, the last stays."""
    last = {row[: len(table.primary_key)]: row for row in rows}
    others = {column.name: f"excluded.{column.name}" for column in table.c if not column.primary_key}
    insert_or(db, table, list(last.values()), **others)


def insert_or(db: Connection, table: Table, rows: Rows, **changes: str) -> None:
    """Change a stored row with the same key, by SQL in which `excluded` is the new row. No two rows may share a key."""
    settings = ", ".join(f"{column} = {value}" for column, value in changes.items())
    _write(db, table, rows, f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {settings}")


def delete(db: Connection, table: Table, keys: Rows) -> None:
    """Delete the rows with these primary keys."""
    if keys:
        mark = "%s" if is_shared(db) else "?"
        same = " AND ".join(f"{column.name} = {mark}" for column in table.primary_key)
        db.exec_driver_sql(f"DELETE FROM {table.name} WHERE {same}", list(keys))


def _write(db: Connection, table: Table, rows: Rows, on_conflict: str, columns: tuple[str, ...] = ()) -> None:
    columns = columns or tuple(table.c.keys())
    start = f"INSERT INTO {table.name} ({', '.join(columns)})"
    if not is_shared(db):
        row = f"({', '.join('?' * len(columns))})"
        for count in _ROWS_AT_ONCE:  # few shapes of statement, so that each stays prepared
            if taken := len(rows) // count * count:
                values = [tuple(chain.from_iterable(some)) for some in batched(rows[:taken], count)]
                db.exec_driver_sql(f"{start} VALUES {', '.join([row] * count)} {on_conflict}", values)
                rows = rows[taken:]
    elif rows:
        arrays = ", ".join(f"%b::{table.c[name].type.compile(db.dialect)}[]" for name in columns)
        by_column = tuple(map(list, zip(*rows, strict=True)))
        db.exec_driver_sql(f"{start} SELECT * FROM unnest({arrays}) {on_conflict}", by_column)
