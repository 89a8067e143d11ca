"""Mattermost, Rocket.Chat, Zulip and Matrix."""

import json
import time
from base64 import b64encode
from urllib.parse import unquote

from tests.support.chat.room import Room, iso, millis
from tests.support.standin import seconds


class Mattermost(Room):
    type = "mattermost"
    routes = (
        (r"/api/v4/(?:teams/name/team/channels/name/dev|channels/c1)", "channel"),
        (r"/api/v4/channels/c1/posts", "posts"),
        (r"/api/v4/posts/p(\d+)", "post"),
        (r"/api/v4/users/(?:u|username/user)(\d+)", "user"),
    )
    denied = (401, {}, {"id": "api.context.session_expired.app_error", "message": "Invalid or expired session"})
    limited = (429, {"X-RateLimit-Reset": "30"}, "limit exceeded")

    @property
    def url(self):
        return f"{self.site.url}/team/channels/dev"

    @property
    def arguments(self):
        return ["mattermost", self.site.url, "dev", "team", "-t", self.TOKEN]

    def channel(self, request):
        return {"id": "c1", "team_id": "t1", "name": "dev"}

    def user(self, request, user):
        names = {"username": f"user{user}", "first_name": "User", "last_name": user, "email": ""}
        return {"id": f"u{user}", **names} if int(user) in self.users else None

    def post(self, request, number):
        return next((self._shown(each) for each in self.newest_first() if each.number == int(number)), None)

    def posts(self, request):
        query = request.query
        if since := int(query.get("since", 0)):
            listed = [each for each in self.messages if millis(each.changed) > since][:1000][::-1]
        else:
            before = next((each.time for each in self.messages if f"p{each.number}" == query.get("before")), 1e12)
            size, page = min(int(query.get("per_page", 60)), 200), int(query.get("page", 0))
            listed = [each for each in self.newest_first() if each.time < before][page * size :][:size]
        roots = [each.parent for each in listed if each.parent]
        posts = {f"p{each.number}": self._shown(each) for each in (*listed, *roots)}
        return {"order": [f"p{each.number}" for each in listed], "posts": posts}

    def _shown(self, message):
        return {
            "id": f"p{message.number}",
            "create_at": millis(message.time),
            "update_at": millis(message.changed),
            "edit_at": millis(message.edited),
            "delete_at": millis(message.deleted),
            "user_id": f"u{message.user}",
            "root_id": f"p{message.parent.number}" if message.parent else "",
            "original_id": "",
            "message": self.text(message, "@user{}".format),
            "type": "",
        } | message.extra


class RocketChat(Room):
    type = "rocketchat"
    routes = (
        (r"/api/v1/(channel|group)s\.info", "info"),
        (r"/api/v1/(?:channel|group)s\.history", "history"),
        (r"/api/v1/channels\.messages", "as_perceval_asks"),
        (r"/api/v1/chat\.syncMessages", "changes"),
    )
    denied = (401, {}, {"status": "error", "message": "You must be logged in to do this."})
    kind = "channel"
    rationing = ()  # the headers of the rate limit, which does not hold for a bot

    @property
    def limited(self):
        return 429, {"X-RateLimit-Reset": millis(time.time() + 30)}, {"success": False, "error": "too many requests"}

    @property
    def url(self):
        return f"{self.site.url}/{self.kind}/dev"

    @property
    def settings(self):
        return {"token": self.TOKEN, "user_id": "me"}

    @property
    def arguments(self):
        return ["rocketchat", self.site.url, "dev", "-t", self.TOKEN, "-u", "me"]

    def is_signed_in(self, request):
        return (request.headers["X-Auth-Token"], request.headers["X-User-Id"]) == (self.TOKEN, "me")

    def info(self, request, kind):
        if (kind, request.query["roomName"]) != (self.kind, "dev"):
            return 400, {}, {"success": False, "error": "No such room", "errorType": "error-room-not-found"}
        return {kind: {"_id": "r1", "name": "dev", "msgs": len(self.newest_first())}, "success": True}

    def history(self, request):
        query = request.query
        latest = millis(seconds(query.get("latest", "9999-01-01"))) + (query.get("inclusive") == "true")
        with_replies = query.get("showThreadMessages") == "true"
        listed = [
            each for each in self.newest_first() if millis(each.time) < latest and (with_replies or not each.parent)
        ]
        return 200, dict(self.rationing), self._page(listed, query)

    def as_perceval_asks(self, request):
        return self._page(sorted(self.newest_first(), key=lambda each: each.changed), request.query)

    def changes(self, request):
        changed = [
            each for each in self.messages if millis(each.changed) > millis(seconds(request.query["lastUpdate"]))
        ]
        deleted = [{"_id": f"m{each.number}", "_deletedAt": iso(each.deleted)} for each in changed if each.deleted]
        return {"result": {"updated": [self._shown(each) for each in changed if not each.deleted], "deleted": deleted}}

    def _page(self, listed, query):
        offset = int(query.get("offset", 0))
        page = list(map(self._shown, listed[offset:][: min(int(query.get("count", 20)), 100)]))
        return {"messages": page, "count": len(page), "offset": offset, "total": len(listed), "success": True}

    def _user(self, user):
        return {"_id": f"u{user}", "username": f"user{user}", "name": f"User {user}"} if user in self.users else None

    def _shown(self, message):
        return {
            "_id": f"m{message.number}",
            "msg": self.text(message, "@user{}".format),
            "ts": iso(message.time),
            "_updatedAt": iso(message.changed),
            "u": self._user(message.user),
            "mentions": list(map(self._user, self.mentions(message))),
            **({"editedAt": iso(message.edited)} if message.edited else {}),
            **({"tmid": f"m{message.parent.number}"} if message.parent else {}),
        } | message.extra


