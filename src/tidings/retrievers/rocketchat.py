"""Rocket.Chat rooms."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated
from urllib.parse import quote, unquote

from tidings.errors import NotFound, SourceError
from tidings.fetching import about
from tidings.fetching.client import server_time
from tidings.fetching.listing import LAG
from tidings.fetching.pacing import PARALLEL_REQUESTS
from tidings.model import Identity, Item, Json, Reply, Step, Withdrawal
from tidings.retrievers.chat import Channel, ChatClient, ChatOptions, Cursor, Page, Said, behind
from tidings.retrievers.sites import realm
from tidings.times import epoch

_ADDRESS = re.compile(r"(?P<url>https?://[^?#]+?)/(?P<kind>channel|group)/(?P<channel>[^/?#]+)(?:[/?#].*)?")
_EVERYONE = ("all", "here")


class _SignIn(ChatOptions, kw_only=True, frozen=True):
    username: Annotated[
        str | None, about("The id of the token's user", flags=("-u", "--user-id"), aliases=("user_id", "user"))
    ] = None


class RocketChatOptions(_SignIn, frozen=True):
    url: Annotated[str, about("The server's address")]
    channel: Annotated[str, about("The room's name")]
    private: Annotated[bool, about("The room is a private one")] = False


class RocketChatClient(ChatClient):
    is_rationed = True
    """Whether this account's requests are limited, by default to ten a minute. Those of bots are not."""

    def sign_in(self) -> dict[str, str]:
        token = self.options.token or self.options.password
        return {"X-User-Id": self.options.username or "", "X-Auth-Token": token} if token else {}

    def kind_of_failure(self, failure: Json) -> type[SourceError] | None:
        return NotFound if failure.get("errorType") == "error-room-not-found" else None

    def seconds_to_wait(self, reply: Reply, failure: Json) -> float:
        return float(reply.headers["x-ratelimit-reset"]) / 1000 - (server_time(reply) or time.time())

    def history(self, kind: str, params: Json) -> list[Json]:
        reply = self.get(f"{kind}s.history", params | {"showThreadMessages": "true", "inclusive": "false"})
        self.is_rationed = "x-ratelimit-limit" in reply.headers
        return list(self.answer_in(reply, "messages")["messages"])


class RocketChat(Channel[RocketChatOptions]):
    """The messages of a Rocket.Chat room, with the replies in its threads."""

    lasting = ("_id", "msg", "t", "editedAt", "attachments", "_deletedAt")
    recheck_seconds = LAG
    _listed = 0

    @cached_property
    def origin(self) -> str:
        return f"{self.options.url.strip('/')}/{self.options.channel.strip('/')}"

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(url)):
            return {"url": url}
        return {"url": match["url"], "channel": unquote(match["channel"]), "private": match["kind"] == "group"}

    def answers(self) -> bool:
        return "_id" in self._room

    @cached_property
    def client(self) -> RocketChatClient:
        return RocketChatClient(f"{self.options.url.rstrip('/')}/api/v1", self.options, self.context)

    @property
    def _kind(self) -> str:
        return "group" if self.options.private else "channel"

    @cached_property
    def _room(self) -> Json:
        room: Json = self.client.ask(self._kind, f"{self._kind}s.info", {"roomName": self.options.channel})[self._kind]
        return room

    @cached_property
    def _read_ahead(self) -> dict[Cursor, Page]:
        return {}

    def history(self, cursor: Cursor, floor: float) -> Page:
        if cursor not in self._read_ahead:
            self._read_ahead = dict(self._pages_from(cursor))
        return self._read_ahead.pop(cursor)

    def _pages_from(self, cursor: Cursor) -> Iterator[tuple[Cursor, Page]]:
        """Pages that are asked for side by side, by offset. One counts only if it begins where the last one ended."""
        size, step = self.options.max_items or 100, cursor.size - 1
        asked = {"roomId": self._room["_id"], "count": size, "latest": cursor.mark}
        offsets = [cursor.offset + step * number for number in range(self._pages_at_once(step))]
        last: Sequence[Json] = ()
        for messages in self.client.each(
            lambda at: self.client.history(self._kind, asked | {"offset": at or None}), offsets
        ):
            if last and not _goes_on(last, messages):
                return
            marks = [(each.get("ts", ""), each.get("ts")) for each in messages]
            following = None if len(messages) < min(size, cursor.size) else behind(cursor, marks, size)
            self._listed += len(messages) - 1
            yield cursor, Page(messages, following)
            if not following:
                return
            cursor, last = following, messages

    def _pages_at_once(self, step: int) -> int:
        """The room's count of its messages is only a hint, which spares requests past the end."""
        if self.client.is_rationed or step < 1:
            return 1
        return max(min((self._room.get("msgs", 0) - self._listed) // step + 1, PARALLEL_REQUESTS), 1)

    def changes(self, since: float) -> tuple[Sequence[Json], bool]:
        moment = datetime.fromtimestamp(since, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        asked = {"roomId": self._room["_id"], "lastUpdate": moment}
        result = self.client.ask("result", "chat.syncMessages", asked)["result"]
        deleted = [{"ts": moment, "_deletedAt": moment} | each for each in result.get("deleted") or ()]
        return [*(result.get("updated") or ()), *deleted], True

    def posted(self, message: Json) -> float:
        return epoch(message["ts"])

    def read_messages(self, messages: Sequence[Json]) -> Iterator[Step]:
        for message in messages:
            if "_deletedAt" in message or message.get("t") == "rm":
                yield Withdrawal(self.category, message["_id"])
            else:
                yield from self.items([message | {"channel_info": self._room}])

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["_id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data.get("_deletedAt") or data["_updatedAt"])

    def search_fields(self, data: Json) -> Json:
        return {"channel_id": data["channel_info"]["_id"], "channel_name": data["channel_info"].get("name")}

    def said(self, item: Item) -> Said | None:
        message = item.data
        is_from_before_an_edit = message.get("_hidden")
        if message.get("t") not in (None, "e2e") or is_from_before_an_edit:
            return None
        room = f"{self.options.url.rstrip('/')}/{self._kind}/{quote(self.options.channel)}"
        cards = message.get("attachments") or ()
        return Said(
            scope=room,
            place=f"#{self.options.channel}",
            thread=message.get("tmid") or message["_id"],
            time=self.posted(message),
            text="(encrypted)" if message.get("t") else message.get("msg") or "",
            author=self._identity(message.get("u") or {}),
            link=f"{room}?msg={message['_id']}",
            mentioned=[self._identity(user) for user in message.get("mentions") or ()],
            attached=[card.get(part) for card in cards for part in ("description", "title", "text")],
        )

    def _identity(self, user: Json) -> Identity | None:
        if user.get("username") in (None, *_EVERYONE) or user.get("type") == "team":
            return None
        return Identity(realm(self.options.url), user.get("name"), None, user["username"])


def _goes_on(page: Sequence[Json], following: Sequence[Json]) -> bool:
    """A deletion shifts the offsets, and messages of one moment come in any order."""
    before_last, last = page[-2:]
    return bool(following) and following[0].get("_id") == last.get("_id") and before_last.get("ts") != last.get("ts")
