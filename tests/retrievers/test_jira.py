import json
import time

import pytest

from tests.support.servers import shared_data
from tests.support.trackers.jira import Jira as JiraSite
from tests.support.trackers.suites import TrackerSuite, same_as_perceval, step_in, told
from tidings.errors import SourceError
from tidings.retrievers.jira import Jira
from tidings.testing import Subject


@pytest.fixture(params=["cloud", "data center"])
def service(request, site):
    return JiraSite(site, cloud=request.param == "cloud")


class TestJira(TrackerSuite):
    listing = "/search"
    details = "/comment"

    def lengthen(self, service, number):
        if not service.cloud:
            pytest.skip("Data Center's search has all of an issue")
        for _ in range(30):
            service.comment(number, "Me too")

    @pytest.fixture
    def subject(self, service):
        settings = service.settings | {"max_results": "5"}
        return Subject("jira", f"{service.url}/projects/CORE/issues", service.grow, settings, large=12, window=5)

    def test_events_tell_an_issues_story(self, service, source):
        number = service.open("Crash")
        service.open("Elsewhere", project="DOCS")
        service.comment(number, "Me too")
        service.change(number, status=("1", "3"))
        service.change(number, Rank=(None, "Ranked higher"))
        service.change(number, status=("3", "5"), resolution=(None, "Fixed"))
        service.change(number, status=("5", "1"), resolution=("Fixed", None))
        service.change(number, status=("1", "5"))
        source.sync()
        assert told(source, "type", "content") == [
            ("ISSUE_OPENED", "About Crash"),
            ("ISSUE_COMMENT", "Me too"),
            ("ISSUE_CHANGED", "status: Open → In Progress"),
            ("ISSUE_CLOSED", "status: In Progress → Done\nresolution: (none) → Fixed"),
            ("ISSUE_REOPENED", "status: Done → Open\nresolution: Fixed → (none)"),
            ("ISSUE_CLOSED", "status: Open → Done"),
        ]
        opened, comment, *_ = source.events()
        assert (opened.title, opened.time, opened.author.name) == ("Crash", "2023-11-14T22:15:00Z", "Ines")
        assert (opened.artifacts[0].name, comment.author.name) == ("CORE-1", "Omar")
        assert comment.link == f"{service.url}/browse/CORE-1?focusedCommentId=3"

    def test_comments_and_changes_that_the_search_cuts_short_are_completed(self, service, source):
        number = service.open("Long")
        for count in range(70):
            service.comment(number, f"Comment {count}")
            service.change(number, labels=(None, f"label-{count}"))
        assert source.sync().events == 141

    def test_a_deleted_user_is_no_author(self, service, source):
        service.comment(service.open("Orphan", user=None), "Gone", user=None)
        source.sync()
        assert told(source, "author") == [(None,), (None,)]

    def test_an_issue_that_is_indexed_late_is_found(self, service, source):
        service.time = int(time.time()) - 220
        late, _ = service.grow(2)
        service.unindexed = {late}
        assert source.sync().stored == 1
        service.unindexed = set()
        assert source.sync().stored == 1

    def test_an_odd_issue_costs_no_other(self, service, source):
        service.issues[service.grow(3)[1]]["odd_time"] = "yesterday"
        counts = source.sync()
        assert (counts.stored, counts.set_aside) == (2, 1)

    def test_a_missing_project_is_named(self, service, store):
        store.add(f"{service.url}/browse/NOPE-1", **service.settings)
        assert "'NOPE'" in store.poll().message

    def test_a_full_pass_withdraws_an_issue_that_moved_away(self, service, source):
        moved, _ = service.grow(2)
        source.sync()
        service.issues[moved]["project"] = "DOCS"
        assert source.sync(full=True).withdrawn == 1

    def test_lost_access_withdraws_nothing(self, service, store):
        service.grow(2)
        store.add(service.url, "jira", **service.settings)
        store.sync()
        del service.projects["CORE"]
        assert store.sync(full=True).withdrawn == 0

    def test_many_issues_that_go_missing_at_once_stay(self, service, source):
        numbers = service.grow(8)
        source.sync()
        for number in numbers[:4]:
            service.hide(number)
        assert source.sync(full=True).withdrawn == 0

    def test_a_token_that_runs_out_is_noticed(self, service, source):
        source.sync()
        source.add(f"{service.url}/projects/CORE/issues", "jira", **service.settings | {"token": "expired-t0ken"})
        assert "credentials" in source.poll().message


