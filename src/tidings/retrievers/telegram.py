"""What a Telegram bot hears.

Telegram keeps no history for bots. It repeats the oldest hundred updates until a request with a higher offset
acknowledges them, which erases them for every reader. So a poll starts without an offset, and acknowledges only to get
further, after it has committed them. Without a store it does so only if it is told to.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

from tidings.errors import Denied, SourceError, UsageError
from tidings.fetching import WebOptions, about
from tidings.fetching.addresses import host_name, is_web
from tidings.fetching.context import NoMemory
from tidings.model import Checkpoint, Identity, Item, Json, Reply, SetAside, Step
from tidings.retrievers.chat import Chat, ChatClient, Said

_ADDRESS = re.compile(r"https?://(?:t\.me|telegram\.(?:me|org))/(\w+bot)/?(?:\?.*)?", re.IGNORECASE)
_KINDS = ("message", "channel_post", "edited_message", "edited_channel_post")
_MEDIA = ("photo", "video", "animation", "audio", "voice", "video_note", "sticker", "document", "poll", "location")
_PAGE = 100
_IDS_RUN_ON_SECONDS = 6 * 86400  # after a quiet week they start anew, and an update may be read a day late


class _SignIn(WebOptions, kw_only=True, frozen=True):
    token: Annotated[
        str | None,
        about("The bot's token", flags=("-t", "--api-token"), aliases=("api_token", "bot_token"), secret=True),
    ] = None


class TelegramOptions(_SignIn, frozen=True):
    bot: Annotated[str, about("The bot's name")]
    chats: Annotated[list[int] | None, about("Keep only the messages of the chats with these ids")] = None
    offset: Annotated[int, about("Leave out the updates before this one", fetch_only=True)] = 0
    erase: Annotated[bool, about("Read past 100 messages, though that erases them at Telegram", fetch_only=True)] = (
        False
    )
    api_url: Annotated[str, about("The API's address", aliases=("base_url",), route=True)] = "https://api.telegram.org"


class Delivered(Checkpoint, frozen=True):
    """The ids of the last page stored. It is a range because they start anew, at random, after a quiet week."""

    first: int = 0
    last: int = -1
    time: float = 0
    """When that page was first read."""


class TelegramClient(ChatClient):
    def sign_in(self) -> dict[str, str]:
        return {}

    def signed(self, url: str, body: bytes | None) -> tuple[str, bytes | None]:
        return url.replace("/bot/getUpdates", f"/bot{self.options.token}/getUpdates"), body

    def check(self, reply: Reply) -> None:
        if reply.status in (401, 404):  # the second is its answer to a malformed token
            raise Denied(f"{self.base_url} does not know this bot's token; check the credentials")
        super().check(reply)

    def seconds_to_wait(self, reply: Reply, failure: Json) -> float:
        return float(failure["parameters"]["retry_after"])

    def updates(self, offset: int | None) -> list[Json]:
        return list(self.ask("result", "bot/getUpdates", {"limit": _PAGE, "offset": offset})["result"])


class Telegram(Chat[TelegramOptions, Delivered]):
    """The messages that a Telegram bot receives."""

    erases_what_it_reads = True
    rereads_set_aside_records = False

    @cached_property
    def origin(self) -> str:
        return f"https://telegram.org/{self.options.bot}"

    @property
    def location(self) -> str:
        return self.options.api_url

    @classmethod
    def claims(cls, url: str) -> bool:
        return bool(_ADDRESS.fullmatch(url))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if match := _ADDRESS.fullmatch(url):
            return {"bot": match[1]}
        if not is_web(url) or host_name(url) in ("t.me", "telegram.me", "telegram.org"):
            raise UsageError(
                f"{url} is no Telegram bot; add a bot to the chat, and give its link: https://t.me/NAME_bot"
            )
        return {"api_url": url}

    def rewind(self, checkpoint: Delivered) -> Delivered:
        return checkpoint

    def poll(self, checkpoint: Delivered | None) -> Iterator[Step]:
        if not self.options.token:
            raise UsageError("Telegram needs the bot's token")
        client = TelegramClient(self.options.api_url, self.options, self.context)
        self._stored = checkpoint or Delivered()
        updates = client.updates(None)
        # A short page is acknowledged by the next poll, so a `fetch` of one has no need to erase.
        goes_on = len(updates) >= _PAGE or any(map(self._is_stored, updates))
        while updates:
            yield from self._read(updates)
            if not goes_on:
                return
            if isinstance(self.context.memory, NoMemory) and not (self.options.erase or self.context.offline):
                raise SourceError(
                    f"Telegram shows more than these {len(updates)} updates only once they are erased, "
                    "for any source of this bot too; add the bot as a source, or pass --erase"
                )
            self.context.memory.commit()
            updates = client.updates(self._stored.last + 1)

    def _read(self, updates: list[Json]) -> Iterator[Step]:
        before, first, last = self._stored, updates[0]["update_id"], updates[-1]["update_id"]
        if first > before.last + 1 and self.context.now - before.time < _IDS_RUN_ON_SECONDS:
            reason = "Telegram has erased them: another program read them, or they waited for more than a day"
            yield SetAside(f"updates {before.last + 1} to {first - 1}", reason)
        for update in updates:
            kind = next((kind for kind in _KINDS if kind in update), None)
            if not kind or self._is_stored(update) or update["update_id"] < self.options.offset:
                continue
            message = dict(update[kind])
            if kind.startswith("edited"):  # as Perceval marks it
                message = {name: value for name, value in message.items() if name != "edit_date"} | {"edited": True}
            chat = (message.get("chat") or {}).get("id")
            if not self.options.chats or chat in self.options.chats:
                data = {"update_id": update["update_id"], "message": message}
                for step in self.items([data], key=f"{chat}/{message.get('message_id')}"):  # chats number their own
                    if isinstance(step, Item):
                        step["offset"] = update["update_id"]
                    yield step
        self._stored = Delivered(first, last, before.time if last == before.last else self.context.now)
        yield self._stored

    def _is_stored(self, update: Json) -> bool:
        return bool(self._stored.first <= update["update_id"] <= self._stored.last)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["message"]["message_id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["message"]["date"])

    def search_fields(self, data: Json) -> Json:
        return {"chat_name": data["message"]["chat"].get("title"), "chat_id": data["message"]["chat"]["id"]}

    def stable(self, item: Item) -> object:
        return item.data["message"]

    def said(self, item: Item) -> Said | None:
        message, chat = item.data["message"], item.data["message"]["chat"]
        text = message.get("text") or message.get("caption") or ""
        media = [_label(kind, message[kind]) for kind in _MEDIA if kind in message]
        if not (text or media):
            return None
        address = _address(chat)
        root = message.get("message_thread_id") or (message.get("reply_to_message") or message)["message_id"]
        return Said(
            scope=address or f"{item['origin']}/{chat['id']}",
            place=chat.get("title") or chat.get("username") or chat.get("first_name") or str(chat["id"]),
            thread=str(root),
            time=item["updated_on"],
            text=text,
            author=_identity(message.get("sender_chat") or message.get("from") or {}),
            link=address and f"{address}/{message['message_id']}",
            mentioned=[
                _mention(text, each) for each in message.get("entities") or message.get("caption_entities") or ()
            ],
            attached=media,
        )


def _label(kind: str, media: object) -> str:
    named = media if isinstance(media, dict) else {}
    return named.get("file_name") or named.get("question") or named.get("emoji") or f"({kind.replace('_', ' ')})"


def _address(chat: Json) -> str | None:
    """Only channels and supergroups have links."""
    if chat.get("type") not in ("channel", "supergroup"):
        return None
    return f"https://t.me/{chat.get('username') or 'c/' + str(chat['id']).removeprefix('-100')}"


def _identity(user: Json) -> Identity | None:
    name = user.get("title") or f"{user.get('first_name', '')} {user.get('last_name', '')}".strip()
    if not name and not user.get("username"):
        return None
    return Identity("telegram.org", name or None, None, user.get("username") or str(user.get("id")))


def _mention(text: str, entity: Json) -> Identity | None:
    if entity.get("type") != "mention":
        return _identity(entity.get("user") or {})
    start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])  # counted in UTF-16
    return _identity({"username": text.encode("utf-16-le", "replace")[start:end].decode("utf-16-le", "replace")[1:]})
