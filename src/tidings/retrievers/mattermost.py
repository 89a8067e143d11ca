"""Mattermost channels."""

import argparse
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated
from urllib.parse import quote

from tidings.errors import Denied, NotFound, SourceError
from tidings.fetching import Command, about
from tidings.fetching.listing import LAG
from tidings.model import Identity, Item, Json, Reply, Seen, Step, Withdrawal
from tidings.retrievers.chat import Channel, ChatClient, ChatOptions, Cursor, Page, Said, behind, mentioned_in
from tidings.retrievers.sites import realm

_ADDRESS = re.compile(r"(?P<url>https?://[^?#]+?)/(?P<team>[\w-]+)/channels/(?P<channel>[\w-]+)(?:[/?#].*)?")
_MENTION = re.compile(r"(?<![\w@/])@(?!(?:all|channel|here)\b)([a-z](?:[\w.-]*\w)?)", re.ASCII | re.IGNORECASE)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_MOST_CHANGES = 1000  # where the server cuts them off; it promises no order


class MattermostOptions(ChatOptions, frozen=True):
    url: Annotated[str, about("The server's address")]
    channel: Annotated[str, about("The channel's id, or with a team its name")]
    team: Annotated[str | None, about("The team's name")] = None


class TeamLast(Command):
    def setup_cmd_parser(self) -> argparse.ArgumentParser:
        parser = super().setup_cmd_parser()
        parser.add_argument("team", nargs="?", default=argparse.SUPPRESS, help="The team's name")
        return parser


class MattermostClient(ChatClient):
    def kind_of_failure(self, failure: Json) -> type[SourceError] | None:
        return NotFound if "invalid_url_param" in str(failure.get("id")) else None  # such as a reserved username

    def seconds_to_wait(self, reply: Reply, failure: Json) -> float:
        return float(reply.headers["x-ratelimit-reset"])

    def posts(self, channel: str, params: Json) -> list[Json]:
        """Without the roots of their threads, which come along."""
        answer = self.ask("order", f"channels/{channel}/posts", params)
        return [answer["posts"].get(key, {"id": key}) for key in answer["order"] or ()]

    def users(self, ids: list[str | None]) -> dict[str, Json]:
        found = self.profiles(ids, lambda user: self.ask("id", f"users/{quote(user, '')}"))
        self.people |= {f"@{user.get('username')}": user for user in found.values()}
        return found

    def users_named(self, mentions: list[str | None]) -> dict[str, Json]:
        return self.profiles(mentions, self._user_named)

    def _user_named(self, mention: str) -> Json:
        with suppress(Denied):  # what a guest is told of a word that names nobody
            return dict(self.ask("id", f"users/username/{mention[1:]}"))
        return {}


class Mattermost(Channel[MattermostOptions]):
    """The posts of a Mattermost channel."""

    categories = ("post",)
    command = TeamLast
    lasting = ("id", "message", "edit_at", "delete_at", "file_ids")
    recheck_seconds = LAG
    _oldest_listed = math.inf

    @cached_property
    def origin(self) -> str:
        return "/".join(part.strip("/") for part in (self.options.url, self.options.team, self.options.channel) if part)

    @classmethod
    def options_for(cls, url: str) -> Json:
        return match.groupdict() if (match := _ADDRESS.fullmatch(url)) else {"url": url}

    def answers(self) -> bool:
        return "team_id" in self._channel

    @cached_property
    def client(self) -> MattermostClient:
        return MattermostClient(f"{self.options.url.rstrip('/')}/api/v4", self.options, self.context)

    @cached_property
    def _channel(self) -> Json:
        team, name = self.options.team, quote(self.options.channel, "")
        path = f"teams/name/{quote(team, '')}/channels/name/{name}" if team else f"channels/{name}"
        channel: Json = self.client.ask("name", path)
        return channel

    def history(self, cursor: Cursor, floor: float) -> Page:
        size = min(self.options.max_items or 200, 200)
        posts = self.client.posts(self._channel["id"], {"per_page": size, "page": cursor.page, "before": cursor.mark})
        times = [post["create_at"] for post in posts if post.get("create_at") and not post.get("is_pinned")]
        self._oldest_listed = min([self._oldest_listed, *times])
        return Page(posts, behind(cursor, [(post.get("id", ""), post.get("create_at")) for post in posts], size))

    def changes(self, since: float) -> tuple[Sequence[Json], bool]:
        """Once they overflow, the walk that follows reads every post, so only what it may not show is kept."""
        after = max(round(since * 1000), 1)  # 0 would mean no filter
        posts = self.client.posts(self._channel["id"], {"since": after})
        if len(posts) < _MOST_CHANGES:
            return posts, True
        kept = {post.get("id"): post for post in posts}
        while len(posts) >= _MOST_CHANGES:
            after = max(after + 1, *((post.get("update_at") or 0) - 1 for post in posts))
            posts = self.client.posts(self._channel["id"], {"since": after})
            kept |= {post.get("id"): post for post in posts if post.get("delete_at") or post.get("edit_at")}
        return list(kept.values()), False

    def deletions(self) -> Iterator[Step]:
        """Those lost in an overflow. A retention policy takes the oldest posts, but for pinned ones, and is none."""
        for item in self.vanished():
            if item.data["create_at"] >= self._oldest_listed:
                yield (Withdrawal if self.client.is_deleted(f"posts/{item.key}") else Seen)(self.category, item.key)

    def posted(self, message: Json) -> float:
        return float(message["create_at"]) / 1000

    def read_messages(self, messages: Sequence[Json]) -> Iterator[Step]:
        posts = [post for post in messages if not post.get("original_id")]  # those are copies from before an edit
        yield from (Withdrawal(self.category, post["id"]) for post in posts if post.get("delete_at"))
        posts = [post for post in posts if not post.get("delete_at")]
        users = self.client.users([post.get("user_id") for post in posts])
        named = self.client.users_named([mention for post in posts for mention in _mentions(post)])
        for post in posts:
            data = post | {"channel_data": self._channel, "user_data": users.get(post.get("user_id", ""))}
            mentioned = {each: self._identity(named[each]) for each in _mentions(post) if each in named}
            yield from self.items([data], mentioned=mentioned)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["update_at"]) / 1000

    def search_fields(self, data: Json) -> Json:
        return {"channel_id": data["channel_data"]["id"], "channel_name": data["channel_data"]["name"]}

    def said(self, item: Item) -> Said | None:
        post, site = item.data, f"{self.options.url.rstrip('/')}/{self.options.team or '_redirect'}"
        if (post.get("type") or "").startswith("system_"):
            return None
        cards = (post.get("props") or {}).get("attachments") or ()
        files = (post.get("metadata") or {}).get("files") or ()
        return Said(
            scope=f"{site}/channels/{self.options.channel}",
            place=f"~{post['channel_data']['name']}",
            thread=post.get("root_id") or post["id"],
            time=self.posted(post),
            text=post.get("message") or "",
            author=self._identity(post["user_data"]) if post["user_data"] else None,
            link=f"{site}/pl/{post['id']}",
            mentioned=list(mentioned_in(item, _mentions(post)).values()),
            attached=[card.get("text") or card.get("fallback") for card in cards] + [f.get("name") for f in files],
        )

    def _identity(self, user: Json) -> Identity:
        name = f"{user.get('first_name') or ''} {user.get('last_name') or ''}".strip()
        return Identity(realm(self.options.url), name or None, user.get("email") or None, user.get("username"))


def _mentions(post: Json) -> list[str]:
    return [f"@{name.lower()}" for name in _MENTION.findall(_CODE.sub("", post.get("message") or ""))]
