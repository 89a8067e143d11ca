"""The statements that find events. One key leads each along its index, and the others are only tested.

A planner cannot be left to choose, since it does not know that a source's events are all years old. Adding zero to a
column keeps its index out of the plan.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, bindparam, func, select

from tidings.store import renames
from tidings.store.keyed import LIMIT, AnyRow, Condition, Order, Query, among, first_of
from tidings.store.places import NEWEST, earlier
from tidings.store.renames import Stint
from tidings.store.tables import EventState, event_artifacts, events, identities, people
from tidings.store.tables.log import IS_PURGED

Key = Literal["streams", "authors", "artifacts", "positions"]
Lead = Key | Literal["purged"] | None

ASCENDING, DESCENDING = Order(("position",), descending=False), Order(("position",), descending=True)

_BOTS = select(identities.c.id).where(identities.c.person_id.in_(select(people.c.id).where(people.c.bot)))
_COLUMNS: dict[Lead, str] = {
    "streams": "stream_id",
    "authors": "author_id",
    "artifacts": "artifact_id",
    "positions": "position",
}


class Plan(NamedTuple):
    """The shape of a search for events.

    Its values are a list for each key, `since` and `until` if it `has_times`, and where to look: `places.before` in the
    order `NEWEST`, which gives only current events, and otherwise the positions `after` and `last`.
    """

    order: Order
    lead: Lead
    keys: tuple[Key, ...] = ()
    has_times: bool = False
    bots: bool = True
    bounded: tuple[Stint, ...] = ()
    along_time: bool = False
    """Whether to read an index by time, although the order is by position."""

    def first(self, db: Connection, limit: int, values: dict[str, Any]) -> Sequence[AnyRow]:
        """The order's columns. An event comes once for each of the artifacts that it touches."""
        if self.lead in _COLUMNS and self.is_in_order:
            column = self.rows[_COLUMNS[self.lead]]
            return first_of(db, _tested(self), column, values[str(self.lead)], self.order, limit, **values)
        return db.execute(_sorted(self), values | {"limit": limit}).all()

    def size(self, db: Connection, limit: int, values: dict[str, Any]) -> int:
        """The number of rows, up to a limit."""
        count: int = db.execute(_counted(self), values | {"limit": limit}).scalar_one()
        return count

    @property
    def rows(self) -> Any:
        return (event_artifacts if self.lead == "artifacts" else events).c

    @property
    def is_along_time(self) -> bool:
        return self.lead != "positions" and (self.along_time or self.order == NEWEST or self.lead == "artifacts")

    @property
    def is_in_order(self) -> bool:
        """Whether the index that is read needs no sorting."""
        return self.lead != "positions" and self.is_along_time == (self.order == NEWEST)


def not_by_bots(author_id: ColumnElement[int]) -> Condition:
    return author_id.not_in(_BOTS.correlate(None))


@lru_cache
def _tested(plan: Plan) -> Query:
    """With every condition but the leading one."""
    rows = plan.rows
    time = rows.time if plan.is_along_time else (rows.time + 0).label("time")
    position = rows.position if plan.is_in_order else (rows.position + 0).label("position")
    if plan.order == NEWEST:
        query = select(time, position).where(earlier(time, position), rows.state == EventState.CURRENT.value)
    else:
        after, last = (bindparam(name, type_=BigInteger) for name in ("after", "last"))
        query = select(position).where(position > after, position <= last)
    if plan.has_times:
        query = query.where(time.between(bindparam("since", type_=Double), bindparam("until", type_=Double)))
    if not plan.bots:
        query = query.where(not_by_bots(func.coalesce(rows.author_id, 0)))
    return query.where(*(_test(rows, key) for key in plan.keys if key != plan.lead), *renames.in_time(plan.bounded))


def _test(rows: Any, key: Key) -> Condition:
    name = _COLUMNS[key]
    if name in rows:
        return among(rows[name] + 0, key)
    return among(select(events.c[name]).where(events.c.position == rows.position + 0).scalar_subquery(), key)


def _led(plan: Plan) -> Query:
    if plan.lead is None:
        return _tested(plan)
    leading = IS_PURGED if plan.lead == "purged" else among(plan.rows[_COLUMNS[plan.lead]], plan.lead)
    return _tested(plan).where(leading)


@lru_cache
def _sorted(plan: Plan) -> Query:
    return plan.order.first(_led(plan))


@lru_cache
def _counted(plan: Plan) -> Query:
    return select(func.count()).select_from(_led(plan).limit(LIMIT).subquery())