def test_data_center_tells_a_hidden_issue_from_deleted_ones(site, store):
    service = JiraSite(site, cloud=False)
    hidden, *deleted = service.grow(5)
    store.add(site.url, "jira")
    store.sync()
    service.hide(hidden)
    for number in deleted:
        service.delete(number)
    store.sync(full=True)
    assert told(store, "title") == [("Issue 0",)]


def test_any_page_of_a_project_adds_the_same_source(site, store):
    JiraSite(site, cloud=True)
    pages = "browse/CORE-1", "jira/software/projects/CORE/boards/1", "browse/DOCS-7"
    assert [store.add(f"{site.url}/{page}") for page in pages] == ["CORE", "CORE", "DOCS"]


def test_an_empty_page_does_not_end_clouds_search(site):
    service = JiraSite(site, cloud=True)
    service.grow(2)
    step_in(site, "/search", 1, lambda: {"issues": [], "nextPageToken": "at-0"})
    assert len(list(Jira(site.url).fetch())) == 2


def test_a_page_token_that_repeats_is_an_error(site):
    JiraSite(site, cloud=True)
    site.routes["/rest/api/2/search/jql"] = {"issues": [], "nextPageToken": "same"}
    with pytest.raises(SourceError, match="same page"):
        list(Jira(site.url).fetch())


@pytest.mark.parametrize(
    ("address", "site_address", "project"),
    [
        ("https://acme.atlassian.net/jira/software/c/projects/WEB/boards/2", "https://acme.atlassian.net", "WEB"),
        ("https://acme.atlassian.net/jira/dashboards/1", "https://acme.atlassian.net", None),
        ("https://example.org/jira/browse/KAFKA-12?page=all", "https://example.org/jira", "KAFKA"),
        ("https://example.org/jira/projects/web/summary", "https://example.org/jira", "WEB"),
        ("https://example.org/secure/RapidBoard.jspa?rapidView=1&projectKey=OPS", "https://example.org", "OPS"),
    ],
)
def test_addresses_from_a_browser(address, site_address, project):
    assert Jira.options_for(address) == {"url": site_address, "project": project}


def test_items_equal_percevals(site, perceval, tidings):
    service = JiraSite(site, cloud=False)
    for number in service.grow(7):
        service.comment(number, "Me too")
        service.change(number, status=("1", "5"))
    arguments = ["jira", site.url, "--project", "CORE", "-t", service.settings["token"], "--max-results", 3]
    same_as_perceval(perceval(*arguments), tidings.lines("fetch", *arguments, "--json-line"))


def test_recorded_replies_give_percevals_items_and_events(site, perceval, store):
    def recorded(name):
        return json.loads(shared_data(f"recorded/jira/jira_{name}.json").read_text())

    issues = [*recorded("issues_page_1")["issues"], *recorded("issues_page_2")["issues"]]
    comments = recorded("comments_issue_page_1") | {"total": 2}
    site.routes["/rest/api/2/field"] = recorded("fields")
    site.routes["/rest/api/2/search"] = {"issues": issues, "startAt": 0, "maxResults": 100, "total": 3}
    site.routes |= {f"/rest/api/2/issue/{issue['id']}/comment": comments for issue in issues}
    same_as_perceval(perceval("jira", site.url), Jira(site.url).fetch())
    store.add(site.url, "jira")
    assert store.sync().set_aside == 0
    assert told(store, "type").count(("ISSUE_OPENED",)) == 3
