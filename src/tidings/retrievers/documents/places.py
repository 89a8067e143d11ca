"""The addresses that a source's rules give."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import urljoin

from tidings.errors import PROGRAMMING_ERRORS, UsageError
from tidings.fetching.addresses import host_and_path
from tidings.model import RecordError
from tidings.retrievers.documents import parliament, rule
from tidings.retrievers.documents.rules import Entry


class Place(NamedTuple):
    """An address, and the run of days for which a rule gives it: one day, or a month for a monthly bulletin."""

    entry: Entry
    url: str
    first: date
    last: date
    page: str
    """Where the ledger keeps its visit."""
    number: int | None = None


class Places:
    """Asks rules for addresses, and notes the first fault of each rule that fails to give one."""

    def __init__(self, base_url: str) -> None:
        self.base_url = base_url if base_url.endswith("/") else f"{base_url}/"
        self.faults: dict[str, RecordError] = {}

    def url(self, entry: Entry, day: date, number: int | None = None) -> str | None:
        try:
            url = rule.address(entry.rule, day, number)
            if url and url.startswith(parliament.BASE_URL):
                return self.base_url + url.removeprefix(parliament.BASE_URL)
            return url and (url if url.startswith(("http://", "https://")) else urljoin(self.base_url, url))
        except (UsageError, ValueError) as error:
            name, is_bug = entry.rule.name, isinstance(error.__cause__, PROGRAMMING_ERRORS)
            self.faults.setdefault(name, RecordError(f"rule {name}", str(error), is_bug))
            return None

    def between(self, entry: Entry, first: date, last: date) -> Iterator[Place]:
        """Newest first. For a numbered rule, the first of each series."""
        days = (last - timedelta(back) for back in range((last - first).days + 1))
        given = ((each, day) for day in days if (each := self.url(entry, day)))
        for url, alike in groupby(given, itemgetter(0)):
            run = [day for _, day in alike]
            yield Place(entry, url, run[-1], run[0], f"{entry.rule.name}/{run[-1]:%Y-%m}")

    def numbered(self, series: Place, number: int) -> Place | None:
        url = self.url(series.entry, series.first, number)
        page = f"{series.entry.rule.name}/{series.url}/{number // 50}"
        return series._replace(url=url, page=page, number=number) if url else None


def is_the_parliaments(url: str) -> bool:
    return host_and_path(url)[0].removeprefix("www.") == "europarl.europa.eu"


def day_of(time: float) -> date:
    return datetime.fromtimestamp(time, UTC).date()


def midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
