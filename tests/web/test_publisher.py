import json
import random
from contextlib import ExitStack
from urllib.parse import urlencode
from xml.etree import ElementTree

import feedparser
import pytest

from tests.web.support import BEN, ActedSource, event, messages
from tidings.model import Artifact, Identity
from tidings.outputs import filters

MARKUP = '<script>alert("x")</script> & ]]> \x1b'


def test_xml_is_the_default(server, shop):
    shop.poll(event("First", content="Body", link="https://example.org/1"))
    reply = server.request("/events")
    assert reply.headers["Content-Type"].startswith("application/xml")
    root = ElementTree.fromstring(reply.data)
    assert root.attrib == {"next": "1"}
    assert {child.tag: child.text for child in root.find("event")} == {
        "dataSource": "shop",
        "title": "First",
        "author": "ana",
        "link": "https://example.org/1",
        "dateTime": "2024-01-02T10:00:00Z",
        "content": "Body",
    }


def test_following_next_gives_each_event_once_and_limit_is_capped(server, shop):
    shop.poll(*(event(f"e{number}") for number in range(1005)))
    assert len(server.titles()) == 100
    first = server.json("/events?format=json&limit=5000")
    assert [each["position"] for each in first["events"]] == list(range(1, 1001))
    assert server.titles(f"after={first['next']}") == [f"e{number}" for number in range(1000, 1005)]
    assert server.json("/events?format=json&after=1005") == {"events": [], "next": 1005}


def test_filters(server, shop, store):
    shop.poll(event("loader", artifacts=(Artifact("shop", "file", "a.py"),)), event("later", "2024-03-01T23:00:00Z"))
    ActedSource(store, "list").poll(event("mail", type="MAIL_MESSAGE", author=BEN, content="about the loader"))
    for query, titles in {
        "project=retail": ["loader", "later"],
        "source=list": ["mail"],
        "source=list&source=shop": ["loader", "later", "mail"],
        "type=MAIL_MESSAGE": ["mail"],
        "person=ben": ["mail"],
        "team=none": [],
        "artifact=a.py": ["loader"],
        "since=2024-02-01&until=2024-03-01": ["later"],
        "q=loader": ["loader", "mail"],
        "q=loader&person=ana&source=&limit=": ["loader"],
    }.items():
        assert server.titles(query) == titles, query


def test_atom_is_a_valid_feed_of_the_newest(server, shop):
    shop.poll(
        event("old"),
        event("plain", author=None, link="javascript:alert(1)"),
        event(MARKUP, content=MARKUP, link="https://example.org/?a=1&b=2", author=Identity("git", "<b>Ana</b>")),
    )
    reply = server.request("/events?format=atom&limit=2&source=shop")
    feed = feedparser.parse(reply.data, response_headers={"content-type": reply.headers["Content-Type"]})
    assert (feed.bozo, feed.version, feed.feed.title) == (False, "atom10", "Tidings · shop")
    assert feed.feed.link == f"{server.url}/?source=shop"
    marked, plain = feed.entries
    assert marked.title == marked.content[0].value == MARKUP.replace("\x1b", "\ufffd")
    assert (marked.title_detail.type, marked.content[0].type) == ("text/plain", "text/plain")
    assert (marked.link, marked.updated) == ("https://example.org/?a=1&b=2", "2024-01-02T10:00:00Z")
    assert (plain.author, plain.get("links", [])) == ("shop", [])
    assert feedparser.parse(server.request("/events?format=atom&source=none").data).feed.updated_parsed


def test_followers_get_tombstones_in_every_format(server, shop):
    shop.poll(event("gone"))
    entry_id = feedparser.parse(server.request("/events?format=atom").data).entries[0].id
    shop.withdraw("gone")
    assert [each["withdrawn"] for each in server.json("/events?format=json&after=1")["events"]] == [True]
    assert ElementTree.fromstring(server.request("/events?after=1").data)[0].get("withdrawn") == "true"
    atom = server.request("/events?format=atom").data
    tombstone = ElementTree.fromstring(atom).find("{http://purl.org/atompub/tombstones/1.0}deleted-entry")
    assert tombstone.attrib == {"ref": entry_id, "when": "2024-01-02T10:00:00Z"}
    assert feedparser.parse(atom).entries == []
    with server.begin("/events/stream?after=1") as connection:
        assert next(messages(connection.getresponse()))[1]["withdrawn"]


def test_a_long_poll_waits_past_events_that_its_filter_leaves_out(server, shop):
    with server.begin("/events?format=json&wait=60&q=wanted") as connection:
        server.await_waiter()
        shop.poll(event("other"))
        assert server.json("/events?format=json&wait=0.3&q=wanted") == {"events": [], "next": 1}
        shop.poll(event("wanted"))
        page = json.load(connection.getresponse())
    assert ([each["title"] for each in page["events"]], page["next"]) == (["wanted"], 2)


