"""Slack, Discord and Telegram."""

import time

from tests.support.chat.room import DAY, Room, iso
from tests.support.standin import seconds


class Slack(Room):
    type, url = "slack", "https://team.slack.com/archives/C01"
    routes = ((r"/api/(?:conversations\.)?(\w+)(?:\.(\w+))?", "call"),)
    denied = (200, {}, {"ok": False, "error": "token_revoked"})
    limited = (429, {"Retry-After": "30"}, {"ok": False, "error": "ratelimited"})
    largest_page = 999

    @property
    def settings(self):
        return {"token": self.TOKEN, "api_url": f"{self.site.url}/api"}

    @property
    def arguments(self):
        return ["slack", "C01", "-t", self.TOKEN]

    def call(self, request, *method):
        if method[0] != "users" and request.query.get("channel") != "C01":
            return {"ok": False, "error": "channel_not_found"}
        return {"ok": True} | getattr(self, "_".join(filter(None, method)))(request.query)

    def info(self, query):
        counted = {"num_members": len(self.users)} if query.get("include_num_members") else {}
        return {"channel": {"id": "C01", "name": "dev", "is_archived": False} | counted}

    def members(self, query):
        return self._page("members", [f"U{user}" for user in self.users], query, str)

    def users_list(self, query):
        return self._page("members", sorted(self.users), query, self._user)

    def users_info(self, query):
        user = int(query["user"][1:])
        return {"user": self._user(user)} if user in self.users else {"ok": False, "error": "user_not_found"}

    def history(self, query):
        oldest, latest = float(query.get("oldest", 0)), float(query.get("latest", "inf"))
        listed = [
            each
            for each in reversed(self.messages)
            if oldest < each.time < latest
            and (not each.parent or each.extra.get("subtype") == "thread_broadcast")
            and (not each.deleted or each.live_replies)
        ]
        if mark := query.get("cursor"):
            listed = [each for each in listed if each.number <= int(mark)]
        size = min(int(query.get("limit") or query.get("count") or 100), self.largest_page)
        more = {"response_metadata": {"next_cursor": str(listed[size].number)}} if listed[size:] else {}
        return {"messages": list(map(self._shown, listed[:size])), "has_more": bool(more)} | more

    def replies(self, query):
        parent = next((each for each in self.messages if f"{each.time:.6f}" == query["ts"]), None)
        if not parent:
            return {"ok": False, "error": "thread_not_found"}
        page = self._page("messages", parent.live_replies, query, self._shown)
        return page | {"messages": [self._shown(parent), *page["messages"]]}

    def _page(self, name, members, query, show):
        start = int(query.get("cursor") or 0)
        end = start + min(int(query.get("limit", 100)), self.largest_page)
        mark = str(end) if members[end:] else ""
        return {name: list(map(show, members[start:end])), "response_metadata": {"next_cursor": mark}}

    def _user(self, user):
        profile = {"real_name": f"User {user}", "email": f"user{user}@example.org"}
        return {"id": f"U{user}", "team_id": "T1", "name": f"user{user}", "profile": profile}

    def _shown(self, message):
        shown = {"type": "message", "ts": f"{message.time:.6f}", "user": f"U{message.user}"}
        shown["text"] = self.text(message, "<@U{}>".format)
        if message.deleted:
            shown |= {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
        if message.edited:
            shown["edited"] = {"user": shown["user"], "ts": f"{message.edited:.6f}"}
        if message.parent:
            shown["thread_ts"] = f"{message.parent.time:.6f}"
        if replies := message.live_replies:
            shown |= {"thread_ts": shown["ts"], "reply_count": len(replies), "latest_reply": f"{replies[-1].time:.6f}"}
        return {name: value for name, value in (shown | message.extra).items() if value is not None}


class Discord(Room):
    """A thread is archived after a quiet week."""

    type, url = "discord", "https://discord.com/channels/77/88"
    routes = (
        (r"/api/v10/channels/88", "channel"),
        (r"/api/v10/channels/(\d+)/messages", "listed"),
        (r"/api/v10/channels/\d+/messages/(\d+)", "single"),
        (r"/api/v10/channels/88/threads/archived/public", "archived"),
        (r"/api/v10/guilds/77/threads/active", "active"),
        (r"/api/v10/guilds/77/(channels|roles)", "named"),
    )
    denied = (401, {}, {"message": "401: Unauthorized", "code": 0})
    limited = (429, {}, {"message": "You are being rate limited.", "retry_after": 30.0, "global": False})
    missing = (404, {}, {"message": "Unknown Message", "code": 10008})
    channel_type = 0

    @property
    def settings(self):
        return {"token": self.TOKEN, "api_url": f"{self.site.url}/api/v10"}

    def is_signed_in(self, request):
        return request.headers["Authorization"] == f"Bot {self.TOKEN}"

    def channel(self, request):
        return {"id": "88", "guild_id": "77", "name": "dev", "type": self.channel_type}

    def named(self, request, kind):
        return [{"id": "88", "name": "dev"}] if kind == "channels" else [{"id": "99", "name": "maintainers"}]

    def listed(self, request, channel):
        size, before = int(request.query.get("limit", 50)), float(request.query.get("before", "inf"))
        if size > 100 or (channel == "88" and self.channel_type == 15):
            return 400, {}, {"message": "Invalid Form Body", "code": 50035}
        listed = [each for each in self.newest_first() if self._channel(each) == channel and _id(each) < before]
        return 200, {}, list(map(self._shown, listed[:size]))

    def single(self, request, key):
        return next((self._shown(each) for each in self.newest_first() if _id(each) == int(key)), None)

    def active(self, request):
        elsewhere = {"id": "5", "parent_id": "6", "message_count": 1, "thread_metadata": {"archived": False}}
        return {"threads": [elsewhere, *self._threads(archived=False)], "members": []}

    def archived(self, request):
        before, size = seconds(request.query.get("before", "9999-01-01")), int(request.query["limit"])
        threads = [each for each in self._threads(archived=True) if seconds(_archived_at(each)) < before]
        threads.sort(key=_archived_at, reverse=True)
        return {"threads": threads[:size], "members": [], "has_more": bool(threads[size:])}

    def _threads(self, archived):
        for parent in self.messages:
            if parent.replies and archived == ((ends := parent.replies[-1].time + 7 * DAY) < time.time()):
                yield {
                    "id": str(_id(parent)),
                    "parent_id": "88",
                    "name": f"thread {parent.number}",
                    "last_message_id": str(_id(parent.replies[-1])),
                    "message_count": len(parent.live_replies),
                    "thread_metadata": {
                        "archived": archived,
                        "archive_timestamp": iso(ends if archived else parent.time),
                    },
                }

    def _channel(self, message):
        return str(_id(message.parent)) if message.parent else "88"

    def _user(self, user):
        if user not in self.users:
            return {"id": "456226577798135808", "username": "Deleted User", "global_name": None}
        return {"id": str(user), "username": f"user{user}", "global_name": f"User {user}"}

    def _shown(self, message):
        return {
            "id": str(_id(message)),
            "channel_id": self._channel(message),
            "type": 0,
            "author": self._user(message.user),
            "content": self.text(message, "<@{}>".format),
            "mentions": list(map(self._user, self.mentions(message))),
            "timestamp": iso(message.time),
            "edited_timestamp": message.edited and iso(message.edited),
        } | message.extra


def _id(message):
    return 1000 + message.number


def _archived_at(thread):
    return thread["thread_metadata"]["archive_timestamp"]


class Telegram(Room):
    type, url = "telegram", "https://t.me/team_bot"
    TOKEN = "12345:t0ken-for-the-stand-in"
    routes = ((r"/bot[^/]*/getUpdates", "updates"),)
    denied = (401, {}, {"ok": False, "error_code": 401, "description": "Unauthorized"})
    limited = (429, {}, {"ok": False, "error_code": 429, "parameters": {"retry_after": 30}})
    largest_page = 100

    def __init__(self, site):
        super().__init__(site)
        self.waiting, self.next_id = [], 5000
        self._ever = []

    @property
    def settings(self):
        return {"token": self.TOKEN, "api_url": self.site.url}

    @property
    def arguments(self):
        return ["telegram", "team_bot", "-t", self.TOKEN]

    @property
    def own_flags(self):
        return [*super().own_flags, "--erase"]

    def is_signed_in(self, request):
        return request.path.replace("%3A", ":").startswith(f"/bot{self.TOKEN}/")

    def say(self, text, **how):
        self.deliver("message", self._shown(message := super().say(text, **how)))
        return message

    def edit(self, message, text):
        super().edit(message, text)
        self.deliver("edited_message", self._shown(message) | {"edit_date": int(message.edited)})

    def deliver(self, kind, content):
        self.waiting.append({"update_id": self.next_id, kind: content})
        self._ever.append(self.waiting[-1])
        self.next_id += 1

    def restore(self):
        """Undo the erasing, so that another reader can be compared."""
        self.waiting = list(self._ever)

    def updates(self, request):
        self.waiting = left = [
            each for each in self.waiting if each["update_id"] >= int(request.query.get("offset", 0))
        ]
        return {"ok": True, "result": left[: min(int(request.query.get("limit", 100)), self.largest_page)]}

    def _shown(self, message):
        text, user = self.text(message, "@user{}".format), message.user
        mentions = [
            {"type": "mention", "offset": len(text.partition(name)[0].encode("utf-16-le")) // 2, "length": len(name)}
            for name in map("@user{}".format, self.mentions(message))
        ]
        author = {"id": user, "first_name": "User", "last_name": str(user), "username": f"user{user}"}
        return {
            "message_id": message.number,
            "date": int(message.time),
            "chat": {"id": -100123, "type": "supergroup", "title": "dev"},
            "from": author if user in self.users else {"id": user, "first_name": ""},
            "text": text,
            "entities": mentions,
            **({"message_thread_id": message.parent.number} if message.parent else {}),
        } | message.extra
