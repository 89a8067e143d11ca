"""What becomes of records that are listed and then cannot be read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paged import Paged
from tidings.errors import SourceError
from tidings.fetching import Context
from tidings.fetching.context import NoMemory
from tidings.model import Seen, Withdrawal
from tidings.retrievers.backlog import Backlog


class Values(NoMemory):
    def __init__(self):
        values = {}
        self.get, self.put = values.get, values.__setitem__


class Source:
    """Reads a whole list of records with one request. A withdrawal stands for a record's item."""

    def __init__(self, size, broken):
        self.unlisted, self.broken, self.stored = [{"id": each} for each in range(size)], set(broken), []
        self.memory, self.requests = Values(), 0

    def read(self, records):
        self.requests += 1
        if any(record["id"] in self.broken for record in records):
            raise SourceError("500")
        return [[Withdrawal("post", record["id"])] for record in records]

    def poll(self, now=0):
        backend = Paged("http://127.0.0.1").changed(Context(memory=self.memory, now=now))
        backlog = Backlog(backend, lambda record: (str(record["id"]), Seen("post", str(record["id"]))))
        for steps in backlog.guarding(self.read)(list(self.unlisted)):
            self.unlisted.pop(0)
            self.keep(steps)
        self.keep(backlog.retried(self.read))

    def keep(self, steps):
        self.stored += [step.key for step in steps if isinstance(step, Withdrawal)]


@given(st.sets(st.integers(0, 29)))
def test_no_set_of_broken_records_holds_up_the_others_or_is_lost(broken):
    source, failed = Source(30, broken), 0
    for _ in range(8):
        try:
            source.poll()
        except SourceError:
            failed += 1
    assert sorted(source.stored) == sorted(set(range(30)) - broken)
    assert failed < 8
    source.broken.clear()
    source.poll(now=86400)
    assert sorted(source.stored) == list(range(30))


@pytest.mark.parametrize("first_broken", [3, 29])
def test_an_outage_fails_the_poll_after_a_few_records(first_broken):
    source = Source(30, range(first_broken, 30))
    with pytest.raises(SourceError):
        source.poll()
    assert len(source.unlisted) == max(30 - first_broken - 5, 0)


def test_a_record_that_stays_broken_is_asked_for_ever_more_rarely():
    source = Source(2, {0})
    for now in range(0, 86400, 300):
        source.poll(now)
    assert source.requests < 15


def test_a_record_stays_in_the_backlog_until_its_steps_have_been_taken():
    source = Source(2, {0})
    source.poll()
    source.broken.clear()
    backend = Paged("http://127.0.0.1").changed(Context(memory=source.memory, now=0))
    next(Backlog(backend, lambda record: (str(record["id"]), None)).retried(source.read))  # and then it is killed
    source.poll()
    assert source.stored == [1, 0]
