"""Adding sources."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.feeds import LiveFeed
from tests.support.repository import Repository
from tidings.errors import UsageError
from tidings.fetching import Context
from tidings.jobs.confinement import Confinement
from tidings.jobs.recognition import recognise
from tidings.jobs.settings import draft
from tidings.jobs.sources import add_address, add_source
from tidings.jobs.wishes import Wish, wish_of
from tidings.store import sources


@pytest.mark.parametrize(
    ("url", "type", "name"),
    [
        ("https://example.org/team/project.git", "git", "project"),
        ("git@example.org:team/project", "git", "project"),
        ("ssh://git@example.org/project/.git", "git", "project"),
        ("https://example.org/project/releases.atom", "rss", "releases"),
        ("https://www.example.org/feed.rss?x=1", "rss", "example.org"),
    ],
)
def test_an_address_that_speaks_for_itself_is_not_contacted(store, monkeypatch, url, type, name):
    for way_out in "tidings.fetching.network.send", "tidings.fetching.programs.run":
        monkeypatch.setattr(way_out, None)
    source, new = add_source(store, url)
    assert (source.type, source.name, source.url, source.every, new) == (type, name, url, 300, True)


def test_adding_again_changes_only_what_is_given_and_keeps_the_checkpoint(store, repo):
    repo.commit("first")
    add_source(store, str(repo), project="core", every=60)
    store.sync("project")
    source, new = add_source(store, f"file://{repo}/", every=120)
    assert (source.name, source.project, source.every, new) == ("project", "core", 120, False)
    assert store.sync("project").read == 0


def test_adding_at_the_same_moment_makes_one_source(store, repo):
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda _: add_source(store, str(repo)), range(4)))
    assert sorted((source.name, new) for source, new in added) == [*[("project", False)] * 3, ("project", True)]


def test_names_never_clash(store, tmp_path):
    one, two = (Repository(tmp_path / team / "app") for team in ("one", "two"))
    assert [store.add(one), store.add(two), store.add(two)] == ["app", "app-2", "app-2"]
    with pytest.raises(UsageError, match="already reads"):
        store.add(two, name="app")


def test_a_secret_can_stay_in_the_environment_or_a_file(store, site, tmp_path, monkeypatch):
    feed = LiveFeed(site)
    store.add(feed.url, "rss", token="env:FEED_TOKEN")
    assert "FEED_TOKEN is not set" in store.poll().message
    monkeypatch.setenv("FEED_TOKEN", "from-the-environment")
    store.sync()
    (tmp_path / "token").write_text("from-a-file\r\n")
    monkeypatch.chdir(tmp_path)
    store.add(feed.url, token="file:token")
    monkeypatch.chdir("/")
    store.sync()
    store.add(feed.url, token="")
    store.sync()
    sent = [request.headers["Authorization"] for request in site.requests]
    assert sent == ["Bearer from-the-environment", "Bearer from-a-file", None]


def test_a_password_in_an_address_is_never_a_reference(store, site):
    store.add(site.url.replace("://", "://ines:env%3AHOME@"), "rss", "feed")
    with store.reading() as db:
        assert store.vault.open(sources.stored_secrets(db, "feed")) == {"username": "ines", "password": "env:HOME"}


def test_an_address_whose_page_says_what_it_is_costs_two_requests(site):
    feed = LiveFeed(site, "/news")
    feed.grow(1)
    assert recognise(feed.url, {}, Context()) == "rss"
    assert len(site.requests) == 2

    site.requests.clear()
    page = '<html><meta name="description" content="Redmine"><link type="application/rss+xml" href="/news">'
    site.routes["/"] = site.routes["/login"] = 200, {"Content-Type": "text/html"}, page
    assert recognise(site.url, {}, Context()) == "redmine"
    assert len(site.requests) == 2


def test_a_source_is_drafted_once(store, site, monkeypatch):
    drafts = []
    monkeypatch.setattr(
        "tidings.jobs.sources.draft", lambda *given, **named: drafts.append(1) or draft(*given, **named)
    )
    add_address(store, Wish(f"{site.url}/news.rss"), Confinement([]))
    assert len(drafts) == 1


@pytest.mark.parametrize(
    ("typed", "meant"), [(2023, "2023-01-01"), (20231120, "2023-11-20"), (1700438400, "2023-11-20")]
)
def test_a_date_written_as_a_number_is_that_date(store, repo, typed, meant):
    ((source, _),) = add_address(store, wish_of({"url": str(repo), "from_date": typed, "max_retries": "5"}))
    assert (source.options["from_date"], source.schedule.max_retries) == (f"{meant}T00:00:00Z", 5)


def test_adding_what_is_there_already_writes_nothing(store, monkeypatch):
    wish = Wish("http://127.0.0.1:9/news.rss", every=60, settings={"token": "a-long-secret"})
    ((source, _),) = add_address(store, wish)
    monkeypatch.setattr(store, "writing", None)
    assert add_address(store, wish) == [(source, False)]
