"""One conversation, which each stand-in shows in its service's way."""

import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.servers import PEERS

DAY = 86400

# Perceval has no flag for the address of Slack or Telegram, so each of its requests is turned to the stand-in.
_PERCEVAL = """import sys, requests
from perceval.perceval import main
site, send = sys.argv.pop(1), requests.Session.send
def turned(self, request, **settings):
    request.url = site + request.path_url
    return send(self, request, **settings)
requests.Session.send = turned
sys.exit(main())
"""


@dataclass
class Message:
    number: int
    time: float
    user: int
    text: str
    parent: Message | None
    edited: float | None = None
    deleted: float | None = None
    replies: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)

    @property
    def changed(self):
        return self.deleted or self.edited or self.time

    @property
    def live_replies(self):
        return [reply for reply in self.replies if not reply.deleted]


class Room:
    """Users are numbers, and a text mentions one as `{3}`. `meddle` sees each request first, and may answer it."""

    TOKEN = "t0ken-for-the-stand-in"
    routes = ()
    missing = (404, {}, {"message": "Not found"})

    def __init__(self, site):
        self.site, self.messages, self.users = site, [], set(range(7))
        self.meddle = lambda request: None
        self.revoked = False
        site.routes["*"] = self._answer

    @property
    def settings(self):
        return {"token": self.TOKEN}

    @property
    def own_flags(self):
        """What `tidings fetch` needs beyond Perceval's arguments."""
        return ["--api-url", self.settings["api_url"]] if "api_url" in self.settings else []

    def say(self, text, *, user=1, ago=0, parent=None, at=None, **extra):
        """Say things in the order of their times."""
        last = self.messages[-1].time if self.messages else 0
        moment = at or max(round(time.time() - ago, 3), round(last + 0.001, 3))
        self.messages.append(message := Message(len(self.messages) + 1, moment, user, text, parent, extra=extra))
        if parent:
            parent.replies.append(message)
        return message

    def grow(self, more, days=30, threads_every=0):
        """Spread over the past, or said now if the room has been read."""
        span, parent = 0 if self.site.requests else days * DAY, None
        for step in range(more):
            is_reply = threads_every and 0 < step % threads_every <= 2
            ago = span * (more - step) / more
            said = self.say(f"Note {step}", user=step % len(self.users), ago=ago, parent=parent if is_reply else None)
            parent = parent if is_reply else said

    def edit(self, message, text):
        message.text, message.edited = text, max(round(time.time(), 3), round(message.changed + 0.001, 3))

    def delete(self, message):
        message.deleted = max(round(time.time(), 3), round(message.changed + 0.001, 3))

    def newest_first(self):
        return [message for message in reversed(self.messages) if not message.deleted]

    def mentions(self, message):
        return [int(user) for user in re.findall(r"\{(\d+)\}", message.text)]

    def text(self, message, spell):
        return re.sub(r"\{(\d+)\}", lambda found: spell(int(found[1])), message.text)

    def perceval(self):
        """Its proxy is the stand-in too, so that it can reach nothing else."""
        proxies = (f"https_proxy={self.site.url}", "no_proxy=127.0.0.1")
        return ["env", *proxies, PEERS / "perceval" / "bin" / "python", "-c", _PERCEVAL, self.site.url]

    def _answer(self, request):
        if answer := self.meddle(request):
            return answer
        for pattern, method in self.routes:
            if match := re.fullmatch(pattern, request.path):
                if self.revoked or not self.is_signed_in(request):
                    return self.denied
                return getattr(self, method)(request, *match.groups()) or self.missing
        return self.missing

    def is_signed_in(self, request):
        return request.headers["Authorization"] == f"Bearer {self.TOKEN}"


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def millis(seconds):
    return round((seconds or 0) * 1000)
