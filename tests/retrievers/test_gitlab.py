import json
import re
import time
from itertools import count

import pytest

from tests.support.gitlab import TOKEN, GitLab, user
from tests.support.servers import shared_data
from tidings.errors import UsageError
from tidings.model import Found
from tidings.retrievers import gitlab
from tidings.store import sources


@pytest.fixture
def service(site):
    return GitLab(site)


def backend(url, **options):
    return gitlab.GitLab(**gitlab.GitLab.options_for(url) | options)


def story(store):
    return [(event.type, event.author and event.author.name) for event in store.events()]


def same_as_perceval(tidings, perceval, *arguments):
    def comparable(items):
        return [{name: item[name] for name in item.keys() - {"timestamp", "perceval_version"}} for item in items]

    ours = tidings.lines("fetch", "gitlab", *arguments, "--json-line")
    theirs = perceval("gitlab", *arguments, "--no-archive")
    assert comparable(ours) == comparable(theirs)
    return ours


@pytest.mark.parametrize("category", ["issue", "merge_request"])
def test_fetch_gives_what_perceval_gives(site, tidings, perceval, category):
    service = GitLab(site, f"{category}s")
    service.grow(4, comments=2)
    service.react(2)
    flags = ("--category", category, "-t", TOKEN, "--enterprise-url", site.url, "--blacklist-ids", "3")
    items = same_as_perceval(tidings, perceval, "team", "tools%2Fapp", *flags, "--sleep-for-rate", "--is-oauth-token")
    assert [item["data"]["iid"] for item in items] == [1, 2, 4]


@pytest.mark.parametrize(("category", "size"), [("issue", 4), ("merge_request", 3)])
def test_recorded_replies_of_a_server_without_graphql(site, tidings, perceval, store, category, size):
    recorded = shared_data("recorded/gitlab")

    def load(name):
        return json.loads((recorded / name).read_text())

    def answer(request):
        if request.path.endswith(f"/{category}s"):
            return [each for page in (1, 2) for each in load(f"{category.partition('_')[0]}_page_{page}")]
        if match := re.search(r"/(\d)/versions/\d+$", request.path):
            return load(f"merge_{match[1]}_version_1")
        names = {"app": "project", "award_emoji": "emoji", r"(\d)/notes": "notes_{}", r"requests/(\d)": "merge_{}"}
        for pattern, name in (names | {r"(\d)/versions": "merge_{}_versions"}).items():
            if match := re.search(f"{pattern}$", request.path):
                found = load(name.format(*match.groups()))
                return sorted(found, key=lambda note: note["updated_at"]) if "notes" in name else found
        return 404, {}, ""

    site.routes["*"] = answer
    flags = ("--category", category, "-t", TOKEN, "--url", site.url)
    assert len(same_as_perceval(tidings, perceval, "team", "app", *flags)) == size
    store.add(f"{site.url}/team/app", "gitlab", token=TOKEN, category=category, details="yes")
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (size, 0)
    assert sum(event.type.endswith("_OPENED") for event in store.events()) == size


def test_a_merge_requests_events(site, store):
    service = GitLab(site, "merge_requests")
    service.grow(1, comments=0)
    service.add_comment(1, "A typo", service.now(), "omar", position={"new_path": "README.md"})
    for text in "added 1 commit", "mentioned in issue #3", "approved this merge request":
        service.add_comment(1, text, service.now(), "omar", system=True)
    for state in "closed", "reopened", "merged":
        service.set_state(1, state)
    store.add(f"{service.url}/-/merge_requests", "gitlab", token=TOKEN)
    store.sync()
    opened, comment, *_ = events = store.events()
    assert [event.type.removeprefix("PULL_REQUEST_") for event in events] == (
        ["OPENED", "COMMENT", "CHANGED", "REVIEW", "CLOSED", "REOPENED", "MERGED"]
    )
    assert ([each.name for each in opened.artifacts], opened.branch) == (["!1", "src/app.py"], "main")
    assert [each.name for each in comment.artifacts] == ["!1", "README.md"]
    assert re.fullmatch(rf"{service.url}/-/merge_requests/1#note_\d+", comment.link)


