"""Reading rows by many keys at once, in the way that each database does quickly.

Building a statement takes longer than running it. So a query is built once, with named parameters for its values, and
what is derived from it here is remembered.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    BindParameter,
    ColumnElement,
    Connection,
    Integer,
    Row,
    Select,
    any_,
    bindparam,
    func,
    select,
    true,
    tuple_,
)

from tidings.store.dialects import Either, is_shared

Condition = ColumnElement[bool]
Query = Select[*tuple[Any, ...]]
AnyRow = Row[*tuple[Any, ...]]

LIMIT = bindparam("limit", type_=Integer)


class Order(NamedTuple):
    """By some of a query's columns."""

    names: tuple[str, ...]
    descending: bool

    def first(self, query: Query, limit: int | BindParameter[int] = LIMIT) -> Query:
        columns = query.selected_columns[self.names]
        return query.order_by(*(each.desc() if self.descending else each for each in columns)).limit(limit)


def key_list(name: str) -> BindParameter[Any]:
    """A parameter that takes a list of any length."""
    return bindparam(name, type_=ARRAY(BigInteger).with_variant(JSON(), "sqlite"))


def among(column: ColumnElement[int], name: str = "keys") -> Condition:
    """Whether the column has one of the values of a parameter."""
    keys = key_list(name)
    return Either(column.in_(select(func.json_each(keys).table_valued("value"))), column == any_(keys))


def with_keys[*Columns](
    db: Connection, query: Select[*Columns], column: ColumnElement[int], keys: Iterable[int]
) -> Sequence[Row[*Columns]]:
    wanted = list(keys)
    return db.execute(_keyed(query, column), {"keys": wanted}).all() if wanted else []


def first_of(
    db: Connection,
    query: Query,
    column: ColumnElement[int],
    keys: Sequence[int],
    order: Order,
    limit: int,
    **values: Any,
) -> Sequence[AnyRow]:
    """The first rows that have any of these keys, from an index on the key and then the order."""
    values |= {"keys": keys, "limit": limit}
    if not is_shared(db):
        return db.execute(_merged(query, column, order), values).all()
    statements = _by_lane(query, column, order)
    # With many keys, their first rows alone show how far any of them need be read.
    if len(keys) > limit and len(heads := db.execute(statements.heads, values).all()) == limit:
        bound = {f"bound_{name}": getattr(heads[-1], name) for name in order.names}
        return db.execute(statements.bounded, values | bound).all()
    return db.execute(statements.whole, values).all()


@lru_cache
def _keyed(query: Query, column: ColumnElement[int]) -> Query:
    return query.where(among(column))


@lru_cache
def _merged(query: Query, column: ColumnElement[int], order: Order) -> Query:
    """SQLite leaves each key's rows as soon as they are too late."""
    return order.first(query.where(among(column)))


class _Lanes(NamedTuple):
    heads: Query
    bounded: Query
    whole: Query


@lru_cache
def _by_lane(query: Query, column: ColumnElement[int], order: Order) -> _Lanes:
    """PostgreSQL would read all the keys' rows, unless each key gets a query of its own."""
    lanes = func.unnest(key_list("keys")).table_valued("lane").render_derived()

    def merged(rows: Query, each: int | BindParameter[int] = LIMIT) -> Query:
        if order.descending:
            own = rows.where(column == lanes.c.lane)
        else:  # with old statistics it would read all of a key's rows and sort them, unless the key is in the order
            own = rows.where(column.between(lanes.c.lane, lanes.c.lane)).order_by(column)
        firsts = order.first(own, each).lateral()
        return order.first(select(firsts).select_from(lanes.join(firsts, true())))

    columns = query.selected_columns[order.names]
    place, bound = tuple_(*columns), tuple_(*(bindparam(f"bound_{each.key}", type_=each.type) for each in columns))
    return _Lanes(
        merged(query, 1), merged(query.where(place >= bound if order.descending else place <= bound)), merged(query)
    )
