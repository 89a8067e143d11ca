"""The periods by which an archive exports its mail."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from tidings.times import epoch

Days = tuple[date, date]
"""From the first up to, but not including, the second."""

DAY = timedelta(days=1)
EVER: Days = (date(1, 1, 2), date(9999, 12, 30))


def day_of(time: float) -> date:
    earliest, latest = (epoch(day.isoformat()) for day in EVER)
    return datetime.fromtimestamp(min(max(time, earliest), latest), UTC).date()


def halves(days: Days) -> list[Days]:
    """None, of a single day."""
    middle = days[0] + (days[1] - days[0]).days // 2 * DAY
    return [(days[0], middle), (middle, days[1])] if middle > days[0] else []


def all_days(first: float, last: float, shares: int) -> list[Days]:
    """Every day there is, in periods that share the time between `first` and `last` evenly."""
    cuts = {day_of(first + (last - first) * share / shares) for share in range(1, shares)}
    return list(pairwise(sorted({*EVER, *cuts})))


def covering(times: list[float]) -> list[Days]:
    """The days of these times, in order, with those that lie within a week of each other in one period."""
    periods: list[Days] = []
    for day in sorted(set(map(day_of, times))):
        start = periods.pop()[0] if periods and day - periods[-1][1] <= 7 * DAY else day
        periods.append((start, day + DAY))
    return periods
