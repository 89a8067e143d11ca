"""A bug fails the poll, a malformed record does not, and both are retried."""

import pytest
from sqlalchemy import select

from tests.support.scripted import Mark, Scripted, happening
from tidings import people
from tidings.errors import RetryAt, SourceError, TooLarge
from tidings.jobs import batch, derivation, run
from tidings.model import Identity, SetAside
from tidings.store import sources, tables


@pytest.fixture
def records(script):
    """The records of a source that reads each of them once, by its checkpoint."""
    listed = []

    def poll(backend, checkpoint):
        yield from backend.items(listed[checkpoint.at if checkpoint else 0 :])
        yield Mark(len(listed))

    script(poll)
    return listed


def add_records(records, count, *, without=None):
    for _ in range(count):
        record = {"id": f"r{len(records)}", "events": [{"type": "NOTE", "title": "Note", "time": len(records)}]}
        records.append({name: value for name, value in record.items() if name != without})


def raise_type_error(*_):
    raise TypeError("unsupported operand")


def break_hook(patch, hook):
    patch.setattr(Scripted, hook, staticmethod(raise_type_error))


def get_status(store):
    with store.reading() as db:
        (status,) = sources.statuses(db)
    return status.health, status.events, status.set_aside


@pytest.mark.parametrize("hook", ["events", "metadata_updated_on", "search_fields"])
@pytest.mark.parametrize(("old_count", "new_count"), [(0, 1), (0, 600), (50, 1), (50, 8)])
def test_bug_fails_every_poll_until_it_is_fixed(store, records, monkeypatch, hook, old_count, new_count):
    add_records(records, old_count)
    store.sync()
    add_records(records, new_count)
    with monkeypatch.context() as patch:
        break_hook(patch, hook)
        for _ in range(2):
            outcome = store.poll()
            assert outcome.status == "failed"
            assert "points to a bug" in outcome.message
            assert "TypeError('unsupported operand')" in outcome.message
            assert get_status(store) == ("failing", old_count, new_count)
    store.sync()
    assert get_status(store) == ("ok", old_count + new_count, 0)


@pytest.mark.parametrize("missing_field", ["id", "events"])
def test_malformed_records_among_good_ones_fail_no_poll(any_store, records, missing_field):
    add_records(records, 20)
    for _ in range(3):
        add_records(records, 4, without=missing_field)
        add_records(records, 4)
        assert any_store.sync().set_aside == 4
    assert any_store.sync().set_aside == 0
    assert any_store.sync(full=True).read
    assert get_status(any_store) == ("ok", 32, 12)


@pytest.mark.parametrize("missing_field", ["id", "events"])
def test_five_new_errors_in_a_row_fail_polls_until_a_record_succeeds(any_store, records, missing_field):
    add_records(records, 20)
    any_store.sync()
    statuses = []
    for count in 1, 3, 0, 1, 0:
        add_records(records, count, without=missing_field)
        statuses.append(any_store.poll().status)
    assert statuses == ["finished", "finished", "finished", "failed", "failed"]
    add_records(records, 1)
    any_store.sync()
    assert get_status(any_store) == ("ok", 21, 5)


def test_records_outside_the_dates_count_as_successes(store, records):
    add_records(records, 6, without="id")
    add_records(records, 20)
    assert list(Scripted("test://notes").fetch(from_date="2024-01-01")) == []
    store.add("test://notes", "scripted", "notes", from_date="2024-01-01")
    store.sync(), store.sync()
    assert get_status(store) == ("ok", 0, 6)


def test_forgotten_person_is_in_no_error_message(any_store, publish, script, monkeypatch):
    def raise_key_error(*_):
        raise KeyError("ines@example.org")

    def read_messages():
        with any_store.reading() as db:
            rows = [*db.execute(select(table)) for table in (tables.sources, tables.jobs, tables.set_aside)]
        return repr(rows)

    publish("notes", happening("Note", author=Identity("git", "Inês Vale", "ines@example.org")))
    script(lambda backend, _: iter([SetAside("line 1", "it quotes ines@example.org"), backend.thing("new")]))
    monkeypatch.setattr(Scripted, "events", raise_key_error)
    assert "ines@example.org" in any_store.poll(full=True).message
    people.forget(any_store, "ines@example.org")
    assert "ines@example.org" not in read_messages()
    any_store.poll()
    assert "ines@example.org" not in read_messages()


