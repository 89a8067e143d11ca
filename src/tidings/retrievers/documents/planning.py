"""Which addresses to ask now. What an answer shows can lead to more: a sitting's documents, or further numbers."""

import heapq
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import repeat
from typing import NamedTuple

import msgspec

from tidings.fetching import Context
from tidings.retrievers.documents.open_data import OpenData
from tidings.retrievers.documents.options import DocumentsOptions
from tidings.retrievers.documents.parliament import SITTING_PROBE, ParliamentRule
from tidings.retrievers.documents.places import Place, Places, day_of, is_the_parliaments, midnight
from tidings.retrievers.documents.rule import NumberedRule
from tidings.retrievers.documents.rules import Entry
from tidings.retrievers.documents.schedule import Ledger, Schedule, Visit

log = logging.getLogger(__name__)

DEFAULT_DAYS_BACK = 30

_AWAITED_DAYS = 3
_AWAITED_NUMBERS = 5
_PRESENT, _LACKING = b"present", b"lacking"  # what a mirror has shown of the probe's documents


class Task(NamedTuple):
    place: Place
    visit: Visit | None
    is_probe: bool = False
    if_found: Callable[[], Iterable[Task]] = tuple


class _Listing(msgspec.Struct):
    visit: Visit
    identifiers: list[str]


