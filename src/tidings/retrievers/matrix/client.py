"""Matrix's client-server API."""

import re
from contextlib import suppress
from urllib.parse import quote

from tidings.errors import Denied, NotFound
from tidings.model import Json, Reply
from tidings.retrievers.chat import ChatClient
from tidings.retrievers.matrix.events import content_of

_EVENT_ID = re.compile(r"\$[!-~]{1,254}")


class MatrixClient(ChatClient):
    def seconds_to_wait(self, reply: Reply, failure: Json) -> float:
        return float(failure["retry_after_ms"]) / 1000

    def room_id(self, room: str) -> str:
        return room if room.startswith("!") else self.ask("room_id", f"directory/room/{quote(room, '')}")["room_id"]

    def timeline(self, room: str, token: str | None, size: int) -> tuple[list[Json], str | None]:
        asked = {"dir": "f", "from": token, "limit": size, "filter": '{"lazy_load_members":true}'}
        answer = self.ask("chunk", f"rooms/{quote(room, '')}/messages", asked)
        for event in (*(answer.get("state") or ()), *answer["chunk"]):
            if event.get("type") == "m.room.member" and content_of(event).get("membership") == "join":
                self.people[event["state_key"]] = content_of(event)
        return answer["chunk"], answer.get("end")

    def token_at(self, room: str, time: float) -> str | None:
        """Where the events from a time on begin, if the server can tell."""
        with suppress(NotFound):
            asked = {"ts": round(time * 1000), "dir": "b"}
            before = self.ask("event_id", f"../v1/rooms/{quote(room, '')}/timestamp_to_event", asked)["event_id"]
            return str(self.ask("start", f"rooms/{quote(room, '')}/context/{quote(before, '')}", {"limit": 0})["start"])
        return None

    def event(self, room: str, event_id: str) -> Json | None:
        if not _EVENT_ID.fullmatch(event_id):  # a sender's own words, which the server might refuse for ever
            return None
        with suppress(NotFound):
            return dict(self.ask("event_id", f"rooms/{quote(room, '')}/event/{quote(event_id, '')}"))
        return None

    def member(self, room: str, user: str) -> Json:
        with suppress(Denied):
            return dict(self.get_json(f"rooms/{quote(room, '')}/state/m.room.member/{quote(user, '')}"))
        return {}
