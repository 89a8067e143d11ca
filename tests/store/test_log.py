"""The event log: what is stored, and what readers get."""

import gzip
import os
import random
import threading

import pytest
from msgspec.structs import replace

from tests.support.scripted import happening
from tidings.jobs.run import run_job
from tidings.jobs.sources import remove_source
from tidings.model import Artifact, Counts, Filter, Identity, SetAside, Withdrawal
from tidings.store import artifact_names, events, items, leases, set_aside, sources

pytestmark = pytest.mark.usefixtures("any_store")

INES = Identity("git", "Inês Vale", "ines@example.org")
README = Artifact("repo", "file", "README.md")


def follow(store, after=0, limit=100, **wanted):
    with store.reading() as db:
        return events.following(db, Filter(**wanted), after, limit)


def found(store, **wanted):
    return [event.title for event in store.events(Filter(**wanted))]


def test_only_changed_events_of_an_item_move(store, script):
    opened, first, second = (happening(title, key=title) for title in ("opened", "first", "second"))
    script(lambda backend, _: [backend.thing("issue", opened, first, second)])
    store.sync()
    before = {event.title: event for event in store.events()}
    script(lambda backend, _: [backend.thing("issue", opened, replace(first, title="edited"))])
    store.sync()
    page = follow(store, after=3)
    assert [(event.id, event.title, event.withdrawn) for event in page.events] == [
        (before["first"].id, "edited", False),
        (before["second"].id, "second", True),
    ]
    assert [event.position for event in follow(store).events] == [1, 4, 5]
    assert (found(store, q="first"), found(store, q="edited")) == ([], ["edited"])


def test_a_volatile_field_makes_no_version(store, script):
    for views in 1, 2:
        script(lambda backend, _, views=views: [backend.thing("a", happening("a"), views=views)])
        store.sync()
    assert len(store.items(all_versions=True)) == 1


def test_two_versions_in_one_poll_are_both_kept(store, script):
    script(lambda backend, _: [backend.thing("a", happening(title)) for title in ("one", "one", "two")])
    store.sync()
    assert (len(store.items(all_versions=True)), found(store)) == (2, ["two"])


def test_sources_do_not_share_events(store, publish):
    publish("one", happening("same"))
    publish("two", happening("same"))
    assert len({event.id for event in store.events()}) == 2


def test_filters(store, publish):
    publish("code", happening("commit", type="GIT_COMMIT", time=100, author=INES, artifacts=(README,)))
    publish("list", happening("mail", type="MAIL_MESSAGE", time=200))
    person = store.events()[0].author.person
    for wanted in (
        {"source": ["code"]},
        {"type": ["git_commit"]},
        {"person": ["Ines"]},
        {"person": [person]},
        {"artifact": ["README.md"]},
        {"until": 100},
        {"q": "ines"},
    ):
        assert found(store, **wanted) == [event.title for event in follow(store, **wanted).events] == ["commit"]
    assert found(store, since=101) == ["mail"]
    assert found(store, source=["code", "list"]) == ["commit", "mail"]
    assert found(store, source=["code"], type=["MAIL_MESSAGE"]) == found(store, team=["none"]) == []


def test_next_moves_past_what_a_filter_leaves_out(store, publish):
    publish("notes", *(happening(str(number), type="AB"[number > 1]) for number in range(6)))
    assert follow(store, limit=1, type=["A"]).next == 1
    assert follow(store, after=1, type=["A"]).next == 6


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ("LOADER cafe", True),
        ('"fix the loader"', True),
        ('"the fix"', False),
        ("src/loader.py", True),
        ("loader OR missing", False),
        ("NOT", True),
        ('words:loader "', False),
        ("loader* ( -", True),
        ("'; DROP TABLE events; --", False),
        ("\0loader", True),
        ("---", False),
        ("東京", True),
        ("京東", False),
    ],
)
def test_a_search_is_words_and_never_operators(store, publish, query, matches):
    publish("notes", happening("Fix the loader", content="Not in the café: src/loader.py 明日は東京へ"))
    assert bool(found(store, q=query)) == matches


def test_any_text_can_be_stored(store, publish):
    odd = "a\0\ud800" + "x" * 5000
    publish("notes", happening(odd, author=Identity("git", odd, odd), artifacts=(Artifact(odd, "file", odd),)))
    (event,) = store.events(Filter(artifact=[odd.replace("\ud800", "\ufffd")]))
    assert event.title == event.author.name == odd.replace("\ud800", "\ufffd")


