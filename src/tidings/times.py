"""Moments and intervals, as people type them and as Tidings prints them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

lazy from dateutil import parser
lazy from dateutil.relativedelta import relativedelta

from tidings.errors import UsageError

EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = datetime(9999, 12, 30, tzinfo=UTC).timestamp()

_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_LONGEST_INTERVAL = 3650 * _SECONDS_IN["days"]
_AMOUNT = re.compile(
    r"""(?P<number>\d+(?:\.\d+)?) [\s.]*
    (?: (?P<seconds>s|secs?|seconds?) | (?P<minutes>m|mins?|minutes?) | (?P<hours>h|hrs?|hours?) | (?P<days>d|days?)
      | (?P<weeks>w|weeks?) | (?P<months>mo|months?) | (?P<years>y|years?) )""",
    re.IGNORECASE | re.VERBOSE,
)
_AGO = re.compile(rf"-?{_AMOUNT.pattern}(?:[\s.]+ago)?", _AMOUNT.flags)
_DAY_IN_ZONE = re.compile(r"^(\d{4}-\d\d-\d\d)([+-]\d\d:?\d\d)$")  # the zone would be read as a time of day
_DAYS_AGO = {"today": 0, "yesterday": 1}
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"UT": 0, "UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONE_HOURS |= {"MET": 1, "MEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9}
_ZONE_HOURS |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "AKST": -9, "AKDT": -8, "HST": -10}
ZONES = {name: hours * 3600 for name, hours in _ZONE_HOURS.items()}
"""Seconds east of UTC for the zone names that mail and feeds use."""
# What dateutil would misread, and how it is meant.
_RESPELLINGS = (
    (rf"(?:{'|'.join(ZONES)}) ?(?=[+-]\d)", ""),  # it takes UTC+2 for two hours behind, as POSIX does
    (r"^(\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+) (?=\d\d:?\d\d$)", r"\1+"),  # a query string turns + into a space
    (r"^(\d{4})\.(\d\d?)$", r"\1-\2"),
    (r"^(\d\d?)\.(\d{4})$", r"\2-\1"),
)


def parse_time(text: str) -> datetime:
    """Read a date or time in any unambiguous spelling. Without a zone it is UTC."""
    with suppress(ValueError):
        return aware(datetime.fromisoformat(_DAY_IN_ZONE.sub(r"\1T00:00\2", text.strip())))
    return _parse(text, datetime(2000, 1, 1, tzinfo=UTC))


def parse_end(text: str) -> datetime:
    """Like `parse_time`, but a day, month or year means its last moment."""
    text = _DAY_IN_ZONE.sub(r"\1T23:59:59.999999\2", text.strip())
    if re.search(r":|\dT\d|\d\s*[ap]m", text, re.IGNORECASE):
        return parse_time(text)
    return _parse(text, datetime.max.replace(year=2000, tzinfo=UTC))


def parse_bound(text: str, now: float, *, is_end: bool = False) -> float:
    """One end of a period: a date or time, `today`, `yesterday`, or how long ago, as in `7d` or `3 months ago`."""
    text, present = text.strip(), datetime.fromtimestamp(now, UTC)
    if amount := _AGO.fullmatch(text):
        return _before(present, amount).timestamp()
    if text.lower() in _DAYS_AGO:
        text = date.isoformat(present - timedelta(_DAYS_AGO[text.lower()]))
    return (parse_end if is_end else parse_time)(text).timestamp()


def _before(present: datetime, amount: re.Match[str]) -> datetime:
    number = float(amount["number"])
    length: dict[str, Any] = {_unit(amount): int(number) if number.is_integer() else number}
    try:
        return present - relativedelta(**length)
    except ValueError, OverflowError:
        raise UsageError(f"{amount[0]!r} is too long ago, or a fraction of a month or year") from None


def _unit(amount: re.Match[str]) -> str:
    if amount["minutes"] == "M":
        raise UsageError(f"{amount[0]!r} could be minutes or months; write min or mo")
    return amount.lastgroup or ""


def _parse(text: str, default: datetime) -> datetime:
    """Reading it twice, with different guesses, shows whether anything had to be guessed."""
    written = text.strip().upper()
    for pattern, replacement in _RESPELLINGS:
        written = re.sub(pattern, replacement, written)
    long_year = re.match(r"\d{4}(?:[-/.](\d\d?)\b)?", written)
    short_year = re.match(r"\d\d([-/]?)\d\d\1\d\d\b", written)  # 24-01-31; with dots the year always comes last
    try:
        if long_year and int(long_year[1] or 1) > 12:
            raise ValueError(text)
        read = partial(parser.parse, written, tzinfos=_zone)
        first = read(default=default)
        second = read(default=default.replace(year=2004), dayfirst=not long_year, yearfirst=bool(short_year))
        if first.timestamp() == second.timestamp():
            return first
    except ValueError, ArithmeticError:
        raise UsageError(f"{text!r} is not a date; write it like 2024-01-31 or 2024-01-31T09:30:00Z") from None
    if first.year == second.year:
        cause = "could have the day or the month first"
    else:
        cause = "could have the year first or last" if short_year else "has no year"
    raise UsageError(f"the date {text!r} {cause}; write it like 2024-01-31")


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in ZONES:
        raise ValueError(name)
    return ZONES.get(name or "UTC", 0) if offset is None else offset


def aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def epoch(text: str) -> float:
    """The seconds of an ISO time as services write it. Without a zone it is UTC."""
    return aware(datetime.fromisoformat(text)).timestamp()


def iso(time: float) -> str:
    """Epoch seconds as `2024-01-02T10:00:00Z`."""
    return datetime.fromtimestamp(min(max(time, EARLIEST), LATEST), UTC).isoformat(timespec="seconds")[:-6] + "Z"


def parse_interval(text: str) -> float:
    """Seconds in an interval such as `90s`, `1.5h` or `5 minutes`."""
    amount = _AMOUNT.fullmatch(text.strip())
    seconds = float(amount["number"]) * _SECONDS_IN.get(_unit(amount), 0) if amount else 0
    if not 1 <= seconds <= _LONGEST_INTERVAL:
        raise UsageError(f"{text!r} is not an interval; write a number with s, m, h or d, from 1s to 3650d")
    return seconds


def format_interval(seconds: float) -> str:
    """An interval in the largest unit that divides it."""
    unit = next((unit for unit, size in _SECONDS_IN.items() if seconds >= size and seconds % size == 0), "seconds")
    return f"{seconds / _SECONDS_IN[unit]:.12g}{unit[0]}"
