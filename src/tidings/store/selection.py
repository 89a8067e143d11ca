"""Finding the events that match a filter, in time that follows the size of the answer and not that of the log.

Names are first turned into keys. The narrowest of them then leads one of the statements in `plans`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, false, func, or_, select

from tidings.model import Filter
from tidings.store import dialects, hits, places, renames, search
from tidings.store.encoding import indexable
from tidings.store.keyed import LIMIT, Condition, Order, Query, among
from tidings.store.places import END, NEWEST, Place
from tidings.store.plans import ASCENDING, DESCENDING, Key, Lead, Plan
from tidings.store.renames import Stint
from tidings.store.tables import artifacts, event_artifacts, events, identities, people, sources
from tidings.store.tables.log import authors, spans, streams
from tidings.store.tallies import SPAN

FEW = 2000  # rows that cost little to read and sort
_CANDIDATES = 200  # in the first round of a search
_USUAL_WORDS = 4  # trying an event costs a look-up for each word, so a longer search tries fewer
_SPANS_AT_ONCE = 200
_AUTHORS_ADVANTAGE = 10  # their indexes hold the stream too, so testing it reads no row

_TOTALS = select(
    select(func.sum(streams.c.total)).where(among(streams.c.id, "streams")).scalar_subquery(),
    select(func.sum(authors.c.total)).where(among(authors.c.author_id, "authors")).scalar_subquery(),
)
_SPANS = select(spans.c.number).where(spans.c.number.between(bindparam("first"), bindparam("final")))
_OVERLAPPING = _SPANS.where(spans.c.latest >= bindparam("since"), spans.c.earliest <= bindparam("until")).limit(LIMIT)
_OVERLAPPING_IN = {ASCENDING: _OVERLAPPING.order_by("number"), DESCENDING: _OVERLAPPING.order_by(spans.c.number.desc())}
_TIMES = _SPANS.with_only_columns(func.min(spans.c.earliest), func.max(spans.c.latest))

Keys = Sequence[int] | None


class Selection(NamedTuple):
    """A filter in keys. None lets everything through, and an empty list nothing."""

    streams: Keys = None
    authors: Keys = None
    stints: Sequence[Stint] | None = None
    phrases: Sequence[str] | None = None
    since: float = -math.inf
    until: float = math.inf
    bots: bool = True
    positions: Keys = None

    @classmethod
    def of(cls, db: Connection, wanted: Filter, *, bots: bool = True) -> Selection:
        return cls(
            stream_ids(db, wanted),
            _author_ids(db, wanted),
            _stints(db, wanted),
            search.phrases(wanted.q) if wanted.q.strip() else None,
            -math.inf if wanted.since is None else wanted.since,
            math.inf if wanted.until is None else wanted.until,
            bots,
        )

    def newest(self, db: Connection, limit: int, before: Place | None = None) -> list[Place]:
        """The current events by time, newest first."""
        if self.phrases is not None:
            return self._searched(db, 0, limit, lambda rest, count, past: rest.newest(db, count, past or before))
        where = places.before(min(before or END, (math.nextafter(self.until, math.inf), 0)))
        return self._first(db, self._plan(NEWEST, self._lead(db)), limit, where)

    def latest(self, db: Connection, limit: int) -> list[int]:
        """The positions of the newest current events."""
        return [position for _, position in self.newest(db, limit)]

    def in_order(self, query: Query) -> Query:
        """A query of `events` for all the current ones, oldest first."""
        query = query.where(events.c.state == 0, events.c.time.between(self.since, self.until))
        for key, column in ("streams", events.c.stream_id), ("authors", events.c.author_id):
            if getattr(self, key) is not None:
                query = query.where(among(column, key))
        if self.stints is not None:
            own = among(event_artifacts.c.artifact_id, "artifacts"), *renames.in_time(renames.bounded(self.stints))
            query = query.where(events.c.position.in_(select(event_artifacts.c.position).where(*own)))
        if self.phrases is not None:
            matching = events.c.position.in_(dialects.positions_matching(self.phrases, 0)) if self.phrases else false()
            query = query.where(matching)
        return query.order_by(events.c.time, events.c.position).params(self._values({}))

    def between(self, db: Connection, after: int, last: int, limit: int, *, descending: bool) -> list[int]:
        """Positions past `after` and up to `last`, tombstones included."""
        order = DESCENDING if descending else ASCENDING
        found = self._between(db, after, last, limit, order)
        if (self.authors, self.stints, self.phrases) != (None, None, None):
            # A purged event has no content left to match, but its followers must still hear of it.
            origin = Selection(self.streams, since=self.since, until=self.until)
            found += origin._logged(db, origin._plan(order, "purged"), after, last, limit)
        return sorted(found, reverse=descending)[:limit]

    def _between(self, db: Connection, after: int, last: int, limit: int, order: Order) -> list[int]:
        def go_on(rest: Selection, count: int, past: int | None) -> list[int]:
            ends = (after, last) if past is None else (after, past - 1) if order.descending else (past, last)
            return rest._between(db, *ends, count, order)

        if after >= last:
            return []
        if self.phrases is not None:
            return self._searched(db, after, limit, go_on, order == ASCENDING and not dialects.is_shared(db))
        plan = self._plan(order, self._lead(db))
        if plan.lead == "artifacts":  # their index is by time, so a follower who keeps up need only read its end
            since, until = db.execute(_TIMES, {"first": after // SPAN, "final": last // SPAN}).one()
            within = self._replace(since=max(since, self.since), until=min(until, self.until))
            return within._logged(db, plan._replace(has_times=True), after, last, limit)
        if not plan.has_times or plan.lead == "positions" or last - after <= FEW:
            return self._logged(db, plan, after, last, limit)
        in_time = Plan(order, plan.lead, has_times=True, along_time=True)
        if in_time.size(db, FEW, self._values({"after": 0, "last": last})) < FEW:
            return self._logged(db, plan._replace(along_time=True), after, last, limit)
        found: list[int] = []
        for run in self._runs(db, after, last, order):
            found += self._logged(db, plan, *run, limit - len(found))
            if len(found) == limit:
                break
        return found

    def _searched[Found: (int, Place)](
        self,
        db: Connection,
        after: int,
        limit: int,
        go_on: Callable[[Selection, int, Found | None], list[Found]],
        hits_are_in_order: bool = False,
    ) -> list[Found]:
        """Two ways take turns, with more rows each time, since nothing tells beforehand which is shorter.

        One tries the events that the rest of the filter gives, which suits a common word. The other reads all the hits,
        which suits a rare one. `go_on` gives a number of a selection's events, past one of them.
        """
        rest, words = self._replace(phrases=None), len(" ".join(self.phrases or ()).split())
        size = math.ceil(_CANDIDATES * min(1, _USUAL_WORDS / (words or 1)))
        found: list[Found] = []
        past: Found | None = None
        while self.phrases:
            candidates = go_on(rest, size, past)
            by_position = {each if isinstance(each, int) else each[1]: each for each in candidates}
            matching = hits.out_of(db, self.phrases, list(by_position))
            found += [each for position, each in by_position.items() if position in matching]
            if len(found) >= limit or len(candidates) < size:
                break
            past, size = candidates[-1], 3 * size
            some = hits.some(db, self.phrases, after, 2 * size)
            if len(some) < 2 * size or hits_are_in_order:
                led = found + go_on(rest._replace(positions=some), limit - len(found), past)
                if len(some) < 2 * size or len(led) == limit:
                    return led
        return found[:limit]

    def _runs(self, db: Connection, after: int, last: int, order: Order) -> Iterator[tuple[int, int]]:
        """The stretches of the log that hold any of the wanted times."""
        values = self._values({"first": after // SPAN, "final": last // SPAN, "limit": _SPANS_AT_ONCE})
        step, start = (-1, "final") if order.descending else (1, "first")
        while numbers := db.scalars(_OVERLAPPING_IN[order], values).all():
            for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - step * pair[0]):
                run = [number for _, number in pairs]
                yield max(min(run) * SPAN - 1, after), min((max(run) + 1) * SPAN - 1, last)
            values[start] = numbers[-1] + step

    def _logged(self, db: Connection, plan: Plan, after: int, last: int, limit: int) -> list[int]:
        return [position for (position,) in self._first(db, plan, limit, {"after": after, "last": last})]

    def _first(self, db: Connection, plan: Plan, limit: int, where: dict[str, Any]) -> list[Any]:
        """An event can touch several of the artifacts, so a number of rows may not give as many events."""
        values, asked = self._values(where), limit + (limit // 4 if self.stints else 0)
        while True:
            rows = plan.first(db, asked, values)
            found = list(dict.fromkeys(map(tuple, rows)))
            if len(found) >= limit or len(rows) < asked:
                return found[:limit]
            asked *= 4

    def _lead(self, db: Connection) -> Lead:
        keys = self._keys()
        if keys.keys() == {"streams", "authors"}:
            in_streams, by_authors = (total or 0 for total in db.execute(_TOTALS, self._values({})).one())
            return "authors" if by_authors <= _AUTHORS_ADVANTAGE * in_streams else "streams"
        return next(iter(keys), None)

    def _plan(self, order: Order, lead: Lead) -> Plan:
        has_times = (self.since, self.until) != (-math.inf, math.inf)
        return Plan(order, lead, tuple(self._keys()), has_times, self.bots, renames.bounded(self.stints or ()))

    def _keys(self) -> dict[Key, list[int]]:
        """The likeliest to be narrow come first."""
        given: dict[Key, Keys] = {
            "artifacts": None if self.stints is None else renames.keys(self.stints),
            "positions": self.positions,
            "authors": self.authors,
            "streams": self.streams,
        }
        return {key: list(values) for key, values in given.items() if values is not None}

    def _values(self, where: dict[str, Any]) -> dict[str, Any]:
        return {"since": self.since, "until": self.until, **where} | dict(self._keys().items())


def stream_ids(db: Connection, wanted: Filter) -> Keys:
    types = [name.upper() for name in wanted.type]
    given = (sources.c.project, wanted.project), (sources.c.name, wanted.source), (streams.c.type, types)
    tests = [column.in_(_texts(names)) for column, names in given if names]
    if not tests:
        return None
    return db.scalars(select(streams.c.id).join(sources, sources.c.id == streams.c.source_id).where(*tests)).all()


def _author_ids(db: Connection, wanted: Filter) -> Keys:
    tests: list[Condition] = [people.c.team.in_(_texts(wanted.team))] if wanted.team else []
    if names := [name.lower() for name in _texts(wanted.person)]:
        tests.append(or_(people.c.id.in_(names), people.c.username.in_(names)))
    if not tests:
        return None
    chosen = select(people.c.id).where(*tests)
    return db.scalars(select(identities.c.id).where(identities.c.person_id.in_(chosen))).all()


def _stints(db: Connection, wanted: Filter) -> list[Stint] | None:
    if not wanted.artifact:
        return None
    named = select(artifacts.c.id).where(artifacts.c.name.in_(_texts(wanted.artifact)))
    return renames.history(db, db.scalars(named).all())


def _texts(values: Sequence[str]) -> list[str]:
    return [indexable(value) for value in values]
