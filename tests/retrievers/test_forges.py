"""What GitLab, Gerrit and Launchpad must each get right, whatever their service does."""

import re
import time
from dataclasses import dataclass
from itertools import count, product

import pytest

from tests.support import gerrit, gitlab, launchpad
from tests.support.standin import LONG_AGO, StandIn
from tests.support.trackers.suites import set_aside
from tidings.fetching import pacing
from tidings.retrievers.gitlab import client as gitlab_client
from tidings.testing import Conformance, Subject

PAGE = 10


@dataclass
class Source:
    type: str
    service: StandIn
    settings: dict

    def subject(self, **limits):
        return Subject(self.type, self.service.url, self.service.grow, self.settings, **limits)


@pytest.fixture(params=["gitlab-anonymous", "gitlab-merges-in-detail", "gerrit", "launchpad"])
def source(request, site, monkeypatch):
    monkeypatch.setattr(gitlab_client, "PAGE_SIZE", PAGE)
    match request.param:
        case "gitlab-anonymous":
            return Source("gitlab", gitlab.GitLab(site), {"category": "issue"})
        case "gitlab-merges-in-detail":
            settings = {"token": gitlab.TOKEN, "category": "merge_request", "details": "yes"}
            return Source("gitlab", gitlab.GitLab(site, "merge_requests"), settings)
        case "gerrit":
            settings = {"username": gerrit.USERNAME, "password": gerrit.PASSWORD, "max_reviews": str(PAGE)}
            return Source("gerrit", gerrit.Gerrit(site), settings)
    service = launchpad.Launchpad(site)
    return Source("launchpad", service, {"api_url": service.api, "items_per_page": str(PAGE)})


@pytest.fixture
def service(source, store):
    store.add(source.service.url, source.type, **source.settings)
    return source.service


class TestConformance(Conformance):
    @pytest.fixture
    def subject(self, source):
        return source.subject(large=18, window=30)


def titles(store):
    return {event.title for event in store.events()}


def all_titles(service):
    return {f"Ticket {number}" for number in service.tickets}


def comments(store):
    return [event for event in store.events() if event.type.endswith("_COMMENT")]


def before_listing(service, nth, action):
    listings = count(1)
    service.meddle = lambda request: service.is_listing(request) and next(listings) == nth and action() and None


@pytest.mark.parametrize("number", [2, 24])
@pytest.mark.parametrize("at", [None, LONG_AGO], ids=["own-times", "one-time"])
def test_an_edit_while_the_listing_is_paged_loses_nothing(service, store, number, at):
    service.grow(25, at, comments=0)
    before_listing(service, 2, lambda: service.comment(number, "Meanwhile"))
    store.sync()
    assert titles(store) == all_titles(service)
    assert [event.content for event in comments(store)] == ["Meanwhile"]


def test_an_unchanged_source_costs_one_request_even_if_all_has_one_time(service, store):
    service.grow(25, LONG_AGO, comments=0)
    assert store.sync().stored == 25
    service.site.requests.clear()
    assert store.sync().read == 0
    assert len(service.site.requests) == 1


def test_two_comments_in_quick_succession_are_both_found(service, store):
    service.grow(3, comments=0)
    store.sync()
    for text in "First", "Second":
        service.comment(2, text)
        assert store.sync().read == 1
    assert {event.content for event in comments(store)} == {"First", "Second"}


def test_a_long_list_of_comments_is_read_to_its_end(service, store):
    service.grow(1, comments=305)
    store.sync()
    assert len(comments(store)) == 305


def test_a_deleted_user_is_no_author(service, store):
    service.grow(1, comments=2)
    service.delete_user(1)
    store.sync()
    authors = {event.content: event.author and event.author.name for event in comments(store)}
    assert authors == {"Comment 0": None, "Comment 1": "User2"}


