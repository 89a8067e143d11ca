"""One job: its lease, its checkpoint and its failures."""

import threading
import time

import pytest
from sqlalchemy import func, select

from tests.support.scripted import Mark, happening
from tidings.errors import RetryAt, SourceError, StoreError
from tidings.jobs import policy
from tidings.jobs.batch import MAX_ITEMS
from tidings.jobs.run import run_job
from tidings.jobs.sources import remove_source
from tidings.model import Counts, Outcome
from tidings.store import leases, set_aside, sources, tables
from tidings.store.leases import Candidate

pytestmark = pytest.mark.usefixtures("any_store")


def numbered(last, then=None):
    def steps(backend, checkpoint):
        for number in range(checkpoint.at + 1 if checkpoint else 1, last + 1):
            yield backend.thing(str(number), happening(str(number)))
            yield Mark(number)
        if then:
            raise then

    return steps


def status(store):
    with store.reading() as db:
        return sources.statuses(db)[0]


def claim(store, holder):
    with store.writing() as db:
        return leases.claim(db, "notes", holder)


def run(store, lease):
    return run_job(store, lease, threading.Event(), Counts())


@pytest.mark.parametrize(
    ("error", "message"), [(SourceError("it\nbroke"), "it broke"), (KeyError("x"), "unexpected KeyError")]
)
def test_a_failure_keeps_what_came_before_it_and_the_next_job_resumes(store, script, error, message):
    script(numbered(3, error))
    assert store.poll().message.startswith(message)
    assert (status(store).health, status(store).failures, status(store).events) == ("failing", 1, 3)
    script(numbered(5))
    assert store.sync().read == 2
    assert (status(store).health, status(store).failures, status(store).message) == ("ok", 0, None)


def test_a_rate_limit_is_no_failure(store, script):
    script(numbered(3, RetryAt(time.time() + 1000, "wait")))
    assert store.poll().status == "deferred"
    waiting = status(store)
    assert (waiting.health, waiting.failures, waiting.events) == ("waiting", 0, 3)
    assert waiting.next_poll == pytest.approx(time.time() + 1000, abs=30)


def test_a_batch_that_cannot_be_written_leaves_nothing_not_even_its_checkpoint(store, script, monkeypatch):
    def full_disk(*_):
        raise StoreError("the disk is full")

    script(numbered(3))
    with monkeypatch.context() as patch:
        patch.setattr(set_aside, "save_notes", full_disk)
        assert store.poll().message == "the disk is full"
    assert (store.items(), store.head(), status(store).health) == ([], 0, "failing")
    assert store.sync().events == 3


def test_a_lease_is_one_holders_until_it_runs_out_and_then_it_is_fenced(store, script, monkeypatch):
    script(numbered(3))
    monkeypatch.setattr(leases, "LEASE_SECONDS", -1)
    frozen = claim(store, "frozen")
    monkeypatch.setattr(leases, "LEASE_SECONDS", 60)
    successor = claim(store, "successor")
    assert claim(store, "third") is None
    assert (run(store, frozen).status, store.head(), status(store).health) == ("stopped", 0, "polling")
    assert (run(store, successor).status, store.head()) == ("finished", 3)


def test_a_removed_sources_job_stores_nothing_more(store, script):
    script(numbered(3))
    lease = claim(store, "me")
    remove_source(store, "notes")
    assert (run(store, lease).status, store.head()) == ("stopped", 0)


def test_a_full_pass_that_is_cut_short_resumes(store, script):
    script(numbered(5))
    store.sync()
    script(numbered(2, SourceError("down")))
    assert store.poll(full=True).counts.read == 2
    script(numbered(5))
    assert store.sync().read == 3


def test_memory_sees_the_uncommitted_batch_and_outlives_the_job(store, script):
    seen = []

    def steps(backend, _):
        remembered = backend.context.memory
        seen.append(remembered.get("name"))
        for number in range(MAX_ITEMS + 1):
            yield backend.thing(str(number))
        remembered.put("name", b"value")
        keys = "0", str(MAX_ITEMS), "absent"
        seen.extend([remembered.get("name"), [bool(remembered.item("thing", key)) for key in keys]])
        seen.append(len(list(remembered.keys("thing"))))

    script(steps)
    store.sync(), store.sync()
    assert seen[:5] == [None, b"value", [True, True, False], MAX_ITEMS + 1, b"value"]


def test_old_jobs_are_forgotten(store, script, monkeypatch):
    monkeypatch.setattr(leases, "JOBS_KEPT", 2)
    script(numbered(1))
    for _ in range(4):
        store.sync()
    with store.reading() as db:
        assert db.scalar(select(func.count()).select_from(tables.jobs)) == 2


def test_retries_back_off_but_never_end():
    failed = Outcome("failed", Counts())
    assert [policy.delay_after(failed, 300, failures, 0) for failures in (0, 1, 2, 9, 9999)] == [10, 20, 40, 3000, 3000]
    assert [policy.delay_after(failed, 1, failures, 0) for failures in (0, 1, 9)] == [1, 2, 10]


def test_slow_and_failing_sources_leave_room_for_the_others():
    running = []
    for queue in "create", "retry":
        for _ in range(10):
            waiting = [Candidate(f"{queue}{number}", f"host{number}", queue) for number in range(100)]
            running += [(each, 60.0) for each in policy.admit(waiting, running)]
    fresh = Candidate("fresh", "host0", "update")
    assert policy.admit([*waiting, fresh], running) == [fresh]


def test_one_silent_host_leaves_room_for_other_first_reads():
    running, waiting = [], [Candidate(str(number), "silent", "create") for number in range(100)]
    for _ in range(20):
        running += [(each, 60.0) for each in policy.admit(waiting, running)]
    other = Candidate("other", "", "create")
    assert policy.admit([*waiting, other], running) == [other]


def test_one_host_cannot_take_every_start():
    waiting = [
        *(Candidate(str(number), "busy", "update") for number in range(50)),
        Candidate("other", "quiet", "update"),
    ]
    assert [each.host for each in policy.admit(waiting, [])] == ["busy"] * policy.MAX_YOUNG_FOR_HOST + ["quiet"]
