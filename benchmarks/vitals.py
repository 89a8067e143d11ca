"""What a running process uses of the machine, from /proc."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import megabytes


class Vitals(NamedTuple):
    megabytes: float
    handles: float
    threads: float
    children: float

    @classmethod
    def of(cls, pid: int) -> Vitals:
        handles, threads = (len(list(Path(f"/proc/{pid}/{kind}").iterdir())) for kind in ("fd", "task"))
        return cls(megabytes(pid), handles, threads, len(descendants(pid)))


def descendants(pid: int) -> list[int]:
    children = []
    with suppress(OSError):  # it has just ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
    return children + [each for child in children for each in descendants(child)]


def is_alive(pid: int) -> bool:
    with suppress(OSError):
        return _status(pid)[0] != "Z"
    return False


def processor_seconds(pid: int) -> float:
    """Its own, and those of its children that have ended."""
    return sum(map(int, _status(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def _status(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
