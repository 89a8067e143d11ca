"""Matrix rooms. A room is a log that only grows: edits and deletions are further events in it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated
from urllib.parse import quote, unquote

from tidings.fetching import about
from tidings.fetching.addresses import host_name
from tidings.model import Checkpoint, Found, Identity, Item, Json, SetAside, Step, Withdrawal
from tidings.retrievers.chat import Chat, ChatOptions, Said
from tidings.retrievers.matrix.client import MatrixClient
from tidings.retrievers.matrix.events import (
    USER,
    content_of,
    edited,
    latest_edit,
    people_in,
    relation_of,
    shown,
    text_of,
)

_ADDRESS = re.compile(r"(?P<site>https?://[^?#]+?)/?#/(?:room/)?(?P<room>[#!][^/?]+)(?:[/?].*)?")
_NO_HOMESERVERS = ("matrix.to", "app.element.io", "app.gitter.im")
_MESSAGES = ("m.room.message", "m.sticker")


class MatrixOptions(ChatOptions, frozen=True):
    homeserver: Annotated[str, about("The address of the homeserver that gave the token", aliases=("url",))]
    room: Annotated[str, about("The room's alias or id, such as #dev:example.org", aliases=("channel",))]


class Timeline(Checkpoint, frozen=True):
    token: str | None = None
    last: str | None = None
    """The last event read beyond the token, since the last page comes without one."""
    room: str | None = None


class Matrix(Chat[MatrixOptions, Timeline]):
    """The messages of a Matrix room."""

    @cached_property
    def origin(self) -> str:
        return f"https://matrix.to/#/{self.options.room}"

    @property
    def location(self) -> str:
        return self.options.homeserver

    @classmethod
    def claims(cls, url: str) -> bool:
        return bool(_ADDRESS.fullmatch(unquote(url)))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(unquote(url))):
            return {"homeserver": url}
        # The server in a room's name is not the user's own, and must not get their token.
        return {"room": match["room"]} | ({} if host_name(url) in _NO_HOMESERVERS else {"homeserver": match["site"]})

    def parts(self) -> Sequence[Found]:
        name = self.options.room[1:].partition(":")[0]
        return [Found("matrix", f"{self.options.homeserver.rstrip('/')}/#/room/{self.options.room}", name)]

    @cached_property
    def _client(self) -> MatrixClient:
        return MatrixClient(f"{self.options.homeserver.rstrip('/')}/_matrix/client/v3", self.options, self.context)

    def poll(self, checkpoint: Timeline | None) -> Iterator[Step]:
        room = self._client.room_id(self.options.room)
        if checkpoint and checkpoint.room and checkpoint.room != room:  # upgraded: the alias names its successor
            yield from self._follow(checkpoint.room, checkpoint)
            checkpoint = None
        if not checkpoint and self._window[0] > 1:
            checkpoint = Timeline(self._client.token_at(room, self._window[0] - 1))
        yield from self._follow(room, checkpoint or Timeline())

    def _follow(self, room: str, reached: Timeline) -> Iterator[Step]:
        while True:
            events, end = self._client.timeline(room, reached.token, self.options.max_items or 500)
            ids = [event.get("event_id") for event in events]
            yield from self._read(
                room, events[ids.index(reached.last) + 1 :] if reached.last in filter(None, ids) else events
            )
            if not end or end == reached.token:
                yield Timeline(reached.token, ids[-1] if ids else reached.last, room)
                return
            yield (reached := Timeline(end, None, room))

    def _read(self, room: str, events: list[Json]) -> Iterator[Step]:
        messages: dict[str, Json] = {}
        for event in events:
            relation = relation_of(event)
            if event.get("type") == "m.room.redaction":
                if redacted := event.get("redacts") or content_of(event).get("redacts"):
                    messages[str(redacted)] = {}
            elif event.get("type") == "m.room.encrypted":
                yield SetAside(f"encrypted messages in {self.options.room}", "Tidings has no keys to read them")
            elif event.get("type") in _MESSAGES and relation.get("rel_type") == "m.replace":
                target = str(relation.get("event_id"))
                original = messages[target] if target in messages else self._original(room, target)
                if original is None:  # from before the user could see the room, so the edit is all there is
                    messages[target] = event | {"event_id": target}
                elif original.get("type") in _MESSAGES and relation_of(original).get("rel_type") != "m.replace":
                    messages[target] = edited(original, event)
            elif event.get("type") in _MESSAGES:
                messages[event.get("event_id", "")] = event
        people = [user for message in messages.values() for user in people_in(message)]
        members = self._client.profiles(people, lambda user: self._client.member(room, user))
        for key, message in messages.items():
            if content_of(message):
                names = {user: members.get(user, {}).get("displayname") for user in people_in(message)}
                names = {user: name for user, name in names.items() if isinstance(name, str)}
                yield from self.items([message], names=names)
            else:
                yield Withdrawal(self.category, key)

    def _original(self, room: str, event_id: str) -> Json | None:
        if event := self._client.event(room, event_id):
            return event
        return stored.data if (stored := self.context.memory.item(self.category, event_id)) else None

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["event_id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float((latest_edit(data) or data)["origin_server_ts"]) / 1000

    def stable(self, item: Item) -> object:
        return shown(item.data)

    def said(self, item: Item) -> Said:
        message, names, relation = item.data, item.hints["names"], relation_of(item.data)
        answered = (relation.get("m.in_reply_to") or {}).get("event_id")
        root = relation.get("event_id") if relation.get("rel_type") == "m.thread" else answered
        text = USER.sub(lambda user: f"@{names[user[0]]}" if names.get(user[0]) else user[0], text_of(message))
        author, *mentioned = (_identity(user, names.get(user)) for user in people_in(message))
        room = quote(message.get("room_id") or self.options.room, "!:")
        return Said(
            scope=item["origin"],
            place=self.options.room.partition(":")[0],
            thread=root or message["event_id"],
            time=message["origin_server_ts"] / 1000,
            text=text,
            author=author,
            link=f"https://matrix.to/#/{room}/{message['event_id']}",
            mentioned=mentioned,
        )


def _identity(user: str, name: str | None) -> Identity | None:
    username, _, server = user.removeprefix("@").partition(":")
    return Identity(server, name, None, username) if server else None
