import time

import pytest

from tests.support.documents import Publisher, page
from tidings.fetching import Context
from tidings.retrievers.documents import client
from tidings.retrievers.documents.client import SiteClient, Throttle
from tidings.retrievers.documents.options import DocumentsOptions
from tidings.retrievers.documents.rules import load_rules

TWO_RULES = "protocol_en_html,protocol_de_html"
MINUTES = "PV-10-2025-03-10_EN.html"


def rate_for(url, **options):
    asker = SiteClient(url, DocumentsOptions(url, **options), Context())
    asker.admit(url)
    return asker.rate()


def test_robots_txt_is_obeyed_under_an_honest_name(follow, publisher, store, set_aside):
    robots = "User-agent: *\nAllow: /\n\nUser-agent: tidings\nDisallow: /*_DE.html\nDisallow: /*.pdf$"
    publisher.site.routes["/robots.txt"] = robots
    publisher.files[MINUTES] = page("Text")
    follow(TWO_RULES, "2025-03-10", "2025-03-10", contact="desk@example.org")
    assert store.sync().stored == 1
    assert all(
        "Tidings/" in each.headers["User-Agent"] and "desk@" in each.headers["User-Agent"]
        for each in publisher.site.requests
    )
    assert publisher.asked() == [MINUTES]
    assert "robots.txt" in set_aside()["PV-10-2025-03-10_DE.html"]


@pytest.mark.parametrize(("status", "is_crawled"), [(403, True), (404, True), (503, False)])
def test_a_site_without_robots_txt_is_crawled_unless_it_is_failing(follow, publisher, store, status, is_crawled):
    publisher.site.routes["/robots.txt"] = (status, {}, "")
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    assert (store.poll().status == "finished", bool(publisher.asked())) == (is_crawled, is_crawled)


def test_the_rate_is_the_lowest_that_anyone_asks_for(site, monkeypatch):
    assert rate_for(site.url) == pytest.approx(client.LOOPBACK_RATE)
    monkeypatch.setattr(client, "_is_loopback", lambda host: False)
    assert (rate_for(site.url), rate_for(site.url, max_rate=4)) == (1, 4)
    site.routes["/robots.txt"] = "User-agent: *\nCrawl-delay: 2"
    assert rate_for(site.url, max_rate=4) == 0.5


@pytest.mark.parametrize("trouble", [429, 500, 503, None])
def test_trouble_slows_the_rate_and_it_recovers(trouble):
    throttle, delays = Throttle(), []
    for status in [trouble] * 8 + [200, 404] * 12:
        throttle.note(status, 1.0, throttle.delay)
        delays.append(throttle.delay)
    assert delays[:8] == [1, 2, 4, 8, 16, 32, 64, 64]
    assert delays[8:] == sorted(delays[8:], reverse=True)
    assert (delays[8] > 30, delays[-1]) == (True, 0)


def test_a_long_retry_after_defers_the_poll(follow, publisher, store):
    publisher.files[MINUTES] = (429, {"Retry-After": "600"}, "")
    follow("protocol_en_html", "2025-03-01", "2025-03-10", max_rate="4")
    outcome = store.poll()
    assert (outcome.status, outcome.resume_at) == ("deferred", pytest.approx(time.time() + 600, abs=60))
    assert client.throttle(publisher.site.url.removeprefix("http://")).delay
    assert len(publisher.asked()) < 10


def test_a_challenge_is_not_taken_for_a_day_without_a_sitting(follow, publisher, store):
    publisher.files["PV-10-2025-03-10_EN.pdf"] = (202, {"x-amzn-waf-action": "challenge"}, "")
    publisher.files[MINUTES] = page("Text")
    follow(TWO_RULES, "2025-03-10", "2025-03-10")
    outcome = store.poll()
    assert (outcome.status, "blocked" in outcome.message, len(publisher.asked())) == ("failed", True, 1)
    publisher.sit("2025-03-10")
    assert store.sync().stored == 1


def test_a_site_that_challenges_everything_is_soon_left_alone(follow, publisher, store):
    publisher.site.routes |= {"*": (202, {}, ""), "/robots.txt": ""}
    follow(TWO_RULES, "2024-01-01", "2024-12-31")
    assert "blocked" in store.poll().message
    assert len(publisher.asked()) < 40


def test_a_redirect_to_another_host_needs_leave(follow, publisher, store, sites, set_aside):
    other = Publisher(sites())
    other.files["copy.html"], publisher.files[MINUTES] = page("Text"), (302, {"Location": f"{other.url}copy.html"}, "")
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    store.poll()
    assert ("another host" in set_aside()[MINUTES], other.site.requests) == (True, [])
    follow("protocol_en_html", "2025-03-10", "2025-03-10", hosts=other.url)
    store.sync()
    assert store.items()[0]["data"]["url"] == f"{other.url}copy.html"


def test_a_rule_may_name_its_own_host_which_gets_no_credentials(follow, store, sites):
    other = Publisher(sites())
    other.files["2025-03-10.html"] = page("Text")
    load_rules([], [{"name": "elsewhere", "url": other.url + "{date}.html"}])
    follow("elsewhere", "2025-03-10", "2025-03-10", token="t0ken-for-tests")
    assert store.sync().stored == 1
    assert [(each.path, each.headers["Authorization"]) for each in other.site.requests] == [
        *(("/robots.txt", None), ("/2025-03-10.html", None))
    ]


def test_other_ways_of_saying_not_there(follow, publisher, store):
    publisher.site.routes["/"] = page("Welcome")
    publisher.files = {MINUTES: (403, {}, ""), "PV-10-2025-03-11_EN.html": (302, {"Location": "/"}, "")}
    follow("protocol_en_html", "2025-03-10", "2025-03-11", not_there="403")
    counts = store.sync()
    assert counts.stored == counts.set_aside == 0


def test_a_host_that_is_down_does_not_hold_up_another_rules(follow, publisher, store, sites):
    down = sites()
    down.routes["*"] = (503, {}, "")
    load_rules([], [{"name": "elsewhere", "url": down.url + "/{date}.html"}])
    publisher.files["PV-10-2025-01-01_EN.html"] = page("Text")
    follow("elsewhere,protocol_en_html", "2025-01-01", "2025-01-31")
    outcome = store.poll()
    assert (outcome.status, outcome.counts.stored, "robots.txt answered 503" in outcome.message) == ("failed", 1, True)


def test_a_source_counts_as_blocked_between_its_attempts(follow, publisher, store, clock):
    publisher.files[MINUTES] = (202, {}, "")
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    for moment in "10:00", "11:00", "11:05":
        clock(f"2025-06-01T{moment}")
        assert "blocked" in store.poll().message
    assert publisher.asked() == [MINUTES] * 2
