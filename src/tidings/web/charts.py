"""The numbers behind `charts.html`. Sizes are percentages, so that a chart fits any width and its text stays sharp."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Literal, NamedTuple

from tidings.store.tallies import date_of, first_day

COLOURS = 6
OTHER = "Other"

_MOST_COLUMNS = 60  # then months become quarters, and those years; one wild date must not squeeze all the others
_MOST_LABELS = 7


class Series(NamedTuple):
    name: str
    total: int
    colour: int


class Piece(NamedTuple):
    colour: int
    top: float
    height: float


class Column(NamedTuple):
    title: str
    total: int
    pieces: list[Piece]
    label: str | None
    address: str | None


class Chart(NamedTuple):
    """Stacked columns. `ceiling` is the value at the top."""

    columns: list[Column]
    series: list[Series]
    ceiling: int


def over_time(
    unit: Literal["day", "month"],
    first: int,
    last: int,
    counts: Iterable[tuple[int, str, int]],
    address: Callable[[date, date], str] | None = None,
) -> Chart:
    """`counts` holds a day or month since 1970, a series and a number. `address` is where a column's dates lead."""
    step = next((each for each in (1, 3) if last - first < each * _MOST_COLUMNS), 12)
    slots = range(max(first // step, last // step - _MOST_COLUMNS), last // step + 1)
    values, totals = defaultdict[int, dict[str, int]](lambda: defaultdict(int)), Counter[str]()
    for when, name, total in counts:
        values[when // step][name] += total
        totals[name] += total
    ranked = totals.most_common(COLOURS if len(totals) <= COLOURS else COLOURS - 1)
    series = [Series(name, total, colour) for colour, (name, total) in enumerate(ranked)]
    if rest := totals.total() - sum(each.total for each in series):
        series.append(Series(OTHER, rest, COLOURS))
    ceiling = round_up(max((sum(values[slot].values()) for slot in slots), default=0))
    columns = []
    for slot in slots:
        start, end = (slot, slot) if unit == "day" else (first_day(slot * step), first_day((slot + 1) * step) - 1)
        on = date_of(start)
        total = sum(values[slot].values())
        link = address(on, date_of(end)) if address and total else None
        pieces = _stacked(values[slot], series, ceiling)
        columns.append(Column(_title(unit, step, on), total, pieces, _label(unit, step, slot, slots), link))
    return Chart(columns, series, ceiling)


def _title(unit: str, step: int, on: date) -> str:
    if unit == "day":
        return f"{on:%a} {on.day} {on:%b %Y}"
    return f"{on:%b %Y}" if step == 1 else f"Q{on.month // 3 + 1} {on.year}" if step == 3 else str(on.year)


def _stacked(values: Mapping[str, int], series: Sequence[Series], ceiling: int) -> list[Piece]:
    pieces, below = [], 0
    for each in series:
        if value := (sum(values.values()) - below if each.colour == COLOURS else values.get(each.name)):
            below += value
            pieces.append(Piece(each.colour, round(100 - 100 * below / ceiling, 2), round(100 * value / ceiling, 2)))
    return pieces


def _label(unit: str, step: int, slot: int, slots: range) -> str | None:
    every = math.ceil(len(slots) / _MOST_LABELS)
    if unit == "day":
        on = date_of(slot)
        return None if (slots[-1] - slot) % (7 if every > 1 else 1) else f"{on.day} {on:%b}"
    on = date_of(first_day(slot * step))
    months = next(each for each in (1, 2, 3, 6, 12, 24, 36, 60, 120) if each >= every * step)
    return None if slot * step % months else str(on.year) if on.month == 1 else f"{on:%b}"


def round_up(peak: int) -> int:
    """An even round number, so that the line half way up has a whole one too."""
    scale = 10 ** max(len(str(peak)) - 2, 0)
    return int(
        next(each * scale for each in (2, 4, 6, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100) if each * scale >= peak)
    )
