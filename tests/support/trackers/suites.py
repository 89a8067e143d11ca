"""What is asked of every tracker and wiki, beyond conformance. `service.front` is the web server that Tidings sees."""

import dataclasses
import re

import pytest

from tests.support.servers import free_port
from tidings.errors import TidingsError
from tidings.store import sources
from tidings.store.set_aside import list_records
from tidings.testing import Conformance
from tidings.times import iso

HTML = {"Content-Type": "text/html"}


def told(store, *fields):
    """These fields of each current event, oldest first."""
    return [tuple(getattr(event, field) for field in fields) for event in store.events()]


def set_aside(store):
    with store.reading() as db:
        return [each.where for source in sources.all_sources(db) for each in list_records(db, source.name)]


def same_as_perceval(theirs, ours):
    def compared(items):
        names = ("backend_name", "origin", "updated_on", "category", "search_fields", "data")
        return {item["uuid"]: [item[name] for name in names] for item in items}

    assert theirs
    assert compared(ours) == compared(theirs)


def step_in(front, pattern, number, action):
    """Run `action` before the request of this number among those that match. What it returns is the answer."""
    usual, seen = front.routes["*"], []

    def answer(request):
        if re.search(pattern, request.target):
            seen.append(request)
            if len(seen) == number:
                return action() or usual
        return usual

    front.routes["*"] = answer


class SiteSuite(Conformance):
    listings = 1
    """How many requests a poll that finds nothing takes."""

    @pytest.fixture
    def source(self, store, subject):
        store.add(subject.url, subject.type, **subject.settings)
        return store

    def test_its_address_is_recognised(self, subject, store):
        subject.grow(1)
        name = store.add(subject.url, **subject.settings)
        assert store.add(subject.url, **subject.settings) == name
        assert store.sync().stored == 1

    def test_a_poll_that_finds_nothing_asks_once_for_each_listing(self, subject, service, source):
        subject.grow(3)
        source.sync()
        service.front.requests.clear()
        assert source.sync().stored == 0
        assert len(service.front.requests) == self.listings

    @pytest.mark.parametrize(
        ("answer", "cause"),
        [
            pytest.param((200, HTML, '<script src="/.within.website/x.js">'), "blocked by a bot check", id="bot check"),
            pytest.param((200, HTML, "<html><form>Password</form></html>"), "blocked.*sign.in", id="sign-in page"),
            pytest.param((500, {}, ""), "answered 500", id="fault"),
        ],
    )
    def test_a_failure_is_named_and_loses_nothing(self, subject, service, source, answer, cause):
        subject.grow(1)
        source.sync()
        subject.grow(1)
        usual, service.front.routes["*"] = service.front.routes["*"], answer
        for outcome in source.poll(), source.poll(full=True):
            assert (outcome.status, outcome.counts.withdrawn) == ("failed", 0)
            assert re.search(cause, outcome.message), outcome.message
        service.front.routes["*"] = usual
        assert source.sync().stored == 1

    def test_another_kind_of_site_is_named_as_such(self, subject, site):
        site.routes["*"] = {"hello": "world"}
        with pytest.raises(TidingsError):
            list(dataclasses.replace(subject, url=site.url).backend().fetch())

    def test_a_short_rate_limit_is_waited_out(self, subject, service, source):
        subject.grow(2)
        step_in(service.front, "", 2, lambda: (429, {"Retry-After": "0"}, ""))
        assert source.sync().stored == 2

    def test_a_server_that_is_down_is_one_line(self, subject, tidings):
        line = tidings.fails("fetch", subject.type, f"http://127.0.0.1:{free_port()}", "-t", "s3cret-t0ken")
        assert "Connection refused" in line
        assert "s3cret" not in line

    def test_wrong_credentials_are_refused_and_not_shown(self, subject, store):
        subject.grow(1)
        secret = "token" if "token" in subject.settings else "password"
        store.add(subject.url, subject.type, **{**subject.settings, secret: "wr0ngwr0ngwr0ng"})
        outcome = store.poll()
        assert (outcome.status, outcome.counts.stored) == ("failed", 0)
        assert re.search("credentials|password|key", outcome.message), outcome.message
        assert "wr0ng" not in outcome.message
        store.add(subject.url, subject.type, **subject.settings)
        assert store.sync().stored == 1


class TrackerSuite(SiteSuite):
    """For a subject whose listing has pages of five, and whose service can `comment` on and `delete` an issue."""

    listing = ""
    """Matches the address of the listing."""
    details = ""
    """Matches the address of the details of the issue with this number."""

    def test_an_issue_whose_details_fail_costs_no_other_and_is_read_once_they_do_not(self, service, source):
        _, second, _ = service.grow(3)
        self.lengthen(service, second)
        service.grow(1)
        usual, pattern = service.front.routes["*"], self.details.format(second)
        service.front.routes["*"] = lambda request: (500, {}, "") if re.search(pattern, request.target) else usual
        assert (source.sync().stored, len(set_aside(source))) == (3, 1)
        service.front.routes["*"] = usual
        assert (source.sync().stored, set_aside(source)) == (1, [])

    def lengthen(self, service, number):
        """Make sure that the listing does not have all of this issue."""

    def test_an_edit_during_paging_makes_nothing_slip_by(self, service, source):
        first, *_ = service.grow(12)
        step_in(service.front, self.listing, 2, lambda: service.comment(first, "Meanwhile"))
        source.sync()
        assert sorted(told(source, "type")) == [("ISSUE_COMMENT",)] + 12 * [("ISSUE_OPENED",)]

    def test_many_issues_of_one_time_are_all_read_though_one_changes(self, service, source):
        service.step = 0
        first, *_ = service.grow(12)
        service.step = 100
        step_in(service.front, self.listing, 3, lambda: service.comment(first, "Meanwhile"))
        source.sync()
        assert len(source.items()) == 12

    def test_a_failure_midway_is_resumed(self, service, source):
        service.grow(12)
        step_in(service.front, self.listing, 3, lambda: (418, {}, ""))
        stored = source.poll().counts.stored
        assert 5 <= stored < 12
        assert source.sync().read == 12 - stored

    def test_a_full_pass_withdraws_a_deleted_issue(self, service, source):
        _, second, _ = service.grow(3)
        source.sync()
        service.delete(second)
        assert source.sync().withdrawn == 0
        assert source.sync(full=True).withdrawn == 1
        assert told(source, "title") == [("Issue 0",), ("Issue 2",)]

    def test_dates_bound_what_is_fetched(self, subject):
        subject.grow(12)
        items = list(subject.backend().fetch())
        window = {"from_date": iso(items[3]["updated_on"]), "to_date": iso(items[5]["updated_on"])}
        assert [item.key for item in subject.backend().fetch(**window)] == [item.key for item in items[3:6]]
