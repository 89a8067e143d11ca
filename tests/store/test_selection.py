"""Every way of finding and counting events, against going through all of them."""

import random
from collections import Counter
from itertools import combinations

import pytest

from tests.support.scripted import happening
from tidings import people
from tidings.model import Artifact, Filter, Identity, Withdrawal
from tidings.store import activity, browsing, contributors, events, selection, tallies
from tidings.store.activity import Period
from tidings.store.concerns import Concerns
from tidings.store.encoding import content_id
from tidings.store.selection import Selection
from tidings.times import epoch

DAY = 86400
AUTHORS = [Identity("git", name.title(), f"{name}@example.org") for name in ("ana", "ben", "cai", "robot")]
FILES = [Artifact("shop", "file", name) for name in "abcdefgh"]
CONDITIONS = {
    "source": (["one"], lambda event: event.source == "one"),
    "type": (["A"], lambda event: event.type == "A"),
    "person": (["ana", "ben"], lambda event: event.author and event.author.username in ("ana", "ben")),
    "artifact": (["a", "b"], lambda event: {"a", "b"} & {each.name for each in event.artifacts}),
    "since": (20 * DAY, lambda event: epoch(event.time) >= 20 * DAY),
    "until": (45 * DAY, lambda event: epoch(event.time) <= 45 * DAY),
    "q": ("red", lambda event: event.title == "red"),
}


@pytest.fixture
def log(any_store, script, monkeypatch):
    """Some hundred events, edits and withdrawals, and limits so low that each way of searching is taken."""
    for module in tallies, selection:
        monkeypatch.setattr(module, "SPAN", 4)
    monkeypatch.setattr(selection, "FEW", 25)
    monkeypatch.setattr(selection, "_CANDIDATES", 2)
    monkeypatch.setattr(selection, "_SPANS_AT_ONCE", 3)
    monkeypatch.setattr(selection, "_AUTHORS_ADVANTAGE", 1)
    chance = random.Random(1)

    def steps(backend, _):
        for key in sorted(chance.sample(range(60), 40)):
            made = happening(
                chance.choice(["red", "blue"]),
                type=chance.choice("AB"),
                time=(key + chance.randrange(3)) * DAY,
                author=chance.choice([*AUTHORS, None]),
                participants=tuple(chance.sample(AUTHORS, chance.choice([0, 0, 0, 1]))),
                artifacts=tuple(chance.sample(FILES, chance.choice([0, 1, 1, 5]))),
            )
            yield Withdrawal("thing", str(key)) if chance.random() < 0.15 else backend.thing(str(key), made)

    for name in "one", "two", "one", "two":
        any_store.sync(script(steps, name))
    people.describe(any_store, "robot", bot=True)
    with any_store.reading() as db:
        yield db, events.following(db, Filter(), 0, 1000).events


def paged(db, listing, limit=7):
    places = []
    while more := listing.newest(db, limit, places[-1] if places else None):
        places += more
    return [position for _, position in places]


def newest_first(found):
    current = (event for event in found if not event.withdrawn)
    return [event.position for event in sorted(current, key=lambda event: (event.time, event.position), reverse=True)]


def is_by(event, *names):
    return bool(event.author) and event.author.username in names


def test_each_filter_finds_the_same_by_time_and_by_position(log):
    db, everything = log
    for names in (each for size in (0, 1, 2, 7) for each in combinations(CONDITIONS, size)):
        wanted = Filter(**{name: CONDITIONS[name][0] for name in names})
        truth = [event for event in everything if all(CONDITIONS[name][1](event) for name in names)]
        followed, after = [], 0
        while (page := events.following(db, wanted, after, 20)).events:
            followed, after = followed + page.events, page.next
        assert followed == truth, names
        assert events.last_logged(db, wanted, 0, 5).events == truth[::-1][:5], names
        assert [event.position for event in events.chronological(db, wanted)][::-1] == newest_first(truth), names
        by_people = newest_first(event for event in truth if not is_by(event, "robot"))
        assert paged(db, Selection.of(db, wanted, bots=False), 20) == by_people, names


def test_the_counts_are_those_of_the_current_events(log):
    db, everything = log
    current, streams = [event for event in everything if not event.withdrawn], activity.all_streams(db)
    days = Counter((epoch(event.time) // DAY, event.source, event.type) for event in current)
    counted = activity.counts(db, Period("day", 0, 99), None)
    assert {(day, streams[key].source, streams[key].type): total for day, key, total in counted} == days
    february = [event for event in current if event.time.startswith("1970-02")]
    assert sum(total for _, _, total in activity.counts(db, Period("month", 1, 1), None)) == len(february)
    for period in Period("month", 1, 1), Period("day", 31, 58):
        found = contributors.in_period(db, period, None, 10)
        assert {each.who.username: each.total for each in found.most_active} == Counter(
            event.author.username for event in february if is_by(event, "ana", "ben", "cai")
        )
        assert found.new_count == 0
    assert contributors.in_period(db, Period("month", 0, 1), None, 10).new_count == 3
    for keys in None, list(streams):
        assert {each.who.username: each.total for each in contributors.ever(db, keys, 10).most_active} == Counter(
            event.author.username for event in current if is_by(event, "ana", "ben", "cai")
        )
    touches = Counter(each.name for event in current for each in event.artifacts)
    assert {each.name: total for each, total in activity.busiest(db, Selection(), 1000, 10).items()} == touches


def test_what_concerns_a_person_is_what_others_did_after_them_or_to_them(log):
    db, everything = log
    began = {"h": ""}  # it is watched
    for event in sorted(everything, key=lambda event: event.time):
        if is_by(event, "ana") and not event.withdrawn:
            began = dict.fromkeys((each.name for each in event.artifacts), event.time) | began
    truth = [
        event
        for event in everything
        if not is_by(event, "ana", "robot")
        and (
            any(began.get(each.name, "9") <= event.time for each in event.artifacts)
            or any(each.username == "ana" for each in event.participants)
        )
    ]
    concerns = Concerns.of(db, [content_id(AUTHORS[0])], [content_id(FILES[-1])])
    for limit in 1, 7, 200:
        assert paged(db, concerns, limit) == newest_first(truth)
    reasons = {concerns.why(row.event)[0] for row in browsing.at(db, newest_first(truth))}
    assert reasons >= {"addressed", "touched"}
