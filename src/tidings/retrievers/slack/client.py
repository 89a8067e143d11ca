"""Slack's Web API, which answers most failures with 200."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from tidings.errors import Denied, NotFound, SourceError
from tidings.fetching import Context, about
from tidings.model import Json
from tidings.retrievers.chat import ChatClient, ChatOptions, Cursor, Page

_DENIALS = re.compile(r"\w*auth\w*|token_\w+|account_inactive|missing_scope|not_in_channel|not_allowed_token_type")
_WORTH_A_LIST = 6  # profiles, from which on the workspace's list is likely to be cheaper


class SlackOptions(ChatOptions, frozen=True):
    channel: Annotated[str, about("The channel's id, such as C0123ABCD")]
    workspace: Annotated[str, about("The workspace's address, for links")] = "https://slack.com"
    api_url: Annotated[str, about("The API's address", aliases=("base_url",), route=True)] = "https://slack.com/api"


class SlackClient(ChatClient):
    def __init__(self, options: SlackOptions, context: Context) -> None:
        super().__init__(options.api_url, options, context)
        self._asked = {"channel": options.channel, "limit": min(options.max_items or 999, 999)}
        self._places: dict[Cursor, Json] = {}
        self._has_listed = False

    def kind_of_failure(self, failure: Json) -> type[SourceError] | None:
        error = str(failure.get("error"))
        if error in ("user_not_found", "user_not_visible", "thread_not_found"):
            return NotFound
        return Denied if _DENIALS.fullmatch(error) else None

    def history(self, cursor: Cursor, floor: float) -> Page:
        """Slack's own cursors expire, so a later poll goes on from a time."""
        place = self._places.pop(cursor, {"latest": cursor.mark, "oldest": f"{floor - 1:.6f}" if floor > 1 else None})
        answer = self.ask("messages", "conversations.history", self._asked | place)
        last = next((each["ts"] for each in reversed(answer["messages"]) if each.get("ts")), cursor.mark)
        following = Cursor(last, page=cursor.page + 1)
        if mark := _next_cursor(answer):
            self._places[following] = place | {"cursor": mark}
        return Page(answer["messages"], following if mark or (answer.get("has_more") and last != cursor.mark) else None)

    def replies(self, ts: str) -> Iterator[Json]:
        mark = None
        with suppress(NotFound):  # deleted since it was listed
            while True:
                answer = self.ask("messages", "conversations.replies", self._asked | {"ts": ts, "cursor": mark})
                yield from (each for each in answer["messages"] if each.get("ts") != ts)
                if not (mark := _next_cursor(answer)):
                    return

    def users(self, ids: list[str]) -> dict[str, Json]:
        if not self._has_listed and len(self.people.keys() | ids) >= _WORTH_A_LIST:
            self._has_listed = True  # one page only: a large workspace has far more members than a channel has authors
            self.people |= {user["id"]: user for user in self.ask("members", "users.list", {"limit": 1000})["members"]}
        return self.profiles(ids, lambda user: self.ask("user", "users.info", {"user": user})["user"])


def _next_cursor(answer: Json) -> str | None:
    return (answer.get("response_metadata") or {}).get("next_cursor")
