"""A commit's author and committer lines. Git is strict about them when it reads, and was not always when it wrote."""

import re
import time
from functools import lru_cache
from typing import NamedTuple

from tidings.times import EARLIEST, LATEST

_DATE = re.compile(r"(?<![^ ])(-?\d{1,20})(?: ([-+]?\d{1,9}))?(?: \S{1,9})? *$", re.ASCII)


class Signature(NamedTuple):
    name: str
    email: str
    date: str
    """In git's raw spelling, or empty."""

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


def find(header: str, role: str) -> Signature:
    """Whichever parts are there."""
    line = f"\n{header}".partition(f"\n{role} ")[2].partition("\n")[0].replace(">", "> ")
    date = _DATE.search(line)
    name, _, email = line[: date.start() if date else None].partition("<")
    raw_date = f"{date[1]} {int(date[2] or 0):+05}" if date else ""
    return Signature(name.strip(), email.partition(">")[0].strip(), raw_date)


def spelled_out(raw_date: str) -> tuple[float, str]:
    """Epoch seconds and git's usual spelling, from its raw one. Git itself dies of some dates when asked for that."""
    digits, zone = (raw_date or "0 +0000").split()
    seconds = _possible(float(digits))
    local = time.asctime(time.gmtime(_possible(seconds + _seconds_east(zone))))
    return seconds, f"{local.replace('  ', ' ')} {zone}"


def _possible(seconds: float) -> float:
    return seconds if EARLIEST <= seconds <= LATEST else min(max(seconds, EARLIEST), LATEST)


@lru_cache
def _seconds_east(zone: str) -> int:
    hours, minutes = divmod(int(zone[1:]), 100)
    return (hours * 3600 + minutes * 60) * (-1 if zone.startswith("-") else 1)