def test_a_failure_names_its_cause_and_loses_nothing(service, store):
    html = {"Content-Type": "text/html"}
    answers = {
        "in place of a list": (200, {}, {"message": "It broke"}),
        "to sign in": (200, html, "<form>Sign in</form>"),
        "blocked": (200, html, '<script src="/.within.website/x.js"></script>'),
        "401": (401, {}, "No"),
        "503": (503, {}, "Down"),
    }
    service.grow(2)
    store.sync()
    service.grow(1)
    for full, (cause, answer) in product((False, True), answers.items()):
        service.meddle = lambda request, answer=answer: answer
        outcome = store.poll(full=full)
        assert (outcome.status, outcome.counts.withdrawn) == ("failed", 0)
        assert cause in outcome.message
    service.meddle = lambda request: None
    store.sync()
    assert titles(store) == all_titles(service)


def test_a_failure_midway_is_resumed(service, store):
    service.grow(35, comments=0)
    listings = count(1)
    service.meddle = lambda request: service.is_listing(request) and next(listings) > 3 and (500, {}, "")
    assert store.poll().status == "failed"
    service.meddle = lambda request: None
    assert 0 < store.sync().read < PAGE
    assert titles(store) == all_titles(service)


def test_a_short_rate_limit_is_waited_out_and_a_long_one_defers(service, store):
    service.grow(2)
    refusals = [(429, {"Retry-After": "0"}, "Retry later")]
    service.meddle = lambda request: refusals and refusals.pop()
    assert store.sync().stored == 2
    refusals.append((429, {"Retry-After": "600"}, "Retry later"))
    outcome = store.poll()
    pacing.host.cache_clear()
    assert (outcome.status, outcome.resume_at > time.time() + 300) == ("deferred", True)


def test_a_full_pass_finds_removals_and_silent_edits(service, store):
    service.grow(3)
    store.sync()
    service.remove(1)
    service.edit_comment(2, "Edited")
    assert store.sync().stored == 0
    store.sync(full=True)
    assert titles(store) == {"Ticket 2", "Ticket 3"}
    assert [event.content for event in comments(store)] == ["Edited", "Comment 0"]


def test_access_lost_during_a_full_pass_withdraws_nothing(service, store):
    service.grow(3)
    store.sync()
    hidden, service.tickets = service.tickets, {}
    listed = len(service.listings())

    def hide_after_the_listing(request):
        service.is_visible = service.is_listing(request) or len(service.listings()) == listed

    service.meddle = hide_after_the_listing
    store.poll(full=True)
    service.tickets = hidden
    assert titles(store) == all_titles(service)


def test_many_items_that_go_missing_at_once_stay_and_a_later_removal_does_not(source, service, store):
    service.grow(8, comments=0)
    store.sync()
    for number in range(1, 5):
        del service.tickets[number]
    assert store.sync(full=True).withdrawn == 0
    service.remove(8)
    assert store.sync(full=True).withdrawn == 1


@pytest.mark.parametrize("answer", [(500, {}, ""), (200, {}, "{")], ids=["fault", "malformed"])
def test_an_item_whose_details_fail_costs_no_other_and_is_read_once_they_do_not(service, store, answer):
    def fail(request):
        is_query_for_it = request.method == "POST" and b'"2"' in request.body
        return (is_query_for_it or re.search(r"/2(/|$)", request.path)) and answer

    service.grow(4)
    service.meddle = fail
    assert (store.sync().stored, store.sync().set_aside) == (3, 1)
    service.meddle = lambda request: None
    store.sync()
    assert (len(comments(store)), set_aside(store)) == (4, [])
    service.meddle = fail
    assert store.sync(full=True).withdrawn == 0


def test_a_missing_project_is_an_error(service, store):
    service.is_visible = False
    outcome = store.poll()
    assert outcome.status == "failed"
    assert "404" in outcome.message or "there is no GitLab project" in outcome.message


def test_from_date_is_left_to_the_server(source):
    source.service.grow(30, comments=0)
    fetched = list(source.subject().backend().fetch(from_date=gitlab.stamp(LONG_AGO + 280)))
    assert len(fetched) == 2
    assert len(source.service.listings()) == 1