def test_error_that_no_record_explains_fails_the_poll_and_loses_nothing(any_store, records, monkeypatch):
    def derive(_, item, previous):
        return [happening(undefined_name if item.key == "r3" else "Note")]  # noqa: F821

    add_records(records, 20)
    with monkeypatch.context() as patch:
        patch.setattr(Scripted, "events", derive)
        for _ in range(2):
            assert "thing r3: stored, but it gives no events: NameError" in any_store.poll().message
        assert get_status(any_store) == ("failing", 19, 1)
    assert any_store.sync().events == 1


def test_rejected_records_fail_no_poll_and_are_retried_after_an_upgrade(store, records, monkeypatch):
    def reject(*_):
        raise TooLarge("it is too large")

    monkeypatch.setattr(Scripted, "events", reject)
    add_records(records, 10)
    assert store.sync().set_aside == 10
    monkeypatch.setattr(Scripted, "events", lambda *_: [happening("Note")])
    assert store.sync().events == 0, "the same code is not retried"
    monkeypatch.setattr(derivation, "compute_code_digest", lambda _: "upgraded")
    assert store.sync().events == 10
    assert get_status(store) == ("ok", 10, 0)


def test_bug_in_stable_fails_the_poll(store, records, monkeypatch):
    break_hook(monkeypatch, "stable")
    add_records(records, 5)
    assert "stable() raised TypeError" in store.poll().message
    assert get_status(store) == ("failing", 5, 0)


def test_data_that_is_not_json_fails_the_poll(store, script):
    script(lambda backend, _: (backend.thing(key, extra=object()) for key in "abc"))
    assert "cannot be written as JSON" in store.poll().message


def test_bug_is_reported_without_waiting_out_a_rate_limit(store, script):
    def poll(backend, _):
        yield backend.item({"id": "a"})
        raise RetryAt(4e9, "rate limit")

    script(poll)
    outcome = store.poll()
    assert (outcome.status, outcome.resume_at) == ("failed", 4e9)


def test_bug_in_rebuild_keeps_the_old_events(store, records, monkeypatch):
    add_records(records, 3)
    store.sync()
    events = store.events()
    with monkeypatch.context() as patch:
        break_hook(patch, "events")
        assert "points to a bug" in store.rebuild().message
        assert store.poll().status == "failed"
        assert store.events() == events
    store.sync()
    assert (store.events(), get_status(store)) == (events, ("ok", 3, 0))


def test_new_version_of_set_aside_item_also_gives_the_earlier_events(store, script, monkeypatch):
    def poll(backend, _):
        with monkeypatch.context() as patch:
            break_hook(patch, "events")
            yield backend.thing("page", happening("published", key="1"))
            backend.context.memory.commit()
        yield backend.thing("page", happening("revised", key="2"))

    monkeypatch.setattr(Scripted, "keeps_earlier_events", True)
    script(poll)
    store.sync()
    assert sorted(event.title for event in store.events()) == ["published", "revised"]


@pytest.mark.parametrize("rereads", [True, False])
def test_upgrade_starts_one_full_pass_for_records_that_were_not_stored(any_store, script, monkeypatch, rereads):
    checkpoints = []

    def poll(backend, checkpoint):
        checkpoints.append(checkpoint)
        if checkpoint is None:
            yield SetAside("line 1", "it has no header")
            yield (
                SetAside("line 2", "it has no date") if len(checkpoints) == 1 else backend.thing("2", happening("Two"))
            )
        yield Mark(2)

    monkeypatch.setattr(Scripted, "rereads_set_aside_records", rereads)
    script(poll)
    any_store.sync(), any_store.sync()
    for module in batch, derivation, run:
        monkeypatch.setattr(module, "compute_code_digest", lambda _: "upgraded")
    any_store.sync(), any_store.sync()
    assert checkpoints == [None, Mark(2), None if rereads else Mark(2), Mark(2)]
    assert get_status(any_store) == (("ok", 1, 1) if rereads else ("ok", 0, 2))


def test_fetch_fails_only_if_errors_are_systematic(records, monkeypatch):
    add_records(records, 2)
    add_records(records, 1, without="id")
    assert len(list(Scripted("test://notes").fetch())) == 2
    break_hook(monkeypatch, "metadata_updated_on")
    with pytest.raises(SourceError, match="3 records raised an error"):
        list(Scripted("test://notes").fetch())
