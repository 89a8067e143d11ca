"""Complexity and size over time, hotspots with who knows them, and a commit's change in complexity."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from litestar.exceptions import NotFoundException
from markupsafe import Markup
from sqlalchemy import Connection

from tidings.model import Artifact, Identity
from tidings.retrievers.code import CoCom, overview
from tidings.retrievers.code.overview import Hotspot, Overview, Point, Shift, Size
from tidings.store import analyses, browsing, items, memory
from tidings.store.browsing import Stored, Who
from tidings.store.encoding import content_id
from tidings.web import charts
from tidings.web.rendering import render
from tidings.web.view import Asked, Values, View

_TYPE = "cocom"
_EXPERTS = 3
_SHIFTS_LISTED = 20
_LABELS = 4


class Curve(NamedTuple):
    """Places are percentages from the top left."""

    ceiling: int
    marks: list[tuple[float, float, Point, int]]
    labels: list[tuple[float, str]]


class Row(NamedTuple):
    spot: Hotspot
    artifact: Artifact | None
    experts: list[tuple[Who | str, int]]
    """A mere name stands for someone whose commits no source has read."""


def _values(db: Connection, asked: Asked) -> Values:
    sources = analyses.sources_of_type(db, _TYPE)
    name = asked.one("source") or next(iter(sources), None)
    if name and name not in sources:
        raise NotFoundException("There is no such source of code analyses.")
    kept = memory.get(db, sources[name], overview.NAME) if name else None
    values = {"sources": list(sources), "source": name, "code": None}
    if not kept:
        return values
    code = msgspec.json.decode(kept, type=Overview)
    return values | {
        "code": code,
        "complexity": _curve(code.points, lambda size: size.ccn),
        "lines": _curve(code.points, lambda size: size.loc),
        "rows": _rows(db, code),
    }


def _curve(points: Sequence[Point], measure: Callable[[Size], int]) -> Curve:
    start, span = points[0].time, points[-1].time - points[0].time
    ceiling = charts.round_up(max(measure(point.size) for point in points))
    marks = [
        (
            round(100 * (point.time - start) / span, 2) if span else 100,
            round(100 - 100 * measure(point.size) / ceiling, 2),
            point,
            measure(point.size),
        )
        for point in points
    ]
    spelling = "%b %Y" if span > 200 * 86400 else "%d %b" if span > 4 * 86400 else "%d %b %H:%M"
    shares = [(step + 0.5) / _LABELS for step in range(_LABELS)] if span else []
    labels = [(100 * share, datetime.fromtimestamp(start + share * span, UTC).strftime(spelling)) for share in shares]
    return Curve(ceiling, marks, labels)


def _rows(db: Connection, code: Overview) -> list[Row]:
    files = {spot.path: content_id(Artifact(code.home, "file", spot.path)) for spot in code.hotspots}
    identities = {
        author: content_id(Identity("git", author.name or None, author.email or None))
        for spot in code.hotspots
        for author, _ in spot.authors
    }
    artifacts, people = browsing.named(db, files.values()), browsing.behind(db, identities.values())
    rows = []
    for spot in code.hotspots:
        changes = Counter[Who | str]()
        for author, count in spot.authors:
            who = people.get(identities[author])
            if not (who.bot if who else author.name.endswith("[bot]")):
                changes[who or author.proper_name or author.email] += count
        rows.append(Row(spot, artifacts.get(files[spot.path]), changes.most_common(_EXPERTS)))
    return rows


def complexity_panel(db: Connection, row: Stored) -> Markup | None:
    """A commit's hash means the same in every repository, so any source that has analysed it will do."""
    sources = analyses.sources_of_type(db, _TYPE) if row.event.type == "GIT_COMMIT" else {}
    commit = browsing.item_key(db, row.item_id) if sources else ""
    for name, source_id in sources.items():
        for category in CoCom.categories:
            if item := items.latest(db, source_id, category, commit):
                shifts = msgspec.convert(item.hints["shifts"], list[Shift])
                shifts.sort(key=lambda shift: -abs(shift.after.ccn - shift.before.ccn))
                moved = [shift for shift in shifts if shift.after.ccn != shift.before.ccn]
                panel = render(
                    "complexity.html",
                    source=name,
                    size=msgspec.convert(item.hints["size"], Size),
                    ccn=sum(shift.after.ccn - shift.before.ccn for shift in shifts),
                    loc=sum(shift.after.loc - shift.before.loc for shift in shifts),
                    shifts=moved[:_SHIFTS_LISTED],
                    more=len(moved[_SHIFTS_LISTED:]),
                )
                return Markup(panel) if shifts else None
    return None


VIEW = View("code", _values, "Code", source_types=(_TYPE,), refresh_seconds=10)
