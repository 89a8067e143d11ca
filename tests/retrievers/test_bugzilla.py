import json
import time

import pytest

from tests.support.servers import shared_data
from tests.support.trackers.bugzilla import KEY, PASSWORD, Bugzilla
from tests.support.trackers.suites import TrackerSuite, same_as_perceval, step_in, told
from tidings.errors import Denied, SourceError
from tidings.retrievers.bugzilla import BugzillaREST
from tidings.testing import Subject


@pytest.fixture
def service(site):
    return Bugzilla(site)


class TestBugzilla(TrackerSuite):
    listing = r"/rest/bug\?"
    details = r"/comment.*ids={}\b"

    @pytest.fixture
    def subject(self, service):
        settings = service.settings | {"max_bugs": "5"}
        return Subject("bugzillarest", service.url, service.grow, settings, large=24, window=4)

    def test_events_tell_a_bugs_story(self, service, source):
        number = service.open("Crash")
        service.comment(number, "Me too", "omar")
        service.change(number, cc=("", "pia@example.org"))
        service.change(number, priority=("P3", "P1"))
        service.change(number, status=("NEW", "RESOLVED"), resolution=("", "FIXED"))
        service.change(number, resolution=("FIXED", "WONTFIX"))
        service.change(number, resolution=("WONTFIX", ""))
        source.sync()
        assert told(source, "type", "content") == [
            ("ISSUE_OPENED", "About Crash"),
            ("ISSUE_COMMENT", "Me too"),
            ("ISSUE_CHANGED", "priority: P3 → P1"),
            ("ISSUE_CLOSED", "status: NEW → RESOLVED\nresolution: (none) → FIXED"),
            ("ISSUE_CHANGED", "resolution: FIXED → WONTFIX"),
            ("ISSUE_REOPENED", "resolution: WONTFIX → (none)"),
        ]
        opened, comment, *_ = source.events()
        assert (opened.author.name, opened.author.email) == ("Ines Vale", "ines@example.org")
        assert (comment.author.username, comment.author.email) == ("omar", None)
        assert (comment.link, comment.artifacts[0].name) == (f"{service.url}/show_bug.cgi?id=1#c1", "#1")

    def test_a_limit_that_the_site_lowers_does_not_end_the_listing(self, service, source):
        service.largest_page = 3
        service.grow(10)
        assert source.sync().stored == 10

    def test_a_second_comment_within_one_second_is_found(self, service, source):
        service.time, service.step = int(time.time()) + 600, 0
        number = service.open("Crash")
        source.sync()
        service.comment(number, "At once")
        assert source.sync().events == 1

    def test_a_bug_that_is_hidden_after_the_listing_costs_no_other(self, service, source):
        hidden = service.grow(4)[2]
        for part in "comment", "history", "attachment":
            step_in(service.front, part, 1, lambda: service.private.add(hidden))
        assert source.sync().stored == 3

    def test_a_bug_that_became_private_is_kept(self, service, source):
        hidden, _ = service.grow(2)
        source.sync()
        service.private.add(hidden)
        assert source.sync(full=True).withdrawn == 0

    def test_a_site_that_wants_the_key_in_a_header_gets_it_there(self, service, source):
        service.wants_bearer = True
        service.grow(2)
        assert source.sync().stored == 2
        service.front.requests.clear()
        source.sync()
        assert [KEY in request.target for request in service.front.requests] == [False]


def test_a_products_address_reads_that_product_and_notices_a_bug_that_leaves_it(service, store):
    moved = service.open("Ours")
    service.open("Theirs", product="Website")
    store.add(f"{service.url}/buglist.cgi?product=Engine&resolution=---")
    assert store.sync().stored == 1
    service.bugs[moved]["product"] = "Website"
    assert store.sync(full=True).withdrawn == 1


def test_a_missing_product_is_named(service, tidings):
    assert "no product 'Nope'" in tidings.fails("fetch", "bugzilla", service.url, "--product", "Nope")


def test_a_password_signs_in(service):
    service.grow(1)
    assert len(list(BugzillaREST(service.url, user="ines@example.org", password=PASSWORD).fetch())) == 1
    with pytest.raises(Denied, match="not valid"):
        list(BugzillaREST(service.url, user="ines@example.org", password="other").fetch())


def test_credentials_follow_a_redirect_on_the_site_once_and_to_no_other_host(service, sites):
    other = sites()
    other.routes["*"] = {"bugs": []}
    places = {"old": service.url, "gone": other.url}
    for name, place in places.items():
        service.front.routes[f"/{name}/rest/bug"] = lambda ask, place=place: (
            301,
            {"Location": f"{place}/rest/bug?{ask.target.partition('?')[2]}"},
            "",
        )
    list(BugzillaREST(f"{service.url}/gone", user="ines@example.org", password="short").fetch())
    list(BugzillaREST(f"{service.url}/old", token=KEY).fetch())
    assert service.front.requests[-1].target.count("api_key=") == 1
    assert [request.query["password"] for request in other.requests] == ["REDACTED"]


def test_items_equal_percevals_and_the_older_name_gives_the_same(service, perceval, tidings):
    for number in service.grow(7):
        service.comment(number, "Me too")
        service.change(number, priority=("P3", "P1"))
    theirs = perceval("bugzillarest", service.url, "--max-bugs", 3)
    same_as_perceval(theirs, tidings.lines("fetch", "bugzillarest", service.url, "--max-bugs", 3, "--json-line"))
    older = tidings.lines("fetch", "bugzilla", service.url, "--max-bugs-csv", 100, "--json-line")
    assert [(item["backend_name"], item["uuid"]) for item in older] == [("Bugzilla", item["uuid"]) for item in theirs]


def recorded(name):
    return json.loads(shared_data(f"recorded/bugzilla/bugzilla_rest_{name}.json").read_text())


def test_recorded_replies_give_percevals_items_and_events(site, perceval, store):
    bugs = recorded("bugs")
    parts = {"comment": "comments", "history": "history", "attachment": "attachments"}
    parts = {path: recorded(f"bugs_{name}") for path, name in parts.items()}
    site.routes["*"] = lambda request: parts[request.path.rpartition("/")[2]]
    site.routes["/rest/bug"] = lambda request: {"bugs": []} if "offset" in request.query else bugs
    same_as_perceval(perceval("bugzillarest", site.url), BugzillaREST(site.url).fetch())
    store.add(site.url, "bugzillarest")
    assert store.sync().set_aside == 0
    assert set(told(store, "type")) == {("ISSUE_OPENED",), ("ISSUE_COMMENT",), ("ISSUE_CHANGED",)}


def test_an_error_inside_a_success_is_an_error(site):
    site.routes["*"] = recorded("error")
    with pytest.raises(SourceError, match="API key authentication is required"):
        list(BugzillaREST(site.url).fetch())
