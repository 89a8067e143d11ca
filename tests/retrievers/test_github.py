"""What GitHub sources give, through REST and through GraphQL."""

# ruff: noqa: F811

import pytest

from tests.support.github import TOKEN
from tests.support.github.fixtures import either, fetch, hub, signed_in, story  # noqa: F401
from tidings.errors import UsageError
from tidings.jobs.recognition import recognise
from tidings.retrievers.github import GitHub, GitHubQL
from tidings.retrievers.github.client import GitHubClient
from tidings.store import sources
from tidings.store.recordings import StoreArchive
from tidings.testing import Conformance, Subject
from tidings.times import iso


class TestAnonymousIssues(Conformance):
    @pytest.fixture
    def subject(self, hub):
        settings = {"profiles": "true", "max_items": "10"}
        return Subject("github", hub.address, lambda count: hub.repo.busy(count, people=1), settings, 25, window=8)


class TestIssues(Conformance):
    @pytest.fixture
    def subject(self, hub, signed_in):
        settings = signed_in | {"max_items": "10"}
        return Subject("github", hub.address, lambda count: hub.repo.busy(count, comments=1), settings, 30, window=4)


class TestPullRequests(Conformance):
    @pytest.fixture
    def subject(self, hub, either):
        settings = either | {"category": "pull_request", "profiles": "true", "reviews": "true", "max_items": "5"}
        return Subject("github", hub.address, lambda count: hub.repo.busy(0, count, 1, 1), settings, 12, window=14)


class TestReleases(Conformance):
    @pytest.fixture
    def subject(self, hub):
        def grow(count):
            for _ in range(count):
                hub.repo.release(f"v{len(hub.repo.releases)}")

        return Subject("github", f"{hub.address}/releases", grow, {"token": TOKEN, "max_items": "10"}, 50)


class TestDiscussions(Conformance):
    @pytest.fixture
    def subject(self, hub, signed_in):
        def grow(count):
            for _ in range(count):
                hub.repo.post(hub.repo.discussion())

        return Subject("github", f"{hub.address}/discussions", grow, signed_in | {"max_items": "10"}, 30)


class TestTimeline(Conformance):
    @pytest.fixture
    def subject(self, hub, signed_in):
        def grow(count):
            for _ in range(count):
                hub.repo.event(hub.repo.issue(), "closed")

        return Subject("githubql", hub.address, grow, signed_in | {"max_items": "10"}, 30)


def test_the_life_of_an_issue(hub, store, either):
    repo = hub.repo
    store.add(hub.address, "github", **either)
    issue = repo.issue(assignees=["kim"])
    comment = repo.comment(issue)
    repo.event(issue, "labeled")
    repo.event(issue, "closed", "kim")
    store.sync()
    repo.event(issue, "reopened", "ines")
    repo.comment(issue, "It is back", "ines")
    repo.event(issue, "closed", "omar")
    assert store.sync().events == 3
    assert story(store) == [
        ("ISSUE_OPENED", "ines", "On start"),
        ("ISSUE_COMMENT", "omar", "Same here"),
        ("ISSUE_CLOSED", "kim", ""),
        ("ISSUE_REOPENED", "ines", ""),
        ("ISSUE_COMMENT", "ines", "It is back"),
        ("ISSUE_CLOSED", "omar", ""),
    ]
    opened, commented, closed, *_ = store.events()
    assert [each.username for each in opened.participants] == ["kim"]
    assert closed.author.email == ("kim@example.org" if either else None)
    assert commented.link == f"{hub.address}/issues/1#issuecomment-{comment.id}"
    assert [(each.kind, each.name) for each in commented.artifacts] == [("issue", "#1")]


def test_the_life_of_a_pull_request_is_told_once(hub, store, either):
    repo = hub.repo
    pull = repo.pull_request(files=["a.py", "b.py"])
    repo.comment(pull, "Thanks")
    repo.review_comment(pull, "Done", "ines", reply_to=repo.review_comment(pull))
    repo.event(pull, "closed", "ines")
    repo.event(pull, "reopened", "ines")
    repo.review(pull, "APPROVED", "Good")
    repo.review(pull, "PENDING", "A draft")
    repo.merge(pull, "kim")
    for category in "issue", "pull_request":
        assert store.sync(store.add(hub.address, "github", category=category, reviews="yes", **either)).stored == 1
    assert story(store) == [
        ("PULL_REQUEST_OPENED", "ines", "See above"),
        ("PULL_REQUEST_COMMENT", "omar", "Thanks"),
        ("PULL_REQUEST_COMMENT", "omar", "Rename this"),
        ("PULL_REQUEST_COMMENT", "ines", "Done"),
        ("PULL_REQUEST_CLOSED", "ines", ""),
        ("PULL_REQUEST_REOPENED", "ines", ""),
        ("PULL_REQUEST_REVIEW", "omar", "Approved\n\nGood"),
        ("PULL_REQUEST_MERGED", "kim", ""),
    ]
    opened = store.events()[0]
    assert ({each.name for each in opened.artifacts}, opened.branch) == ({"#1", "a.py", "b.py"}, "topic-1")


