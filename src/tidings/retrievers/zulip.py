"""Zulip channels."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated
from urllib.parse import quote, unquote

from tidings.errors import NotFound, SourceError
from tidings.fetching import about
from tidings.model import Found, Identity, Item, Json, Reply, Step
from tidings.retrievers.chat import Channel, ChatClient, ChatOptions, Cursor, Page, Said, mentioned_in
from tidings.retrievers.sites import realm
from tidings.text import html_to_text

_ADDRESS = re.compile(r"(?P<url>https?://[^?#]+?)/?#narrow/(?:channel|stream)/(?P<channel>[^/]+)(?:/.*)?")
_MENTION = re.compile(r'<span class="user-mention[^"]*" data-user-id="(\d+)"')


class ZulipOptions(ChatOptions, frozen=True):
    url: Annotated[str, about("The organisation's address")]
    channel: Annotated[str, about("The channel's name or number", aliases=("stream",))]


class ZulipClient(ChatClient):
    def kind_of_failure(self, failure: Json) -> type[SourceError] | None:
        return NotFound if failure.get("code") == "BAD_REQUEST" else None  # as for a user who is gone or hidden

    def seconds_to_wait(self, reply: Reply, failure: Json) -> float:
        return float(failure["retry-after"])


class Zulip(Channel[ZulipOptions]):
    """The messages of a Zulip channel, in all its topics."""

    lasting = ("id", "content", "subject", "last_edit_timestamp")
    recheck_pages = 3

    @cached_property
    def origin(self) -> str:
        return f"{self.options.url.rstrip('/')}/#narrow/channel/{_in_fragment(self.options.channel)}"

    @classmethod
    def claims(cls, url: str) -> bool:
        return bool(_ADDRESS.fullmatch(url))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(url)):
            return {"url": url}
        numbered = re.match(r"(\d+)-", match["channel"])  # the name after the number may be out of date
        return {
            "url": match["url"],
            "channel": numbered[1] if numbered else unquote(match["channel"].replace(".", "%")),
        }

    def parts(self) -> Sequence[Found]:
        return [Found("zulip", self.origin, f"{realm(self.options.url).partition('.')[0]}-{self.options.channel}")]

    @cached_property
    def client(self) -> ZulipClient:
        return ZulipClient(f"{self.options.url.rstrip('/')}/api/v1", self.options, self.context)

    def history(self, cursor: Cursor, floor: float) -> Page:
        channel = self.options.channel
        narrow = [{"operator": "stream", "operand": int(channel) if channel.isdecimal() else channel}]
        asked = {"anchor": cursor.mark or "newest", "num_before": self.options.max_items or 1000, "num_after": 0}
        answer = self.client.ask("messages", "messages", asked | {"narrow": json.dumps(narrow)})
        ids = [message["id"] for message in answer["messages"] if "id" in message]
        following = Cursor(str(min(ids) - 1)) if ids and not answer.get("found_oldest") else None
        return Page(answer["messages"][::-1], following)

    def posted(self, message: Json) -> float:
        return float(message["timestamp"])

    def read_messages(self, messages: Sequence[Json]) -> Iterator[Step]:
        client = self.client
        client.people |= {str(message.get("sender_id")): _sender(message) for message in messages}
        ids = [user for message in messages for user in _mentions(message)]
        users = client.profiles(ids, lambda user: client.ask("user", f"users/{user}")["user"])
        for message in messages:
            mentioned = {user: self._identity(users[user]) for user in _mentions(message) if user in users}
            yield from self.items([message], mentioned={user: who for user, who in mentioned.items() if who})

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data.get("last_edit_timestamp") or data["timestamp"])

    def search_fields(self, data: Json) -> Json:
        return {"channel_id": data.get("stream_id"), "channel_name": data.get("display_recipient")}

    def said(self, item: Item) -> Said:
        message, topic = item.data, item.data.get("subject") or ""
        return Said(
            scope=item["origin"],
            place=f"#{message.get('display_recipient') or self.options.channel} > {topic}".removesuffix(" > "),
            thread=topic.removeprefix("✔ ").casefold(),  # a resolved topic is the same conversation
            time=self.posted(message),
            text=html_to_text(message["content"]),
            author=self._identity(_sender(message)),
            link=f"{item['origin']}/topic/{_in_fragment(topic)}/near/{message['id']}",
            mentioned=list(mentioned_in(item, _mentions(message)).values()),
        )

    def _identity(self, user: Json) -> Identity | None:
        name = user.get("full_name")
        if not name or name.startswith("Deleted User"):
            return None
        return Identity(realm(self.options.url), name, user.get("email"))


def _sender(message: Json) -> Json:
    return {"full_name": message.get("sender_full_name"), "email": message.get("sender_email")}


def _mentions(message: Json) -> list[str]:
    return _MENTION.findall(message.get("content") or "")


def _in_fragment(name: str) -> str:
    return quote(name, "").replace(".", "%2E").replace("%", ".")
