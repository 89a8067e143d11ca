import time

import pytest

from tests.support.trackers.suites import SiteSuite, told
from tests.support.trackers.trac import PASSWORD, running_trac
from tidings.retrievers.trac import Trac
from tidings.testing import Subject
from tidings.times import iso

DAY = 86400


@pytest.fixture(scope="module")
def project():
    with running_trac() as running:
        yield running


@pytest.fixture
def service(project):
    project.empty()
    project.front.routes = {"*": project.front.forward}
    return project


class TestTrac(SiteSuite):
    listings = 3  # it signs in, and is sent on from there

    @pytest.fixture
    def subject(self, service):
        settings = {"username": "ines", "password": PASSWORD, "from_date": iso(time.time() - 100 * DAY)}
        return Subject("trac", f"{service.url}/timeline", service.grow, settings, large=60, window=5)

    def test_events_of_tickets_and_the_wiki(self, service, source):
        now = time.time() - 1000
        service.open(time=now, summary="Crash (again) <b>", reporter="Ines Vale <ines@example.org>", description="Boom")
        service.change(time=now + 1, number=1, author="omar", comment="Me ''too''")
        service.change(time=now + 2, number=1, author="anonymous", priority="minor")
        service.change(time=now + 3, number=1, author="omar", status="closed", resolution="fixed")
        service.change(time=now + 4, number=1, author="omar", status="reopened", resolution="")
        service.edit(time=now + 5, name="Guide/Café", author="pia", text="One")
        service.edit(time=now + 6, name="Guide/Café", author="pia", text="Two", comment="Reword")
        source.sync()
        assert told(source, "type", "title", "content") == [
            ("ISSUE_OPENED", "Crash (again) <b>", "Boom"),
            ("ISSUE_COMMENT", "Crash (again) <b>", "Me too"),
            ("ISSUE_CHANGED", "Crash (again) <b>", "Priority changed"),
            ("ISSUE_CLOSED", "Crash (again) <b>", "fixed"),
            ("ISSUE_REOPENED", "Crash (again) <b>", ""),
            ("WIKI_EDIT", "Guide/Café", ""),
            ("WIKI_EDIT", "Guide/Café", "Reword"),
        ]
        opened, comment, changed, *_ = source.events()
        assert (opened.author.name, opened.author.email, changed.author) == ("Ines Vale", None, None)
        assert (comment.author.username, comment.link) == ("omar", f"{service.url}/ticket/1#comment:1")

    def test_a_change_to_many_tickets_at_once_is_told_of_each(self, service, source):
        service.grow(2)
        moment = time.time() - 10
        for number in 1, 2:
            service.change(time=moment, number=number, author="omar", priority="minor")
        source.sync()
        assert sorted(each.artifacts[0].name for each in source.events() if each.type == "ISSUE_CHANGED") == [
            "#1",
            "#2",
        ]

    def test_a_private_project_is_read_after_signing_in(self, service, source):
        service.grow(1)
        service.revoke(action="TIMELINE_VIEW")
        assert source.sync().stored == 1


def test_history_beyond_the_timelines_reach_is_read_without_a_gap(service, store):
    times = [time.time() - days * DAY / 2 for days in range(1, 400)] + [1_100_000_000]
    service.do(*[("open", {"time": each, "summary": "Bug", "reporter": "ines"}) for each in times])
    store.add(f"{service.url}/ticket/1", "trac")
    assert store.sync().read == len(store.events()) == 400
    service.front.requests.clear()
    assert store.sync().read <= 4
    assert len(service.front.requests) == 1


def test_fetch_takes_dates(service):
    service.do(*[("open", {"time": 1_700_000_000 + n * DAY, "summary": f"Day {n}", "reporter": "i"}) for n in range(5)])
    items = Trac(service.url).fetch(from_date="2023-11-16", to_date="2023-11-18")
    assert [item.data["title"] for item in items] == ["Ticket #3 (Day 2) created", "Ticket #4 (Day 3) created"]
