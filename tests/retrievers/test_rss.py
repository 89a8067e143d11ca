import random
from hashlib import blake2b
from pathlib import Path

import pytest

from tests.support.feeds import LiveFeed, entry, rss
from tidings.errors import SourceError
from tidings.jobs.sources import remove_source
from tidings.retrievers.rss import RSS, feeds, keys
from tidings.testing import Conformance, Subject
from tidings.text import to_json

INPUTS = Path(__file__).parent.parent / "inputs" / "rss"
PAGE = '<!doctype html><html><head><link rel="alternate" type="application/rss+xml" href="{}"></head></html>'


class TestFeedOnAServer(Conformance):
    @pytest.fixture
    def subject(self, site):
        feed = LiveFeed(site)
        feed.head = f"<link>{feed.url}?key=k3y-of-this-feed</link>"
        return Subject("rss", f"{feed.url}?key=k3y-of-this-feed", feed.grow, {"token": "t0ken-of-this-feed"}, large=40)


@pytest.fixture
def feed(site, store):
    feed = LiveFeed(site)
    store.add(feed.url, "rss")
    return feed


@pytest.fixture
def read(tmp_path, store):
    def events_of(content):
        path = tmp_path / "feed.xml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        store.add(path)
        store.sync()
        return store.events()

    return events_of


def titles(store):
    return sorted(event.title for event in store.events())


def test_an_entry_becomes_an_event(read):
    body = "<description>&lt;p&gt;One &lt;b&gt;bold&lt;/b&gt; move.&lt;/p&gt;&lt;p&gt;Two.&lt;/p&gt;</description>"
    (event,) = read(
        rss(
            entry("Q&amp;A", link="https://example.org/qa", more=f"<author>ines@example.org (Ines Vale)</author>{body}")
        )
    )
    assert (event.type, event.title, event.link) == ("FEED_ENTRY", "Q&A", "https://example.org/qa")
    assert (event.time, event.content) == ("2024-01-02T10:00:00Z", "One bold move.\n\nTwo.")
    assert (event.author.name, event.author.email) == ("Ines Vale", "ines@example.org")


def test_an_edit_is_a_version_and_moves_the_event(feed, store):
    feed.entries = [entry("Draft", guid="a", link="https://example.org/a")]
    store.sync()
    (before,) = store.events()
    feed.entries = [entry("Final", guid="a", link="https://example.org/a")]
    store.sync()
    (after,) = store.events()
    assert (after.id, after.title) == (before.id, "Final")
    assert after.position > before.position
    assert [item["data"]["title"] for item in store.items(all_versions=True)] == ["Draft", "Final"]
    assert [item["data"]["title"] for item in store.items()] == ["Final"]


def test_a_comment_count_is_no_edit(feed, store):
    for count in 1, 2:
        feed.entries = [
            entry("a", more=f'<s:comments xmlns:s="http://purl.org/rss/1.0/modules/slash/">{count}</s:comments>')
        ]
        store.sync()
    assert len(store.items(all_versions=True)) == 1


def test_an_entry_that_drops_out_stays(feed, store):
    for title in "ab":
        feed.entries = [entry(title)]
        store.sync(full=True)
    assert titles(store) == ["a", "b"]


@pytest.mark.parametrize("shared", [{"guid": "same"}, {"guid": None, "link": "https://example.org/status"}])
def test_entries_that_share_an_identifier_are_separate_as_the_feed_moves_on(feed, store, shared):
    posts = [entry(f"post-{day}", date=f"{day:02} Jan 2024 10:00:00 +0000", **shared) for day in range(1, 9)]
    for newest in range(len(posts)):
        feed.entries = posts[max(newest - 2, 0) : newest + 1][::-1]
        store.sync()
        assert titles(store) == [f"post-{day}" for day in range(1, newest + 2)]
    assert len(store.items(all_versions=True)) == len(posts)


