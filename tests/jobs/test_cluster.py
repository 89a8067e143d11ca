"""What only the distributed engine has."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests.support.cluster import running_redis
from tests.support.feeds import LiveFeed
from tests.support.servers import free_port
from tidings.errors import RetryAt, StoreError
from tidings.fetching import Context, WebOptions, pacing
from tidings.fetching.client import Client
from tidings.jobs.cluster import Cluster
from tidings.store import postgresql, sources
from tidings.store.leases import Candidate
from tidings.testing import Pipeline

on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def redis():
    with running_redis() as server:
        yield server.url


def client(redis, site, **options):
    """As a worker of its own would make it."""
    return Client(site.url, WebOptions(**options), Context(host=Cluster(redis).host, patient=False))


def test_a_source_is_offered_once_however_many_servers_offer_it(redis):
    due = [Candidate("a", "host", "update", 1), Candidate("b", "", "update", 2, "another-machine")]
    for _ in range(2):
        Cluster(redis).offer(due)
    assert [Cluster(redis).take("update", None) for _ in range(2)] == [1, None]


def test_a_rate_holds_across_workers(redis):
    waits = [Cluster(redis).host("forge").take_turn(0.01) for _ in range(3)]
    assert [round((later - earlier) / 100) for earlier, later in pairwise(waits)] == [1, 1]


def test_a_pause_holds_across_workers_for_the_same_account(redis, site):
    site.in_turn("/", (429, {"Retry-After": "600"}, ""), "fine")
    for _ in range(2):
        with pytest.raises(RetryAt):
            client(redis, site, token="first-t0ken").get("/")
    assert (client(redis, site, token="other-t0ken").get("/").body, len(site.requests)) == (b"fine", 2)


def test_requests_at_once_are_limited_across_workers(redis, site, monkeypatch):
    monkeypatch.setattr(pacing, "STALLED_SECONDS", 60)
    under_way, most = set(), []

    def slowly(request):
        under_way.add(threading.get_ident())
        most.append(len(under_way))
        time.sleep(0.1)
        under_way.remove(threading.get_ident())
        return ""

    site.routes["*"] = slowly
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda each: each.get("/"), [client(redis, site) for _ in range(20)]))
    assert max(most) <= pacing.PARALLEL_REQUESTS


def test_without_redis_a_worker_keeps_to_the_limits_alone(site):
    site.routes["*"] = 429, {"Retry-After": "600"}, ""
    with pytest.raises(RetryAt):
        client(f"redis://127.0.0.1:{free_port()}", site, max_rate=100).get("/")
    assert len(site.requests) == 1


@on_postgresql
def test_a_burst_does_what_is_due_and_reads_only_its_own_machines_paths(store, tidings, redis, site, repo):
    feed = LiveFeed(site)
    feed.grow(2)
    repo.commit("first")
    store.add(feed.url, "rss")
    store.add(repo, "git", "local")
    elsewhere = {"TIDINGS_MACHINE": "another"}
    tidings("worker", "--burst", "--redis", redis, env=elsewhere)
    assert "only the machine" in tidings.fails("sync", "local", env=elsewhere)
    assert len(store.events()) == 2
    tidings("worker", "create", "--burst", "--redis", redis)
    assert len(store.events()) == 3


def test_a_worker_makes_no_store_of_its_own(tidings, redis):
    assert "--database" in tidings.fails("worker", "--redis", redis, status=2)


def test_a_missing_server_is_one_line_without_its_password(store, tidings):
    place = f"ines:pass-w0rd@127.0.0.1:{free_port()}"
    for call in ["worker", "--redis", f"redis://{place}"], ["sources", "--database", f"postgresql://{place}/x"]:
        line = tidings.fails(*call)
        assert ("refused" in line, "pass-w0rd" in line) == (True, False)
    assert "postgresql://" in tidings.fails("sources", "--database", "mysql://x", status=2)


@on_postgresql
def test_a_writer_that_is_frozen_in_its_transaction_is_evicted(store, database, tmp_path, monkeypatch):
    monkeypatch.setattr(
        postgresql, "_EVICT_SILENT_WRITER", postgresql._EVICT_SILENT_WRITER.replace("8 seconds", "1 second")
    )
    store.add("http://127.0.0.1:9/", "rss", "news")
    with Pipeline(tmp_path / "other", database) as other, pytest.raises(StoreError), other.writing() as frozen:  # noqa: PT012
        sources.remove(frozen, "news")
        with store.writing() as db:
            sources.pause(db, "news")
    with store.reading() as db:
        assert [each.health for each in sources.statuses(db)] == ["paused"]
