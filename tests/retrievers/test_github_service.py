"""How GitHub pages, limits and fails, and that nothing is lost by it."""

# ruff: noqa: F811

import time

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.github import TOKEN, Hub
from tests.support.github.fixtures import either, fetch, hub, signed_in, story  # noqa: F401
from tests.support.servers import free_port
from tests.support.site import Site
from tidings.errors import Blocked, Denied, SourceError
from tidings.fetching import Context, pacing
from tidings.retrievers.github import tokens
from tidings.testing import Pipeline

SECONDARY = {"message": "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."}


def numbers(items):
    return [item.data["number"] for item in items]


def once(hub, part, deed, skip=0):
    """Do something just before a request is answered. What it returns is the answer."""

    def interfere(request):
        return deed() if part in request.target and len(hub.asked(part)) == skip + 1 else None

    hub.interfere = interfere


def next_window(hub):
    hub.used.clear()
    tokens._refilled_at.clear()
    pacing.host.cache_clear()


@pytest.mark.parametrize("since_excludes", [False, True])
def test_an_edit_while_paging_hides_no_other_issue(hub, either, since_excludes):
    hub.since_excludes = since_excludes
    issues = [hub.repo.issue() for _ in range(12)]
    once(hub, "/issues?", lambda: hub.repo.comment(issues[0]) and None, skip=1)
    assert numbers(fetch(hub, max_items=5, **either)) == [*range(1, 13), 1]


def test_an_edit_while_paging_hides_no_discussion(hub, signed_in):
    topics = [hub.repo.discussion() for _ in range(6)]
    once(hub, "graphql", lambda: hub.repo.post(topics[0]) and None, skip=2)
    assert set(numbers(fetch(hub, "discussion", max_items=2, **signed_in))) == set(range(1, 7))


@pytest.mark.parametrize("cursors", [False, True])
def test_many_issues_with_one_time(hub, cursors):
    hub.world.tick, hub.gives_cursors, hub.deepest_page = 0, cursors, 1 if cursors else 99
    for _ in range(23):
        hub.repo.issue()
    assert numbers(fetch(hub, max_items=5)) == list(range(1, 24))


@pytest.mark.parametrize(("setting", "value"), [("deepest_page", 2), ("heaviest_page", 50)])
def test_a_list_of_comments_that_is_too_deep_or_heavy_is_asked_for_anew(hub, setting, value):
    hub.repo.busy(20, comments=20, people=1)
    setattr(hub, setting, value)
    assert [len(item.data["comments_data"]) for item in fetch(hub, profiles=False)] == [20] * 20
    assert not hub.asked("/1/comments") + hub.asked("/20/comments")


def test_a_comment_deleted_while_paging_hides_no_other(hub):
    first, second = hub.repo.issue(), hub.repo.issue()
    for issue in first, second:
        for _ in range(5):
            hub.repo.comment(issue)
    once(hub, "/issues/comments", lambda: first.comments.pop(0) and None, skip=1)
    assert len(fetch(hub, max_items=5)[1].data["comments_data"]) == 5


def test_nested_lists_are_read_to_their_ends(hub, either):
    repo = hub.repo
    pull = repo.pull_request(files=[f"{index}.py" for index in range(120)], commits=110)
    comments = [repo.comment(pull) for _ in range(105)]
    threads = [repo.review_comment(pull) for _ in range(31)]
    for _ in range(6):
        repo.react(comments[-1])
        repo.review_comment(pull, reply_to=threads[-1])
    (data,) = (item.data for item in fetch(hub, "pull_request", **either))
    lists = ("files", "commits", "comments", "review_comments", "reviews")
    assert [len(data[f"{name}_data"]) for name in lists] == [120, 110, 105, 37, 37]
    assert len(data["comments_data"][-1]["reactions_data"]) == data["comments_data"][-1]["reactions"]["+1"] == 6


def test_an_issue_deleted_after_it_was_listed_costs_no_other(hub, either):
    hub.repo.busy(3)
    once(hub, "graphql" if either else "/issues/comments", lambda: hub.repo.delete(hub.repo.issues[2]))
    assert numbers(fetch(hub, **either)) == [1, 3]


def test_an_odd_record_is_set_aside(hub, store, either):
    hub.repo.busy(2, comments=0)
    good = [hub.records.issue(each) for each in hub.repo.issues.values()]
    once(hub, "/issues?", lambda: [good[0], {"id": 5, "updated_at": None}, good[1]])
    store.add(hub.address, "github", **either)
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (2, 1)


