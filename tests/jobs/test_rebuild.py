"""Events are derived again from stored items when their retriever changes."""

import threading

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.scripted import Scripted, happening
from tidings import people
from tidings.errors import LeaseLost
from tidings.fetching import Context
from tidings.jobs import derivation
from tidings.jobs.rebuild import update_outdated_sources
from tidings.jobs.source_lock import lock_source
from tidings.jobs.sources import remove_source
from tidings.model import Artifact, Event, Filter, Identity, Seen, Withdrawal
from tidings.store import batches, events, rebuilds, recordings, set_aside, sources
from tidings.testing import Pipeline

INES = Identity("git", "Inês Vale", "ines@example.org")


class Killed(BaseException):
    """Like SIGKILL, this gives a job no chance to clean up."""


def read_events(item):
    return msgspec.convert(item.data["events"], list[Event])


@pytest.fixture
def upgrade(monkeypatch):
    """Return a function that makes the retriever pass each event through `transform`."""

    def install(transform, events_version=2):
        monkeypatch.setattr(
            Scripted, "events", lambda _, item, previous: filter(None, map(transform, read_events(item)))
        )
        monkeypatch.setattr(Scripted, "events_version", events_version)

    return install


def capitalize_title(event):
    return replace(event, title=event.title.capitalize())


def get_positions(store):
    return {event.title: event.position for event in store.events()}


def read_log(store, after=0):
    with store.reading() as db:
        return [(event.title, event.withdrawn) for event in events.following(db, Filter(), after, 1000).events]


def test_new_version_moves_only_changed_events(any_store, publish, script, upgrade):
    publish("notes", happening("first"), happening("Second"), happening("third"))
    before, items = any_store.events(), any_store.items(all_versions=True)
    script(lambda *_: iter(()))
    upgrade(lambda event: None if event.title == "third" else capitalize_title(event))

    counts = any_store.sync()

    assert (counts.read, counts.stored, counts.events, counts.withdrawn) == (0, 0, 1, 1)
    assert read_log(any_store) == [("Second", False), ("First", False), ("third", True)]
    assert get_positions(any_store) == {"Second": 2, "First": 4}
    assert {event.id for event in any_store.events()} == {event.id for event in before[:2]}
    assert any_store.items(all_versions=True) == items
    assert any_store.events(Filter(q="third")) == []


def test_same_version_is_rebuilt_only_on_demand(store, publish, upgrade):
    publish("notes", happening("first"))
    upgrade(capitalize_title, events_version=1)
    assert store.sync().events == 0
    assert store.sync(full=True).events == 1
    upgrade(lambda event: replace(event, title="Renamed"), events_version=1)
    assert store.rebuild().counts.events == 1
    assert read_log(store) == [("Renamed", False)]


def test_earlier_version_does_not_undo_a_rebuild(store, publish, upgrade):
    publish("notes", happening("first"))
    upgrade(capitalize_title)
    store.sync()
    upgrade(lambda event: event, events_version=1)
    assert "events_version 2, but this process has loaded 1" in store.poll().message
    assert list(update_outdated_sources(store, threading.Event())) == []
    assert read_log(store) == [("First", False)]
    store.rebuild(), store.sync()
    assert read_log(store) == [("first", False)]


def test_events_version_must_be_an_integer():
    with pytest.raises(TypeError, match="events_version must be an integer, got '2'"):
        type("Invalid", (Scripted,), {"events_version": "2"})


def test_event_whose_key_names_a_forgotten_person_keeps_its_id(store, script):
    script(lambda backend, _: [backend.thing("vote", happening("Vote", key=INES.email, author=INES))])
    store.sync()
    people.forget(store, INES.email)
    before = store.events()
    store.rebuild()
    assert store.events() == before


def test_events_are_rebuilt_although_the_poll_fails(store, publish, script, upgrade):
    publish("notes", happening("first"))
    script(lambda *_: 1 / 0)
    upgrade(capitalize_title)
    assert store.poll().status == "failed"
    assert read_log(store) == [("First", False)]


def test_change_to_unpublished_fields_keeps_position(any_store, publish, upgrade):
    readme = Artifact("old scope", "file", "README.md")
    publish("notes", happening("Edit", artifacts=(readme,)), happening("other"))
    upgrade(
        lambda event: replace(
            capitalize_title(event),
            time=event.time + 0.5,
            artifacts=tuple(replace(artifact, scope="new scope") for artifact in event.artifacts),
        )
    )
    assert any_store.sync().events == 2
    assert get_positions(any_store) == {"Edit": 1, "Other": 3}
    assert [event.position for event in any_store.events(Filter(artifact=["README.md"], q="edit"))] == [1]
    assert any_store.rebuild().counts.events == 0


def test_withdrawn_items_stay_withdrawn(store, publish, script, upgrade):
    publish("notes", happening("deleted"))
    script(lambda *_: iter([Withdrawal("thing", "deleted")]))
    store.sync()
    upgrade(capitalize_title)
    assert store.sync().events == 0
    assert read_log(store) == [("deleted", True)]


def test_revived_item_with_other_hints_is_stored_as_a_version(store, script, monkeypatch):
    monkeypatch.setattr(Scripted, "events", lambda _, item, previous: [happening("Commit", **item.hints)])
    for branch in "topic", None, "main", None, "main":
        script(lambda backend, _, b=branch: [backend.item({"id": "a"}, branch=b) if b else Withdrawal("thing", "a")])
        store.sync()
    assert store.rebuild().counts.events == 0
    assert [event.branch for event in store.events()] == ["main"]
    assert len(store.items(all_versions=True)) == 2