def test_a_source_without_a_category_tells_of_pull_requests_until_they_get_their_own(hub, store, either):
    hub.repo.issue()
    hub.repo.review(pull := hub.repo.pull_request())
    hub.repo.merge(pull, "kim")
    expected = ["ISSUE_OPENED", "PULL_REQUEST_OPENED", "PULL_REQUEST_REVIEW", "PULL_REQUEST_MERGED"]
    name = store.add(hub.address, "github", **either)
    store.sync()
    assert [event.type for event in store.events()] == expected
    assert {item.category for item in GitHub("acme", "rocket", base_url=hub.url).fetch()} == {"issue"}
    store.add(hub.address, **either)
    for each in name, "rocket-pulls":
        store.sync(each)
    assert [event.type for event in store.events()] == expected


def test_anonymous_pull_requests_come_from_the_lists_and_a_token_adds_their_reviews(hub, store, signed_in):
    hub.repo.busy(0, 40)
    store.add(hub.address, "github", category="pull_request")
    store.sync()
    assert len(hub.requests) <= 8
    before = {event.id: event.type for event in store.events()}
    hub.repo.review(hub.repo.issues[1], "APPROVED", "At last")
    store.sync()
    assert store.sync(full=True).withdrawn == 0
    assert store.events()[-1].content == "Approved\n\nAt last"
    store.add(hub.address, "github", category="pull_request", **signed_in)
    assert store.sync(full=True).withdrawn == 0
    assert {event.type for event in store.events() if event.id not in before} == {"PULL_REQUEST_REVIEW"}


def test_300_issues_cost_at_most_30_anonymous_requests(hub, store):
    hub.repo.busy(300)
    for issue in [*hub.repo.issues.values()] * 4:  # noise, which pushes the closings out of the latest events
        hub.repo.event(issue, "labeled")
    for category in "issue", "pull_request":
        assert store.sync(store.add(hub.address, "github", category=category)).set_aside == 0
    assert len(store.events()) == 300 + 1500 + 150
    assert len(hub.requests) <= 30
    assert all(event.author for event in store.events())
    assert not hub.asked("/users/") + hub.asked("/reactions")


@pytest.mark.parametrize("category", ["issue", "pull_request", "release", "discussion"])
def test_an_unchanged_source_costs_one_request_and_soon_no_quota(hub, store, signed_in, category):
    hub.repo.busy(2, 2)
    hub.repo.release()
    hub.repo.discussion()
    store.add(hub.address, "github", category=category, **signed_in)
    store.sync()
    for _ in range(2):
        hub.requests.clear()
        hub.used.clear()
        assert (store.sync().read, len(hub.requests)) == (0, 1)
    assert hub.used[TOKEN, "core"] == 0


def test_an_anonymous_update_is_cheap_and_can_be_replayed(hub, store):
    hub.repo.busy(20)
    store.add(hub.address, "github")
    store.sync()
    for issue in hub.repo.issues.values():
        hub.repo.comment(issue)
    hub.requests.clear()
    assert (store.sync().events, len(hub.requests)) == (20, 3)
    replayed = GitHub("acme", "rocket", base_url=hub.url).fetch_from_cache(archive=StoreArchive(store))
    assert [len(item.data["comments_data"]) for item in replayed] == [5] * 20 + [6] * 20
    assert len(hub.requests) == 3


def test_stars_profiles_and_downloads_make_no_version(hub, store, either):
    hub.repo.pull_request()
    release = hub.repo.release()
    added = [store.add(hub.address, "github", category=each, **either) for each in ("pull_request", "release")]
    assert [store.sync(name).stored for name in added] == [1, 1]
    hub.repo.stars = release.downloads = 9
    assert [store.sync(name, full=True).stored for name in added] == [0, 0]


def test_a_token_given_later_doubles_nothing(hub, store, signed_in):
    hub.repo.busy(4)
    store.add(hub.address, "github")
    store.sync()
    before = {event.id for event in store.events()}
    store.add(hub.address, "github", **signed_in)
    store.sync(full=True)
    assert {event.id for event in store.events()} == before


