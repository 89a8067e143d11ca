"""What holds for every chat service."""

import json
import subprocess
import time

import pytest

from tests.support.chat import DAY, Discord, Matrix, Mattermost, RocketChat, Slack, Telegram, Zulip
from tests.support.comparing import by_uuid, fetched
from tests.support.servers import PEERS, require
from tidings.fetching import pacing, registry
from tidings.store import sources
from tidings.testing import Conformance, Pipeline, Subject

WALKED = [Slack, Mattermost, RocketChat, Zulip, Discord]
WITH_HISTORY = [*WALKED, Matrix]
ALL = [*WITH_HISTORY, Telegram]


def each(services):
    return pytest.mark.parametrize("service", services, ids=lambda service: service.type)


def texts(store):
    return [event.content for event in store.events()]


class TestTelegram(Conformance):
    @pytest.fixture
    def room(self, site):
        return Telegram(site)

    @pytest.fixture
    def subject(self, room):
        return Subject(room.type, room.url, room.grow, room.settings, large=330)

    @pytest.fixture(autouse=True)
    def each_store_gets_all(self, room, monkeypatch):
        add = Pipeline.add
        monkeypatch.setattr(Pipeline, "add", lambda *given, **settings: room.restore() or add(*given, **settings))


@each(WITH_HISTORY)
class TestChat(Conformance):
    @pytest.fixture
    def subject(self, site, service):
        room = service(site)
        room.users = {0, 1}
        settings = room.settings | {"max_items": "20"}
        return Subject(
            room.type, room.url, lambda more: room.grow(more, threads_every=20), settings, large=70, window=6
        )


@each(ALL)
def test_rebuild_keeps_the_order_of_mentions(join, store, service):
    join(service).say("Ask {3} or {2}", ago=60)
    store.sync()
    assert store.rebuild().counts.events == 0
    assert len(store.events()[0].participants) == 2


@each(ALL)
def test_a_message_has_its_author_link_thread_and_mentions(join, store, service):
    room = join(service)
    question = room.say("Who has the 🔑, {2}?", user=1, ago=60)
    room.say("Lunch", user=3, ago=50)
    room.say("I do", user=2, ago=40, parent=question)
    store.sync()
    asked, other, answer = store.events()
    assert asked.content in ("Who has the 🔑, @User 2?", "Who has the 🔑, @user2?")
    assert (asked.type, asked.author.name, answer.content) == ("CHAT_MESSAGE", "User 1", "I do")
    assert "dev" in asked.title
    assert [person.person for person in asked.participants] == [answer.author.person]
    assert asked.thread == answer.thread != other.thread
    assert len({event.link for event in (asked, other, answer) if event.link.startswith("http")}) == 3


@each(ALL)
def test_an_edit_moves_the_event_and_a_full_pass_does_not(join, store, service):
    room = join(service)
    message = room.say("Frist", ago=2 * DAY)
    room.say("Second", ago=DAY)
    store.sync()
    before = store.events()[0]
    room.edit(message, "First")
    assert store.sync().stored == 1
    after = store.events()[0]
    assert (after.id, after.time, after.content) == (before.id, before.time, "First")
    assert store.sync().stored == store.sync(full=True).stored == 0


@each(ALL)
def test_a_reply_to_a_year_old_thread_is_found_within_a_day(join, store, service, monkeypatch):
    room = join(service)
    old = room.say("Old", ago=365 * DAY)
    room.say("Old reply", ago=364 * DAY, parent=old)
    room.say("Since then", ago=100 * DAY)
    recent = room.say("Recent", ago=13 * DAY)
    room.say("Newest", ago=DAY)
    store.sync()
    room.say("To the recent", parent=recent)
    room.say("To the old", parent=old)
    assert store.sync().stored == (1 if service is Slack else 2)
    if service is Slack:
        assert registry.load("slack").full_every == "1d"
        monkeypatch.setattr(registry.load("slack"), "full_every", "1s")
        time.sleep(1.1)
        assert store.sync().stored == 1
    threads = {event.content: event.thread for event in store.events()}
    assert (threads["To the old"], threads["To the recent"]) == (threads["Old"], threads["Recent"])


