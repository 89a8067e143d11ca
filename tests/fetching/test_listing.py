import msgspec
from hypothesis import given
from hypothesis import strategies as st

from tidings.fetching.listing import Page, Since, changes

SIZE = 3


class Listing:
    """Pages by offset, and lets one planned edit or deletion happen before each request."""

    def __init__(self, times, disturbances=()):
        self.records = {number: {"id": number, "time": time} for number, time in enumerate(times)}
        self.disturbances = list(disturbances)
        self.clock = max(times, default=0)
        self.requests = 0

    def ask(self, place):
        self.requests += 1
        action, number = self.disturbances.pop() if self.disturbances else ("none", 0)
        if action == "edit" and number in self.records:
            self.clock += 1
            self.records[number] = {"id": number, "time": self.clock}
        elif action == "delete":
            self.records.pop(number, None)
        listed = sorted((r for r in self.records.values() if r["time"] >= place.since), key=lambda r: r["time"])
        return Page(listed[place.offset : place.offset + SIZE], len(listed) > place.offset + SIZE)

    def walk(self, start, now=10_000, **settings):
        for records, checkpoint in changes(start, self.ask, lambda record: record["time"], now=now, **settings):
            yield records, msgspec.convert(msgspec.to_builtins(checkpoint), Since)


def read(walk):
    pages = list(walk)
    return [record for records, _ in pages for record in records], pages[-1][1]


@given(
    times=st.lists(st.integers(1, 5), max_size=25),
    disturbances=st.lists(st.tuples(st.sampled_from(["edit", "delete", "none"]), st.integers(0, 24)), max_size=12),
    killed_after=st.integers(0, 8),
    resolution=st.sampled_from([1, 3]),
)
def test_nothing_is_missed_whatever_happens_meanwhile(times, disturbances, killed_after, resolution):
    listing, got, checkpoint = Listing(times, disturbances), [], None
    for _, (records, reached) in zip(range(killed_after), listing.walk(None, resolution=resolution), strict=False):
        got, checkpoint = got + records, reached
    got += read(listing.walk(checkpoint, resolution=resolution))[0]
    assert [record for record in listing.records.values() if record not in got] == []


def test_an_unchanged_listing_costs_one_request_and_gives_nothing():
    listing = Listing(range(1, 40))
    records, checkpoint = read(listing.walk(None))
    assert len(records) == 39
    listing.requests = 0
    assert read(listing.walk(checkpoint)) == ([], checkpoint)
    assert listing.requests == 1


def test_a_change_that_is_listed_late_or_within_the_same_second_is_found():
    listing = Listing([900, 990, 1000])
    checkpoint = read(listing.walk(None, now=1001))[1]
    late = {7: {"id": 7, "time": 995}, 2: {"id": 2, "time": 1000, "edited": True}}
    listing.records |= late
    assert read(listing.walk(checkpoint, now=5000))[0] == list(late.values())
