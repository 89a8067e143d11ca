"""Discord channels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated

from tidings.errors import Denied, NotFound, SourceError, UsageError
from tidings.fetching import about
from tidings.fetching.addresses import host_name, is_web
from tidings.model import Found, Identity, Item, Json, Reply, Seen, Step, Withdrawal
from tidings.retrievers.chat import Channel, ChatClient, ChatOptions, Cursor, Listing, Page, Said, source_name
from tidings.times import epoch

_ADDRESS = re.compile(r"(?P<site>https?://[^/?#]+)/channels/\d+/(?P<channel>\d+)(?:[/?#].*)?")
_HOST = re.compile(r"(?:\w+\.)?discord(?:app)?\.com")
_MARKUP = re.compile(r"<(?:@!?(?P<user>\d+)|@&(?P<role>\d+)|#(?P<channel>\d+)|a?(?P<emoji>:\w+:)\d+)>")
_WRITTEN = (0, 19, 20, 23)  # a message, a reply, and the answers to commands; the rest are Discord's own notes
_WITH_THREADS, _ONLY_THREADS = (0, 5, 15, 16), (15, 16)  # text, announcement, forum and media channels
_DELETED_USER = "456226577798135808"
_BODY = ("content", "attachments", "embeds", "sticker_items", "components", "poll", "activity", "message_snapshots")


class DiscordOptions(ChatOptions, frozen=True):
    channel: Annotated[str, about("The channel's id")]
    api_url: Annotated[str, about("The API's address", aliases=("base_url",), route=True)] = (
        "https://discord.com/api/v10"
    )


class DiscordClient(ChatClient):
    def sign_in(self) -> dict[str, str]:
        return {"Authorization": f"Bot {self.options.token.removeprefix('Bot ')}"} if self.options.token else {}

    def seconds_to_wait(self, reply: Reply, failure: Json) -> float:
        return float(failure["retry_after"])

    def messages(self, channel: str, cursor: Cursor, size: int) -> Page:
        messages = self.ask(None, f"channels/{channel}/messages", {"limit": size, "before": cursor.mark})
        written = [each for each in messages if each.get("type", 0) == 0]
        if len(written) > 1 and not any(each.get(part) for each in written for part in _BODY):
            raise Denied("Discord sends these messages without their text; turn on the bot's Message Content intent")
        ids = [int(message["id"]) for message in messages if "id" in message]
        return Page(messages, Cursor(str(min(ids))) if len(messages) >= size else None)


class Discord(Channel[DiscordOptions]):
    """The messages of a Discord channel or forum, with those in its public threads."""

    lasting = ("id", "content", "edited_timestamp")
    signs_of_replies = ("last_message_id", "message_count")
    recheck_pages = 2

    @cached_property
    def origin(self) -> str:
        return f"https://discord.com/{self.options.channel}"

    @property
    def location(self) -> str:
        return self.options.api_url

    @classmethod
    def claims(cls, url: str) -> bool:
        return bool(_ADDRESS.fullmatch(url) and _HOST.fullmatch(host_name(url)))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if match := _ADDRESS.fullmatch(url):
            return {"channel": match["channel"]} | ({} if cls.claims(url) else {"api_url": f"{match['site']}/api/v10"})
        if not is_web(url) or _HOST.fullmatch(host_name(url)):
            raise UsageError(f"{url} is no Discord channel; its link looks like https://discord.com/channels/123/456")
        return {"api_url": url if "/api" in url else f"{url.rstrip('/')}/api/v10"}

    def parts(self) -> Sequence[Found]:
        with suppress(SourceError):  # its first poll will say what is wrong
            if self.options.token and (server := self._channel.get("guild_id")):
                url = f"https://discord.com/channels/{server}/{self.options.channel}"
                name = source_name(self._channel.get("name") or "") or self.options.channel
                return [Found("discord", url, name, {"api_url": self.options.api_url})]
        return ()

    @cached_property
    def client(self) -> DiscordClient:
        return DiscordClient(self.options.api_url, self.options, self.context)

    @cached_property
    def _channel(self) -> Json:
        channel: Json = self.client.ask("type", f"channels/{self.options.channel}")
        return channel

    @cached_property
    def _names(self) -> dict[str, str]:
        """Of the server's channels and roles. A message names only the users that it mentions."""
        lists = (self.client.ask(None, f"guilds/{self._channel['guild_id']}/{kind}") for kind in ("channels", "roles"))
        return {each["id"]: each["name"] for listed in lists for each in listed}

    @property
    def _size(self) -> int:
        return min(self.options.max_items or 100, 100)

    def deletions(self) -> Iterator[Step]:
        for item in self.vanished():
            is_deleted = self.client.is_deleted(f"channels/{item.data['channel_id']}/messages/{item.key}")
            yield (Withdrawal if is_deleted else Seen)(self.category, item.key)

    def listings(self) -> Sequence[Listing]:
        return self.history, self._active_threads, self._archived_threads

    def history(self, cursor: Cursor, floor: float) -> Page:
        if self._channel["type"] in _ONLY_THREADS:
            return Page([], None)
        return self.client.messages(self.options.channel, cursor, self._size)

    def _active_threads(self, cursor: Cursor, floor: float) -> Page:
        if self._channel["type"] not in _WITH_THREADS:
            return Page([], None)
        threads = self.client.ask("threads", f"guilds/{self._channel['guild_id']}/threads/active")["threads"]
        return Page([each for each in threads if each.get("parent_id") == self.options.channel], None)

    def _archived_threads(self, cursor: Cursor, floor: float) -> Page:
        if self._channel["type"] not in _WITH_THREADS:
            return Page([], None)
        path = f"channels/{self.options.channel}/threads/archived/public"
        answer = self.client.ask("threads", path, {"limit": 100, "before": cursor.mark})
        threads = answer["threads"]
        more = threads and answer.get("has_more")
        return Page(threads, Cursor(threads[-1]["thread_metadata"]["archive_timestamp"]) if more else None)

    def replies(self, parent: Json, floor: float) -> list[Json]:
        found: list[Json] = []
        cursor: Cursor | None = Cursor()
        while cursor and not (found and (self._time(found[-1]) or floor) < floor):
            try:
                page, cursor = self.client.messages(parent["id"], cursor, self._size)
            except NotFound:  # deleted since it was listed
                break
            found += [each | {"thread_name": parent.get("name")} for each in page]
        return found

    def posted(self, message: Json) -> float:
        if thread := message.get("thread_metadata"):
            return epoch(thread["archive_timestamp"]) if thread.get("archived") else self.context.now
        return epoch(message["timestamp"])

    def read_messages(self, messages: Sequence[Json]) -> Iterator[Step]:
        channel = {name: self._channel.get(name) for name in ("id", "name", "guild_id")}
        for message in messages:
            if "thread_metadata" not in message:
                ids = [found["role"] or found["channel"] for found in _MARKUP.finditer(message.get("content") or "")]
                names = {each: self._names[each] for each in ids if each and each in self._names}
                yield from self.items([message | {"channel_info": channel}], names=names)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data.get("edited_timestamp") or data["timestamp"])

    def search_fields(self, data: Json) -> Json:
        return {"channel_id": data["channel_info"]["id"], "channel_name": data["channel_info"]["name"]}

    def said(self, item: Item) -> Said | None:
        message, channel = item.data, item.data["channel_info"]
        if message.get("type", 0) not in _WRITTEN:
            return None
        users = message.get("mentions") or ()
        names = item.hints["names"] | {user["id"]: user.get("global_name") or user["username"] for user in users}

        def readable(found: re.Match[str]) -> str:
            named = found["user"] or found["role"] or found["channel"]
            return found["emoji"] or f"{'#' if found['channel'] else '@'}{names.get(named, 'unknown')}"

        server, within = f"https://discord.com/channels/{channel['guild_id'] or '@me'}", message["channel_id"]
        answered = (message.get("message_reference") or {}).get("message_id") if message.get("type") == 19 else None
        cards = [card.get(part) for card in message.get("embeds") or () for part in ("title", "description")]
        return Said(
            scope=f"{server}/{channel['id']}",
            place=" > ".join(filter(None, (f"#{channel['name']}", message.get("thread_name")))),
            # A thread has the id of the message that began it.
            thread=within if within != channel["id"] else answered or message["id"],
            time=epoch(message["timestamp"]),
            text=_MARKUP.sub(readable, message.get("content") or ""),
            author=_identity(message.get("author") or {}),
            link=f"{server}/{within}/{message['id']}",
            mentioned=[_identity(user) for user in users],
            attached=cards + [file.get("filename") for file in message.get("attachments") or ()],
        )


def _identity(user: Json) -> Identity | None:
    if user.get("id") in (None, _DELETED_USER):
        return None
    return Identity("discord.com", user.get("global_name"), None, user.get("username"))