class Zulip(Room):
    type = "zulip"
    routes = ((r"/api/v1/messages", "listed"), (r"/api/v1/users/(\d+)", "user"))
    denied = (401, {}, {"result": "error", "msg": "Invalid API key", "code": "UNAUTHORIZED"})
    limited = (429, {}, {"result": "error", "code": "RATE_LIMIT_HIT", "retry-after": 30.0})

    @property
    def url(self):
        return f"{self.site.url}/#narrow/channel/5-dev/topic/plans"

    @property
    def settings(self):
        return {"token": self.TOKEN, "username": "bot@example.org"}

    def is_signed_in(self, request):
        return (
            request.headers["Authorization"] == "Basic " + b64encode(f"bot@example.org:{self.TOKEN}".encode()).decode()
        )

    def user(self, request, user):
        if int(user) not in self.users:
            return 400, {}, {"result": "error", "msg": "No such user", "code": "BAD_REQUEST"}
        return {"result": "success", "user": {"full_name": f"User {user}", "email": f"user{user}@example.org"}}

    def listed(self, request):
        query, size = request.query, int(request.query["num_before"])
        if json.loads(query["narrow"])[0]["operand"] not in (5, "dev") or size > 5000:
            return 400, {}, {"result": "error", "msg": "Invalid narrow operator: unknown channel", "code": "BAD_NARROW"}
        anchor = float("inf") if query["anchor"] == "newest" else int(query["anchor"])
        older = [each for each in self.newest_first() if each.number < anchor]
        page = [each for each in self.newest_first() if each.number == anchor] + older[:size]
        return {"result": "success", "messages": list(map(self._shown, page[::-1])), "found_oldest": not older[size:]}

    def _shown(self, message):
        mention = '<span class="user-mention" data-user-id="{0}">@User {0}</span>'.format
        return {
            "id": message.number,
            "timestamp": int(message.time),
            "sender_id": message.user,
            "sender_full_name": f"User {message.user}"
            if message.user in self.users
            else f"Deleted User {message.user}",
            "sender_email": f"user{message.user}@example.org",
            "stream_id": 5,
            "display_recipient": "dev",
            "subject": f"topic {(message.parent or message).number}",
            "content": f"<p>{self.text(message, mention)}</p>",
            **({"last_edit_timestamp": int(message.edited)} if message.edited else {}),
        } | message.extra


class Matrix(Room):
    """Its last page has no `end`, and it bundles no edits: both are the harder case."""

    type = "matrix"
    routes = (
        (r"/_matrix/client/v3/directory/room/%23dev%3Aexample\.org", "alias"),
        (r"/_matrix/client/v3/rooms/%21r%3Aexample\.org/messages", "listed"),
        (r"/_matrix/client/v3/rooms/%21r%3Aexample\.org/event/%24(\d+)", "single"),
        (r"/_matrix/client/v3/rooms/%21r%3Aexample\.org/state/m\.room\.member/(.+)", "member"),
    )
    denied = (401, {}, {"errcode": "M_UNKNOWN_TOKEN", "error": "Invalid access token passed."})
    limited = (429, {}, {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 30000})
    missing = (404, {}, {"errcode": "M_NOT_FOUND"})

    def __init__(self, site):
        super().__init__(site)
        self.log, self._events = [], {}

    @property
    def url(self):
        return f"{self.site.url}/#/room/#dev:example.org"

    def send(self, kind, user, content, moment=None, **fields):
        event = {"event_id": f"${len(self.log)}", "room_id": "!r:example.org", "type": kind, "sender": _mxid(user)}
        self.log.append(event | {"origin_server_ts": millis(moment or time.time()), "content": content} | fields)
        return self.log[-1]

    def say(self, text, **how):
        message = super().say(text, **how)
        thread = {"m.relates_to": self._relation("m.thread", message.parent)} if message.parent else {}
        event = self.send(
            "m.room.message", message.user, self._content(message) | thread, message.time, **message.extra
        )
        self._events[message.number] = event
        return message

    def edit(self, message, text, user=None):
        super().edit(message, text)
        change = {"m.new_content": self._content(message), "m.relates_to": self._relation("m.replace", message)}
        self.send("m.room.message", user or message.user, {"body": f"* {text}"} | change, message.edited)

    def delete(self, message):
        event = self._events[message.number]
        event["content"] = {}
        self.send("m.room.redaction", message.user, {"redacts": event["event_id"]})

    def alias(self, request):
        return {"room_id": "!r:example.org"}

    def single(self, request, number):
        return self.log[int(number)]

    def member(self, request, name):
        user = next((user for user in self.users if _mxid(user) == unquote(name)), None)
        return None if user is None else {"membership": "join", "displayname": f"User {user}"}

    def listed(self, request):
        start = int(request.query.get("from", "t0")[1:])
        end = start + min(int(request.query.get("limit", 10)), 1000)
        chunk = self.log[start:end]
        state = [
            {"type": "m.room.member", "state_key": sender, "content": self.member(request, sender) or {}}
            for sender in sorted({event["sender"] for event in chunk})
        ]
        return {"start": f"t{start}", "chunk": chunk, "state": state} | ({"end": f"t{end}"} if self.log[end:] else {})

    def _relation(self, kind, message):
        return {"rel_type": kind, "event_id": self._events[message.number]["event_id"]}

    def _content(self, message):
        mentions = {"user_ids": list(map(_mxid, self.mentions(message)))}
        return {"msgtype": "m.text", "body": self.text(message, _mxid), "m.mentions": mentions}


def _mxid(user):
    return f"@user{user}:example.org"