class Planner:
    def __init__(
        self,
        entries: Sequence[Entry],
        probe: Entry,
        options: DocumentsOptions,
        context: Context,
        open_data: OpenData | None,
        *,
        began: float,
        round: int,
    ) -> None:
        self.places = Places(options.url)
        self.still_blocked: Place | None = None
        self.ledger = Ledger(context.memory, 2 * len(entries) + 8)
        entries = [entry for entry in entries if entry.rule.name != SITTING_PROBE]
        self._of_sittings = list(filter(_is_of_a_sitting, entries))
        self._others = [entry for entry in entries if not _is_of_a_sitting(entry)]
        self._probe = probe
        self._verdict_name = f"probe/{probe.rule.name}"
        self._verdict = _LACKING if options.ask_every_day else context.memory.get(self._verdict_name)
        self._options = options
        self._context = context
        self._open_data = open_data
        self._schedule = Schedule.of(options)
        self._began = day_of(began)
        self._today = day_of(context.now)
        self._round = round

    def tasks(self) -> Iterator[Task]:
        """Newest first, so that a long first crawl brings the present before the past."""
        walks = [zip(self.places.between(each, *self._window(each)), repeat(False)) for each in self._others]
        walks.append(zip(self._days(), repeat(True)))
        for place, is_probe in heapq.merge(*walks, key=lambda pair: pair[0].last, reverse=True):
            if is_probe:
                yield from self._day(place)
            elif issubclass(place.entry.rule, NumberedRule):
                yield from self._series(place)
            else:
                yield from self._if_due([place])

    def second_thoughts(self) -> Iterator[Task]:
        """For when all tasks are answered. A mirror where no probe has ever succeeded may just lack those files."""
        if self._verdict or len(self._of_sittings) < 2 or self._open_data or is_the_parliaments(self._options.url):
            return
        for probe in self._days():
            visit = self.ledger.get(probe.page, probe.url)
            if probe.first <= self._today and visit and not (visit.found or visit.failed_with):
                for task in self._documents(probe.first, self._of_sittings):
                    yield task._replace(if_found=partial(self._note_lack, probe))

    def is_backlog(self, task: Task) -> bool:
        """Whether it is part of a first or a full pass, and no matter of the schedule."""
        return not task.visit or task.visit.round != self._round

    def wants(self, day: date) -> bool:
        since, until = self._options.from_date, self._options.to_date
        return (since.date() if since else date.min) <= day <= (until.date() if until else date.max)

    def _window(self, entry: Entry) -> tuple[date, date]:
        since, until, rule = self._options.from_date, self._options.to_date, entry.rule
        last = min(self._today + timedelta(rule.days_ahead), until.date() if until else date.max)
        first = since.date() if since else rule.first_date or min(self._began, last) - timedelta(DEFAULT_DAYS_BACK)
        return first, last

    def _days(self) -> Iterator[Place]:
        """The probe's address for each day on which the Parliament may have sat."""
        if windows := list(map(self._window, self._of_sittings)):
            for place in self.places.between(self._probe, min(windows)[0], max(last for _, last in windows)):
                yield place._replace(page=f"sittings/{place.first:%Y-%m}")

    def _day(self, probe: Place) -> Iterator[Task]:
        day, waiting = probe.first, self._of_sittings
        if day >= self._today:  # an agenda comes before the minutes that prove its sitting
            yield from self._documents(day, [entry for entry in waiting if entry.rule.days_ahead])
            waiting = [entry for entry in waiting if not entry.rule.days_ahead and day == self._today]
        if self._is_found(probe):
            yield from self._documents(day, waiting)
        elif len(self._of_sittings) == 1 or self._verdict == _LACKING:  # a lone rule's own document is its probe
            for task in self._documents(day, waiting):
                yield task._replace(if_found=partial(self._note_sitting, probe))
        elif waiting:
            for task in self._if_due([probe]):
                yield task._replace(is_probe=True, if_found=partial(self._after_probe, day, waiting))

    def _documents(self, day: date, entries: Iterable[Entry]) -> Iterator[Task]:
        for entry in entries:
            first, last = self._window(entry)
            yield from self._if_due(self.places.between(entry, max(first, day), min(last, day)))

    def _after_probe(self, day: date, entries: Iterable[Entry]) -> Iterator[Task]:
        if not self._verdict:
            self._decide(_PRESENT)
        return self._documents(day, entries)

    def _note_sitting(self, probe: Place) -> tuple[()]:
        self.ledger.put(probe.page, probe.url, Visit(checked=self._context.now, found=True))
        return ()

    def _note_lack(self, probe: Place) -> tuple[()]:
        if not self._verdict:
            log.info("%s is missing although that day has documents, so each rule asks for its own", probe.url)
            self._decide(_LACKING)
        return self._note_sitting(probe)

    def _decide(self, verdict: bytes) -> None:
        self._verdict = verdict
        self._context.memory.put(self._verdict_name, verdict)

    def _series(self, series: Place) -> Iterator[Task]:
        rule = series.entry.rule
        assert issubclass(rule, NumberedRule)
        if self._open_data and issubclass(rule, ParliamentRule):
            stem = rule.identifier(series.first, 0).removesuffix("0000")
            listed = (each.removeprefix(stem) for each in self._listed(self._open_data, rule.kind.collection, series))
            places = (self.places.numbered(series, n) for n in sorted(map(int, filter(str.isdecimal, listed))))
            yield from self._if_due(filter(None, places))
            return

        gap, highest = self._options.max_gap, rule.first_number - 1
        following = number = highest + 1
        while number <= min(highest + gap + 1, rule.last_number):
            if (place := self.places.numbered(series, number)) and self._is_found(place):
                highest = number
            number += 1

        def onward(found: int) -> Iterator[Task]:
            """Every find starts another of these. They share their position, so no number is asked twice."""
            nonlocal highest, following
            highest = max(highest, found)
            while following <= min(highest + gap + 1, rule.last_number):
                number, following = following, following + 1
                if place := self.places.numbered(series, number):
                    if self._is_found(place):
                        highest = max(highest, number)
                    for task in self._if_due([place], beyond=number - highest):
                        yield task._replace(if_found=lambda number=number: onward(number))  # type: ignore[misc]

        yield from onward(highest)

    def _listed(self, open_data: OpenData, collection: str, series: Place) -> list[str]:
        now, memory, name = self._context.now, self._context.memory, f"listing/{collection}/{series.first.year}"
        known = (stored := memory.get(name)) and msgspec.json.decode(stored, type=_Listing)
        if known and not self._is_due(known.visit, midnight(series.last), self._is_fresh(series.last)):
            return known.identifiers
        visit = Visit(checked=now, round=self._round, wanting_since=known.visit.wanting_since if known else now)
        listing = _Listing(visit, open_data.identifiers(collection, series.first.year))
        memory.put(name, msgspec.json.encode(listing))
        return listing.identifiers

    def _if_due(self, places: Iterable[Place], beyond: int | None = None) -> Iterator[Task]:
        """`beyond` is how far a number is past the highest that was found."""
        for place in places:
            visit, dated = self.ledger.get(place.page, place.url), midnight(place.last)
            awaited = self._is_fresh(place.last) and (beyond is None or 0 < beyond <= _AWAITED_NUMBERS)
            if visit and visit.wanting_since and beyond is not None and beyond < 0:
                dated = min(dated, visit.wanting_since)  # a gap grows old although its year goes on
            if not visit or self._is_outdated(place, visit) or self._is_due(visit, dated, awaited):
                yield Task(place, visit)
            elif visit.is_blocked:
                self.still_blocked = place

    def _is_outdated(self, place: Place, visit: Visit) -> bool:
        """The code that failed has changed, or the dates asked for now take in a document that was left out."""
        if visit.failed_with:
            return visit.failed_with != place.entry.code_version
        return bool(visit.dated and not (visit.digest or visit.wanting_since) and self.wants(day_of(visit.dated)))

    def _is_due(self, visit: Visit, dated: float, awaited: bool) -> bool:
        now = self._context.now
        if visit.checked == now and visit.round == self._round:  # a rule may give one address on days far apart
            return False
        return visit.round != self._round or self._schedule.is_due(visit, dated, now, awaited=awaited)

    def _is_fresh(self, day: date) -> bool:
        return (self._today - day).days < _AWAITED_DAYS

    def _is_found(self, place: Place) -> bool:
        visit = self.ledger.get(place.page, place.url)
        return bool(visit and visit.found)


def _is_of_a_sitting(entry: Entry) -> bool:
    return issubclass(entry.rule, ParliamentRule) and not issubclass(entry.rule, NumberedRule)
