"""One local source through each way of reading it, all beside one timing of Perceval."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.agreement import agreement, items
from benchmarks.measuring import PERCEVAL, TIDINGS, Command, Row, peak_megabytes, run, side_by_side
from benchmarks.plan import Plan
from tidings.api import Tidings
from tidings.store.database import FILE_NAME
from tidings.testing import Pipeline

_PYTHON = """import json, sys; from tidings.fetching import registry
for item in registry.load(sys.argv[1])(*sys.argv[2:]).fetch(): print(json.dumps(item))"""


@dataclass(frozen=True)
class Source:
    label: str
    path: Path
    arguments: Command
    """Of `fetch`, beginning with the backend."""
    fetch_target: float | None = None
    """None for a small input, which shows the cost of starting up."""
    sync_target: float | None = None
    peer_flags: Command = ()
    floor: Command = ()
    """A program that does only the work which no reader can avoid."""
    unchanged: Command | None = None
    """The flags with which Perceval reads only what is new."""


def compare(source: Source, plan: Plan, new_database: Callable[[], str]) -> Iterator[Row]:
    backend, folder = source.arguments[0], plan.folder()
    theirs, printed, iterated = folder / "theirs", folder / "printed", folder / "iterated"
    files = [(plan.folder(), None) for _ in range(plan.rounds + 1)]
    databases = [(plan.folder(), new_database()) for _ in range(plan.rounds)]
    into_file, into_database = (iter([_added(source, *store) for store in stores]) for stores in (files, databases))

    peer, fetch, python, sqlite, postgres, *floor = side_by_side(
        plan.rounds,
        partial(run, [PERCEVAL, *source.arguments, *source.peer_flags, "--json-line"], theirs),
        partial(run, [TIDINGS, "fetch", *source.arguments, "--json-line"], printed),
        partial(run, [sys.executable, "-c", _PYTHON, *source.arguments], iterated),
        lambda: run(next(into_file)),
        lambda: run(next(into_database)),
        *([partial(run, source.floor)] if source.floor else []),
    )
    count = len({item["uuid"] for item in items(theirs)})
    for store in files[0], databases[0]:
        _require_stored(count, *store)

    remark = f"{count:,} items, {agreement(theirs, printed)}"
    remark += "".join(f"; {source.floor[0]} alone takes {alone:.2f} s" for alone in floor)
    label, fetching, syncing = source.label, source.fetch_target, source.sync_target
    yield Row(f"`fetch {backend}`, {label}", peer, fetch, remark, target=fetching)
    agreement(theirs, iterated)
    yield Row(f"From Python, {label}", peer, python, target=fetching)
    remark = f"{peak_megabytes(next(into_file)):.0f} MB at peak"
    yield Row(f"`sync` into SQLite, {label}", peer, sqlite, remark, target=syncing)
    yield Row(f"`sync` into PostgreSQL, {label}", peer, postgres, target=syncing)
    sizes = (path.stat().st_size / 1e6 for path in (theirs, files[0][0] / FILE_NAME))
    yield Row(f"Size of the store, {label}", *sizes, beside="Perceval's JSON", unit="MB", target=fetching and 1)
    if source.unchanged:
        with Pipeline(files[0][0]) as store:
            store.add(source.path)
            times = side_by_side(
                plan.rounds, partial(run, [PERCEVAL, *source.arguments, *source.unchanged]), store.sync
            )
        yield Row(f"Poll with nothing new, {label}", *times, "in a running process", target=10)


def _added(source: Source, data: Path, database: str | None) -> Command:
    """Make a store with the source, and give the command that reads it."""
    flags = ["--data", data, *(["--database", database] if database else [])]
    run([TIDINGS, "add", source.path, *flags])
    return [TIDINGS, "sync", *flags]


def _require_stored(count: int, data: Path, database: str | None) -> None:
    with Tidings(data, database) as store:
        stored = sum(1 for _ in store.events())
    if stored < count:
        raise SystemExit(f"The peer gave {count} items, and `sync` stored {stored} events")