@pytest.mark.parametrize("failing_page", [1, 3])
@pytest.mark.parametrize("is_code_changed", [False, True])
def test_killed_rebuild_resumes(any_store, publish, upgrade, monkeypatch, failing_page, is_code_changed):
    monkeypatch.setattr(rebuilds, "MAX_PAGE_ITEMS", 2)
    titles, derived = [f"note {index}" for index in range(7)], []
    publish("notes", *map(happening, titles))

    def kill_or_capitalize(event):
        if event.title == titles[2 * failing_page]:
            raise Killed
        return capitalize_title(event)

    upgrade(kill_or_capitalize)
    with pytest.raises(Killed):
        any_store.poll()
    upgrade(lambda event: derived.append(event.title) or capitalize_title(event))
    if is_code_changed:
        monkeypatch.setattr(derivation, "compute_code_digest", lambda _: "other")
    any_store.sync()

    assert derived == titles[0 if is_code_changed else 2 * failing_page :]
    assert read_log(any_store) == [(title.capitalize(), False) for title in titles]
    assert any_store.head() == 2 * len(titles)
    derived.clear()
    any_store.sync()
    assert derived == []


def test_rebuild_during_full_pass_marks_no_item_as_seen(store, publish, script, upgrade):
    publish("notes", happening("kept"), happening("deleted"))

    def fail_after_first(*_):
        yield Seen("thing", "kept")
        raise OSError

    script(fail_after_first)
    assert store.poll(full=True).status == "failed"
    upgrade(capitalize_title)
    script(lambda backend, _: (Withdrawal("thing", item.key) for item in backend.vanished()))
    store.sync()
    assert list(get_positions(store)) == ["Kept"]


@pytest.mark.parametrize("stop_polling", [sources.pause, sources.remove])
def test_source_that_is_not_polled_is_updated(any_store, publish, upgrade, stop_polling):
    publish("notes", happening("first"))
    with any_store.writing() as db:
        stop_polling(db, "notes")
        statuses = sources.statuses(db)
    upgrade(capitalize_title)

    outcomes = dict(update_outdated_sources(any_store, threading.Event()))

    assert (outcomes["notes"].status, read_log(any_store)) == ("finished", [("First", False)])
    assert list(update_outdated_sources(any_store, threading.Event())) == []
    with any_store.reading() as db:
        assert sources.statuses(db) == statuses


def test_purged_source_is_not_updated(store, publish, upgrade):
    publish("notes", happening("first"))
    remove_source(store, "notes", purge=True)
    upgrade(capitalize_title)
    assert list(update_outdated_sources(store, threading.Event())) == []


def test_purge_during_rebuild_restores_nothing(store, publish, upgrade, monkeypatch):
    publish("notes", happening("private"))
    remove_source(store, "notes")
    upgrade(capitalize_title)
    plan = batches.plan

    def plan_then_purge(*arguments):
        planned = plan(*arguments)
        remove_source(store, "notes", purge=True)
        return planned

    monkeypatch.setattr(batches, "plan", plan_then_purge)
    with lock_source(store, "notes") as lease, pytest.raises(LeaseLost):
        derivation.update_events(store, lease, Scripted("test://notes"), Context())
    assert (store.items(), read_log(store)) == ([], [("", True)])


def test_purge_deletes_notes_that_a_rebuild_writes_meanwhile(store, publish, upgrade, monkeypatch):
    publish("notes", happening("private"))
    upgrade(lambda event: {}[event.title])
    monkeypatch.setattr(recordings, "drop", lambda *_: store.rebuild())
    remove_source(store, "notes", purge=True)
    with store.reading() as db:
        assert set_aside.list_records(db, "notes") == []


def test_rebuild_registers_new_authors_but_not_forgotten_ones(store, publish, upgrade):
    omar = Identity("git", "Omar Reyes", "omar@example.org")
    publish("notes", happening("first", author=INES), happening("second"))
    pseudonym = people.forget(store, INES.email).pseudonym
    upgrade(lambda event: replace(event, author=INES if event.author else omar, content="By Inês Vale"))
    store.sync()
    assert {(event.author.name, event.content) for event in store.events()} == {
        (pseudonym, f"By {pseudonym}"),
        ("Omar Reyes", f"By {pseudonym}"),
    }


@settings(max_examples=25)
@given(
    steps=st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.integers(0, 2)), min_size=1, max_size=10),
    keeps_earlier_events=st.booleans(),
)
def test_rebuild_equals_polling_with_the_new_code(tmp_path_factory, script, monkeypatch, steps, keeps_earlier_events):
    def derive_old(_, item, previous):
        yield happening("old", key=str(item.data["value"]))

    def derive_new(_, item, previous):
        value = item.data["value"]
        yield happening(f"{previous and previous.data['value']} to {value}", key=str(value % 2))

    def poll_steps(backend, _):
        for key, value in steps:
            yield Withdrawal("thing", key) if value is None else backend.item({"id": key, "value": value})

    script(poll_steps)
    monkeypatch.setattr(Scripted, "keeps_earlier_events", keeps_earlier_events)
    results = []
    for derive_first in derive_old, derive_new:
        with Pipeline(tmp_path_factory.mktemp("store")) as store:
            monkeypatch.setattr(Scripted, "events", derive_first)
            store.add("test://notes", "scripted", "notes")
            store.sync()
            polled = {event.id: event.title for event in store.events()}
            monkeypatch.setattr(Scripted, "events", derive_new)
            assert store.rebuild().status == "finished"
            results.append({event.id: event.title for event in store.events()})
    assert results == [polled, polled]
