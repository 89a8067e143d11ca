import json

import pytest

from tests.support.comparing import by_uuid, fetched
from tests.support.forums import Discourse
from tests.support.servers import shared_data
from tidings.errors import Denied, SourceError
from tidings.testing import Conformance, Subject


class TestDiscourse(Conformance):
    @pytest.fixture
    def subject(self, site):
        forum = Discourse(site, page_size=10)
        return Subject(
            "discourse", forum.url, forum.grow, {"token": forum.KEY, "api_username": "system"}, large=40, window=14
        )


@pytest.fixture
def forum(site, store):
    forum = Discourse(site, page_size=5)
    store.add(forum.url, "discourse")
    return forum


def contents(store):
    return [event.content for event in store.events()]


def test_a_topic_gives_an_event_for_each_post_that_all_may_read(forum, store):
    number = forum.grow(1, posts=1)
    forum.reply(number, "From nobody", username=None, name=None)
    forum.reply(number, "A whisper", post_type=4)
    forum.reply(number, "", post_type=3)
    store.sync()
    first, reply = store.events()
    assert (first.type, first.title, first.content) == ("FORUM_TOPIC", "Topic 1", "Hello")
    assert (first.link, first.author.name) == (f"{forum.url}/t/1", "Ines Vale")
    assert (reply.type, reply.link, reply.author, reply.thread) == ("FORUM_POST", f"{first.link}/2", None, first.thread)


@pytest.mark.parametrize("is_huge", [False, True])
def test_a_long_topic_is_read_twenty_posts_at_a_time(forum, store, site, is_huge):
    forum.topics[forum.grow(1, posts=70)]["huge"] = is_huge
    assert store.sync().events == 70
    assert len(site.requests) == 5 + is_huge


def test_a_poll_reads_only_what_changed_and_looks_past_pinned_topics(forum, store, site):
    forum.grow(12)
    forum.topics[1]["pinned"] = True
    store.sync()
    site.requests.clear()
    assert store.sync().read == 0
    assert len(site.requests) == 1
    forum.reply(4, "An old topic wakes")
    forum.reply(1, "Without a bump", bump=False)
    forum.grow(6)
    assert store.sync().stored == 8


def test_a_topic_that_is_bumped_during_a_walk_is_not_missed(forum, store, site):
    forum.grow(12)
    answer = site.routes["*"]

    def bump_once(request):
        if request.query.get("page") == "1" and len(forum.topics[1]["posts"]) == 2:
            forum.reply(1, "Meanwhile")
        return answer(request)

    site.routes["*"] = bump_once
    store.sync()
    store.sync()
    assert len(store.events()) == 25


def test_a_deletion_during_a_walk_hides_no_topic(forum, store, site):
    newest, answer = forum.grow(12), site.routes["*"]

    def delete_between_pages(request):
        if request.query.get("page") == "1":
            forum.topics.pop(newest, None)
        return answer(request)

    site.routes["*"] = delete_between_pages
    assert store.sync().stored == 12


def test_a_topic_that_the_server_fails_on_costs_no_other_and_is_read_later(forum, store, site):
    forum.grow(3)
    site.routes["/t/4.json"] = {"errors": ["Something went wrong"]}
    outcome = store.poll()
    assert (outcome.status, outcome.counts.stored, outcome.counts.set_aside) == ("failed", 2, 1)
    forum.grow(1)
    assert store.sync().stored == 1
    del site.routes["/t/4.json"]
    assert store.sync().stored == 1
    site.requests.clear()
    assert (store.sync().read, len(site.requests)) == (0, 1)


def test_a_full_pass_finds_edits_and_deletions_and_ignores_views(forum, store):
    forum.grow(3)
    store.sync()
    forum.topics[1]["posts"][0]["cooked"] = "<p>Edited</p>"
    forum.topics[1]["posts"].pop()
    forum.topics[4]["views"] = 99
    del forum.topics[7]
    assert store.sync(full=True).stored == 1
    assert contents(store) == ["Edited", "Hello", "Hello"]


def test_a_closed_topic_costs_no_other(forum, store, site):
    forum.grow(2)
    site.routes["/t/1.json"] = (403, {}, "")
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (1, 1)


def test_a_key_that_is_revoked_during_a_poll_skips_no_topic(forum, store, site):
    forum.grow(3)
    answer = site.routes["*"]
    site.routes["*"] = lambda request: answer(request) if len(site.requests) == 1 else (403, {}, "")
    assert store.poll().status == "failed"
    site.routes["*"] = answer
    assert store.sync().stored == 3


@pytest.mark.parametrize(("page", "topics"), [("", 2), ("/latest", 2), ("/c/help/9", 1)])
def test_pasted_addresses_are_recognised(site, store, page, topics):
    forum = Discourse(site)
    forum.topics[forum.grow(2)]["category_id"] = 9
    store.add(forum.url + page)
    assert store.sync().stored == topics


def test_refusals_name_their_cause(forum, site):
    with pytest.raises(Denied, match="check the credentials"):
        fetched("discourse", forum.url, "-t", "revoked-k3y")
    site.routes |= {"/latest.json": (302, {"Location": "/login"}, ""), "/login": "<html></html>"}
    with pytest.raises(Denied, match="only for members"):
        fetched("discourse", forum.url)
    site.routes["/latest.json"] = {"errors": ["Read-only for now"]}
    with pytest.raises(SourceError, match="Read-only for now"):
        fetched("discourse", forum.url)


def test_recorded_topics_are_read(forum, store, site):
    recorded = shared_data("recorded/discourse")
    listings = ("topics_pinned", "topics_last_posted_at_null", "topics_empty")
    site.in_turn("/latest.json", *((recorded / f"discourse_{name}.json").read_bytes() for name in listings))
    for number in 1148, 1149, 1150:
        site.routes[f"/t/{number}.json"] = (recorded / f"discourse_topic_{number}.json").read_bytes()
    post = json.loads((recorded / "discourse_post.json").read_text()) | {"post_number": 21}
    site.routes["/t/1148/posts.json"] = {"post_stream": {"posts": [post | {"id": 21}, post | {"id": 22}]}}
    site.routes["*"] = {"post_stream": {"posts": []}}  # the other recordings list posts that they lack
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (3, 0)
    assert [event.thread for event in store.events()].count(f"{forum.url}/t/1148") == 22


def test_it_reads_as_perceval_does(site, perceval):
    forum = Discourse(site)
    forum.grow(35)
    forum.grow(1, posts=45)
    flags = ("-t", forum.KEY, "--api-username", "system", "--from-date", "2023-11-14T22:20:00", "--max-retries", 2)
    theirs = by_uuid(perceval("discourse", forum.url, *flags))
    assert len(theirs) == 33
    assert by_uuid(fetched("discourse", forum.url, *flags)) == theirs