def test_deleted_users_and_bots(hub, store, either):
    issue = hub.repo.issue(by=None)
    for name in "ghost", "helper[bot]", "hidden":
        hub.repo.comment(issue, by=name)
    hub.repo.react(issue, by=None)
    hub.world.users["hidden"].hidden = True
    ((data),) = (item.data for item in fetch(hub, **either))
    assert data["user"] is None
    assert [each["user"]["login"] for each in data["comments_data"]] == ["ghost", "helper[bot]", "hidden"]
    store.add(hub.address, "github", **either)
    store.sync()
    assert [bool(event.author) for event in store.events()] == [False, False, True, True]


def test_dates_limit_what_is_read(hub, either):
    issues = [hub.repo.issue() for _ in range(9)]
    hub.repo.comment(issues[0])
    window = {"from_date": iso(issues[2].updated), "to_date": iso(issues[4].updated), "max_items": 4}
    assert [item.data["number"] for item in fetch(hub, **either, **window)] == [3, 4, 5]
    assert len(hub.asked("/issues?")) == 1


def test_a_full_pass_finds_deletions_transfers_and_silent_edits(hub, store, either):
    repo = hub.repo
    kept, deleted, moved = (repo.issue(body=body) for body in ("Kept", "Deleted", "Moved"))
    edited, removed = repo.comment(kept), repo.comment(kept, "Spam")
    store.add(hub.address, "github", **either)
    store.sync()
    repo.edit(edited, "Solved")
    kept.comments.remove(removed)
    repo.delete(deleted)
    repo.transfer(moved, hub.world.repository(name="engine"))
    assert store.sync(full=True).withdrawn == 3
    assert [event.content for event in store.events()] == ["Kept", "Solved"]


@pytest.mark.parametrize("answer", [(404, "Not Found"), (403, "Resource not accessible"), (410, "Issues are disabled")])
def test_losing_sight_of_the_issues_withdraws_none(hub, store, answer):
    hub.repo.busy(2, 1)
    store.add(hub.address, "github")
    store.sync()
    hub.hides_issues = answer
    assert store.sync(full=True).withdrawn == 0
    hub.world.repositories.clear()
    outcome = store.poll(full=True)
    assert (outcome.status, outcome.counts.withdrawn) == ("failed", 0)


def test_a_renamed_repository_stays_the_source_even_when_its_name_is_taken(hub, store, either):
    issue = hub.repo.issue()
    store.add(hub.address, "github", **either)
    store.sync()
    hub.repo.rename("spaceship")
    hub.repo.comment(issue, "Renamed")
    store.sync()
    hub.world.repository(name="rocket").issue(body="Another project's")
    hub.repo.comment(issue, "Still here")
    store.sync(full=True)
    assert [event.content for event in store.events()] == ["On start", "Renamed", "Still here"]
    assert {item["origin"] for item in store.items()} == {hub.address}


@pytest.mark.parametrize("issues", [0, 1])
def test_a_name_that_is_taken_before_the_renaming_was_seen(hub, store, issues):
    issue = hub.repo.issue()
    store.add(hub.address, "github")
    store.sync()
    hub.repo.rename("spaceship")
    hub.world.repository(name="rocket").busy(issues)
    hub.repo.comment(issue, "Still here")
    store.sync()
    assert [event.content for event in store.events()] == ["On start", "Still here"]


def test_releases(hub, store):
    first, second = hub.repo.release("v1"), hub.repo.release("v2", "More", draft=True)
    store.add(f"{hub.address}/releases", "github")
    store.sync()
    assert [(event.type, event.title) for event in store.events()] == [("RELEASE_PUBLISHED", "v1")]
    second.draft = False
    hub.repo.releases.remove(first)
    store.sync(full=True)
    assert story(store) == [("RELEASE_PUBLISHED", "ines", "More")]


def test_discussions(hub, store, signed_in):
    topic, deleted = hub.repo.discussion(), hub.repo.discussion(body="Deleted")
    answer = hub.repo.post(topic)
    for text in "Thanks", "Again":
        hub.repo.post(topic, text, "ines", reply_to=answer)
    hub.longest_nested_list = 1
    store.add(f"{hub.address}/discussions", "github", **signed_in)
    store.sync()
    del hub.repo.discussions[deleted.number]
    assert store.sync(full=True).withdrawn == 1
    assert story(store) == [
        ("FORUM_TOPIC", "ines", "Tell me"),
        ("FORUM_POST", "omar", "Like so"),
        ("FORUM_POST", "ines", "Thanks"),
        ("FORUM_POST", "ines", "Again"),
    ]


def test_a_repository_is_one_item_with_a_version_for_each_change(hub, store):
    store.add(hub.address, "github", category="repository")
    assert (store.sync().stored, store.sync().stored) == (1, 0)
    hub.repo.stars = 1
    assert store.sync().stored == 1
    assert [item["data"]["stargazers_count"] for item in store.items()] == [1]


