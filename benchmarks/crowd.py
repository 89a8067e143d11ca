"""Many small repositories and feeds in one embedded server, at two sizes, to show what grows with what."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sqlalchemy import insert, select

from benchmarks.engines import seconds_until_polled, serve_feeds
from benchmarks.measuring import side_by_side
from benchmarks.vitals import Vitals, processor_seconds
from tests.support.api import Api, feed_task
from tests.support.command import Tidings
from tests.support.git_http import git_over_http
from tests.support.repository import Repository
from tests.support.site import Site
from tidings.store import leases, tables
from tidings.testing import Pipeline

COMMITS = 20
HOSTS = 50
IDLE_SECONDS = 15

_ONLY_WHEN_ASKED = {"delay": 86400, "start_after": 86400}


def figures(folder: Path, repository_count: int, feed_count: int, *, local: bool) -> Iterator[tuple[str, str]]:
    with ExitStack() as stack:
        repositories = [Repository(folder / "repositories" / str(number)) for number in range(repository_count)]
        for repository in repositories:
            repository.grow(COMMITS)
        forge = stack.enter_context(closing(Site()))
        forge.routes["*"] = partial(git_over_http, folder / "repositories")
        addresses = [str(each) if local else f"{forge.url}/{each.path.name}/.git" for each in repositories]
        feeds = serve_feeds(stack, HOSTS, feed_count, latency=0)[1]
        store = stack.enter_context(Pipeline(folder / "data"))
        server = stack.enter_context(Tidings(folder / "data").up("--allow-path", folder))
        api, pid = Api(server.url), server.process.pid

        def cost(work: Callable[[], object]) -> str:
            began, before = time.perf_counter(), processor_seconds(pid)
            work()
            return f"{time.perf_counter() - began:.2f} s, {processor_seconds(pid) - before:.2f} s of processor"

        tasks = [
            {"task_id": f"git-{number}", "backend": "git", "category": "commit", "backend_args": {"uri": address}}
            for number, address in enumerate(addresses)
        ] + [feed_task(f"feed-{number}", url) for number, url in enumerate(feeds)]
        yield "Adding them", cost(lambda: api.add(*(task | {"scheduler": _ONLY_WHEN_ASKED} for task in tasks)))
        yield "The first read", cost(lambda: seconds_until_polled(store))
        yield "Events", f"{store.head():,}"
        yield "Right after it", _told(Vitals.of(pid))
        _fill_history(store)
        for kind in "git", "rss":
            yield f"A round of {kind} with nothing new", cost(partial(seconds_until_polled, store, kind))
        yield "Idle", cost(lambda: time.sleep(IDLE_SECONDS))
        yield "After that", _told(Vitals.of(pid))
        yield "Idle, with a reader waiting", cost(lambda: api.events(f"after={store.head()}&wait=10"))
        delays = [_delay(api, store, f"git-{number}", each) for number, each in enumerate(repositories[:5])]
        yield "From a push and its webhook to a reader", f"{1000 * median(delays):.0f} ms"
        for path in "/", "/tasks", "/sources", "/metrics":
            yield f"`{path}`", f"{1000 * side_by_side(5, partial(api.get, path))[0]:.0f} ms"


def _fill_history(store: Pipeline) -> None:
    """Give each source as many old jobs as it would keep after some hours."""
    with store.writing() as db:
        for job in db.execute(select(tables.jobs)).mappings().all():
            older = [{**job, "id": f"{job['id']}-{age}", "number": -age} for age in range(leases.JOBS_KEPT - 1)]
            db.execute(insert(tables.jobs), older)


def _delay(api: Api, store: Pipeline, name: str, repository: Repository) -> float:
    head = store.head()
    repository.grow(1)
    began = time.perf_counter()
    api.edit(name, poll_now=True)
    assert api.events(f"after={head}&wait=50")
    return time.perf_counter() - began


def _told(vitals: Vitals) -> str:
    return "{:.0f} MB, {} handles, {} threads, {} children".format(*vitals)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crowd", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10], help="each is 50 repositories and 100 feeds")
    parser.add_argument("--local", action="store_true", help="read the repositories in place, not over HTTP")
    arguments = parser.parse_args()
    columns = []
    for size in arguments.sizes:
        with TemporaryDirectory(prefix="crowd-") as name:
            columns.append(dict(figures(Path(name), 50 * size, 100 * size, local=arguments.local)))
    print("| |", *(f"{50 * size:,} repositories, {100 * size:,} feeds |" for size in arguments.sizes))
    print("|---|" + "--:|" * len(columns))
    for row in columns[0]:
        print(f"| {row} |", *(f"{column[row]} |" for column in columns))


if __name__ == "__main__":
    main()
