"""How fast the server answers on a large store: each view of the page, each filter of /events, and 200 open pages."""

import argparse
import asyncio
import gc
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from urllib.parse import urlencode

import urllib3
from sqlalchemy import text

from benchmarks.history import END, Writer, grow
from benchmarks.measuring import TIDINGS, Row, megabytes
from benchmarks.plan import Plan
from benchmarks.report import print_table
from tidings import people
from tidings.api import Tidings
from tidings.jobs import batch
from tidings.model import Artifact, Event, Filter
from tidings.store import Store, events
from tidings.web.rendering import artifact_key

USUAL_SIZE = 200_000
ROUNDS = 10
OPEN_PAGES = 200
EXPORTED = 50_000
IDLE_MEGABYTES = 120
QUICK, SLOW, LIVE = 25, 200, 1000  # the budgets, in milliseconds


def addresses(store: Store) -> dict[str, tuple[int, list[str]]]:
    """Each kind of request with its budget. They take in the most and the least common values."""
    with store.reading() as db:
        head = events.head(db)
        busy, rare = (people.listed(db, f"dev{number}@", limit=1)[0].username for number in (0, 49))
        samples = [
            events.latest(db, Filter(source=[f"project0-{kind}"]), 1)[0].id for kind in ("git", "issues", "mail")
        ]
    things = [
        Artifact("forge.example/project0", "file", "src/file0.py"),
        Artifact("forge.example/project1", "file", "src/file40.py"),
        Artifact("https://forge.example/project0", "issue", "#12"),
    ]
    filters = {
        "nothing": [""],
        "project": ["project=project0", "project=project1", "project=project9"],
        "source": ["source=project0-git", "source=project1-mail", "source=project9-issues"],
        "type": ["type=GIT_COMMIT", "type=ISSUE_CLOSED", "type=WIKI_EDIT"],
        "person": [f"person={busy}", f"person={rare}"],
        "team": ["team=core"],
        "artifact": ["artifact=src/file0.py", "artifact=%2312"],
        "dates": ["since=2024-12-01", "since=2021-01-01", "until=2012-01-01", "since=2018-03-01&until=2018-03-02"],
        "several": [
            "source=project0-git&type=MAIL_MESSAGE",
            f"person={busy}&project=project9",
            "project=project1&since=2020-01-01",
            f"artifact=src/file0.py&person={rare}",
        ],
    }
    searches = [
        "q=w0",
        "q=w300",
        "q=w1500",
        "q=w19000",
        "q=w1+w2",
        "q=%22w1+w2%22",
        "q=w5&project=project1",
        "q=absent",
    ]

    def followed(queries: list[str]) -> list[str]:
        return [f"/events?{query}&after={at}" for query in queries for at in (0, head // 2, head - 100)]

    return {
        **{f"`/events`: {name}": (QUICK, followed(queries)) for name, queries in filters.items()},
        **{f"The timeline: {name}": (QUICK, [f"/?{each}" for each in queries]) for name, queries in filters.items()},
        "The timeline: years back": (QUICK, [f"/page/older?time={END - days * 86400}" for days in (100, 3000)]),
        "Search: `/events`": (SLOW, followed(searches)),
        "Search: the timeline": (SLOW, [f"/?{query}" for query in searches]),
        "Search: people": (SLOW, ["/people?find=dev12"]),
        "For me": (QUICK, ["/me", f"/me?person={busy}", f"/me?person={rare}"]),
        "A person": (QUICK, [f"/person?id={busy}", f"/person?id={rare}"]),
        "Other views: artifact": (QUICK, [f"/artifact?id={artifact_key(each)}" for each in things]),
        "Other views: event": (QUICK, [f"/event?id={each}" for each in samples]),
        "Other views: people": (QUICK, ["/people", "/people?only=all"]),
        "Other views: sources": (QUICK, ["/manage", "/source?id=project0-git"]),
        "The overview": (
            SLOW,
            [f"/overview?period={each}" for each in ("month", "year", "all", "year&project=project1")],
        ),
    }


@contextmanager
def serving(folder: Path, database: str | None) -> Iterator[tuple[int, int]]:
    """The process id and port of a server."""
    command = [TIDINGS, "up", "--data", folder, "--port", "0", "--no-browser"]
    command += ["--database", database] if database else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield (
                server.pid,
                int(next(found[1] for line in server.stderr if (found := re.search(r"is at \S+:(\d+)", line)))),
            )
        finally:
            server.terminate()


def milliseconds(pool: urllib3.HTTPConnectionPool, path: str, rounds: int) -> list[float]:
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        if (status := pool.request("GET", path).status) != 200:
            raise SystemExit(f"{path} answered {status}")
        times.append(1000 * (time.perf_counter() - start))
    return times[1:]


async def reaching_open_pages(source: Writer, port: int, rounds: int) -> list[float]:
    """From the start of a write until each page has its row. A page does what its script does."""

    async def request(path: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        await reader.readuntil(b"\r\n\r\n")
        return reader, writer

    async def body(path: str) -> bytes:
        reader, writer = await request(path)
        try:
            return await reader.read()
        finally:
            writer.close()

    async def page(pulses: asyncio.StreamReader, shown: dict, title: str) -> float:
        while (
            not (line := await pulses.readline()).startswith(b"data") or json.loads(line[5:])["events"] <= shown["head"]
        ):
            pass
        oldest = dict(zip(("time", "position"), shown["oldest"], strict=True))
        changes = await body(f"/page/changes?{urlencode({'after': shown['head'], 'count': 50} | oldest)}")
        assert title.encode() in changes
        return time.perf_counter()

    streams, times = [await request("/page/pulse") for _ in range(OPEN_PAGES)], []
    for _ in range(rounds):
        shown, title = json.loads(await body("/page/older")), f"Live {time.time_ns()}"
        pages = asyncio.gather(*(page(pulses, shown, title) for pulses, _ in streams))
        start = time.perf_counter()
        await asyncio.to_thread(source.write, iter([Event(type="NOTE", key=title, title=title, time=END + 1)]))
        times += [1000 * (end - start) for end in await pages]
    for _, writer in streams:
        writer.close()
    return times


def rows(plan: Plan) -> Iterator[Row]:
    """Of each family of requests, the slowest kind."""
    size = plan.size(USUAL_SIZE)
    with plan.database() as url:
        for name, database in ("SQLite", None), ("PostgreSQL", url):
            with Store(plan.folder(), database) as store:
                measured = list(step(store, database, size, min(ROUNDS, 4 * plan.rounds)))
            for family, kinds in groupby(measured, lambda row: row.work.partition(": ")[0]):
                slowest = max(kinds, key=lambda row: row.ours)
                yield slowest._replace(work=f"{family}, {size:,} events on {name}")


def step(store: Store, database: str | None, size: int, rounds: int) -> Iterator[Row]:
    """Grow a store to a size, and measure a server on it. Times are 95th percentiles."""
    start = time.perf_counter()
    if written := grow(store, size):
        seconds = time.perf_counter() - start
        remark = f"{written:,} events in batches of {batch.MAX_ITEMS:,}, {written / seconds:,.0f} a second"
        yield Row("Writing and matching", None, seconds, remark)
    source = Writer(store, "live")
    source.write(iter(()))  # a source that is due would be polled by the server
    with store.reading() as db:
        weight = (
            db.scalar(text("SELECT pg_database_size(current_database())")) if database else store.path.stat().st_size
        )
        yield Row("Disk for an event", None, weight / events.head(db), "its item is almost empty", unit="B")
    with serving(store.folder, database) as (pid, port), urllib3.HTTPConnectionPool("127.0.0.1", port) as pool:
        yield Row("The idle server", None, megabytes(pid), unit="MB", budget=IDLE_MEGABYTES)
        for work, (budget, paths) in addresses(store).items():
            times = {path: milliseconds(pool, path, rounds) for path in paths}
            slowest = max(times, key=lambda path: statistics.median(times[path]))
            remark = f"`{slowest}` has the highest median, {statistics.median(times[slowest]):.0f} ms"
            yield _percentile(work, [each for own in times.values() for each in own], budget, remark)
        yield _percentile(
            f"A stored event on {OPEN_PAGES} open pages", asyncio.run(reaching_open_pages(source, port, 5)), LIVE
        )
        yield Row("The server after all this", None, megabytes(pid), unit="MB")
    with Tidings(store.folder, database) as api:
        start = time.perf_counter()
        count = sum(1 for _ in islice(api.events(), EXPORTED))
        yield Row("Reading from Python", None, time.perf_counter() - start, f"the first {count:,} events by time")


def _percentile(work: str, times: list[float], budget: int, remark: str = "") -> Row:
    p95 = sorted(times)[math.ceil(0.95 * len(times)) - 1]
    return Row(work, None, p95, remark, unit="ms", budget=budget)


def main() -> None:
    parser = argparse.ArgumentParser(description="Grow one store in steps, and measure every kind of request at each.")
    parser.add_argument("sizes", type=int, nargs="+", metavar="EVENTS")
    parser.add_argument("--data", type=Path, help="keep the store in this folder, and go on from it if it is there")
    parser.add_argument("--database", help="the URL of an empty PostgreSQL database, or of one from an earlier run")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--batch", type=int, help="events in a transaction; more than a poll's build a store sooner")
    given = parser.parse_args()
    gc.set_threshold(20_000)  # as the command line does
    if given.batch:
        batch.MAX_ITEMS, batch.MAX_BYTES = given.batch, sys.maxsize
    with tempfile.TemporaryDirectory() as scratch, Store(given.data or Path(scratch), given.database) as store:
        for size in given.sizes:
            print(f"\n## {size:,} events\n")
            print_table(step(store, given.database, size, given.rounds))


if __name__ == "__main__":
    main()
