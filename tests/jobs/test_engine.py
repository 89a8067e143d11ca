"""The engine, in real processes."""

import random
import signal
import subprocess
import threading
import time

import pytest
from sqlalchemy import select

from tests.support.command import Tidings, eventually
from tests.support.feeds import LiveFeed, entry, rss
from tests.support.scripted import happening
from tidings.errors import RetryAt
from tidings.jobs.sync import Sync
from tidings.store import leases, tables


def test_a_new_commit_is_found_while_other_sources_hang_and_fail(tidings, store, repo, site):
    site.routes["/broken"], site.routes["*"] = (500, {}, ""), site.stall
    for path in "broken", *range(6):
        store.add(f"{site.url}/{path}", "rss")
    feed = LiveFeed(site)
    feed.grow(1)
    repo.commit("first")
    with tidings.up(repo, "--every", "1s"):
        tidings("add", feed.url, "--type", "rss")
        eventually(lambda: len(store.events()) == 2, seconds=20)
        repo.commit("second")
        eventually(lambda: len(store.events()) == 3, seconds=10)
        tidings("sync", "project")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_is_clean_even_in_the_middle_of_a_request(tidings, store, site, stop):
    site.routes["*"] = site.stall
    with tidings.up(f"{site.url}/feed.rss") as server:
        eventually(lambda: site.requests)
        server.process.send_signal(stop)
        assert server.process.wait(15) == 0
    assert "Traceback" not in server.log.read_text()
    with store.reading() as db:
        assert db.scalars(select(tables.jobs.c.status)).all() == ["stopped"]
        assert len(leases.candidates(db, due_only=True)) == 1


def test_sync_waits_for_a_live_holder_and_takes_over_from_a_dead_one(tidings, store, site):
    site.in_turn("/feed.rss", site.stall, rss(entry("a")))
    with tidings.up(f"{site.url}/feed.rss") as server:
        eventually(lambda: site.requests)
        sync = tidings.start("sync", stderr=subprocess.PIPE, text=True)
        assert "waiting for the poll" in sync.stderr.readline()
        assert len(site.requests) == 1
        server.process.kill()
        sync.communicate(timeout=leases.LEASE_SECONDS / 2)
    assert (sync.returncode, len(store.events())) == (0, 1)


def test_a_lease_is_renewed_while_its_job_makes_no_progress(store, script, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 2.0)

    def lease_end():
        with store.reading() as db:
            return db.scalar(select(tables.sources.c.lease_until))

    def renewed_twice(backend, _):
        seen = set()
        eventually(lambda: seen.add(lease_end()) or len(seen) > 2)
        yield backend.thing("a", happening("a"))

    script(renewed_twice)
    assert [outcome.status for _, outcome in Sync(store).outcomes()] == ["finished"]


def test_removing_a_source_stops_its_job(tidings, store, script):
    def endless(backend, _):
        threading.Thread(target=tidings, args=("remove", "notes")).start()
        backend.context.sleep(60)
        yield backend.thing("a")

    script(endless)
    assert [outcome.status for _, outcome in Sync(store).outcomes()] == ["stopped"]


@pytest.mark.parametrize(("refusals", "last"), [(2, "finished"), (99, "failed")])
def test_sync_waits_out_rate_limits_but_not_for_ever(store, script, refusals, last):
    left = iter(range(refusals))

    def limited(backend, _):
        if next(left, None) is not None:
            raise RetryAt(time.time() + 0.01, "wait")
        yield backend.thing("a")

    script(limited)
    *waits, end = (outcome.status for _, outcome in Sync(store).outcomes())
    assert (set(waits), end) == ({"deferred"}, last)


def test_sigkill_at_random_moments_ends_like_an_undisturbed_run(tidings, store, repo, site, tmp_path):
    rng, feed, mailbox = random.Random(2), LiveFeed(site), tmp_path / "list.mbox"

    def grow(count):
        repo.grow(count)
        feed.grow(count // 50)
        with mailbox.open("a") as mail:
            for number in (rng.getrandbits(64) for _ in range(count)):
                mail.write(f"From a@example.org Tue Jan  2 10:00:00 2024\nFrom: dev{number % 9}@example.org\n")
                mail.write(f"Message-ID: <{number}@example.org>\nSubject: About {number}\n\nText.\n\n")

    grow(500)
    addresses = repo, mailbox, feed.url
    for _ in range(8):
        head = store.head()
        with tidings.up(*addresses, "--every", "1s") as server:
            if rng.random() < 0.8:
                eventually(lambda head=head: store.head() > head)
            time.sleep(rng.uniform(0, 0.15))
            server.process.kill()
        grow(600)
    tidings("sync")

    undisturbed = Tidings(tmp_path / "undisturbed")
    for address in addresses:
        undisturbed("add", address)
    undisturbed("sync")
    ours, theirs = (
        {event["id"]: event | {"position": 0} for event in each.events()} for each in (tidings, undisturbed)
    )
    assert ours == theirs
    assert store.head() == len(ours) == len(store.items(all_versions=True)) == 10706


def test_a_long_list_of_sources_is_not_read_again_for_each_job(store, script, monkeypatch):
    names = {script(lambda backend, _: iter(()), f"source-{number}") for number in range(20)}
    monkeypatch.setattr("tidings.jobs.engine._KEPT_SECONDS_PER_SOURCE", 60)
    looks, look = [], leases.candidates
    monkeypatch.setattr(leases, "candidates", lambda db, **which: looks.append(1) or look(db, **which))
    assert sorted(name for name, _ in Sync(store).outcomes()) == sorted(names)
    assert len(looks) == 1
