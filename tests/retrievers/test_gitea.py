import json
import time
from itertools import count

import pytest
import urllib3
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command import eventually
from tests.support.gitea import PASSWORD, real_gitea
from tidings.fetching import Context, WebOptions
from tidings.model import Found, Reply
from tidings.retrievers.gitea import Gitea
from tidings.retrievers.gitea.client import GiteaClient
from tidings.testing import Conformance, Subject

PAGE = 5


@pytest.fixture(scope="module")
def server():
    with real_gitea(page_size=PAGE) as running:
        yield running


@pytest.fixture
def repository(server):
    return server.repository(private=True)


@pytest.fixture
def proxy(site, server):
    """Passes requests on to Gitea, unless its `meddle` answers them."""

    def forward(request):
        headers = {"Authorization": request.headers["Authorization"] or ""}
        reply = urllib3.request("GET", server.url + request.target, headers=headers, redirect=False)
        kept = ("Content-Type", "Link", "Location", "X-Total-Count")
        return reply.status, {name: reply.headers[name] for name in kept if name in reply.headers}, reply.data

    site.meddle = lambda request: None
    site.routes["*"] = lambda request: site.meddle(request) or forward(request)
    return site


@pytest.fixture
def proxied(proxy, repository, store):
    store.add(f"{proxy.url}/{repository.name}", "gitea", token=repository.server.token)
    return repository


def fill(repository, more):
    return [repository.issue(f"Issue {number}") for number in range(more)]


def next_second():
    time.sleep(1.05 - time.time() % 1)


class TestIssues(Conformance):
    @pytest.fixture
    def subject(self, server, repository):
        return Subject("gitea", repository.url, lambda more: fill(repository, more), {"token": server.token}, 12, 9)


class TestReleases(Conformance):
    @pytest.fixture
    def subject(self, server):
        repository, tags = server.repository(auto_init=True), count()

        def grow(more):
            for _ in range(more):
                repository.api("POST", "releases", tag_name=f"v{next(tags)}")

        return Subject("gitea", f"{repository.url}/releases", grow, {"token": server.token}, large=7, window=4)

    test_events_depend_on_the_item_alone = test_no_secret_is_in_any_output = None  # a release is slow to make


def test_an_issues_events(server, store):
    repository, user, leaver = server.repository(), server.user(), server.user()
    issue = repository.issue("Crash", user, body="It crashes")
    comment = repository.comment(issue, "Me too", leaver)
    label = repository.api("POST", "labels", name="bug", color="#ff0000")
    repository.api("POST", "issues/1/labels", labels=[label["id"]])
    repository.api("PATCH", "issues/1", title="Crash at start", state="closed")
    repository.api("PATCH", "issues/1", user, state="open")
    server.api("DELETE", f"admin/users/{leaver}")
    store.add(repository.url, "gitea")
    store.sync()
    assert {(event.type, event.author and event.author.username, event.content) for event in store.events()} == {
        ("ISSUE_OPENED", user, "It crashes"),
        ("ISSUE_COMMENT", None, "Me too"),
        ("ISSUE_CHANGED", "alice", "Added the label bug"),
        ("ISSUE_CHANGED", "alice", "Title: Crash → Crash at start"),
        ("ISSUE_CLOSED", "alice", ""),
        ("ISSUE_REOPENED", user, ""),
    }
    assert comment["html_url"] in {event.link for event in store.events()}


def test_a_pull_requests_events(server, store):
    repository, reviewer = server.repository(auto_init=True), server.user()
    repository.pull_request(path="app.py")
    inline = [{"path": "app.py", "new_position": 1, "body": "A typo"}]
    for number in range(PAGE):
        repository.api("POST", "pulls/1/reviews", reviewer, event="COMMENT", body=f"Look {number}")
    repository.api("POST", "pulls/1/reviews", reviewer, event="APPROVED", body="Fine", comments=inline)
    repository.api("POST", "pulls/1/reviews", event="PENDING", body="A draft", comments=inline)
    eventually(lambda: repository.api("GET", "pulls/1")["mergeable"])
    repository.api("POST", "pulls/1/merge", Do="merge")
    store.add(f"{repository.url}/pulls", "gitea", token=server.token)
    store.sync()
    events = {event.content: event for event in store.events() if event.type != "PULL_REQUEST_OPENED"}
    assert {f"Look {number}" for number in range(PAGE)} < set(events)
    assert (events["Approved\n\nFine"].type, events[""].type) == ("PULL_REQUEST_REVIEW", "PULL_REQUEST_MERGED")
    assert [each.name for each in events[""].artifacts] == [each.name for each in events["A typo"].artifacts]
    assert (events[""].branch, len(store.events())) == ("main", PAGE + 5)
    repository.commit("later.txt")
    assert store.sync(full=True).events == 0