def test_without_a_token_a_closing_that_is_undone_between_two_polls_is_told(service, store):
    service.grow(1, comments=0)
    store.add(service.url, "gitlab")
    store.sync()
    service.comment(1, "Fixed?")
    service.set_state(1, "closed")
    service.set_state(1, "reopened", "ines")
    store.sync()
    assert {("ISSUE_CLOSED", "Omar"), ("ISSUE_REOPENED", "Ines")} < set(story(store))
    assert (len(store.events()), store.sync(full=True).stored) == (4, 0)


def test_where_a_visitor_is_shown_no_pages_changes_of_state_are_gathered_poll_by_poll(service, store):
    service.now = count(time.time(), 10).__next__
    service.grow(1, comments=0)
    service.meddle = lambda request: "/-/" in request.path and (200, {"Content-Type": "text/html"}, "Are you a bot?")
    store.add(service.url, "gitlab")
    for state in "closed", "reopened", "closed":
        service.set_state(1, state)
        store.sync()
    expected = [("ISSUE_OPENED", "Ines"), ("ISSUE_CLOSED", "Omar"), ("ISSUE_REOPENED", None), ("ISSUE_CLOSED", "Omar")]
    assert story(store) == expected
    store.add(service.url, "gitlab", token=TOKEN)
    assert store.sync(full=True).withdrawn == 0
    assert story(store)[2] == ("ISSUE_REOPENED", "Omar")


def test_an_old_servers_note_of_a_closing_is_the_only_event_for_it(service, store):
    service.grow(1, comments=0)
    service.add_comment(1, "closed via commit 1a2b3c", service.now(), "omar", system=True)
    service.tickets[1]["fields"]["state"] = "closed"
    store.add(service.url, "gitlab", token=TOKEN)
    store.sync()
    assert story(store) == [("ISSUE_OPENED", "Ines"), ("ISSUE_CLOSED", "Omar")]


def test_an_error_inside_graphqls_200_falls_back_on_rest_and_changes_no_event(service, store):
    service.grow(3)
    store.add(service.url, "gitlab", token=TOKEN)
    store.sync()
    head = store.head()
    service.meddle = lambda request: request.method == "POST" and {"errors": [{"message": "Request timed out"}]}
    assert store.sync(full=True).read == 3
    assert store.head() == head


def test_without_a_token_a_hundred_issues_cost_five_requests(service, store):
    service.grow(100, comments=2)
    store.add(service.url, "gitlab", category="issue")
    assert (store.sync().events, len(service.site.requests)) == (300, 5)


def test_a_renamed_project_stays_the_same_source_even_when_another_takes_its_address(service, store):
    service.grow(2)
    store.add(service.url, "gitlab")
    store.sync()
    service.rename("team/product")
    service.comment(1, "After the move")
    assert store.sync().events >= 1
    assert len(store.events()) == 5
    service.projects["team/tools/app"] = 99
    service.comment(2, "Still here")
    store.sync()
    assert store.events()[-1].content == "Still here"
    assert store.sync(full=True).withdrawn == 0


def test_a_source_without_a_category_reads_merge_requests_too_and_fetch_does_not(site, store):
    service = GitLab(site, "merge_requests")
    service.grow(2, comments=0)
    service.meddle = lambda request: request.path.endswith("/issues") and (403, {}, {"message": "403 Forbidden"})
    store.add(service.url, "gitlab")
    store.sync()
    assert story(store) == 2 * [("PULL_REQUEST_OPENED", "Ines")]
    service.meddle = lambda request: None
    assert not list(backend(service.url).fetch())


def test_a_confidential_issue_that_is_out_of_reach_is_not_withdrawn(service, store):
    service.grow(1)
    service.tickets[1]["fields"]["confidential"] = True
    store.add(service.url, "gitlab", token=TOKEN)
    store.sync()
    service.remove(1)
    assert store.sync(full=True).withdrawn == 0