@each([Mattermost, RocketChat, Matrix, Discord])
@pytest.mark.parametrize("full", [False, True])
def test_a_deletion_withdraws(join, store, service, full):
    room = join(service)
    regret = room.say("Oops", ago=300 * DAY)
    room.say("Stays", ago=DAY)
    store.sync()
    room.delete(regret)
    store.sync(full=full or service is Discord)
    assert texts(store) == ["Stays"]


@each([Slack, Mattermost, RocketChat, Zulip])
def test_what_leaves_the_history_window_stays(join, store, service):
    room = join(service)
    room.grow(4, days=120)
    store.sync()
    del room.messages[:2]
    store.sync(full=True)
    assert len(store.events()) == 4


@each(ALL)
def test_an_unchanged_poll_costs_a_handful_of_requests(join, store, site, service, later):
    room = join(service)
    room.grow(450, days=60, threads_every=30)
    assert store.sync().stored == 450
    later(300)
    store.sync()
    site.requests.clear()
    assert store.sync().read == 0
    assert len(site.requests) <= {Slack: 1, Zulip: 1, Telegram: 1, Matrix: 2, Discord: 5}.get(service, 3)


@each(WITH_HISTORY)
def test_nothing_is_missed_after_a_long_pause(join, store, service, later):
    room = join(service, max_items="3")
    room.say("Before", ago=DAY)
    store.sync()
    room.grow(20, threads_every=10)
    later(40 * DAY)
    assert store.sync().stored == 20


