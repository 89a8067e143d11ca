from sqlalchemy import select

from tests.support.scripted import Scripted, happening
from tidings.jobs.sources import remove_source
from tidings.store import log
from tidings.store.tables import EventState, events, sources


def test_an_item_whose_stable_part_cannot_be_told_is_kept_and_versioned(store, script, monkeypatch):
    monkeypatch.setattr(Scripted, "stable", lambda _, item: item.data["body"])
    for title in "odd", "odder":
        script(lambda b, _, title=title: [b.thing("1", happening(title)), b.thing("2", happening("fine"), body="")])
        store.sync()
        assert {event.title for event in store.events()} == {title, "fine"}


def test_an_item_that_is_nested_too_deeply_is_set_aside(store, script):
    endless = []
    endless.append(endless)
    script(lambda backend, _: [backend.thing("1", nested=endless), backend.thing("2", happening("fine"))])
    assert store.sync().set_aside == 1
    assert [event.title for event in store.events()] == ["fine"]


def test_a_purge_reaches_events_that_have_no_item(any_store, script):
    script(lambda backend, _: [backend.thing("1", happening("a note"))])
    any_store.sync()
    with any_store.writing() as db:
        alarm = log.Entry.of(bytes(16), happening("notes is failing", type="SOURCE_FAILING"), None)
        log.replace(db, db.scalar(select(sources.c.id)), [], [(None, alarm)])
    remove_source(any_store, "notes", purge=True)
    with any_store.reading() as db:
        left = [(row.entry.state, row.entry.event.title) for row in log.find(db, events.c.position > 0)]
    assert left == [(EventState.PURGED, "")] * 2