@pytest.mark.parametrize(("role", "missing", "withdrawn"), [(0, 1, 0), (10, 1, 0), (20, 1, 1), (20, 5, 5)])
def test_a_missing_issue_is_withdrawn_if_the_role_would_show_a_confidential_one(
    service, store, role, missing, withdrawn
):
    service.role = role
    service.grow(6, comments=0)
    store.add(service.url, "gitlab", token=TOKEN)
    store.sync()
    for number in range(missing):
        service.remove(number + 1)
    assert store.sync(full=True).withdrawn == withdrawn


def test_an_odd_record_is_set_aside(service, store):
    service.grow(3)
    del service.tickets[2]["fields"]["updated_at"]
    service.tickets[3]["fields"]["author"] = user("ghost")
    store.add(service.url, "gitlab", token=TOKEN)
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (2, 1)


def test_a_wrong_token_is_one_line(service, tidings):
    line = tidings.fails("fetch", "gitlab", "team", "tools/app", "--url", service.site.url, "-t", "wr0ng-t0ken")
    assert "check the credentials" in line
    assert "wr0ng" not in line


@pytest.mark.parametrize(
    ("path", "names", "category", "is_claimed"),
    [
        ("a/b", "a/b", "issue", True),
        ("a/b/c/", "a/b/c", "issue", True),
        ("a/b/-/issues/?sort=created_date", "a/b", "issue", True),
        ("a/b/c/-/merge_requests/12/diffs", "a/b/c", "merge_request", True),
        ("a/b/-/tree/main/issues", "a/b", "issue", True),
        ("a/b/issues/3", "a/b", "issue", True),
        ("a/issues", "a/issues", "issue", True),
        ("a", "a", "group", True),
        ("groups/a/b/-/merge_requests", "a/b", "group", True),
        ("a/b.git", "a/b", "issue", False),
        ("a/b/-/issues.atom", "a/b", "issue", False),
    ],
)
def test_addresses(path, names, category, is_claimed):
    source = backend(url := f"https://gitlab.example.org/{path}")
    assert (source.origin, source.category) == (f"https://gitlab.example.org/{names}", category)
    assert gitlab.GitLab.claims(url) == is_claimed


def test_a_server_under_a_path():
    source = backend("https://example.org/lab/a/b", base_url="https://example.org/lab")
    assert source.origin == "https://example.org/lab/a/b"
    with pytest.raises(UsageError, match="names no project"):
        backend("https://example.org/lab/a", base_url="https://example.org/lab", category="issue")


def test_a_projects_address_means_three_sources_and_a_subgroups_one(service):
    assert [(each.type, each.name, each.options.get("category")) for each in backend(service.url).parts()] == [
        ("git", "app", None),
        ("gitlab", "app-issues", "issue"),
        ("gitlab", "app-merge-requests", "merge_request"),
    ]
    subgroup = backend(f"{service.site.url}/team/tools")
    assert subgroup.answers()
    assert [each.options for each in subgroup.parts()] == [{"category": "group"}]


def test_a_groups_projects_become_sources_once_even_if_renamed(service, store):
    service.grow(1)
    group = store.add(f"{service.site.url}/team", token=TOKEN)
    store.sync()
    assert store.sync("team-tools-app-issues").events == 2
    service.rename("team/product")
    service.projects["team/new"] = 8
    store.sync(group)
    with store.reading() as db:
        urls = {source.url.removeprefix(service.site.url) for source in sources.all_sources(db)}
    assert urls == {"/team", "/team/tools/app", "/team/new"}


def test_a_group_finds_the_projects_of_its_subgroups_on_every_page(service):
    service.projects |= {f"team/more{number}": 100 + number for number in range(120)}
    found = [step for step in backend(f"{service.site.url}/team").poll(None) if isinstance(step, Found)]
    assert len({each.name for each in found}) == 3 * 121
    assert service.url in {each.url for each in found}
