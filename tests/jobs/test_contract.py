"""What both engines promise, shown on real processes."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.api import Api, feed_task
from tests.support.cluster import running_redis, worker
from tests.support.command import Tidings, eventually
from tests.support.feeds import LiveFeed


@pytest.fixture(scope="module", params=["embedded", "distributed"])
def api(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as running:
        flags, key = [], {"TIDINGS_SECRET_KEY": "0123456789abcdef" * 2}
        if request.param == "distributed":
            database = running.enter_context(request.getfixturevalue("postgres").database())
            flags = ["--database", database, "--redis", running.enter_context(running_redis()).url]
            queues = "update", "create", "retry", "archive", "mine"
            running.enter_context(worker(folder / "worker", *queues, *flags, env=key))
        yield Api(running.enter_context(Tidings(folder / "server").up(*flags, env=key)).url)


@pytest.fixture
def name(request, api):
    yield request.node.originalname
    api.send("POST", "/remove", api.get("/tasks"))


def queues(api, name):
    return [api.get(f"/job/{job['job_id']}")["origin"] for job in api.task(name)["jobs"]]


def test_a_task_is_polled_until_its_max_age(api, name, site):
    feed = LiveFeed(site)
    feed.grow(2)
    api.add(feed_task(name, f"{feed.url}?token=t0ken-of-the-feed", scheduler={"delay": 0, "max_age": 3}))
    assert api.until(name, "COMPLETED")["age"] == len(site.requests) == 3
    assert site.requests[-1].query == {"token": "t0ken-of-the-feed"}
    assert (queues(api, name), len(api.events(f"source={name}"))) == (["create", "update", "update"], 2)
    assert api.send("POST", "/reschedule", {"task_id": name}) == {"tasks": {name: False}}


def test_a_task_gives_up_at_max_retries_and_is_rescheduled(api, name, site):
    api.add(feed_task(name, f"{site.url}/feed.xml", scheduler={"delay": 1, "max_retries": 2}))
    assert api.until(name, "FAILED")["num_failures"] == 2
    assert queues(api, name) == ["create", "retry"]
    (alarm,) = eventually(lambda: api.events(f"source={name}"))
    assert (alarm["type"], "404" in alarm["content"]) == ("SOURCE_FAILING", True)
    LiveFeed(site).grow(1)
    assert api.send("POST", "/reschedule", {"task_id": name}) == {"tasks": {name: True}}
    eventually(lambda: len(api.events(f"source={name}")) == 3)
    assert api.events(f"source={name}")[-1]["type"] == "SOURCE_RECOVERED"


def test_a_first_start_is_delayed_and_a_queue_is_chosen(api, name, site):
    start = time.time()
    api.add(feed_task(name, LiveFeed(site).url, scheduler={"start_after": 2, "queue": "mine", "max_age": 1}))
    api.until(name, "COMPLETED")
    assert api.get(f"/sources/{name}")["jobs"][0]["started_at"] >= start + 2
    assert queues(api, name) == ["mine"]


def test_what_was_recorded_is_replayed_offline(api, name, site):
    feed = LiveFeed(site)
    feed.grow(3)
    api.add(feed_task(name, feed.url, archive={"fetch_from_archive": False}, scheduler={"max_age": 1}))
    api.until(name, "COMPLETED")
    api.add(feed_task(f"{name}-again", feed.url, archive={"fetch_from_archive": True, "archived_after": "2020-01-01"}))
    assert api.until(f"{name}-again", "COMPLETED")["jobs"][0]["result"]["fetched"] == 3
    assert (len(api.events(f"source={name}-again")), len(site.requests)) == (3, 1)
    assert queues(api, f"{name}-again") == ["archive"]


def test_a_long_first_read_holds_up_no_other_poll(api, name, sites):
    slow, quick = sites(), sites()
    api.add(feed_task(name, LiveFeed(quick).url, scheduler={"delay": 0.2}))
    eventually(lambda: quick.requests)
    slow.routes["*"] = slow.stall
    api.add(feed_task(f"{name}-slow", slow.url))
    api.until(f"{name}-slow", "RUNNING")
    before = len(quick.requests)
    eventually(lambda: len(quick.requests) > before + 2)
    assert api.task(f"{name}-slow")["status"] == "RUNNING"


def test_a_rate_limit_frees_the_worker_and_is_no_failure(api, name, sites):
    limited, other = sites(), sites()
    limited.routes["*"] = 429, {"Retry-After": "3600"}, ""
    api.add(feed_task(name, limited.url, scheduler={"max_retries": 0}))
    eventually(lambda: [job["job_status"] for job in api.task(name)["jobs"]] == ["deferred"])
    api.add(feed_task(f"{name}-other", LiveFeed(other).url, scheduler={"max_age": 1}))
    api.until(f"{name}-other", "COMPLETED")
    api.edit(name, poll_now=True)
    assert (api.task(name)["status"], api.task(name)["num_failures"], len(limited.requests)) == ("SCHEDULED", 0, 1)


def processes_naming(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path] * (text.encode() in path.read_bytes())
    return found


def test_removing_a_task_ends_its_job_and_that_jobs_programs(api, name, site):
    site.routes["*"] = site.stall
    api.add({"task_id": name, "backend": "git", "category": "commit", "backend_args": {"uri": f"{site.url}/x.git"}})
    eventually(lambda: site.requests)
    (job,) = api.task(name)["jobs"]
    assert (job["job_status"], bool(processes_naming(site.url))) == ("started", True)
    api.send("POST", "/remove", {"task_id": name})
    eventually(lambda: not processes_naming(site.url), 20)
    assert api.get(f"/job/{job['job_id']}")["job_status"] == "failed"


def test_a_poll_asked_for_during_a_job_follows_it(api, name, site):
    feed = LiveFeed(site)

    def ask_meanwhile(request):
        if len(site.requests) == 1:
            api.edit(name, poll_now=True)
        return feed.answer(request)

    site.routes["/feed.xml"] = ask_meanwhile
    api.add(feed_task(name, feed.url, scheduler={"delay": 3600, "max_age": 2}))
    api.until(name, "COMPLETED")
