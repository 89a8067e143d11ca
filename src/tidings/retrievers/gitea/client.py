"""The API of Gitea, which Forgejo shares."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import NamedTuple

import msgspec

from tidings.errors import MALFORMED, NotFound, SourceError
from tidings.fetching.client import Client
from tidings.model import Json, Reply
from tidings.retrievers.backlog import dispensable
from tidings.retrievers.records import members, sent_at
from tidings.retrievers.sweeps import Sheet, Sweep, linked
from tidings.times import epoch, iso

PAGE_SIZE = 50
_SURELY_ONE_PAGE = 25  # an unasked-for page holds 30 rows, some of which may be hidden from us
_UNRANKED = (-math.inf, 0)

Rank = tuple[float, int]
Mark = tuple[int, Rank | None]
"""The number of the next page, and the rank of the last record read."""


class Page(NamedTuple):
    reply: Reply
    unread: list[Json]
    following: Mark | None


class Displaced(SourceError):
    """Another repository answers at the address."""


class GiteaClient(Client):
    repository_id: int | None = None

    def sign_in(self) -> dict[str, str]:
        if self.options.token:
            return {"Authorization": f"token {self.options.token}"}
        return super().sign_in()

    def recognise(self, repository: Json | None) -> None:
        """Take note of the first repository that answers, and raise for any other."""
        if repository:
            self.repository_id = self.repository_id or repository["id"]
            if repository["id"] != self.repository_id:
                raise Displaced

    def issues(self, repository: str, kinds: Sequence[str], sweep: Sweep) -> Iterator[Sheet]:
        params = _filter_for(kinds) | {"since": iso(sweep.since) if sweep.since > 0 else None}
        for page in self.newest_first(f"{repository}/issues", params, msgspec.convert(sweep.place, Mark | None)):
            for issue in page.unread:
                self.recognise(issue.get("repository"))
            yield Sheet(page.unread, page.following, sent_at(self, page.reply))

    def issue(self, repository: str, number: str) -> Json:
        issue: Json = self.get_json(f"{repository}/issues/{number}")
        self.recognise(issue.get("repository"))
        return issue

    def comments(self, repository: str, sweep: Sweep) -> Iterator[Sheet]:
        path, params = f"{repository}/issues/comments", {"since": iso(sweep.since)}
        return linked(partial(self._counted_page, path, params), sweep.place)

    def is_deleted(self, repository: str, kind: str, number: int) -> bool:
        """Lost access looks the same, except that the listing is then refused too."""
        listing = f"{repository}/{'releases' if kind == 'release' else 'issues'}"
        try:
            self.get(f"{listing}/{number}")
        except NotFound:
            with suppress(NotFound):
                members(self, self.get(listing, _filter_for([kind]) | {"limit": 1}))
                return True
        return False

    def newest_first(self, path: str, params: Json, mark: Mark | None) -> Iterator[Page]:
        """The pages from the mark on, each with its records that rank below the last one read."""

        def ask(number: int) -> tuple[Reply, list[Json]]:
            reply = self.get(path, params | {"limit": PAGE_SIZE, "page": number})
            return reply, members(self, reply)

        mark = mark or (1, None)
        while mark:
            number, last = mark
            reply, records = ask(number)
            # A deletion moves records to earlier pages, so unless this one overlaps what was read, look back.
            while last and number > 1 and not any(_rank(record) >= last for record in records):
                earlier_reply, earlier = ask(number - 1)
                if earlier and not any(_UNRANKED < _rank(record) < last for record in earlier):
                    break
                number, reply, records = number - 1, earlier_reply, earlier
            lowest = min((each for each in (last, *map(_rank, records)) if each and each > _UNRANKED), default=None)
            mark = (number + 1, lowest) if records and self.next_page(reply) else None
            yield Page(reply, [record for record in records if not last or _rank(record) < last], mark)

    def _counted_page(self, path: str, params: Json, place: Sequence[int] | None) -> Sheet:
        """Of a list that states its length, and has no link to its next page."""
        number, before = place or (1, 0)
        records = members(self, reply := self.get(path, params | {"limit": PAGE_SIZE, "page": number}))
        has_more = before < (found := before + len(records)) < int(reply.headers.get("x-total-count", 0))
        return Sheet(records, (number + 1, found) if has_more else None, sent_at(self, reply))

    def _counted(self, path: str) -> list[Json]:
        return [record for sheet in linked(partial(self._counted_page, path, {}), None) for record in sheet.records]

    def issue_with_history(self, repository: str, issue: Json) -> Json:
        path, more = f"{repository}/issues/{issue['number']}", {}
        if issue.get("pull_request"):
            more = self._pull_request(f"{repository}/pulls/{issue['number']}")
        inline = sum(review["comments_count"] for review in more.get("reviews_data", ()))
        timeline = self._timeline(f"{path}/timeline", issue.get("comments", 0), inline)
        if issue.get("original_author") and issue.get("comments"):  # the timeline credits whoever imported it
            authors = {each["id"]: each["original_author"] for each in members(self, self.get(f"{path}/comments"))}
            timeline = [entry | {"original_author": authors.get(entry["id"], "")} for entry in timeline]
        return issue | more | {"timeline_data": timeline}

    def _pull_request(self, path: str) -> Json:
        pull, files = self.get_json(path), []
        reviews = [review for review in self._counted(f"{path}/reviews") if review["state"] != "PENDING"]
        for review in reviews:
            comments = f"{path}/reviews/{review['id']}/comments"
            review["comments_data"] = members(self, self.get(comments)) if review["comments_count"] else []
        # Gitea fails for good on the files of a pull request whose commits it has lost.
        with dispensable() if pull.get("changed_files") == 0 else nullcontext():
            files = self._counted(f"{path}/files")
        return {"pull_data": pull, "reviews_data": reviews, "files_data": files}

    def _timeline(self, path: str, comments: int, inline: int) -> list[Json]:
        """Some versions give all of it unless asked for a page. None says whether a page is the last.

        Pages are cut before the `inline` comments are taken out of them, so even an empty one may have a next.
        """

        def ask(params: Json) -> dict[int, Json]:
            reply = self.get(path, params)
            return {} if self.json(reply) is None else {entry["id"]: entry for entry in members(self, reply)}

        entries = ask({})
        is_short = sum(entry["type"] == "comment" for entry in entries.values()) < comments
        if is_short or (len(entries) + inline >= _SURELY_ONE_PAGE and len(entries) <= PAGE_SIZE):
            page = empty = 0
            while empty * _SURELY_ONE_PAGE <= inline:
                entries |= (found := ask({"limit": PAGE_SIZE, "page": (page := page + 1)}))
                empty += not found
        return list(entries.values())


def _rank(record: Json) -> Rank:
    """Listings begin with the highest."""
    try:
        return epoch(record["created_at"]), int(record["id"])
    except MALFORMED:
        return _UNRANKED


def _filter_for(kinds: Sequence[str]) -> Json:
    return {"state": "all", "type": None if kinds[1:] else "pulls" if kinds[0] == "pull_request" else "issues"}
