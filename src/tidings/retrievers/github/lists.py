"""Comments and state changes from the repository-wide REST lists, which bring a hundred for a request.

The lists run in another order than the issues, so what comes early waits on a shelf in the poll's memory.
"""

import math
from collections.abc import Generator, Iterable
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from tidings.errors import MALFORMED, NotFound
from tidings.model import Json, Reply
from tidings.retrievers.backlog import remembered
from tidings.retrievers.github.client import GitHubClient, TooDeep, TooHeavy
from tidings.retrievers.github.walks import Bookmark, Walk, kind_of, updated
from tidings.retrievers.records import members, sent_at
from tidings.text import to_json
from tidings.times import epoch, iso

STATE_CHANGES = ("closed", "reopened", "merged")
_EVENT_PAGES = 5  # most events are labels and the like, and each page is a sixtieth of an anonymous hour
_SMALLEST_PAGE = 25
_LAG_SECONDS = 5


def state_change(action: str, time: str, actor: Json | None) -> Json:
    return {"event": action, "created_at": time, "user": actor}


def state_changes_in(events: Iterable[Json]) -> list[Json]:
    return [
        state_change(event["event"], event["created_at"], event.get("actor"))
        for event in events
        if event.get("event") in STATE_CHANGES and event.get("created_at")
    ]


class Lists:
    def __init__(self, client: GitHubClient, walk: Walk, kinds: tuple[str, ...]) -> None:
        self._client, self._walk, self._kinds = client, walk, kinds
        self._listed_until = 0.0
        self._complete_until: dict[str, float] = {}
        """For each list whose end was reached: an issue that changed after this time needs another look."""
        self._shelves: dict[int, dict[str, list[Json]]] = {}

    def expect(self, issues: Iterable[Json]) -> None:
        """These have just been listed, so whatever is read from now on is no older than they are."""
        self._listed_until = max(map(updated, issues), default=self._listed_until)

    def comments(self, resource: str, issue: Json) -> Generator[Walk, None, list[Json]]:
        """Those comments of an issue that the list of `issues` or of `pulls` has, which may not be all."""
        while (mark := self._bookmark(resource)).reached <= updated(issue) and not self._covers(resource, issue):
            yield self._moved(resource, self._next_comments(resource, mark))
        return self._shelf(issue["number"]).get(resource, [])

    def state_changes(self, issue: Json) -> Generator[Walk, None, list[Json]]:
        """Those of an issue's state changes that are among the repository's latest events."""
        if not self._covers("events", issue):
            yield self._moved("events", self._latest_events(self._bookmark("events")))
        return [_without_id(change) for change in self._shelf(issue["number"]).get("events", [])]

    def clear(self, issue: Json) -> None:
        if self._shelves.pop(issue["number"], None):
            self._client.context.memory.put(self._name(issue["number"]), b"")

    def _bookmark(self, resource: str) -> Bookmark:
        return self._walk.bookmarks.get(resource) or Bookmark(self._walk.start, self._client.options.page_size)

    def _moved(self, resource: str, mark: Bookmark) -> Walk:
        self._walk.bookmarks = self._walk.bookmarks | {resource: mark}
        return self._walk

    def _covers(self, resource: str, issue: Json) -> bool:
        return updated(issue) <= self._complete_until.get(resource, -math.inf)

    def _note_end(self, resource: str, reply: Reply) -> None:
        self._complete_until[resource] = max(self._listed_until, sent_at(self._client, reply) - _LAG_SECONDS)

    def _next_comments(self, resource: str, mark: Bookmark) -> Bookmark:
        client = self._client
        since = iso(mark.reached - 1) if mark.reached > 0 else None
        first = {"sort": "created", "direction": "asc", "since": since, "per_page": mark.size}
        try:
            reply = (
                client.get(mark.following)
                if mark.following
                else client.get(f"{client.repository}/{resource}/comments", first)
            )
        except TooDeep:  # it starts again from where it has got to; what that cannot reach is asked for by issue
            if not mark.following or mark.reached <= mark.started:
                self._complete_until[resource] = math.inf
            return replace(mark, following=None)
        except TooHeavy:
            if mark.size <= _SMALLEST_PAGE:
                raise
            return replace(mark, following=None, size=mark.size // 2)
        started = mark.started if mark.following else mark.reached
        reached, wanted = mark.reached, []
        for comment in members(client, reply):
            with suppress(*MALFORMED):  # its issue's count will show the gap
                reached = max(reached, epoch(comment["created_at"]))
                number = int(comment["pull_request_url" if resource == "pulls" else "issue_url"].rpartition("/")[2])
                if comment["id"] and ("issue" in self._kinds or "/issues/" not in comment.get("html_url", "")):
                    wanted.append((number, comment))
        self._shelve(resource, wanted)
        if not (following := client.next_page(reply)):
            self._note_end(resource, reply)
        return Bookmark(reached, mark.size, following, started)

    def _latest_events(self, mark: Bookmark) -> Bookmark:
        times: list[float] = []
        wanted = []
        self._complete_until["events"] = math.inf  # unless the list answers
        pages = self._client.pages(f"{self._client.repository}/issues/events", {"per_page": 100})
        with suppress(NotFound, TooDeep):
            for reply in islice(pages, _EVENT_PAGES):
                if not times:
                    self._note_end("events", reply)
                for event in members(self._client, reply):
                    with suppress(*MALFORMED):
                        times.append(epoch(event["created_at"]))
                        if times[-1] >= mark.reached and kind_of(issue := event["issue"]) in self._kinds:
                            wanted += [
                                (issue["number"], each | {"id": event["id"]}) for each in state_changes_in([event])
                            ]
                if times and times[-1] < mark.reached:
                    break
        self._shelve("events", wanted)
        return Bookmark(max([mark.reached, *times]))

    def _shelve(self, kind: str, records: Iterable[tuple[int, Json]]) -> None:
        arrived: dict[int, list[Json]] = {}
        for number, record in records:
            arrived.setdefault(number, []).append(record)
        for number, new in arrived.items():
            shelf = self._shelf(number)
            shelf[kind] = by_id([*shelf.get(kind, ()), *new])
            self._client.context.memory.put(self._name(number), to_json(shelf))

    def _shelf(self, number: int) -> dict[str, list[Json]]:
        if number not in self._shelves:
            name = self._name(number)
            self._shelves[number] = remembered(
                self._client.context, name, lambda: self._client.context.memory.get(name)
            )
        return self._shelves[number]

    def _name(self, number: int) -> str:
        return f"{self._walk.name} #{number}"


def _without_id(change: Json) -> Json:
    return state_change(change["event"], change["created_at"], change["user"])


def by_id(records: Iterable[Json]) -> list[Json]:
    """The latest version of each, by id."""
    latest = {record["id"]: record for record in sorted(records, key=lambda record: record.get("updated_at") or "")}
    return [latest[key] for key in sorted(latest)]
