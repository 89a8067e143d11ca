"""Walking a listing that does not end with the latest change, such as one that begins with it.

No place in such a listing says how far the changes have been read. So a sweep goes through all that changed since a
time, and only at its end does that time move on. A listing that ends with the latest change is for `walks`.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from tidings.errors import MALFORMED
from tidings.fetching.listing import LAG, digest
from tidings.model import Checkpoint, Json, Step
from tidings.retrievers.backlog import Reader


class Sweep(Checkpoint, frozen=True):
    since: float = 0
    """All that last changed before this time has been read."""
    read: dict[str, float] = {}  # noqa: RUF012 - msgspec copies it
    """The digests of later records that were read and may be listed again, with their times."""
    unsettled: float | None = None
    """During a sweep: the time from which the service may not have listed everything when the sweep began."""
    newest: float = 0
    """During a sweep: the latest time that it has come across."""
    place: Any = None
    """During a sweep: the `following` of the last page that it has finished."""
    done: tuple[str, ...] = ()
    """The digests of the records already read from the page at `place`."""


class Sheet(NamedTuple):
    """A page of a listing."""

    records: list[Json]
    following: Any
    """Any JSON value that says where the listing goes on, or None at its end."""
    listed_at: float
    """By the server's clock, where it tells."""


Sheets = Callable[[Sweep], Iterable[Sheet]]
"""Gives the pages from a sweep's `place` on. They may hold records from before its `since`, at their end."""


def swept(
    start: Sweep, sheets: Sheets, time_of: Callable[[Json], float], read: Reader, *, lag: float = LAG
) -> Iterator[Step]:
    """The steps for the records that were not read before, with a `Sweep` after each record and each page.

    A change may take `lag` seconds to be listed.
    """
    met: set[str] = set()  # the latest records of this poll, which a second sweep lists again

    def once(sweep: Sweep) -> Generator[Step, None, Sweep | None]:
        """Ends with the start of the next sweep, if that is due at once."""
        for records, following, listed_at in sheets(sweep):
            times = _times(records, time_of, otherwise=sweep.since)
            unsettled = (listed_at - lag) // 1 if sweep.unsettled is None else sweep.unsettled
            sweep = replace(sweep, unsettled=unsettled, newest=max([sweep.newest, *times]))
            fresh = {
                name: (record, time)
                for record, time in zip(records, times, strict=True)
                if time >= sweep.since and (name := digest(record)) not in sweep.read and name not in met
            }
            unread = [name for name in fresh if name not in sweep.done]
            for name, steps in zip(unread, read([fresh[name][0] for name in unread]), strict=True):
                yield from steps
                if (time := fresh[name][1]) >= unsettled:
                    met.add(name)
                # A second change within the second of the listing might leave the record looking the same.
                lasting = {name: time} if unsettled <= time < listed_at // 1 else {}
                yield (sweep := replace(sweep, read=sweep.read | lasting, done=(*sweep.done, name)))
            # One old record proves little: some listings are sorted by a time that is only near the one they show.
            is_caught_up = not fresh and bool(times) and times[-1] < sweep.since
            if following is None or is_caught_up:
                since = max(sweep.since, min(sweep.newest // 1 + 1, unsettled))
                yield (finished := Sweep(since, {name: time for name, time in sweep.read.items() if time >= since}))
                return None if sweep.place is None else finished
            yield (sweep := replace(sweep, place=following, done=()))
        return None

    # What changed while several pages were read has moved to where the sweep had already been.
    if again := (yield from once(start)):
        yield from once(again)


def linked(ask: Callable[[Any], Sheet], place: Any) -> Iterator[Sheet]:
    """The pages of a listing in which each names the next."""
    while True:
        yield (sheet := ask(place))
        if (place := sheet.following) is None:
            return


def _times(records: list[Json], time_of: Callable[[Json], float], otherwise: float) -> list[float]:
    times = [otherwise] * len(records)
    for index, record in enumerate(records):
        with suppress(*MALFORMED):  # it is passed on, to be set aside
            times[index] = time_of(record)
    return times
