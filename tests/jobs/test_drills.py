"""Things break while work is in flight. The store, the index and a reader must all end as if nothing had."""

import signal
import threading
import time
from contextlib import ExitStack, suppress

import pytest
import urllib3
from redis import Redis

from tests.support.api import Api, feed_task
from tests.support.cluster import running_redis, worker
from tests.support.command import Tidings, eventually
from tests.support.feeds import LiveFeed, entry
from tests.support.postgres import Postgres
from tests.support.servers import free_port
from tests.support.site import Site
from tidings.testing import Pipeline

PATIENCE = 240


class Cluster:
    """A server and a worker, feeds that can hold a job in flight, and a reader that follows `after` throughout."""

    def __init__(self, stack, folder, opensearch):
        self.stack, self.folder, self.opensearch = stack, folder, opensearch
        self.postgres = stack.enter_context(Postgres.running("fsync=on"))
        self.redis = stack.enter_context(running_redis())
        self.postgres.execute("CREATE DATABASE drills")
        self.flags = ["--database", self.postgres.url("drills"), "--redis", self.redis.url]
        self.index, self.port = opensearch.new_name(), free_port()
        self.api = Api(f"http://127.0.0.1:{self.port}")
        self.site = Site()
        stack.callback(self.site.close)
        self.feeds = {f"feed-{number}": LiveFeed(self.site, f"/{number}.xml") for number in range(3)}
        self.open, self.held = threading.Event(), threading.Event()
        self.open.set()
        self.site.routes["/0.xml"] = self._answer_when_open
        self.start_server()
        self.start_worker()
        self.api.add(*(feed_task(name, feed.url, scheduler={"delay": 0.5}) for name, feed in self.feeds.items()))
        self.followed = {}
        threading.Thread(target=self._follow, daemon=True).start()

    def start_server(self, port=None):
        index = "--es-index", f"{self.opensearch.url}/{self.index}"
        server = Tidings(self.folder / f"server-{time.monotonic_ns()}").up(
            "--port", port or self.port, *self.flags, *index
        )
        self.server = self.stack.enter_context(server).process

    def start_worker(self):
        self.worker = self.stack.enter_context(worker(self.folder / f"worker-{time.monotonic_ns()}", *self.flags))

    def change(self):
        for feed in self.feeds.values():
            feed.grow(20)
            feed.entries[-1] = entry("post-0", more=f"<description>{len(feed.entries)}</description>")

    def hold_a_job(self):
        """Return once a job waits for a reply, with news for it and for the others."""
        self.open.clear()
        self.held.clear()
        assert self.held.wait(PATIENCE)
        self.change()

    def assert_undisturbed(self):
        self.open.set()
        self.change()
        with Pipeline(self.folder / f"undisturbed-{time.monotonic_ns()}") as calm:
            for name, feed in self.feeds.items():
                calm.sync(calm.add(feed.url, "rss", name))
            expected = sorted((event.id, event.title, event.content) for event in calm.events())
            item_count = len(calm.items())

        def gist(events):
            return sorted((event["id"], event["title"], event["content"]) for event in events)

        eventually(lambda: gist(list(self.followed.values())) == expected, PATIENCE)
        eventually(lambda: gist(self.opensearch.documents(f"{self.index}-events")) == expected, PATIENCE)
        eventually(lambda: len(self.opensearch.documents(self.index)) == item_count, PATIENCE)
        with Pipeline(self.folder / "reader", self.postgres.url("drills")) as store:
            assert sorted((event.id, event.title, event.content) for event in store.events()) == expected
        eventually(lambda: urllib3.request("GET", f"{self.api.url}/health").status == 200)

    def _answer_when_open(self, request):
        if not self.open.is_set():
            self.held.set()
            self.open.wait(PATIENCE)
        return self.feeds["feed-0"].answer(request)

    def _follow(self):
        after = 0
        while not self.site.closing.wait(0.05):
            with suppress(urllib3.exceptions.HTTPError, AssertionError):
                page = self.api.get(f"/events?format=json&wait=1&after={after}")
                self.followed |= {event["id"]: event for event in page["events"]}
                after = page["next"]


@pytest.fixture(scope="module")
def cluster(opensearch, tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"), opensearch)


def test_a_worker_is_killed(cluster):
    cluster.hold_a_job()
    cluster.worker.kill()
    number = cluster.api.task("feed-0")["jobs"][-1]["job_number"]
    cluster.start_worker()
    cluster.assert_undisturbed()
    jobs = {job["number"]: job for job in cluster.api.get("/sources/feed-0")["jobs"]}
    assert (jobs[number]["status"], jobs[number]["message"]) == ("stopped", "its lease ran out")


def test_the_server_is_killed_while_a_second_one_runs(cluster):
    first = cluster.server
    cluster.start_server(free_port())
    second = cluster.server
    cluster.hold_a_job()
    first.kill()
    first.wait()
    cluster.open.set()
    cluster.start_server()
    cluster.assert_undisturbed()
    second.terminate()


def test_a_worker_is_frozen_past_its_lease_and_thawed(cluster):
    cluster.hold_a_job()
    frozen = cluster.worker
    frozen.send_signal(signal.SIGSTOP)
    cluster.open.set()  # the reply that it finds on waking will be out of date
    cluster.start_worker()
    cluster.assert_undisturbed()
    frozen.send_signal(signal.SIGCONT)
    cluster.worker.terminate()
    cluster.worker.wait()
    cluster.worker = frozen
    cluster.assert_undisturbed()


def test_redis_is_flushed_and_restarted(cluster):
    cluster.hold_a_job()
    Redis.from_url(cluster.redis.url).flushall()
    cluster.assert_undisturbed()
    cluster.hold_a_job()
    cluster.redis.stop(signal.SIGKILL)
    cluster.open.set()
    time.sleep(2)
    cluster.redis.start()
    cluster.assert_undisturbed()


def test_postgresql_crashes_and_is_restarted(cluster):
    cluster.hold_a_job()
    cluster.postgres.stop()
    cluster.open.set()
    cluster.api.get("/health", 503)
    time.sleep(2)
    cluster.postgres.start()
    cluster.assert_undisturbed()


def test_opensearch_stops_for_a_while(cluster):
    cluster.hold_a_job()
    cluster.opensearch.stop(signal.SIGKILL)
    cluster.open.set()
    eventually(lambda: len(cluster.followed) == sum(len(feed.entries) for feed in cluster.feeds.values()), PATIENCE)
    cluster.opensearch.start()
    cluster.assert_undisturbed()