def test_an_item_without_events_is_kept_counted_and_tried_again(store, script, monkeypatch):
    def steps(backend, _):
        return [backend.item({"id": "odd"}), SetAside("line 7", "not a date"), backend.thing("fine", happening("fine"))]

    script(steps)
    assert store.sync().set_aside == 2
    assert (len(store.items()), found(store)) == (2, ["fine"])
    with store.reading() as db:
        assert [record.where for record in set_aside.list_records(db, "notes")] == ["line 7", "thing odd"]

    monkeypatch.setattr("tests.support.scripted.Scripted.events", lambda *_: [happening("mended")])
    store.sync(full=True)
    with store.reading() as db:
        assert sources.statuses(db)[0].set_aside == 1
    assert (len(store.items(all_versions=True)), found(store)) == (2, ["mended", "mended"])


def test_a_record_that_is_read_at_last_is_no_longer_set_aside(store, tmp_path):
    whole, path = (
        gzip.compress(b"From: a@example.org\nSubject: whole\n\n" + os.urandom(9000).hex().encode()),
        tmp_path / "mail",
    )
    path.mkdir()
    store.add(path, "mbox")
    for content, expected_count in (whole[:5000], 1), (whole[:5000], 1), (whole, 0):
        (path / "a.mbox.gz").write_bytes(content)
        store.sync()
        with store.reading() as db:
            assert sources.statuses(db)[0].set_aside == expected_count
    assert found(store) == ["whole"]


def test_a_purge_leaves_blank_tombstones_that_every_follower_gets(store, publish):
    event = happening("private", content="words", author=INES, artifacts=(README,))
    publish("notes", event)
    publish("other", happening("kept"))
    remove_source(store, "notes")
    assert found(store) == ["private", "kept"]
    remove_source(store, "notes", purge=True)
    assert (found(store), len(store.items())) == (["kept"], 1)
    for wanted in {}, {"source": ["notes"]}, {"person": ["ines"]}, {"q": "words"}, {"artifact": ["README.md"]}:
        (tombstone,) = follow(store, after=2, **wanted).events
        assert (tombstone.withdrawn, tombstone.title, tombstone.author, tombstone.artifacts) == (True, "", None, [])
    publish("notes", event)
    assert [(each.id, each.withdrawn) for each in follow(store, after=2).events] == [(tombstone.id, False)]


def test_item_versions_are_followed_by_position(store, publish):
    publish("one", happening("a"), happening("b"))
    publish("two", happening("c"))
    with store.reading() as db:
        first, rest = items.following(db, 0, 1), items.following(db, 1, 10, source=["one"])
    assert (len(first.items), first.next, len(rest.items), rest.next) == (1, 1, 1, 3)


@pytest.mark.parametrize("seed", range(3))
def test_a_follower_ends_with_the_current_events_while_sources_write_at_once(store, script, seed):
    def steps(backend, _):
        rng = random.Random(f"{seed} {backend.origin}")
        for _ in range(120):
            key = str(rng.randrange(15))
            comments = [happening(f"v{rng.randrange(3)}", key=str(number)) for number in range(rng.randrange(4))]
            yield Withdrawal("thing", key) if rng.random() < 0.2 else backend.thing(key, *comments)

    names = [script(steps, name) for name in "abc"]
    with store.writing() as db:
        claimed = [leases.claim(db, name, "me") for name in names]
    writers = [threading.Thread(target=run_job, args=(store, lease, threading.Event(), Counts())) for lease in claimed]
    for writer in writers:
        writer.start()
    copy, after = {}, 0
    while any(writer.is_alive() for writer in writers) or after < store.head():
        page = follow(store, after, limit=7)
        copy |= {event.id: event for event in page.events}
        after = page.next
    current = store.events()
    assert (
        sorted((event for event in copy.values() if not event.withdrawn), key=lambda event: event.position) == current
    )
    with store.reading() as db:
        assert sum(status.events for status in sources.statuses(db)) == len(current) > 0


def test_files_named_ahead_of_their_batch_outlast_a_purge_meanwhile(store, publish, monkeypatch):
    files = tuple(Artifact("repo", "file", f"{number}.py") for number in range(5))
    add_ahead = artifact_names.add_ahead

    def then_purge(store, *arguments):
        added_at = add_ahead(store, *arguments)
        artifact_names.drop_unused(store)
        return added_at

    monkeypatch.setattr(artifact_names, "_AT_ONCE", 2)
    publish("calm", happening("first", artifacts=(README, *files[:2])))
    monkeypatch.setattr(artifact_names, "add_ahead", then_purge)
    publish("raced", happening("second", artifacts=files))
    assert (found(store, artifact=["README.md"]), found(store, artifact=["4.py"])) == (["first"], ["second"])
