"""What is particular to one chat service."""

import json
import time
from types import SimpleNamespace

import pytest

from tests.support.chat import DAY, Discord, Matrix, Mattermost, RocketChat, Slack, Telegram, Zulip
from tests.support.comparing import fetched
from tests.support.servers import shared_data
from tidings.errors import SourceError, UsageError
from tidings.fetching import registry
from tidings.store import sources


def texts(store):
    return [event.content for event in store.events()]


def recorded(name):
    return json.loads(shared_data(f"recorded/{name}.json").read_text())


def test_slack_markup_reads_as_text(join, store):
    room = join(Slack)
    room.say("<!here> see <#C2|ops>, <https://a.example|this> &amp; <https://b.example>, <@U99|gone> &lt;3 &amp;lt;")
    room.say("", attachments=[{"fallback": "Build passed"}], files=[{"name": "log.txt"}])
    room.say("has joined", subtype="channel_join")
    assert store.sync().stored == 3
    assert texts(store) == [
        "@here see #ops, this (https://a.example) & https://b.example, @gone <3 &lt;",
        "Build passed\nlog.txt",
    ]


def test_slack_reads_a_long_thread_in_short_pages_and_a_broadcast_once(join, store):
    room = join(Slack)
    room.largest_page = 15
    parent = room.say("Parent", ago=DAY)
    for number in range(40):
        room.say(f"Reply {number}", parent=parent, subtype="thread_broadcast" if number == 3 else None)
    assert store.sync().read == 41
    assert len({event.thread for event in store.events()}) == 1


def test_slack_asks_only_for_the_thread_that_changed(join, store, site):
    room = join(Slack)
    room.grow(60, days=10, threads_every=5)
    store.sync()
    room.say("More", parent=room.messages[5])
    site.requests.clear()
    assert store.sync().stored == 1
    assert [request.path for request in site.requests].count("/api/conversations.replies") == 1


def test_slack_withdraws_on_a_tombstone(join, store):
    room = join(Slack)
    room.say("Reply", parent=(parent := room.say("Parent", ago=60)))
    store.sync()
    room.delete(parent)
    store.sync()
    assert texts(store) == ["Reply"]


def test_slack_resumes_without_its_cursor_and_goes_past_an_empty_page(join, store):
    room = join(Slack, max_items="2")
    room.grow(6)
    expired = {"ok": False, "error": "invalid_cursor"}
    room.meddle = lambda request: "cursor" in request.query and expired
    assert [store.poll().counts.stored for _ in range(3)] == [2, 2, 2]
    room.grow(1)
    empty = {"ok": True, "messages": [], "response_metadata": {"next_cursor": "7"}}
    room.meddle = lambda request: "history" in request.path and "cursor" not in request.query and empty
    assert store.sync().stored == 1


def test_a_word_that_names_nobody_stops_no_mattermost_poll(join, store, site):
    join(Mattermost).say("@system @nobody @here `@Override` mail@example.org {3}.")
    site.routes["/api/v4/users/username/system"] = (400, {}, {"id": "api.context.invalid_url_param.app_error"})
    store.sync()
    assert [person.name for person in store.events()[0].participants] == ["User 3"]
    assert sum("/username/" in request.path for request in site.requests) == 3


def test_slack_names_a_missing_scope(join, store):
    room = join(Slack)
    room.say("Hello")
    room.meddle = lambda request: "users" in request.path and {"error": "missing_scope", "needed": "users:read"}
    assert "it needs the scope users:read" in store.poll().message


def test_recorded_slack(join, store, site):
    join(Slack)
    first = recorded("slack/slack_history")
    site.in_turn("/api/conversations.history", first, recorded("slack/slack_history_next"))
    site.routes["/api/conversations.info"] = recorded("slack/slack_info")
    site.routes["/api/users.info"] = lambda request: recorded(f"slack/slack_user_{request.query['user']}")
    assert store.sync().stored == 9
    *_, bot, comment = events = store.events()
    assert (len(events), bot.author.name, events[0].author.email) == (8, "B0001", "acs@example.com")
    assert "<@" not in comment.content
    assert len(comment.participants) == 2


def test_recorded_mattermost(join, store, site):
    join(Mattermost)
    pages = (recorded(f"mattermost/mattermost_posts{page}") for page in ("", "_next", "_empty"))
    site.in_turn("/api/v4/channels/c1/posts", *pages)
    site.routes["/api/v4/users/haqnaxe4cpn4jfsx3w7x3y96ea"] = recorded("mattermost/mattermost_user_valcos")
    assert store.sync().stored == 9
    assert (store.events()[0].content, store.events()[0].author.email) == ("hola! soy valerio!", "valcos@bitergia.com")


