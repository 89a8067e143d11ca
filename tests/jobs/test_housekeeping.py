import time

from sqlalchemy import func, select, update

from tests.support.feeds import LiveFeed
from tests.support.git_http import git_over_http
from tests.support.scripted import happening
from tidings.jobs import housekeeping
from tidings.store import recordings, sources, tables


def count(store, table):
    with store.reading() as db:
        return db.scalar(select(func.count()).select_from(table))


def test_the_raw_cache_keeps_to_its_size_and_age(any_store, site, monkeypatch):
    monkeypatch.setattr(recordings, "_DROPPED_AT_ONCE", 2)
    feed = LiveFeed(site)
    any_store.add(feed.url, "rss")
    for _ in range(7):
        feed.grow(1)
        any_store.sync()
    with any_store.reading() as db:
        sizes = db.scalars(select(tables.recordings.c.size).order_by(tables.recordings.c.started)).all()

    recordings.prune(any_store, size=sum(sizes[-2:]))
    assert count(any_store, tables.recordings) == count(any_store, tables.replies) == 2
    with any_store.writing() as db:
        db.execute(update(tables.recordings).values(started=time.time() - 31 * 86400))
    housekeeping.tidy(any_store)
    assert count(any_store, tables.recordings) == count(any_store, tables.replies) == 0


def test_the_mirror_of_a_source_removed_on_another_machine_goes_once_nobody_reads_it(store, repo, site, tmp_path):
    repo.grow(1)
    site.routes["*"] = lambda request: git_over_http(tmp_path, request)
    for name in "one", "other":
        store.sync(store.add(f"{site.url}/project", "git", name))
    (mirror,) = (store.folder / "mirrors").glob("project-*")

    for name, stays in ("one", True), ("other", False):
        with store.writing() as db:
            sources.remove(db, name)
        housekeeping.tidy(store)
        assert mirror.exists() == stays

    mirror.mkdir()  # as a later `fetch` would
    housekeeping.tidy(store)
    assert mirror.exists()


def test_a_removed_sources_jobs_go_after_a_month(any_store, publish):
    publish("kept", happening("One"))
    publish("gone", happening("Two"))
    with any_store.writing() as db:
        sources.remove(db, "gone")
    housekeeping.tidy(any_store)
    assert count(any_store, tables.jobs) == 2
    with any_store.writing() as db:
        db.execute(update(tables.sources).values(due_at=time.time() - 31 * 86400))
    housekeeping.tidy(any_store)
    assert count(any_store, tables.jobs) == 1


def test_an_odd_record_is_set_aside_once_however_its_volatile_fields_change(store, script):
    script(
        lambda backend, _: backend.items(
            [{"id": "valid", "events": []}, {"title": "It has no id", "views": time.monotonic()}]
        )
    )
    store.sync()
    store.sync()
    assert count(store, tables.set_aside) == 1


def test_memory_is_handed_back_once_after_work_and_never_during_it(store, monkeypatch):
    spent, trims = [0.0], []
    monkeypatch.setattr(time, "process_time", lambda: spent[-1])
    monkeypatch.setattr(housekeeping.gc, "collect", lambda: trims.append(len(spent) - 1))
    trimmer = housekeeping.Trimmer(store)
    for seconds in 0.01, 3, 3, 0.01, 0.01:
        spent.append(spent[-1] + seconds)
        trimmer.main_func()
    assert trims == [4]