def test_a_feed_of_one_entry_that_reuses_its_link_loses_nothing(feed, store):
    for day in 1, 2, 3:
        feed.entries = [
            entry(f"report-{day}", guid=None, link="https://example.org/", date=f"0{day} Jan 2024 10:00:00 GMT")
        ]
        store.sync()
    assert titles(store) == ["report-1", "report-2", "report-3"]


@pytest.mark.parametrize("seed", range(8))
def test_any_order_and_window_of_clashing_entries_ends_with_each_once(feed, store, seed):
    rng = random.Random(seed)
    posts = [
        entry(f"post-{day:02}", guid=rng.choice([None, "x", "y", ...]), date=f"{day:02} Jan 2024 10:00:00 GMT")
        for day in range(1, 13)
    ]
    for _ in range(5):
        feed.entries = rng.sample(posts, rng.randint(1, 6))
        store.sync()
    feed.entries = posts
    store.sync()
    assert titles(store) == [f"post-{day:02}" for day in range(1, 13)]


def test_mending_the_title_of_an_entry_that_shares_its_guid_is_an_edit(feed, store):
    for second in "Secnod", "Second", "Second!":
        feed.entries = [entry(second, guid="same", link="https://example.org/2"), entry("First", guid="same")]
        store.sync()
        assert titles(store) == ["First", second]


def test_a_reused_link_with_another_dublin_core_date_is_another_entry(feed, store):
    for day in "12":
        dated = f'<d:date xmlns:d="http://purl.org/dc/elements/1.1/">2024-01-0{day}</d:date>'
        feed.entries = [entry(f"report-{day}", guid=None, link="https://example.org/", date=None, more=dated)]
        store.sync()
    assert titles(store) == ["report-1", "report-2"]


def test_another_feed_under_a_removed_sources_name_overwrites_nothing(site, store):
    for path in "ab":
        site.routes[f"/{path}"] = rss(entry(path, guid="1"))
        store.add(f"{site.url}/{path}", "rss", "news")
        store.sync()
        remove_source(store, "news")
    assert titles(store) == ["a", "b"]


def test_an_entry_without_a_title_gets_the_start_of_its_text(read):
    assert read(rss(entry(None, more=f"<description>{'東' * 300}</description>")))[0].title == f"{'東' * 100}…"


def test_a_token_in_an_advertised_feeds_address_is_not_kept(site, store):
    site.routes["/"], site.routes["/feed"] = PAGE.format("/feed?feed_token=glft-12345"), rss(entry("a", link="#a"))
    store.add(site.url, "rss", no_archive="yes")
    store.sync()
    assert (site.requests[-1].query, store.events()[0].link) == ({"feed_token": "glft-12345"}, f"{site.url}/feed#a")
    del site.routes["/feed"]
    assert "404" in store.poll().message
    assert not any(b"glft-12345" in path.read_bytes() for path in store.folder.glob("tidings.db*"))


@pytest.mark.parametrize("guid", [None, "same"])
@pytest.mark.parametrize("date", [None, "2024-01-02"])
def test_a_new_entry_never_takes_the_place_of_one_that_has_dropped_out(feed, store, guid, date):
    for versions in "10", "21", "3":
        feed.entries = [entry(f"Release {each}", guid, "https://example.org/changes", date) for each in versions]
        store.sync()
    assert titles(store) == [f"Release {each}" for each in "0123"]


def test_a_bare_ampersand_stays_as_it_is(read):
    (event,) = read(rss(entry("Q&A with AT&T &amp; <![CDATA[R&D]]>", guid="a", link="https://example.org/?a=1&b=2")))
    assert (event.title, event.link) == ("Q&A with AT&T & R&D", "https://example.org/?a=1&b=2")


def test_a_page_leads_to_its_posts_before_its_comments(site):
    site.routes["/"] = PAGE.format("/comments/feed") + PAGE.format("/feed")
    site.routes["/feed"] = rss(entry("post"))
    assert [item.data["title"] for item in RSS(site.url).fetch()] == ["post"]


