"""Times the engines and the index writer, beside King Arthur, one worker and a bare bulk loop."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import select, true, update

from benchmarks.measuring import ROOT, Row, megabytes
from benchmarks.plan import Plan
from tests.support.api import Api, feed_task
from tests.support.cluster import OpenSearch, running_redis, worker
from tests.support.command import Tidings, eventually
from tests.support.feeds import LiveFeed
from tests.support.servers import Process, free_port
from tests.support.site import Site
from tidings.model import Filter
from tidings.outputs.index import KINDS, IndexWriter, SearchEngine, documents
from tidings.outputs.index.writer import AT_ONCE
from tidings.store import events, items, tables
from tidings.testing import Pipeline

ARTHUR = ROOT / ".peers" / "arthur" / "bin"
LATENCY = 0.05


def serve_feeds(stack: ExitStack, hosts: int, count: int, latency: float) -> tuple[list[Site], list[str]]:
    sites = [Site(latency=latency, host=f"127.0.0.{number + 1}") for number in range(hosts)]
    feeds = [LiveFeed(sites[number % hosts], f"/{number}.xml") for number in range(count)]
    for feed in feeds:
        feed.grow(20)
    for site in sites:
        stack.callback(site.close)
    return sites, [feed.url for feed in feeds]


def seconds_until_polled(store: Pipeline, kind: str | None = None) -> float:
    """From making every source due, or those of one type, until each has finished one more job."""
    sources = tables.sources.c
    chosen = sources.type == kind if kind else true()
    with store.writing() as db:
        db.execute(update(tables.sources).where(chosen).values(due_at=time.time(), last_status=None))
    unfinished = select(sources.id).where(sources.last_status.is_distinct_from("finished")).limit(1)
    start = time.perf_counter()
    while True:
        with store.reading() as db:
            if db.scalar(unfinished) is None:
                return time.perf_counter() - start
        time.sleep(0.05)


def arthur_seconds(scratch: Path, sites: list[Site], urls: list[str]) -> float:
    """With two workers. It has no conditional requests, so its first poll of a feed costs what any other does."""
    with ExitStack() as stack:
        redis, port = stack.enter_context(running_redis()).url, free_port()
        settings = {"env": {"HOME": str(scratch)}, "cwd": scratch}
        server = [ARTHUR / "arthurd", "-d", redis, "-p", port, "--no-daemon", "--no-archive", "--log-path", scratch]
        stack.enter_context(Process(server, port, scratch / "arthur.log", **settings))
        for _ in range(2):
            command = [ARTHUR / "arthurw", "-d", redis]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **settings)
            stack.callback(process.kill)
        before = sum(len(site.requests) for site in sites)
        Api(f"http://127.0.0.1:{port}").add(*(feed_task(url, url, scheduler={"delay": 3600}) for url in urls))
        eventually(lambda: sum(len(site.requests) for site in sites) > before, 120)
        start = time.perf_counter()
        eventually(lambda: sum(len(site.requests) for site in sites) >= before + len(urls), 3600)
        return time.perf_counter() - start


def idle_server(scratch: Path) -> Iterator[Row]:
    with Tidings(scratch / "data").up() as server:
        Api(server.url).get("/")
        yield Row("An idle server", None, megabytes(server.process.pid), unit="MB", budget=120)


def unchanged_feeds(scratch: Path, count: int, sample: int) -> Iterator[Row]:
    with ExitStack() as stack:
        sites, urls = serve_feeds(stack, 50, count, LATENCY)
        peer = arthur_seconds(scratch, sites, urls[:sample]) * count / sample
        store = stack.enter_context(Pipeline(scratch / "data"))
        server = stack.enter_context(Tidings(scratch / "data").up())
        Api(server.url).add(*(feed_task(url, url, scheduler={"delay": 3600, "start_after": 3600}) for url in urls))
        seconds_until_polled(store)
        time.sleep(3)  # for people to be matched
        ours = seconds_until_polled(store)
        remark = f"{count / ours:.0f} polls a second against {count / peer:.1f}, timed on {sample} feeds"
        yield Row(
            f"{count:,} unchanged feeds on 50 hosts",
            peer,
            ours,
            f"{remark}; {megabytes(server.process.pid):.0f} MB",
            beside="King Arthur",
            target=10,
        )


def more_workers(plan: Plan, latency: float = 0.5) -> Iterator[Row]:
    scratch, count = plan.folder(), max(plan.size(80), 8)
    with ExitStack() as stack:
        urls = serve_feeds(stack, 20, count, latency)[1]
        database = stack.enter_context(plan.database())
        flags = "--database", database, "--redis", stack.enter_context(running_redis()).url
        store = stack.enter_context(Pipeline(scratch / "reader", database))
        api = Api(stack.enter_context(Tidings(scratch / "server").up(*flags)).url)
        api.add(*(feed_task(url, url, scheduler={"delay": 3600, "start_after": 3600}) for url in urls))
        stack.enter_context(worker(scratch / "worker-0", *flags))
        seconds_until_polled(store)
        one = seconds_until_polled(store)
        for number in 1, 2, 3:
            stack.enter_context(worker(scratch / f"worker-{number}", *flags))
        four = seconds_until_polled(store)
    yield Row(f"{count} feeds at {latency:g} s: 4 workers", one, four, beside="One worker", target=3.5)


def index_writer(scratch: Path, repository: Path) -> Iterator[Row]:
    with OpenSearch.running() as server, Pipeline(scratch / "indexed") as store:
        store.sync(store.add(repository))
        with store.reading() as db:
            ready = {
                "events": documents.of_events(events.chronological(db, Filter())),
                "items": list(documents.of_items(db, items.versions_following(db, 0, 10**9)[0])),
            }

        def bare() -> float:
            engine = SearchEngine(f"{server.url}/{server.new_name()}", {}, None, None)
            start = time.perf_counter()
            for kind in KINDS:
                name = engine.create_next(kind).name
                for first in range(0, len(ready[kind]), AT_ONCE):
                    lines = (
                        b'{"index":{"_id":"%b"}}\n%b\n' % (id.encode(), body)
                        for id, body in ready[kind][first : first + AT_ONCE]
                    )
                    assert not engine._client.bulk(index=name, body=b"".join(lines))["errors"]
            return time.perf_counter() - start

        def writer() -> float:
            engine = SearchEngine(f"{server.url}/{server.new_name()}", {}, None, None)
            start = time.perf_counter()
            for kind in KINDS:
                IndexWriter(engine, kind, store, "benchmark").main_func()
            return time.perf_counter() - start

        theirs, ours = (min(times) for times in zip(*((bare(), writer()) for _ in range(4)), strict=True))
    count = sum(map(len, ready.values()))
    yield Row(
        f"Indexing {repository.name}",
        theirs,
        ours,
        f"{count / ours:,.0f} documents a second",
        beside="A bare bulk loop",
        target=0.7,
    )


def rows(plan: Plan) -> Iterator[Row]:
    yield from idle_server(plan.folder())
    yield from unchanged_feeds(plan.folder(), plan.size(1000), plan.size(100))
    yield from more_workers(plan)
    yield from index_writer(plan.folder(), plan.repositories[0] if plan.repositories else ROOT)