def test_a_draft_release_is_no_event_until_it_is_published(server, store):
    repository = server.repository(auto_init=True)
    release = repository.api("POST", "releases", tag_name="v1", name="One", body="Notes", draft=True)
    store.add(repository.url, "gitea", category="release", token=server.token)
    assert store.sync().stored == 0
    repository.api("PATCH", f"releases/{release['id']}", draft=False)
    store.sync()
    assert [(event.type, event.title, event.content) for event in store.events()] == [
        ("RELEASE_PUBLISHED", "One", "Notes")
    ]
    repository.api("DELETE", f"releases/{release['id']}")
    assert store.sync(full=True).withdrawn == 1


def test_changes_while_the_listing_is_paged_lose_nothing(proxied, proxy, store):
    issues, pending = fill(proxied, 3 * PAGE), [True]

    def meddle(request):
        if request.query.get("page") == "2" and pending and pending.pop():
            for issue in issues[-2:]:
                proxied.api("DELETE", f"issues/{issue['number']}")
            proxied.comment(issues[-3], "Meanwhile")

    proxy.meddle = meddle
    store.sync()
    assert len(store.items()) == 3 * PAGE
    assert "Meanwhile" in {event.content for event in store.events()}


def test_an_unchanged_repository_costs_one_request_for_issues_and_one_for_comments(proxied, proxy, store):
    fill(proxied, 2)
    next_second()
    store.sync()
    proxy.requests.clear()
    assert (store.sync().read, len(proxy.requests)) == (0, 2)


def test_a_timeline_that_the_server_cuts_short_is_finished(proxied, proxy, store):
    issue = proxied.issue()
    for number in range(2 * PAGE + 1):
        proxied.comment(issue, f"Comment {number}")

    def page_unasked(request):
        if request.target.endswith("/timeline"):
            request.target += f"?page=1&limit={PAGE}"

    proxy.meddle = page_unasked
    assert store.sync().events == 2 * PAGE + 2


def test_a_failure_midway_is_resumed(proxied, proxy, store):
    fill(proxied, 3 * PAGE)
    next_second()
    proxy.meddle = lambda request: request.query.get("page") == "3" and (502, {}, "")
    assert store.poll().status == "failed"
    proxy.meddle = lambda request: None
    assert (store.sync().read, len(store.events())) == (PAGE, 3 * PAGE)


def test_an_issue_whose_history_fails_costs_no_other(proxied, proxy, store):
    fill(proxied, 3)
    next_second()
    proxy.meddle = lambda request: request.path.endswith("/issues/2/timeline") and (500, {}, "")
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (2, 1)
    proxy.meddle = lambda request: None
    assert store.sync().stored == 1


def test_an_edited_comment_is_found_by_the_next_poll(repository, store):
    comment = repository.comment(repository.issue(), "Tpyo")
    store.add(repository.url, "gitea", token=repository.server.token)
    next_second()
    store.sync()
    repository.api("PATCH", f"issues/comments/{comment['id']}", body="Typo")
    next_second()
    store.sync()
    assert {event.content for event in store.events()} == {"", "Typo"}
    assert store.sync().read == 0


def test_a_source_without_a_category_reads_pull_requests_too_and_fetch_does_not(server, store):
    repository = server.repository(auto_init=True)
    repository.issue()
    repository.pull_request()
    store.add(repository.url, "gitea")
    store.sync()
    assert {"ISSUE_OPENED", "PULL_REQUEST_OPENED"} <= {event.type for event in store.events()}
    assert [item.category for item in Gitea(repository.url).fetch()] == ["issue"]
    repository.api("PATCH", has_issues=False)
    assert store.sync(full=True).withdrawn == 0


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {}, json.dumps({"message": "It broke"})), "It broke"),
        ((200, {"Content-Type": "text/html"}, '<script src="/.within.website/x.js"></script>'), "blocked"),
    ],
    ids=["error-in-200", "bot-check"],
)
def test_what_is_no_listing_is_a_failure(proxied, proxy, store, answer, cause):
    proxy.meddle = lambda request: answer
    assert cause in store.poll().message


