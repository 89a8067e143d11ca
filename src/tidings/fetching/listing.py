"""Walking a listing that is sorted by the time of the last change, while people go on changing things.

Paging such a listing by offset skips a record whenever an earlier one is edited and moves to the end. So each request
starts again from the last time seen, and offsets serve only within a run of equal times.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

from tidings.model import Checkpoint, Json
from tidings.text import to_json

LAG = 60
"""Seconds that a change may take to be listed, unless a service is known to be slower."""


class Since(Checkpoint, frozen=True):
    time: float = 0
    """Where the next request starts."""
    read: dict[str, float] = {}  # noqa: RUF012 - msgspec copies it
    """The digests of records that may be listed again, with their times."""
    unsettled: float | None = None
    """During a walk: the time from which the service may not have listed everything when the walk began."""


class Place(NamedTuple):
    """Asks for the records that changed at or after `since`, less the first `offset`, which made `page` pages."""

    since: float
    offset: int = 0
    page: int = 0


class Page(NamedTuple):
    records: Sequence[Json]
    more: bool


def changes(
    start: Since | None,
    ask: Callable[[Place], Page],
    time_of: Callable[[Json], float],
    *,
    now: float,
    lag: float = LAG,
    resolution: float = 1,
) -> Iterator[tuple[list[Json], Since]]:
    """Each page's records that were not read before, oldest first, with the checkpoint that follows them.

    A change may take `lag` seconds to be listed. The service understands `since` in steps of `resolution` seconds.
    """
    start = start or Since()
    read, unsettled = dict(start.read), now - lag if start.unsettled is None else start.unsettled
    place, newest = Place(start.time), start.time
    run: set[tuple[str, float]] = set()
    run_before: set[tuple[str, float]] | None = None
    while True:
        records, more = ask(place)
        fresh = []
        for record in records:
            with suppress(LookupError, TypeError, ValueError):  # an odd record is passed on, to be set aside
                newest = max(newest, time := time_of(record))
                run.add((str(record.get("id")), time))
            if (name := digest(record)) not in read:
                read[name] = newest
                fresh.append(record)
        reached = newest // resolution * resolution
        again_from = max(min(max(unsettled, reached - lag), reached) // resolution * resolution, 0)
        if more and reached <= place.since:
            place = Place(place.since, place.offset + len(records), place.page + 1)
        elif place.page and (run_before is None or not run_before <= run):
            # A record that left the run while it was paged made another slip by, so two passes must agree.
            place, newest, run_before, run = Place(place.since), place.since, run, set()
        elif more:
            place, run_before, run = Place(reached), None, set()
        else:
            again_from = max(again_from, min(start.time, unsettled))
            yield fresh, Since(again_from, _from(read, again_from))
            return
        read = _from(read, min(again_from, place.since))
        yield fresh, Since(place.since, dict(read), unsettled)


def settled(since: Since, now: float) -> Since:
    """A finished walk's checkpoint, moved past its last records once nothing more can be listed beside them."""
    if since.unsettled is None and since.read and (last := max(since.read.values())) < now - 2 * LAG:
        return Since(last // 1 + 1)
    return since


def looking_again(since: Since, now: float) -> Since:
    """A finished walk's checkpoint that has the last minute's records read once more.

    Where times are whole seconds, a second comment within the same second leaves the listed record as it was.
    """
    if since.unsettled is not None:
        return since
    return Since(since.time, {name: time for name, time in since.read.items() if time < now - LAG})


def digest(value: object) -> str:
    return blake2b(to_json(value), digest_size=8).hexdigest()


def _from(read: dict[str, float], start: float) -> dict[str, float]:
    return {name: time for name, time in read.items() if time >= start}
