"""What must hold at the end. Each proof says whether it does, and what it saw."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.soak.machine import Server
from benchmarks.soak.readers import Reader, whole_log
from benchmarks.vitals import Vitals
from tests.support.api import Api
from tests.support.command import Tidings

RECOVERY_SECONDS = 120

# Caches and pools fill for a while, and how much is under way varies. A leak of one handle a poll is far above these.
_LEEWAY = Vitals(megabytes=20, handles=15, threads=6, children=3)


class Proof(NamedTuple):
    holds: bool
    claim: str


def recovered(server: Server) -> Iterator[Proof]:
    api, began = Api(f"http://127.0.0.1:{server.port}"), time.time()

    def is_up_to_date(name: str) -> bool:
        jobs = api.get(f"/sources/{name}")["jobs"]
        return any(job["status"] == "finished" and job["started_at"] > began for job in jobs)

    names = [status["source"]["name"] for status in api.get("/sources")["sources"]]
    behind = _waiting_for(names, is_up_to_date)
    yield Proof(not behind, f"Every source recovered by itself, in {time.time() - began:.0f} s {behind or ''}")
    yield Proof(not server.crashes, f"The server ended by itself {server.crashes} times")
    surprises = [line for line in server.log if "Traceback" in line or "unexpected " in line]
    yield Proof(not surprises, f"Its log has {len(surprises)} unexpected errors {surprises[:3] or ''}")


def equal_to_a_fresh_read(server: Server, config: Path) -> Iterator[Proof]:
    fresh = Tidings(config.with_name("fresh"))
    fresh("sync", "--config", config)
    ours, theirs = _comparable(server.tidings), _comparable(fresh)
    lost, extra = theirs - ours, ours - theirs
    claim = f"Of a fresh read's {theirs.total():,} events the store lacks {lost.total()}, and has {extra.total()} more"
    yield Proof(not (lost or extra), " ".join([claim, *list(lost)[:2], *list(extra)[:2]]))
    items = server.tidings.lines("items", "--all-versions")
    doubled = len(items) - len({json.dumps([item["uuid"], item["data"]]) for item in items})
    yield Proof(not doubled, f"Of {len(items):,} item versions {doubled} are doubled")


def heard_by_all(server: Server, readers: Sequence[Reader]) -> Iterator[Proof]:
    log = whole_log(server.port)
    behind = _waiting_for(readers, lambda reader: reader.knows(log))
    rows = f"{len(log):,} rows ({sum(event.withdrawn for event in log):,} tombstones)"
    yield Proof(not behind, f"{len(readers) - len(behind)} of {len(readers)} readers have exactly the log's {rows}")
    doubles, connections = sum(each.doubles for each in readers), sum(each.connections for each in readers)
    yield Proof(not doubles, f"Over {connections:,} connections they heard {doubles} positions twice or out of order")


def without_growth(samples: Sequence[Vitals]) -> Iterator[Proof]:
    """The samples are of one process. The first quarter is its warming up."""
    quarter = len(samples) // 4
    for name, leeway in _LEEWAY._asdict().items():
        early, late = (
            median(getattr(each, name) for each in some)
            for some in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        yield Proof(late <= early + leeway, f"{name.capitalize()}: {early:.0f} early in the long run, {late:.0f} late")


def stopped_cleanly(server: Server) -> Iterator[Proof]:
    status = server.stop()
    yield Proof(status == 0, f"It stopped with status {status}")
    time.sleep(1)
    yield Proof(not server.orphans(), f"{len(server.orphans())} processes outlived their server")
    data = server.tidings.data
    left = [*server.temporary.iterdir(), *data.glob("running/*"), *data.glob("mirrors/**/tmp_*")]
    yield Proof(not left, f"{len(left)} scratch files are left {[path.name for path in left[:5]] or ''}")
    with closing(sqlite3.connect(data / "tidings.db")) as database:
        (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
    yield Proof(verdict == "ok", f"The database's own check says: {verdict}")


def _waiting_for(things: Sequence, is_ready: Callable) -> Sequence:
    """Those that are still not ready when the time is up."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while (things := [each for each in things if not is_ready(each)]) and time.monotonic() < deadline:
        time.sleep(1)
    return things


def _comparable(tidings: Tidings) -> Counter[str]:
    """The events without the server's own alarms, and without what depends on the order of arrival."""
    events = [event for event in tidings.events() if not event["type"].startswith("SOURCE_")]
    for event in events:
        del event["position"]
        for who in filter(None, (event["author"], *event["participants"])):
            del who["person"], who["username"]
    return Counter(map(json.dumps, events))