@each([Mattermost, RocketChat, Zulip, Discord])
def test_messages_of_one_moment_survive_a_page_break(join, store, service):
    room = join(service, max_items="3")
    for number, days in enumerate([90, 80, 80, 70, 70, 70, 70, 70, 70, 70, 60, 60]):
        room.say(f"Note {number}", at=time.time() // DAY * DAY - days * DAY)
    assert store.sync().read == len(store.events()) == 12


@each(WALKED)
def test_news_goes_ahead_of_a_long_first_read(join, store, site, service, later):
    room = join(service, max_items="5")
    room.grow(120, days=800, threads_every=20)

    def poll_with(requests):
        allowed = len(site.requests) + requests
        room.meddle = lambda request: len(site.requests) > allowed and room.limited
        pacing.host.cache_clear()
        return store.poll().status

    assert poll_with(8) == "deferred"
    room.say("News")
    later(600)
    assert poll_with(8) == "deferred"
    assert "News" in texts(store)
    assert len(texts(store)) < 121
    assert poll_with(1000) == "finished"
    assert len(texts(store)) == 121


@each(WITH_HISTORY)
def test_from_date_spares_the_older_pages(site, service):
    room = service(site)
    room.grow(100, days=1000)
    backend = Subject(room.type, room.url, room.grow, room.settings | {"max_items": "5"}).backend()
    assert len(list(backend.fetch(from_date=time.strftime("%F", time.gmtime(time.time() - 45 * DAY))))) == 4
    assert service is Matrix or len(site.requests) < 12  # which this stand-in cannot tell where to start


@each(ALL)
def test_a_rate_limit_defers_for_as_long_as_asked(join, store, service):
    room = join(service)
    room.meddle = lambda request: room.limited
    outcome = store.poll()
    assert outcome.status == "deferred"
    assert 20 < outcome.resume_at - time.time() < 32


@each(ALL)
@pytest.mark.parametrize("trouble", ["revoked", "sign-in page", "error inside 200"])
def test_a_failure_is_named_and_loses_nothing(join, store, service, trouble):
    room = join(service)
    room.grow(2)
    store.sync()
    room.grow(2)
    answer, expected = {
        "revoked": (room.denied, "check the credentials"),
        "sign-in page": ((200, {"Content-Type": "text/html"}, "<form>"), "a web page, perhaps to sign in"),
        "error inside 200": ({"ok": False, "success": False, "error": "out_of_order"}, "(out_of_order)"),
    }[trouble]
    room.meddle = lambda request: answer
    outcome = store.poll()
    assert (outcome.status, expected in outcome.message, room.TOKEN in outcome.message) == ("failed", True, False)
    room.meddle = lambda request: None
    assert store.sync().stored == 2


@each(WITH_HISTORY)
def test_a_failure_at_any_request_leaves_no_gap(site, store, service):
    room = service(site)
    room.users = {0, 1}
    room.grow(8, threads_every=4)
    for failing in range(1, 30):
        store.add(room.url, room.type, f"try-{failing}", **room.settings, max_items="3")
        site.requests.clear()
        room.meddle = lambda request, failing=failing: len(site.requests) >= failing and (400, {}, "")
        first = store.poll()
        room.meddle = lambda request: None
        assert first.counts.stored + store.sync().stored == 8
        if first.status == "finished":
            break
    assert 2 < failing < 29


@each([Slack, Mattermost, RocketChat, Zulip, Discord, Telegram])
def test_a_deleted_author_is_no_author(join, store, service):
    join(service).say("Farewell", user=99)
    store.sync()
    assert [(event.content, event.author) for event in store.events()] == [("Farewell", None)]


@each(ALL)
def test_an_odd_record_costs_nothing_else(join, store, service):
    room = join(service)
    room.say("Before", ago=30)
    odd = dict.fromkeys(("ts", "create_at", "update_at", "_updatedAt", "timestamp", "origin_server_ts", "date"))
    room.say("Odd", ago=20, **odd)
    room.say("After", ago=10)
    store.sync()
    assert texts(store) == ["Before", "After"]
    with store.reading() as db:
        assert sources.statuses(db)[0].set_aside == 1


@each([Slack, Mattermost, RocketChat, Telegram])
def test_fetch_gives_what_perceval_gives(site, service, tmp_path):
    require(PEERS / "perceval", "Perceval", "peers")
    room = service(site)
    room.grow(130)
    if service is Slack:
        room.say("By a bot", subtype="bot_message", bot_id="B1").extra["user"] = None
    room.edit(room.say("Tpyo for {2}"), "Typo for {2}")
    command = ["env", f"HOME={tmp_path}", *room.perceval(), *room.arguments, "--json-line", "--no-archive"]
    theirs = list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))
    their_requests = len(site.requests)
    if service is Telegram:
        room.restore()
    ours = fetched(*room.arguments, *room.own_flags)
    assert len(by_uuid(theirs)) == 131 + (service is Slack)
    assert by_uuid(ours) == by_uuid(theirs)
    assert len(site.requests) - their_requests <= their_requests


@pytest.mark.parametrize(
    ("url", "type", "options"),
    [
        ("https://app.slack.com/client/T01/C02AB", "slack", {"channel": "C02AB", "workspace": "https://slack.com"}),
        ("https://a.slack.com/archives/G1/p17?x=1", "slack", {"channel": "G1", "workspace": "https://a.slack.com"}),
        ("https://ptb.discord.com/channels/1/2/3", "discord", {"channel": "2"}),
        ("https://t.me/Team_Bot", "telegram", {"bot": "Team_Bot"}),
        ("https://z.example/#narrow/stream/my.20team", "zulip", {"url": "https://z.example", "channel": "my team"}),
        ("https://matrix.to/#/%23dev:example.org?via=a.org", "matrix", {"room": "#dev:example.org"}),
        ("https://app.element.io/#/room/!abc:example.org/$1", "matrix", {"room": "!abc:example.org"}),
    ],
)
def test_addresses_are_recognised(url, type, options):
    assert next(name for name, retriever in registry.most_specific_first() if retriever.claims(url)) == type
    assert registry.load(type).options_for(url) == options
