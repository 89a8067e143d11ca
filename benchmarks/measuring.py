"""Timing commands side by side, and weighing a process with its children."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

ROOT = Path(__file__).parent.parent
TIDINGS = Path(sys.executable).with_name("tidings")
PERCEVAL = ROOT / ".peers" / "perceval" / "bin" / "perceval"
GRAAL = ROOT / ".peers" / "graal" / "bin" / "graal"

LONG_SECONDS = 5  # by then, chance matters little


class Row(NamedTuple):
    """A piece of work, and what it cost the peer, if there is one, and Tidings. Less is always better."""

    work: str
    """What was done and, after a comma, to what. The chart has one line for each of the first."""
    peer: float | None
    ours: float
    remark: str = ""
    beside: str = "Perceval"
    """The peer's name."""
    unit: str = "s"
    target: float | None = None
    """The least ratio of the peer's cost to ours."""
    budget: float | None = None
    """The most that ours may be."""

    @property
    def ratio(self) -> float | None:
        return self.peer / self.ours if self.peer and self.ours else None

    @property
    def is_missed(self) -> bool:
        is_behind = self.target is not None and (self.peer or 0) < self.target * self.ours
        return is_behind or (self.budget is not None and self.ours > self.budget)


def run(command: Command, output: Path | None = None) -> None:
    with Path(output or os.devnull).open("wb") as stdout:
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(rounds: int, *contestants: Callable[[], object]) -> list[float]:
    """Each one's median wall time. They take turns, so that a busy spell of the machine hits all alike.

    One that has had `LONG_SECONDS` in all sits out the other rounds.
    """
    times: list[list[float]] = [[] for _ in contestants]
    for _ in range(rounds):
        for own, contestant in zip(times, contestants, strict=True):
            if sum(own) < LONG_SECONDS:
                own.append(seconds(contestant))
    return [statistics.median(own) for own in times]


def megabytes(pid: int) -> float:
    """The proportional set size of a process and all that it has started. Linux only."""
    total = 0.0
    with suppress(OSError, IndexError):  # it has just ended
        total = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        for thread in Path(f"/proc/{pid}/task").iterdir():
            children = (thread / "children").read_text().split()
            # Until a new child runs its own program, its parent is blocked and both report the parent's memory.
            if "\nState:\tD" not in (thread / "status").read_text():
                total += sum(megabytes(int(child)) for child in children)
    return total


def peak_megabytes(command: Command) -> float:
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed")
    return peak