def test_an_entrys_key_does_not_depend_on_the_unicode_that_python_knows():
    entry = {"title": "\U0001fae8"}  # printable from Python 3.12 on, so its repr differs
    assert keys.identifier(entry) == blake2b('[null,"\U0001fae8",null]'.encode(), digest_size=8).hexdigest()


def test_the_same_entry_listed_twice_is_one(read):
    assert len(read(rss(entry("a"), entry("a")))) == 1


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("Tue, 02 Jan 2024 10:00:00 EST", "2024-01-02T15:00:00Z"),
        ("Tue, 02 Jul 2024 10:00:00 CEST", "2024-07-02T08:00:00Z"),
        ("Tue, 02 Jan 2024 10:00:00 +05:30", "2024-01-02T04:30:00Z"),
        ("Tue, 02 Jan 2024 10:00 +0100", "2024-01-02T09:00:00Z"),
        ("2024-01-02 10:00:00", "2024-01-02T10:00:00Z"),
        ("2024-01-02T10:00:00.123+01:00", "2024-01-02T09:00:00Z"),
        ("2024/03/15 10:30:00", "2024-03-15T10:30:00Z"),
        ("2024.03.15", "2024-03-15T00:00:00Z"),
        ("2024-03-15 10:30:00 UTC", "2024-03-15T10:30:00Z"),
        ("2024-03-15 10:30:00 +0100 CET", "2024-03-15T09:30:00Z"),
        ("2024-03-15 10:30:00 +0000 UTC", "2024-03-15T10:30:00Z"),
        ("1710498600", "2024-03-15T10:30:00Z"),
        ("Di, 02 Jan 2024 10:00:00 +0100", "2024-01-02T09:00:00Z"),
        ("January 2, 2024 3:30 PM", "2024-01-02T15:30:00Z"),
        ("Tuesday, 2 January 2024", "2024-01-02T00:00:00Z"),
    ],
)
def test_dates(read, written, time):
    assert read(rss(entry("a", date=written)))[0].time == time


def test_an_entry_without_a_date_keeps_the_time_it_was_first_seen(feed, store):
    feed.entries = [entry("Draft", guid="a", link=None, date="mardi 2 janvier")]
    store.sync()
    feed.entries = [entry("Final", guid="a", link=None, date="mardi 2 janvier")]
    store.sync()
    first, second = store.items(all_versions=True)
    assert first["updated_on"] == second["updated_on"] == pytest.approx(first["timestamp"], abs=60)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"\n\n{text}".encode(),
        lambda text: text.replace("utf-8", "utf-16").encode("utf-16"),
        lambda text: text.replace("utf-8", "iso-8859-1").encode("latin-1"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("News", "R&D \x0b news&nbsp;").encode(),
    ],
)
def test_feeds_as_they_are_really_saved(read, saved):
    assert [event.title for event in read(saved(rss(entry("café", link=None), entry("thé", link=None))))] == [
        "café",
        "thé",
    ]


def test_an_emoji_written_as_two_halves_costs_nothing(read):
    titled = [entry("&#55357;&#56832; &#xD800; &#99999999999;", guid="a", link=None), entry("b")]
    assert [event.title for event in read(rss(*titled))] == ["😀 \ufffd \ufffd", "b"]


def test_only_a_web_address_is_a_link(feed, store, site):
    feed.entries = [
        entry("a", link="/posts/a"),
        entry("b", link="javascript:alert(1)"),
        "<item><title>c</title><guid>42</guid></item>",
    ]
    store.sync()
    assert {event.title: event.link for event in store.events()} == {"a": f"{site.url}/posts/a", "b": None, "c": None}


def test_a_page_leads_to_its_feed_and_is_not_asked_again(site, store):
    feed = LiveFeed(site)
    feed.grow(2)
    site.routes["/blog/"] = PAGE.format("../feed.xml")
    store.add(f"{site.url}/blog/")
    assert store.sync().events == 2
    site.requests.clear()
    assert store.sync().read == 0
    assert [request.path for request in site.requests] == ["/feed.xml"]

    site.routes = {"/blog/": PAGE.format("/moved.xml"), "/moved.xml": rss(entry("later"))}
    assert store.sync().events == 1