def test_recorded_rocketchat(join, store, site):
    join(RocketChat)
    site.in_turn("/api/v1/channels.history", recorded("rocketchat/message_page_1"), {"messages": []})
    assert store.sync().stored == 2
    assert texts(store) == ["Test message 1"]  # the other is the hidden copy of an edited reply


def test_recorded_telegram(join, store):
    pages = (recorded(f"telegram/telegram_messages{page}")["result"] for page in ("", "_next"))
    join(Telegram, chats="-2").waiting = [update for page in pages for update in page]
    store.sync()
    assert texts(store) == ["Hi!", "Holaaa"]


def test_mattermost_reads_all_again_when_its_changes_overflow(join, store, later):
    room = join(Mattermost)
    room.grow(1010)
    store.sync()
    for message in room.messages:
        room.edit(message, "Redone")
    later(300)
    assert store.sync().stored == 1010
    assert store.sync().read <= 10


def test_mattermost_withdraws_more_than_it_tells_at_once(join, store):
    room = join(Mattermost)
    room.grow(1030)
    store.sync()
    start = time.time()
    for message in room.messages[1:]:
        message.deleted = start + message.number // 3 / 1000
    store.sync()
    assert texts(store) == ["Note 0"]


def test_a_deletion_that_mattermost_did_not_tell_is_found_by_the_full_pass(join, store):
    room = join(Mattermost)
    room.grow(4)
    store.sync()
    room.messages[2].deleted = room.messages[2].time  # before the time from which changes are asked for
    del room.messages[0]  # by a retention policy
    store.sync(full=True)
    assert texts(store) == ["Note 0", "Note 1", "Note 3"]


@pytest.mark.parametrize("rationing", [{}, {"X-RateLimit-Limit": "10"}])
def test_rocketchat_reads_ahead_unless_it_is_rationed(join, store, site, rationing):
    room = join(RocketChat, max_items="5")
    room.rationing = rationing
    room.grow(51)
    assert store.sync().read == 51
    assert len(site.requests) == 1 + 13
    assert any("offset" in request.query for request in site.requests) != bool(rationing)


def test_a_deletion_while_rocketchat_reads_ahead_leaves_no_gap(join, store):
    room = join(RocketChat, max_items="5")
    room.grow(30)
    history = room.history

    def shifted(request):
        """As if a message at the start of the listing had just been deleted."""
        if "offset" in request.query:
            request = SimpleNamespace(query=request.query | {"offset": int(request.query["offset"]) + 2})
        return history(request)

    room.history = shifted
    assert store.sync().stored == 30


@pytest.mark.parametrize("service", [Slack, Discord])
def test_a_source_is_named_after_its_channel(site, service):
    room, retriever = service(site), registry.load(service.type)
    (part,) = retriever(**retriever.options_for(room.url) | room.settings).parts()
    assert (part.name, part.url, part.options) == ("dev", room.url, {"api_url": room.settings["api_url"]})
    room.revoked = True
    assert {part.name for part in retriever(**retriever.options_for(room.url) | room.settings).parts()} <= {"C01"}


@pytest.mark.parametrize("service", [Mattermost, RocketChat])
def test_from_date_takes_in_older_messages_that_were_edited(site, service):
    room = service(site)
    room.grow(3, days=90)
    room.say("New")
    room.edit(room.messages[0], "Edited")
    assert len(fetched(*room.arguments, "--from-date", time.strftime("%F", time.gmtime(time.time() - DAY)))) == 2


def test_mattermost_takes_a_channel_id_without_a_team(site):
    room = Mattermost(site)
    room.grow(1)
    assert fetched("mattermost", site.url, "c1", "-t", room.TOKEN)[0]["origin"] == f"{site.url}/c1"


def test_a_private_rocketchat_room(site, store):
    room = RocketChat(site)
    room.kind = "group"
    room.grow(2)
    store.add(room.url, **room.settings)
    assert store.sync().events == 2


def test_a_zulip_message_moves_to_another_topic(join, store):
    message = join(Zulip).say("Hello")
    store.sync()
    message.extra["subject"] = "v2.0 plans"
    store.sync()
    (event,) = store.events()
    assert event.title == "#dev > v2.0 plans: Hello"
    assert event.link.endswith("/#narrow/channel/5/topic/v2.2E0.20plans/near/1")


