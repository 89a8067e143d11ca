"""The order by time, in which the pages list events."""

import math
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Double, bindparam, tuple_

from tidings.store.keyed import Condition, Order

Place = tuple[float, int]
"""An event's time and position."""

NEWEST = Order(("time", "position"), descending=True)
END: Place = math.inf, 0


def earlier(time: ColumnElement[float], position: ColumnElement[int]) -> Condition:
    """Whether a row comes before the place that `before` gives the parameters for."""
    return tuple_(time, position) < tuple_(
        bindparam("before_time", type_=Double), bindparam("before_position", type_=BigInteger)
    )


def before(place: Place) -> dict[str, Any]:
    return {"before_time": place[0], "before_position": place[1]}