def test_the_timeline_as_a_source_has_reopenings(hub, store, signed_in):
    pull = hub.repo.pull_request()
    for what in "labeled", "closed", "reopened":
        hub.repo.event(pull, what)
    hub.repo.merge(pull, "kim")
    store.add(hub.address, "githubql", **signed_in)
    store.sync()
    assert story(store) == [
        ("PULL_REQUEST_CHANGED", "omar", "Added the label bug"),
        ("PULL_REQUEST_CLOSED", "omar", ""),
        ("PULL_REQUEST_REOPENED", "omar", ""),
        ("PULL_REQUEST_MERGED", "kim", ""),
    ]
    hub.repo.delete(pull)
    assert store.sync(full=True).withdrawn == 4


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/acme/rocket", ("https://github.com/acme/rocket", "issue")),
        ("http://WWW.GitHub.com/acme/rocket.js/?tab=readme#top", ("https://github.com/acme/rocket.js", "issue")),
        ("https://github.com/acme/rocket/tree/main/src", ("https://github.com/acme/rocket", "issue")),
        ("https://github.com/acme/rocket/pull/7/files", ("https://github.com/acme/rocket", "pull_request")),
        ("https://github.com/acme/rocket/releases/tag/v1", ("https://github.com/acme/rocket", "release")),
        ("https://github.com/acme/", ("https://github.com/acme", "organization")),
        ("https://github.com/orgs/acme/repositories", ("https://github.com/acme", "organization")),
        ("https://github.com/acme/rocket/releases.atom", None),
        ("https://github.com/acme/rocket.git", None),
        ("https://github.com/acme/..", None),
        ("https://github.com", None),
        ("https://github.com.example.org/acme/rocket", None),
        ("git@github.com:acme/rocket", None),
    ],
)
def test_addresses(url, expected):
    assert GitHub.claims(url) == bool(expected)
    if expected:
        backend = GitHub(**GitHub.options_for(url))
        assert (backend.origin, backend.category) == expected


@pytest.mark.parametrize(
    ("site", "rest", "graphql"),
    [
        (None, "https://api.github.com/", "https://api.github.com/graphql"),
        ("https://github.com/", "https://api.github.com/", "https://api.github.com/graphql"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com/", "https://api.acme.ghe.com/graphql"),
        ("https://example.org/api/v3/", "https://example.org/api/v3/", "https://example.org/api/graphql"),
    ],
)
def test_where_the_apis_are(site, rest, graphql):
    backend = GitHub("acme", "rocket", enterprise_url=site)
    client = GitHubClient(backend.options, backend.context)
    assert (client.base_url, client.graphql_url) == (rest, graphql)


@pytest.mark.parametrize(
    "options",
    [
        {"owner": "acme/rocket"},
        {"repository": ".."},
        {"base_url": "example.org"},
        {"github_app_id": 42},
        {"category": "organization"},
        {"repository": "*", "category": "issue"},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(UsageError):
        GitHub(**{"owner": "acme", "repository": "rocket"} | options)


def test_enterprise_is_recognised_and_a_site_of_pages_is_not(hub, sites):
    context = GitHubQL("acme", "rocket").context
    assert {recognise(url, {}, context) for url in (hub.address, f"{hub.url}/acme")} == {"github"}
    other = sites()
    other.routes["*"] = 200, {"Content-Type": "text/html"}, "<html></html>"
    assert not GitHub("acme", "rocket", base_url=other.url).answers()


@pytest.mark.parametrize("owner", ["acme", "ines"])
def test_an_owner_finds_new_repositories_and_keeps_renamed_ones(hub, store, owner):
    hub.world.user("ines")
    hub.repo.owner = owner
    name = store.add(f"{hub.url}/{owner}", max_items="1", token=TOKEN, api="rest")
    store.sync()
    hub.repo.rename("spaceship")
    hub.world.repository(owner, "engine").issue()
    store.sync()
    assert names(store) == {name, "rocket", "rocket-issues", "rocket-pulls", "engine", "engine-issues", "engine-pulls"}
    assert store.sync("engine-issues").events == 1
    assert hub.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"


def test_a_repository_adds_its_parts_unless_a_type_or_a_tab_is_named(hub, store):
    store.add(hub.address, "github", "alone")
    store.add(f"{hub.address}/releases")
    assert names(store) == {"alone", "releases"}
    engine = f"{hub.url}/{hub.world.repository(name='engine').full_name}"
    for _ in range(2):
        store.add(engine)
        assert names(store) == {"alone", "releases", "engine", "engine-issues", "engine-pulls"}


def names(store):
    with store.reading() as db:
        return {source.name for source in sources.all_sources(db)}
