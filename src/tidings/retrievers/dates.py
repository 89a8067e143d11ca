"""The dates in mail and feeds, as fifty years of programs have written them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from tidings.errors import UsageError
from tidings.times import ZONES, parse_time

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = r"(?P<day>\d\d?)"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)(?:\.\d+)?)?(?:\s*(?P<half>[ap]m)\b)?"
_ZONE = r'\s*(?P<zone>(?:gmt|utc?)?\s*[+-]+\d[\d:]*|["(]?[a-z]+(?: dst)?)?'
_LAYOUTS = [
    re.compile(layout, re.IGNORECASE | re.ASCII)
    for layout in (
        rf"\b{_DAY}[\s-]+{_MONTH}[\s,-]+(?P<year>\d{{2,4}}),?\s+(?:at )?{_CLOCK}{_ZONE}",  # RFC 5322
        rf"\b{_MONTH}\s+{_DAY}\s+{_CLOCK}{_ZONE}\s+(?P<year>\d{{4}})(?:\s+(?P<late_zone>[+-]\d+|[a-z]+))?",  # asctime
    )
]
_OFFSET = re.compile(r"([+-])(\d\d??):?(\d\d)?$")
_NAME_AFTER_OFFSET = re.compile(r"(?<=[+-]\d{4}) [A-Z]+$")
_EPOCH = re.compile(r"1\d{9}(?:\d{3})?", re.ASCII)  # seconds or milliseconds
_LONGEST = 200


def parse_date(text: str) -> float | None:
    """Epoch seconds, or None for an impossible or ambiguous date. An unknown or impossible zone is UTC."""
    with suppress(ValueError, OverflowError, UsageError):
        text = text[-_LONGEST:].strip()
        if _EPOCH.fullmatch(text):
            return float(text[:10])
        match = _LAYOUTS[0].search(text) or _LAYOUTS[1].search(text)
        return _seconds(match.groupdict("")) if match else parse_time(_NAME_AFTER_OFFSET.sub("", text)).timestamp()
    return None


def _seconds(found: dict[str, str]) -> float:
    year, hour = int(found["year"]), int(found["hour"])
    if year < 1000:  # RFC 5322, 4.3
        year += 2000 if year < 50 else 1900
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    month = _MONTHS.index(found["month"].lower()) + 1
    minute = datetime(year, month, int(found["day"]), hour, int(found["minute"]), tzinfo=UTC).timestamp()
    return minute + int(found["second"] or 0) - _offset(found["zone"] or found.get("late_zone", ""))


def _offset(zone: str) -> int:
    if match := _OFFSET.search(zone):
        hours, minutes = int(match[2]), int(match[3] or 0)
        return 0 if hours > 23 else (hours * 3600 + minutes * 60) * (-1 if match[1] == "-" else 1)
    name, _, summer = zone.upper().lstrip('"(').partition(" ")
    return ZONES[name] + (3600 if summer else 0) if name in ZONES else 0