@pytest.mark.parametrize("status", [500, 502, 503])
def test_a_profile_that_always_fails_costs_nothing_else(hub, store, either, status):
    hub.repo.comment(hub.repo.issue(by="ines"), by="broken")
    is_about_it = lambda request: "/users/broken" in request.path or b'login:\\"broken' in request.body  # noqa: E731
    hub.interfere = lambda request: (status, {}, "") if is_about_it(request) else None
    store.add(hub.address, "github", profiles="yes", **either)
    store.sync()
    authors = [(event.author.username, event.author.email) for event in store.events()]
    assert authors == [("ines", "ines@example.org"), ("broken", None)]


def test_an_issue_that_spoils_every_query_is_read_through_rest(hub, store, signed_in):
    hub.repo.busy(3, comments=1)
    hub.interfere = lambda request: (500, {}, "") if b"issue(number:2)" in request.body else None
    store.add(hub.address, "github", **signed_in)
    assert store.sync().stored == 3


def test_an_issue_whose_comments_fail_costs_no_other_and_is_read_once_they_do_not(hub, store, signed_in):
    hub.repo.busy(3)
    hub.forbidden_numbers = {2}
    hub.interfere = lambda request: (500, {}, "") if "/2/comments" in request.path else None
    store.add(hub.address, "github", **signed_in)
    assert (store.sync().stored, store.sync().set_aside) == (2, 1)
    hub.interfere = lambda request: None
    assert store.sync().stored == 1
    assert [len(item["data"]["comments_data"]) for item in store.items()] == [5] * 3


def test_a_query_that_times_out_is_shrunk_and_never_repeated(hub, signed_in):
    hub.repo.busy(30)
    hub.heaviest_query = 400
    assert [len(item.data["comments_data"]) for item in fetch(hub, **signed_in)] == [5] * 30
    queries = [request.body for request in hub.asked("graphql")]
    assert len(set(queries)) == len(queries) > 4


def test_a_pull_request_that_github_chokes_on_costs_no_other(hub, signed_in):
    hub.repo.busy(0, 3, comments=1)

    def interfere(request):
        if b"number:2" in request.body:
            return {"data": None, "errors": [{"message": "Something went wrong while executing your query."}]}
        return (422, {}, {"message": "This diff is taking too long to generate."}) if "files" in request.path else None

    hub.interfere = interfere
    items = fetch(hub, "pull_request", **signed_in)
    assert [(len(item.data["comments_data"]), len(item.data["files_data"])) for item in items] == [
        (1, 1),
        (1, 0),
        (1, 1),
    ]


def test_partial_data_with_an_error_is_not_taken(hub, signed_in):
    hub.repo.busy(3)
    error = {"type": "RESOURCE_LIMITS_EXCEEDED", "path": ["within", "q1"], "message": "Resource limits exceeded."}
    once(hub, "graphql", lambda: {"data": {"within": {"q0": {"id": "x"}}}, "errors": [error]})
    assert [len(item.data["comments_data"]) for item in fetch(hub, **signed_in)] == [5] * 3


@pytest.mark.parametrize(
    ("setting", "value"), [("has_graphql", False), ("grants_profiles", False), ("forbidden_numbers", {2})]
)
def test_rest_answers_what_graphql_will_not(hub, signed_in, setting, value):
    hub.repo.busy(3)
    setattr(hub, setting, value)
    items = fetch(hub, **signed_in)
    assert [len(item.data["comments_data"]) for item in items] == [5] * 3
    assert items[1].data["user_data"]["organizations"][0]["login"] == "acme"