def test_credentials_do_not_follow_a_page_to_a_feed_on_another_host(sites):
    home, other = sites(), sites()
    home.routes["/"], other.routes["/feed"] = PAGE.format(f"{other.url}/feed"), rss(entry("a"))
    assert len(list(RSS(f"{home.url}/?api_key=abc", username="ines", password="pw-12345").fetch())) == 1
    assert home.requests[0].headers["Authorization"]
    assert (other.requests[0].target, other.requests[0].headers["Authorization"]) == ("/feed", None)


@pytest.mark.parametrize(
    ("body", "cause"),
    [("<html><body>Sign in</body></html>", "names no feed"), ("", "empty"), ('{"a": 1}', "not an RSS or Atom feed")],
)
def test_what_is_no_feed_is_an_error(site, body, cause):
    site.routes["/"] = body
    with pytest.raises(SourceError, match=cause):
        list(RSS(site.url).fetch())


def test_a_reply_is_never_taken_for_a_file_name(site):
    site.routes["/"] = str(INPUTS / "est.xml")
    with pytest.raises(SourceError, match="not an RSS or Atom feed"):
        list(RSS(site.url).fetch())


def test_a_feed_that_breaks_off_fails_and_keeps_its_whole_entries(site, store):
    whole = rss(entry("a"), entry("b"), entry("c"))
    site.in_turn("/feed", whole[: whole.index("g-c")], whole)
    store.add(f"{site.url}/feed", "rss")
    assert "breaks off" in store.poll().message
    assert titles(store) == ["a", "b"]
    store.sync()
    assert titles(store) == ["a", "b", "c"]


def test_entities_are_neither_expanded_without_end_nor_read_from_files(read, tmp_path):
    (tmp_path / "private").write_text("hidden")
    nested = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">\n' for level in range(1, 10))
    doctype = f'<!DOCTYPE rss [\n<!ENTITY file SYSTEM "file://{tmp_path}/private">\n<!ENTITY e0 "ha">\n{nested}]>\n'
    (event,) = read(rss(entry("a&file;&e9;", guid="g", link=None)).replace("<rss", f"{doctype}<rss"))
    assert len(event.title) < 100
    assert "hidden" not in event.title


def test_a_feed_past_the_limit_is_refused(site, monkeypatch):
    monkeypatch.setattr(feeds, "MAX_BYTES", 100)
    site.routes["/"] = rss(entry("a"))
    with pytest.raises(SourceError, match="larger than"):
        list(RSS(site.url).fetch())


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_feed_gives_events_or_a_clear_error(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "feed.xml"
    samples = [each.read_bytes() for each in sorted(INPUTS.iterdir())]
    for _ in range(100):
        content = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 8)] = rng.choice(
                [b"", b"<", b"&#0;", b"&#xD800;", b"\xff", b"]]>", b"9" * 12]
            )
        path.write_bytes(content)
        backend = RSS(path)
        try:
            assert all(len(list(backend.events(item, None))) == 1 and to_json(item) for item in backend.fetch())
        except SourceError:
            continue


def test_fetch_agrees_with_perceval(site, tidings, perceval):
    rich = "<author>ines@example.org (Ines Vale)</author><category>news</category>"
    rich += "<description>&lt;a href='/x'&gt;é&lt;/a&gt;</description>"
    site.routes["/feed"] = (
        200,
        {"Content-Type": "application/rss+xml; charset=utf-8"},
        rss(entry("a", more=rich), entry("b")),
    )
    arguments = "rss", f"{site.url}/feed", "--no-archive", "--tag", "news"
    ours, theirs = tidings.lines("fetch", *arguments, "--json-line"), perceval(*arguments)
    blank = {"timestamp": None, "perceval_version": None}
    assert [item | blank for item in ours] == [item | blank for item in theirs]
    assert len(ours) == 2
