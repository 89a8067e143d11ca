"""Launchpad's API. Its links are read for the names in them, so that every request goes to the configured server."""

from contextlib import suppress
from datetime import UTC, datetime
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from tidings.errors import MALFORMED, NotFound, SourceError
from tidings.fetching.client import Client
from tidings.fetching.listing import Page, Place
from tidings.model import Json, Reply
from tidings.retrievers.backlog import dispensable
from tidings.retrievers.records import sent_at
from tidings.times import epoch

CLOSED = ("Expired", "Fix Released", "Invalid", "Opinion", "Won't Fix", "Does Not Exist")
_OPEN = ("Confirmed", "Deferred", "Fix Committed", "In Progress", "Incomplete", "New", "Triaged")
_YOUNG_STATUSES = {"Deferred", "Does Not Exist"}
_MAX_PAGE_SIZE = 300
_PEOPLE_KEPT = 5000


class _BadRequest(SourceError):
    pass


class LaunchpadClient(Client):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._statuses = [*CLOSED, *_OPEN]
        self._people: dict[str, Json] = {}
        self._asking: dict[str, Lock] = {}

    def tasks(self, target: str, size: int, place: Place) -> Page:
        """Each task with its bug, which alone has the time by which they are sorted."""
        if len(self._people) > _PEOPLE_KEPT:
            self._people.clear()
            self._asking.clear()
        params = {
            "ws.op": "searchTasks",
            "order_by": "date_last_updated",
            "omit_duplicates": "false",
            "modified_since": datetime.fromtimestamp(max(place.since - 1e-6, 0), UTC).isoformat(),  # it is exclusive
            "ws.size": min(size, _MAX_PAGE_SIZE),
            "ws.start": place.offset,
        }
        page = self._collection(reply := self._search(target, params))
        links = list(dict.fromkeys(task.get("bug_link") for task in page["entries"]))
        bugs = dict(zip(links, self.each(self._bug_if_readable, links), strict=True))
        listed, time, records = sent_at(self, reply), place.since, []
        for task in page["entries"]:
            if (bug := bugs[task.get("bug_link")]) is not None:
                with suppress(*MALFORMED):
                    # A bug that was changed since the listing says nothing of how far the listing has come.
                    time = changed if (changed := epoch(bug["date_last_updated"])) < listed else time
            records.append({"id": task.get("self_link"), "time": time, "task": task, "bug": bug})
        return Page(records, "next_collection_link" in page)

    def _search(self, target: str, params: Json) -> Reply:
        """Every status must be named, and one that the server does not know fails the search."""
        try:
            return self.get(target, params | {"status": self._statuses})
        except _BadRequest:
            self._statuses = [status for status in self._statuses if status not in _YOUNG_STATUSES]
            return self.get(target, params | {"status": self._statuses})

    def check(self, reply: Reply) -> None:
        if reply.status == 400:
            raise _BadRequest(
                f"{reply.url.partition('?')[0]} answered 400: {reply.body[:200].decode(errors='replace')}"
            )
        super().check(reply)

    def bug(self, link: str | None) -> Json | None:
        """None if it has just been made private."""
        with suppress(NotFound):
            return self.get_json(f"bugs/{name_in(link)}") if link else {}
        return None

    def _bug_if_readable(self, link: str | None) -> Json | None:
        """Empty if it fails, so that the listing does not. It is asked for again when its turn comes."""
        with dispensable():
            return self.bug(link)
        return {}

    def with_history(self, task: Json, bug: Json) -> Json:
        path = f"bugs/{bug['id']}"
        return task | {
            "bug_data": bug,
            "owner_data": self._person(task.get("owner_link")),
            "assignee_data": self._person(task.get("assignee_link")),
            "activity_data": [
                each | {"person_data": self._person(each["person_link"])} for each in self.entries(f"{path}/activity")
            ],
            "messages_data": [
                each | {"owner_data": self._person(each["owner_link"])} for each in self.entries(f"{path}/messages")
            ],
            "attachments_data": self.entries(f"{path}/attachments"),
        }

    def entries(self, path: str) -> list[Json]:
        page = self._collection(self.get(path, {"ws.size": _MAX_PAGE_SIZE, "ws.start": 0}))
        found: list[Json] = page["entries"]
        while link := page.get("next_collection_link"):
            page = self._collection(self.get(f"{path}?{urlsplit(link).query}"))
            if page.get("next_collection_link") == link:
                raise SourceError(f"the pages of {self.base_url}{path} never end")
            found += page["entries"]
        return found

    def _person(self, link: str | None) -> Json:
        if not link:
            return {}
        with self._asking.setdefault(link, Lock()):
            if link not in self._people:
                self._people[link] = self._profile(name_in(link))
        return self._people[link]

    def _profile(self, path: str) -> Json:
        with dispensable():
            try:
                return dict(self.get_json(path))
            except NotFound:  # the account was closed or suspended
                return {}
        return {"name": path.removeprefix("~"), "display_name": None}

    def _collection(self, reply: Reply) -> Json:
        if isinstance(page := self.json(reply), dict) and isinstance(page.get("entries"), list):
            return page
        raise SourceError(f"{reply.url.partition('?')[0]} sent something else in place of a list")


def name_in(link: str) -> str:
    return link.rpartition("/")[2]