@pytest.mark.parametrize(
    ("part", "answer", "said"),
    [
        ("graphql", {"errors": [{"message": "Something went wrong while executing your query."}]}, "went wrong"),
        ("graphql", {"data": None, "errors": [{"type": "FORBIDDEN", "message": "SAML is enforced"}]}, "SAML"),
        ("graphql", {"data": {"within": None}}, "has no repository"),
        ("graphql", {"message": "Try later"}, "Try later"),
        ("graphql", (502, {}, ""), "502"),
        ("/issues?", {"message": "Under maintenance"}, "maintenance"),
        ("/issues?", (403, {}, {"message": "Resource protected by SAML"}), "SAML"),
        ("/issues?", (200, {"Content-Type": "text/html"}, "<html>Sign in</html>"), "blocked"),
    ],
)
def test_a_failure_is_named_and_the_next_poll_misses_nothing(hub, store, signed_in, part, answer, said):
    hub.repo.busy(2)
    store.add(hub.address, "github", **signed_in)
    hub.interfere = lambda request: answer if part in request.target else None
    outcome = store.poll()
    assert (outcome.status, store.events()) == ("failed", [])
    assert said in outcome.message
    hub.interfere = lambda request: None
    assert store.sync().stored == 2


def test_a_sign_in_page_behind_a_redirect_is_blocked(hub):
    hub.site.routes["/login"] = 200, {"Content-Type": "text/html"}, "<form></form>"
    hub.interfere = lambda request: (302, {"Location": "/login"}, "")
    with pytest.raises(Blocked):
        fetch(hub)


def test_a_failure_midway_is_resumed_and_news_do_not_wait_for_history(hub, store, either):
    hub.repo.busy(40, comments=2)
    store.add(hub.address, "github", max_items="10", **either)
    hub.interfere = lambda request: (500, {}, "") if len(hub.asked("/issues?")) > 3 else None
    first = store.poll()
    assert (first.status, first.counts.stored > 20) == ("failed", True)
    hub.world.time = int(time.time())
    hub.repo.issue(body="Just now")
    hub.interfere, head = lambda request: None, store.head()
    assert store.sync().read <= 40 - first.counts.stored + 2
    assert [event.content for event in store.events() if event.position == head + 1] == ["Just now"]
    assert len(store.items()) == 41


def test_comments_read_in_an_earlier_hour_are_not_asked_for_again(hub, store):
    issues = [hub.repo.issue() for _ in range(20)]
    for issue in issues * 5:
        hub.repo.comment(issue)
    hub.quota = 5
    store.add(hub.address, "github", max_items="10")
    for _ in range(8):
        next_window(hub)
        if store.poll().status == "finished":
            break
    assert len(store.events()) == 120
    assert not hub.asked("/1/comments")


@pytest.mark.parametrize(
    ("part", "answer", "seconds"),
    [
        ("/issues?", (403, {}, SECONDARY), 60),
        ("/issues?", (429, {}, ""), 60),
        ("/issues?", (403, {"Retry-After": 90}, SECONDARY), 90),
        ("/issues?", (403, {}, {"message": "You have triggered an abuse detection mechanism."}), 60),
        ("graphql", (403, {"Retry-After": 30, "x-ratelimit-remaining": 9}, SECONDARY), 30),
        ("graphql", (200, {"Retry-After": 30}, {"errors": [SECONDARY]}), 30),
        ("graphql", (200, {"x-ratelimit-remaining": 9, "x-ratelimit-reset": 2**32}, {"errors": [SECONDARY]}), 60),
    ],
)
def test_a_secondary_limit_defers_a_job(hub, store, part, answer, seconds):
    hub.repo.issue()
    once(hub, part, lambda: answer)
    store.add(hub.address, "github", token=TOKEN)
    before = time.time()
    outcome = store.poll()
    assert outcome.status == "deferred"
    assert before + seconds <= outcome.resume_at <= time.time() + seconds


@pytest.mark.parametrize("spelling", ["RATE_LIMITED", "RATE_LIMIT"])
def test_too_few_points_defer_a_job_until_the_reset(hub, store, signed_in, spelling):
    hub.repo.busy(40)
    hub.quota, hub.limit_type = 2, spelling
    store.add(hub.address, "github", **signed_in)
    before = time.time()
    outcome = store.poll()
    assert outcome.status == "deferred"
    assert before + 3599 <= outcome.resume_at <= time.time() + 3602


def test_fetch_waits_out_the_primary_limit(hub, monkeypatch):
    waits = []

    def sleep(_, seconds):
        if seconds:
            waits.append(seconds)
            next_window(hub)

    monkeypatch.setattr(Context, "sleep", sleep)
    hub.repo.busy(10, people=1)
    hub.quota = 4
    assert numbers(fetch(hub)) == list(range(1, 11))
    assert waits
    assert min(waits) > 3500


