"""GitHub's items beside Perceval's, GitHub's own description of its API, and replies that it really sent."""

# ruff: noqa: F811

import json
import re

import pytest

from tests.support.github.fixtures import either, fetch, hub, signed_in, story  # noqa: F401
from tests.support.servers import shared_data
from tidings.retrievers.github import GitHub, GitHubQL

ADDED_TO_PULL_REQUESTS = ("comments_data", "files_data")
NOT_THROUGH_GRAPHQL = ("public_gists", "mergeable_state", "auto_merge")


def fill(hub):
    repo = hub.repo
    repo.busy(3, 2, comments=2, people=4)
    odd = repo.issue(by="ghost", assignees=["kim", "omar"])
    for name in "ghost", "helper[bot]", "hidden":
        repo.react(repo.comment(odd, by=name), by=name if name != "helper[bot]" else "kim")
    hub.world.users["hidden"].hidden = True
    pull = repo.pull_request(commits=3)
    pull.pull.reviewers.append(hub.world.user("kim"))
    repo.react(repo.review_comment(pull, reply_to=repo.review_comment(pull)))
    for what in "labeled", "unlabeled", "closed", "reopened":
        repo.event(pull, what)


def comparable(value, *left_out):
    if isinstance(value, dict):
        left_out = (*left_out, "timestamp", "perceval_version")
        return {name: comparable(member, *left_out) for name, member in value.items() if name not in left_out}
    return [comparable(member, *left_out) for member in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("category", "flags"), [("issue", ()), ("pull_request", ()), ("issue", ("--filter-classified",))]
)
def test_items_are_percevals(hub, perceval, either, category, flags):
    fill(hub)
    theirs = perceval(
        "github", "acme", "rocket", "--enterprise-url", hub.url, "--category", category, "--no-archive", *flags
    )
    ours = fetch(hub, category, filter_classified=bool(flags), **either)
    left_out = (ADDED_TO_PULL_REQUESTS if category == "pull_request" else ()) + (NOT_THROUGH_GRAPHQL if either else ())
    if flags:  # Perceval leaves a null in one place
        assert "user_data" not in json.dumps([item.data for item in ours])
        left_out += ("user_data",)
    assert len(theirs) == (7 if category == "issue" else 3)
    assert comparable(ours, *left_out) == comparable(theirs, *left_out)


def test_the_timeline_is_percevals(hub, perceval, signed_in):
    fill(hub)
    theirs = perceval(
        "githubql", "acme", "rocket", "--enterprise-url", hub.url, "--no-archive", "-t", signed_in["token"]
    )
    assert len(theirs) > 10
    assert comparable(list(GitHubQL("acme", "rocket", base_url=hub.url, **signed_in).fetch())) == comparable(theirs)


def test_both_apis_give_the_same_additions(hub, signed_in):
    fill(hub)
    through = [
        comparable(fetch(hub, "pull_request", api=api, **signed_in), *NOT_THROUGH_GRAPHQL)
        for api in ("rest", "graphql")
    ]
    assert through[0] == through[1]


def test_the_stand_in_and_the_requests_agree_with_the_rest_description(hub):
    description = json.loads(shared_data("github/rest-openapi-subset.json").read_text())
    components = description["components"]
    fill(hub)
    pull, records = hub.repo.issues[4], hub.records
    samples = {
        "issue": records.issue(pull),
        "issue-comment": records.comment(pull.comments[0]),
        "issue-event": records.event(hub.repo.issues[2].events[0]),
        "pull-request": records.pull_request(pull),
        "pull-request-review": records.review(pull.pull.reviews[0]),
        "pull-request-review-comment": records.review_comment(pull.pull.comments[0]),
        "public-user": records.profile(pull.user),
        "release": records.release(hub.repo, hub.repo.release()),
    }
    for name, sample in samples.items():
        schema = components["schemas"][name]
        assert set(schema["required"]) <= set(sample) <= set(schema["properties"]), name

    for category in "issue", "pull_request", "release", "repository":
        fetch(hub, category)
    for request in hub.requests:
        paths = [
            each
            for each in description["paths"]
            if re.fullmatch(re.sub("{.*?}", "[^/]+", f"/api/v3{each}"), request.path)
        ]
        given = description["paths"][min(paths, key=lambda path: path.count("{"))]["get"]["parameters"]
        names = {
            components["parameters"][each["$ref"].split("/")[-1]]["name"] if "$ref" in each else each["name"]
            for each in given
        }
        assert set(request.query) <= names, request.target


def test_recorded_pages_of_issues(site, store):
    pages = json.loads(shared_data("github/recorded/paginate-issues.json").read_text())
    links = [page["headers"]["link"].replace("https://api.github.com", f"{site.url}/api/v3") for page in pages]
    answers = [(200, {"Link": link}, page["response"]) for link, page in zip(links, pages, strict=True)]
    site.routes["*"] = lambda request: (
        [] if "events" in request.path else answers[int(request.query.get("page", 1)) - 1]
    )
    store.add(f"{site.url}/octokit-fixture-org/paginate-issues", "github")
    store.sync()
    assert {event.title for event in store.events()} == {f"Test issue {number}" for number in range(1, 14)}


def test_recorded_issues_and_pull_requests(site, store):
    folder = shared_data("recorded/github")
    files = {
        "/issues$": "github_request",
        "/issues/comments$": "github_issue_comments_1",
        "/pulls/1$": "github_request_pull_request_1",
        "/pulls/(1/)?comments$": "github_request_pull_request_1_comments",
        "/reviews$": "github_request_pull_request_1_reviews",
        "/commits$": "github_request_pull_request_1_commits",
        "/reactions$": "github_issue_2_reactions",
        "/orgs$": "github_orgs",
        "/users/": "github_login",
        "/repo$": "github_repo",
    }

    def answer(request):
        return next(((folder / name).read_bytes() for path, name in files.items() if re.search(path, request.path)), [])

    site.routes["*"] = answer
    store.add(f"{site.url}/zhquan_example/repo/pulls", "github", profiles="yes")
    assert store.sync().set_aside == 0
    kinds = [event.type.removeprefix("PULL_REQUEST_") for event in store.events()]
    assert set(kinds) == {"OPENED", "COMMENT", "REVIEW", "MERGED"}
    backend = GitHub("zhquan_example", "repo", base_url=site.url)
    (issue,), (repository,) = backend.fetch(), backend.fetch("repository")
    assert issue.data["comments_data"][0]["reactions_data"][0]["user_data"]["organizations"][0]["login"] == "Orgs_1"
    assert (repository.category, repository["updated_on"]) == ("repository", repository.data["fetched_on"])


def test_recorded_timelines(site):
    folder = shared_data("recorded/github")
    site.routes["*"] = (folder / "github_issue_1").read_bytes()
    pages = [
        json.loads((folder / f"github_events_page_{page}").read_text())["data"]["repository"]["issue"]
        for page in (1, 2)
    ]
    for page in pages:
        page["id"], page["timelineItems"]["totalCount"] = "I_1", 4
    site.in_turn("/api/graphql", {"data": {"within": {"q0": pages[0]}}}, {"data": {"q0": pages[1]}})
    backend = GitHubQL("zhquan_example", "repo", base_url=site.url, token="t0ken-for-tests")
    contents = [event.content for item in backend.fetch() for event in backend.events(item, None)]
    assert contents[:2] == ["Added the label bug", "Added the label duplicate"]
    assert re.fullmatch(r"Mentioned in \S+/issues/2", contents[3])
