"""Slack channels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from tidings.errors import SourceError, UsageError
from tidings.fetching.addresses import host_name, is_web
from tidings.model import Found, Identity, Item, Json, Step, Withdrawal
from tidings.retrievers.chat import Channel, Cursor, Page, Said, mentioned_in, source_name
from tidings.retrievers.slack.client import SlackClient, SlackOptions

_ADDRESS = re.compile(
    r"(?P<site>https?://[^/?#]+)(?:/archives|/messages|/client/\w+)?/(?P<channel>[CGD][A-Z0-9]+)(?:[/?#].*)?"
)
_MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")
_NOTE = re.compile(r"(?:channel|group)_\w+|(?:un)?pinned_item|bot_(?:add|remove)")


class Slack(Channel[SlackOptions]):
    """The messages of a Slack channel, with the replies in its threads."""

    lasting = ("ts", "text", "subtype", "edited", "attachments")
    signs_of_replies = ("reply_count", "latest_reply")

    @cached_property
    def origin(self) -> str:
        return f"https://slack.com/{self.options.channel}"

    @property
    def location(self) -> str:
        return self.options.api_url

    @classmethod
    def claims(cls, url: str) -> bool:
        return is_web(url) and bool(_ADDRESS.fullmatch(url)) and f".{host_name(url)}".endswith(".slack.com")

    @classmethod
    def options_for(cls, url: str) -> Json:
        if match := _ADDRESS.fullmatch(url):
            site = match["site"].replace("//app.slack.com", "//slack.com")
            elsewhere = {} if cls.claims(url) else {"api_url": f"{site}/api"}
            return {"channel": match["channel"], "workspace": site} | elsewhere
        if not is_web(url) or f".{host_name(url)}".endswith(".slack.com"):
            raise UsageError(
                f"{url} is no Slack channel; its link looks like https://NAME.slack.com/archives/C0123ABCD"
            )
        return {"api_url": f"{url.rstrip('/').removesuffix('/api')}/api"}

    def parts(self) -> Sequence[Found]:
        name = ""
        with suppress(SourceError):  # its first poll will say what is wrong
            name = source_name(self._channel.get("name") or "") if self.options.token else ""
        url = f"{self.options.workspace.rstrip('/')}/archives/{self.options.channel}"
        return [Found("slack", url, name or self.options.channel, {"api_url": self.options.api_url})]

    @cached_property
    def client(self) -> SlackClient:
        return SlackClient(self.options, self.context)

    @cached_property
    def _channel(self) -> Json:
        asked = {"channel": self.options.channel, "include_num_members": "true"}
        return {"num_members": None, **self.client.ask("channel", "conversations.info", asked)["channel"]}

    @cached_property
    def _broadcasts(self) -> set[str]:
        """Replies that were also sent to the channel, and so are listed twice."""
        return set()

    def earliest(self) -> float:
        return max(super().earliest() - self.recheck_seconds, 0)  # an earlier message may have later replies

    def history(self, cursor: Cursor, floor: float) -> Page:
        return self.client.history(cursor, floor)

    def replies(self, parent: Json, floor: float) -> list[Json]:
        return list(self.client.replies(parent["ts"]))

    def posted(self, message: Json) -> float:
        return float(message["ts"])

    def read_messages(self, messages: Sequence[Json]) -> Iterator[Step]:
        wanted = [each for each in messages if self.wants(self.posted(each))]
        said = [each for each in wanted if each.get("subtype") != "tombstone"]
        users = self.client.users([user for each in said for user in (_user(each), *_mentions(each)) if user])
        for message in wanted:
            if message.get("subtype") == "tombstone":
                yield Withdrawal(self.category, message["ts"])
            elif message["ts"] not in self._broadcasts:
                if message.get("subtype") == "thread_broadcast":
                    self._broadcasts.add(message["ts"])
                profile = {"user_data": users.get(user)} if (user := _user(message)) else {}
                mentioned = {user: _identity(users[user]) for user in _mentions(message) if user in users}
                data = message | profile | {"channel_info": self._channel}
                yield from self.items([data], key=message["ts"], mentioned=mentioned)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return f"{data['ts']}{_user(data) or data.get('bot_id') or data.get('username') or ''}"

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["ts"])

    def search_fields(self, data: Json) -> Json:
        return {"channel_id": data["channel_info"]["id"], "channel_name": data["channel_info"].get("name")}

    def said(self, item: Item) -> Said | None:
        message, channel = item.data, item.data["channel_info"]
        if _NOTE.fullmatch(message.get("subtype") or ""):
            return None
        mentioned = mentioned_in(item, _mentions(message))
        thread = message.get("thread_ts") or message["ts"]
        link = f"{self.options.workspace.rstrip('/')}/archives/{channel['id']}/p{message['ts'].replace('.', '')}"
        bot = message.get("username") or (message.get("bot_profile") or {}).get("name") or message.get("bot_id")
        author = _identity(message["user_data"]) if message.get("user_data") else None
        cards = [card.get("text") or card.get("fallback") or "" for card in message.get("attachments") or ()]
        return Said(
            scope=f"https://slack.com/archives/{channel['id']}",
            place=f"#{channel.get('name') or channel['id']}",
            thread=thread,
            time=self.posted(message),
            text=_plain(message.get("text") or "", mentioned),
            author=author or (Identity("slack.com", bot, None, message.get("bot_id")) if bot else None),
            link=link if thread == message["ts"] else f"{link}?thread_ts={thread}",
            mentioned=list(mentioned.values()),
            attached=[_plain(card, mentioned) for card in cards] + [f.get("name") for f in message.get("files") or ()],
        )


def _user(message: Json) -> str | None:
    return message.get("user") or (message.get("comment") or {}).get("user")


def _mentions(message: Json) -> list[str]:
    return [target for sign, target, _ in _MARKUP.findall(str(message.get("text"))) if sign == "@"]


def _identity(user: Json) -> Identity:
    profile = user.get("profile") or {}
    realm = f"{user.get('team_id', '')}.slack.com".lower().lstrip(".")  # a handle is unique in its workspace only
    name = profile.get("real_name") or user.get("real_name") or None
    return Identity(realm, name, profile.get("email"), user.get("name"))


def _plain(text: str, mentioned: dict[str, Identity]) -> str:
    def readable(match: re.Match[str]) -> str:
        sign, target, label = match.groups()
        if sign == "@" and (person := mentioned.get(target)):
            return f"@{person.name or person.username}"
        if sign == "!":
            return label or f"@{target}"
        if sign or not label or target.endswith(label):
            return f"{sign}{label or target}"
        return f"{label} ({target})"

    return _MARKUP.sub(readable, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
