"""Walking a listing that ends with the latest change: within a backend's dates, and record by record."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tidings.fetching import Backend
from tidings.fetching.listing import LAG, Page, Place, Since, changes, digest
from tidings.model import Checkpoint, Json, Step
from tidings.retrievers.backlog import Reader


def earliest(backend: Backend[Any, Any]) -> float:
    """Where a first walk starts."""
    first = backend.options.from_date
    return max(first.timestamp(), 0) // 1 if first else 0


def changes_in_window(
    backend: Backend[Any, Any],
    start: Since | None,
    ask: Callable[[Place], Page],
    time_of: Callable[[Json], float],
    *,
    lag: float = LAG,
    resolution: float = 1,
) -> Iterator[tuple[list[Json], Since]]:
    """Like `changes`, without asking for what lies outside the backend's dates."""
    start, last = start or Since(earliest(backend)), backend.options.to_date
    for records, since in changes(start, ask, time_of, now=backend.context.now, lag=lag, resolution=resolution):
        yield records, since
        if last and since.time > last.timestamp():
            return


class Progress(Checkpoint, frozen=True):
    since: Since | None = None
    done: tuple[str, ...] = ()
    """The digests of the records already read from the page that follows `since`."""


def record_by_record(start: Progress, pages: Iterable[tuple[list[Json], Since]], read: Reader) -> Iterator[Step]:
    """The steps for the pages of `listing.changes`, with a `Progress` after each record."""
    since, done = start.since, start.done
    for records, reached in pages:
        unread = [record for record in records if digest(record) not in done]
        for record, steps in zip(unread, read(unread), strict=True):
            yield from steps
            yield Progress(since, done := (*done, digest(record)))
        if records or reached.unsettled is None:
            done = ()
        yield Progress(since := reached, done)