def test_tokens_take_turns_and_stay_secret(hub, store):
    hub.repo.busy(0, 3)
    hub.tokens = several = {f"{TOKEN}{index}" for index in range(3)}
    hub.quota, hub.used[min(several), "core"] = 9, 9
    store.add(
        hub.address, "github", category="pull_request", api="rest", profiles="no", token=", ".join(sorted(several))
    )
    assert store.sync().stored == 3
    assert store.poll(full=True).status == "deferred"
    hub.interfere = lambda request: (400, {}, {"message": request.headers["Authorization"]})
    next_window(hub)
    assert TOKEN not in store.poll().message


def test_an_app_trades_its_key_for_one_token(hub, store, tmp_path):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key, path = rsa.generate_private_key(65537, 2048), tmp_path / "app.pem"
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    hub.app_key = key.public_key().public_bytes(form[0], serialization.PublicFormat.SubjectPublicKeyInfo)
    hub.repo.issue()
    app = {"github_app_id": "42", "github_app_pk_filepath": str(path), "api": "rest"}
    with pytest.raises(SourceError, match="cannot read the App's key"):
        fetch(hub, **app)
    path.write_text("not a key")
    with pytest.raises(SourceError, match="not an RSA private key"):
        fetch(hub, **app)
    path.write_bytes(key.private_bytes(*form))
    with pytest.raises(Denied, match="401"):
        fetch(hub, **app | {"github_app_id": "41"})
    store.add(hub.address, "github", **app)
    assert (store.sync().stored, store.sync().stored) == (1, 0)
    assert len(hub.asked("access_tokens")) == 1
    assert hub.requests[-1].headers["Authorization"] == "Bearer ghs_0nlyForInstallation2"


def test_the_command(hub, tidings):
    hub.repo.issue()
    hub.tokens.add(other := TOKEN.upper())
    common = "fetch", "github", "--enterprise-url", hub.url, "--api", "rest", "--json-line"
    (item,) = tidings.lines(*common, "--sleep-for-rate", "-t", TOKEN, other, "acme", "rocket")
    assert item["data"]["user_data"]["login"] == "ines"
    wrong = tidings.fails(*common, "acme", "rocket", "-t", "ghp_wr0ngWr0ngWr0ng")
    assert "401" in wrong
    assert "wr0ng" not in wrong
    assert "needs a token" in tidings.fails(*common, "acme", "missing")
    assert "repository is required" in tidings.fails(*common, "acme", status=2)


def test_a_server_that_is_down_and_a_missing_token(hub, store):
    store.add(f"http://127.0.0.1:{free_port()}/acme/rocket", "github")
    assert "Connection refused" in store.poll().message
    store.add(hub.address, "githubql")
    assert "set a token" in store.poll().message


DEEDS = st.tuples(st.sampled_from(["open", "comment", "edit", "remove", "toggle", "poll", "limit"]), st.integers(0, 9))


@settings(max_examples=2, phases=[Phase.generate])
@given(st.lists(DEEDS, min_size=25, max_size=50), st.sampled_from([1, 100]))
def test_polls_at_any_moments_end_with_all_that_happened(tmp_path_factory, deeds, tick):
    hub = Hub(Site())
    hub.world.tick, repo = tick, hub.repo
    repo.issue()
    with Pipeline(tmp_path_factory.mktemp("polled")) as polled, Pipeline(tmp_path_factory.mktemp("fresh")) as fresh:
        polled.add(hub.address, "github", max_items="3")
        for deed, choice in deeds:
            issue = repo.issues[choice % len(repo.issues) + 1]
            if deed == "open":
                repo.issue()
            elif deed == "toggle":
                repo.event(issue, "reopened" if issue.closing else "closed", f"user{choice}")
            elif deed in ("poll", "limit"):
                hub.quota = choice % 4 + 1 if deed == "limit" else None
                assert polled.poll().status != "failed"
                next_window(hub)
            else:
                if deed == "edit" and issue.comments:
                    repo.edit(issue.comments[0], f"Edit {choice}")
                elif deed == "remove" and issue.comments:
                    issue.comments.pop(0)
                repo.comment(issue, f"At {hub.world.time}")
        hub.quota = None
        polled.sync()
        fresh.add(hub.address, "github")
        fresh.sync()
        assert {event.id for event in polled.events()} == {event.id for event in fresh.events()}
        polled.sync(full=True)  # for edits
        assert story(polled) == story(fresh)
    hub.site.close()