def test_a_full_pass_finds_deletions_and_silent_edits_even_after_a_rename(repository, store):
    kept, _ = fill(repository, 2)
    comment = repository.comment(kept, "Tpyo")
    store.add(repository.url, "gitea", token=repository.server.token)
    store.sync()
    repository.api("DELETE", "issues/2")
    repository.api("PATCH", f"issues/comments/{comment['id']}", body="Typo")
    repository.api("PATCH", name=f"{repository.name.partition('/')[2]}-renamed")
    store.sync(full=True)
    assert {(event.title, event.content) for event in store.events()} == {("Issue 0", ""), ("Issue 0", "Typo")}
    repository.comment(kept, "Still here")
    repository.server.repository(name=repository.name.partition("/")[2]).issue("Another project's")
    for full in False, True:
        assert store.sync(full=full).withdrawn == 0
        assert {(event.title, event.content) for event in store.events()} == {
            ("Issue 0", content) for content in ("", "Typo", "Still here")
        }


@pytest.mark.parametrize("change", [{"private": True}, {"has_issues": False}], ids=["private", "switched-off"])
def test_lost_access_withdraws_nothing(server, store, change):
    fill(repository := server.repository(), 1)
    store.add(repository.url, "gitea", category="issue")
    store.sync()
    repository.api("PATCH", **change)
    assert (store.poll(full=True).status, len(store.events())) == ("failed", 1)


def test_bad_input_is_one_line(server, repository, tidings):
    line = tidings.fails("fetch", "gitea", repository.url, "-t", "wr0ng-t0ken")
    assert "check the credentials" in line
    assert "wr0ng" not in line
    assert "404" in tidings.fails("fetch", "gitea", f"{server.url}/alice/nothing")


def test_a_repositorys_address_adds_commits_issues_and_pull_requests_and_takes_a_new_token(server, tidings):
    repository = server.repository(private=True, auto_init=True)
    repository.issue()
    repository.pull_request()
    tidings("add", repository.url, "--set", f"password={PASSWORD}", "--set", "username=alice")
    tidings("add", repository.url, "--set", f"token={server.token}")
    tidings("sync")
    events = tidings.events()
    assert {"GIT_COMMIT", "ISSUE_OPENED", "PULL_REQUEST_OPENED"} <= {event["type"] for event in events}
    assert all(event["link"].startswith(repository.url) for event in events)


def test_what_a_repository_has_switched_off_is_not_added(server):
    repository = server.repository()
    repository.api("PATCH", has_issues=False)
    assert [each.options.get("category") for each in Gitea(repository.url).parts()] == [None, "pull_request"]


@given(st.integers(0, 25), st.lists(st.lists(st.integers(-3, 25), max_size=7), max_size=6))
def test_a_walk_meets_each_lasting_record_once_whatever_comes_and_goes(size, changes):
    """Between two pages, each of the numbers in one of `changes` is deleted if it is there, and otherwise added."""
    present, met = set(range(size)), []
    lasting = present.difference(*changes)

    class Listing(GiteaClient):
        def get(self, url, params):
            start = (params["page"] - 1) * 3
            page = [
                {"id": each, "created_at": "2024-01-01"} for each in sorted(present, reverse=True)[start : start + 3]
            ]
            return Reply(url, 200, {"link": '<?>; rel="next"'} if start + 3 < len(present) else {}, json.dumps(page))

    pending = iter(changes)
    for page in Listing("", WebOptions(), Context()).newest_first("http://127.0.0.1/", {}, None):
        met += [record["id"] for record in page.unread]
        present ^= set(next(pending, ()))
    assert sorted(each for each in met if each in lasting) == sorted(lasting)


def test_an_organisation_finds_its_repositories_on_every_page(server):
    server.api("POST", "orgs", username="paged")
    made = {server.repository("paged").url for _ in range(PAGE + 1)}
    source = Gitea(f"{server.url}/paged")
    assert source.answers()
    assert {step.url for step in source.poll(None) if isinstance(step, Found) and step.type == "gitea"} == made


@pytest.mark.parametrize(
    ("path", "origin", "category", "is_claimed"),
    [
        ("a/b/", "a/b", "issue", True),
        ("a/b/pulls?state=closed", "a/b", "pull_request", True),
        ("a/b/src/branch/main/issues", "a/b", "issue", False),
        ("a/issues", "a/issues", "issue", True),
        ("git/a/b/releases", "git/a/b", "release", False),
        ("a/b.git", "a/b", "issue", False),
        ("a", "a", "organization", False),
    ],
)
def test_addresses(path, origin, category, is_claimed):
    source = Gitea(url := f"https://gitea.example.org/{path}")
    assert (source.origin, source.category) == (f"https://gitea.example.org/{origin}", category)
    assert Gitea.claims(url) == is_claimed