def test_discord_names_channels_roles_and_emoji(join, store):
    join(Discord).say("<@&99> see <#88> <:party:123> <#404>")
    store.sync()
    assert texts(store) == ["@maintainers see #dev :party: #unknown"]


def test_a_discord_forum_with_many_archived_posts(join, store):
    room = join(Discord)
    room.channel_type = 15
    room.grow(3 * 105, days=400, threads_every=3)
    assert store.sync().stored == 2 * 105


def test_discord_without_the_intent_for_content_says_so(join, store):
    room = join(Discord)
    for _ in range(5):
        room.say("")
    assert "Message Content intent" in store.poll().message
    assert not store.events()


def test_discord_withdraws_nothing_when_it_may_not_look(join, store):
    room = join(Discord)
    room.grow(2)
    store.sync()
    forbidden = (403, {}, {"message": "Missing Access", "code": 50001})
    room.meddle = lambda request: forbidden if "/messages/" in request.path else "/messages" in request.path and "[]"
    store.sync(full=True)
    assert len(store.events()) == 2


def test_only_its_sender_edits_a_matrix_message(join, store):
    room = join(Matrix)
    message = room.say("Mine", user=1)
    store.sync()
    room.edit(message, "Forged", user=2)
    room.send("m.room.message", 2, {"body": "Odd", "m.relates_to": 5, "m.mentions": "all"})
    store.sync()
    assert texts(store) == ["Mine", "Odd"]


def test_encrypted_matrix_messages_are_counted(join, store):
    join(Matrix).send("m.room.encrypted", 1, {"ciphertext": "…"})
    store.sync()
    with store.reading() as db:
        assert sources.statuses(db)[0].set_aside == 1


def test_a_matrix_token_never_goes_to_the_server_in_a_rooms_name():
    matrix = registry.load("matrix")
    with pytest.raises(UsageError, match="homeserver is required"):
        matrix(**matrix.options_for("https://matrix.to/#/#dev:example.org"), token="secret")


def test_telegram_erases_only_what_is_committed(join, store):
    room, early = join(Telegram), []
    room.grow(210)

    def note(request):
        early.extend(range(5000 + len(store.events()), int(request.query.get("offset", 0))))

    room.meddle = note
    assert store.sync().stored == 210
    assert not early
    assert not room.waiting


def test_fetch_takes_nothing_from_a_telegram_source(join, store, site):
    room = join(Telegram)
    room.grow(5)
    assert len(fetched(*room.arguments, "--api-url", site.url)) == 5
    assert len(fetched(*room.arguments, "--api-url", site.url, "--offset", 5002)) == 3
    room.grow(245)
    with pytest.raises(SourceError, match="pass --erase"):
        fetched(*room.arguments, "--api-url", site.url)
    assert store.sync().stored == 250
    assert store.sync(full=True).stored == 0
    assert not (store.folder / "telegram").exists()


@pytest.mark.parametrize(("days", "gaps"), [(0, 1), (8, 0)])
def test_what_another_reader_of_a_telegram_bot_erased_is_counted(join, store, site, later, days, gaps):
    """After a quiet week, a jump in the ids means nothing."""
    room = join(Telegram)
    room.grow(2)
    store.sync()
    room.grow(120)
    assert len(fetched(*room.arguments, "--api-url", site.url, "--erase")) == 122
    room.grow(1)
    later(days * DAY)
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (1, gaps)


def test_a_telegram_bot_has_one_source(join, store):
    room = join(Telegram)
    with pytest.raises(UsageError, match="already reads"):
        store.add(room.url, "telegram", "other", **room.settings, chats="7")


@pytest.mark.parametrize(("service", "path"), [(Slack, "/archives/C01/p17"), (Discord, "/channels/77/88/1001")])
def test_a_new_token_for_a_messages_link_makes_no_second_source(site, store, service, path):
    room = service(site)
    first = store.add(site.url + path, service.type, token="an-expired-t0ken")
    assert store.add(site.url + path, token=room.TOKEN) == first
    store.sync()


def test_telegram_ids_may_start_anew_and_pages_be_short(join, store):
    room = join(Telegram)
    room.grow(2)
    store.sync()
    store.sync()
    room.next_id, room.largest_page = 10, 2
    room.grow(5)
    assert store.sync().stored + store.sync().stored == 5


def test_a_telegram_webhook_is_named(join, store):
    conflict = {"ok": False, "description": "Conflict: can't use getUpdates method while webhook is active"}
    join(Telegram).meddle = lambda request: (409, {}, conflict)
    assert "while webhook is active" in store.poll().message