def test_items_are_followed_like_events(server, shop, store):
    shop.poll(event("one"), event("two"))
    page = server.json("/items?limit=1")
    assert ([(each["position"], each["source"]) for each in page["items"]], page["next"]) == ([(1, "shop")], 1)
    assert server.json("/items?project=other") == {"items": [], "next": 2}
    with server.begin("/items?source=list&wait=60") as connection:
        server.await_waiter()
        ActedSource(store, "list").poll(event("three"))
        assert [each["data"]["title"] for each in json.load(connection.getresponse())["items"]] == ["three"]


def test_the_stream_resumes_and_goes_on_live(server, shop):
    shop.poll(event("one"), event("two"), event("three", author=BEN), event("four\n\nid: 99"))
    with server.begin("/events/stream?after=0&person=ana", {"Last-Event-ID": "1"}) as connection:
        reply = connection.getresponse()
        assert reply.headers["Content-Type"].startswith("text/event-stream")
        stream = messages(reply)
        stored = server.json("/events?format=json")["events"]
        assert [next(stream), next(stream)] == [(2, stored[1]), (4, stored[3])]
        shop.poll(event("five"))
        assert next(stream)[1]["title"] == "five"


def test_a_quiet_stream_is_kept_alive(server, monkeypatch):
    monkeypatch.setattr("tidings.web.visit.HOLD_SECONDS", 0.05)
    with server.begin("/events/stream") as connection:
        assert connection.getresponse().read(28) == b": keep-alive\n\n" * 2


def test_a_crowd_of_streams_misses_nothing(server, shop):
    with ExitStack() as stack:
        streams = [messages(stack.enter_context(server.begin("/events/stream")).getresponse()) for _ in range(40)]
        for turn in range(3):
            shop.poll(*(event(f"{turn}.{number}") for number in range(110)))
        for stream in streams:
            assert [next(stream)[0] for _ in range(330)] == list(range(1, 331))


def test_a_bad_parameter_is_named(server):
    for query in [
        *("after=-1", "after=x", "after=1.5", f"after={2**63}", f"after={'9' * 5000}", "after=%00"),
        *("limit=0", "limit=NaN", "wait=-1", "wait=nan", "wait=soon", "format=yaml"),
        *("since=yesterdayish", "until=2024-13-45", "since=01/02/2024", "until=%00", f"q={'a' * 1001}"),
        "&".join(["source=a"] * 501),
    ]:
        reply, name = server.request(f"/events?{query}"), query.partition("=")[0]
        assert (reply.status, reply.json()["parameter"]) == (400, name), query
        assert reply.json()["error"].startswith(f"{name}: ")
    assert server.request("/events/stream", {"Last-Event-ID": "x"}).json()["parameter"] == "Last-Event-ID"


@pytest.mark.parametrize(
    "path", ["/events", "/items", "/", "/page/changes", "/page/older", "/page/event", "/page/sources"]
)
def test_no_parameter_makes_the_server_fail(server, shop, path):
    shop.poll(event("one"))
    pieces = [
        *(b"\0", b"\xff", b"\xed\xa0\x80", b'"', b"'", b"*", b"%", b"-", b" ", b"\n", b":", b"NEAR(", b"atom", b"one"),
        *(b"0", b"1", b"9" * 30, b"1e999", b"nan", b"inf", "٣²".encode(), b"a" * 32, b"EST", b"T10:00", b"+99:99"),
        *(b"0001-01-01", b"9999-12-31", b"2024-01-01", b"T23:59:59-23:59", b" 10:00 +2400"),
    ]
    names = [*filters.NAMES, "after", "limit", "format", "time", "position", "id"]
    chance = random.Random(path)
    for name in names * 6:
        query = urlencode({name: b"".join(chance.choices(pieces, k=chance.randint(1, 3)))})
        assert server.request(f"{path}?{query}").status in (200, 400, 404), query


def test_health_and_the_description(server):
    assert server.json("/health") == {"status": "ok"}
    assert server.request("/health", method="HEAD").status == 200
    paths = server.json("/openapi.json")["paths"]
    tasks = {"/add", "/remove", "/reschedule", "/tasks", "/task/{task_id}", "/job/{job_id}"}
    sources = {"/sources", "/sources/{name}", "/retrievers", "/webhooks"}
    assert paths.keys() == {"/events", "/events/stream", "/items", "/health", "/metrics", *tasks, *sources}
    described = [each["name"] for each in paths["/events"]["get"]["parameters"]]
    assert described == ["after", "limit", "wait", "format", *filters.NAMES]
    assert server.request("/schema/swagger").status == 404


def test_a_failing_store_is_a_503(server, shop, store):
    shop.poll(event("One"))
    with store.writing() as db:
        db.exec_driver_sql("DROP TABLE events")
    assert server.request("/events").status == 503
    with store.writing() as db:
        db.exec_driver_sql("DROP TABLE tokens")
    assert server.request("/health").status == 503
