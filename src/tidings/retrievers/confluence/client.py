"""Confluence's REST API. Cloud and Data Center share the search, and differ in how they give a page's past."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from urllib.parse import urlencode

from tidings.errors import Denied, NotFound
from tidings.model import Json
from tidings.retrievers.atlassian import AtlassianClient, Rejected, is_cloud_address
from tidings.retrievers.backlog import dispensable
from tidings.retrievers.confluence.options import ConfluenceOptions
from tidings.retrievers.sweeps import Sheet, Sweep, linked
from tidings.text import to_json
from tidings.times import iso

_DAY = 86400
_USERS_AT_ONCE = 100


class ConfluenceClient(AtlassianClient):
    options: ConfluenceOptions

    def search(self, sweep: Sweep) -> Iterator[Sheet]:
        """The newest first, so that an edit meanwhile makes nothing slip by."""
        try:
            first = self.listing(sweep.place or self._search_address(sweep.since))
        except Rejected, NotFound:
            if not sweep.place:
                raise
            first = self.listing(self._search_address(sweep.since))  # its cursor has run out
        yield first
        if first.following:
            yield from linked(self.listing, first.following)

    def _search_address(self, since: float) -> str:
        # The date is read in a time zone that the API does not name.
        day_before = iso(max(since - _DAY, 0))[:16].replace("T", " ")
        cql = f'lastModified >= "{day_before}" order by lastModified desc'
        if self.options.spaces:
            cql = f"space in ({to_json(self.options.spaces).decode()[1:-1]}) and {cql}"
        question = {"cql": cql, "limit": self.options.max_contents, "expand": "ancestors,history,space,version"}
        return f"rest/api/content/search?{urlencode(question)}"

    def listing(self, address: str) -> Sheet:
        answer = self.get_with("results", address)
        link = answer.get("_links", {}).get("next")
        # Version 2 of the API counts from the host, and version 1 from the site.
        following = link.removeprefix("/wiki/").removeprefix("/") if link else None
        return Sheet(answer["results"], following, self.context.now)

    def results(self, path: str, question: Json) -> Iterator[Json]:
        for sheet in linked(self.listing, f"{path}?{urlencode(question)}"):
            yield from sheet.records

    def is_cloud(self) -> bool:
        """Cloud is always under /wiki, whatever its host, and it alone has version 2 of the API."""
        if self.base_url.endswith("/wiki/"):
            with suppress(NotFound, Denied):
                return is_cloud_address(self.base_url) or self.get("api/v2/spaces?limit=1").body.startswith(b"{")
        return False

    def confirm_access(self) -> None:
        """A stranger's search, and that of a space that is not there, find nothing and are no error."""
        if self.sign_in() and self.get_json("rest/api/user/current").get("type") == "anonymous":
            raise Denied(f"{self.base_url} refused the credentials")
        for space in self.options.spaces or ():
            if not self.listing(f"rest/api/space?{urlencode({'spaceKey': space})}").records:
                raise NotFound(f"{self.base_url} has no space {space!r}, or hides it")

    def version(self, content_id: str, number: int) -> Json | None:
        """On Data Center. None if that version was deleted."""
        question = {"version": number, "status": "historical", "expand": "body.storage,history,version"}
        with suppress(NotFound):
            return dict(self.get_json(f"rest/api/content/{content_id}", question))
        return None

    def versions(self, collection: str, content_id: str) -> Iterator[Json]:
        """On Cloud, newest first."""
        question = {"body-format": "storage", "sort": "-modified-date", "limit": 50}
        with suppress(NotFound):
            yield from self.results(f"api/v2/{collection}/{content_id}/versions", question)

    def users(self, account_ids: list[str]) -> dict[str, Json]:
        """On Cloud. Visitors may not be allowed to look."""
        found: dict[str, Json] = {}
        with dispensable():
            for group in batched(account_ids, _USERS_AT_ONCE):
                question = {"accountId": ",".join(group)}
                found |= {user["accountId"]: user for user in self.results("rest/api/user/bulk", question)}
        return found

    def trash(self, cloud: bool) -> Iterator[Json]:
        """The deleted pages and blog posts that the account may see."""
        question = {"status": "trashed", "limit": 200}
        for kind in "page", "blogpost":
            for space in [{}] if cloud else [{"spaceKey": key} for key in self.options.spaces or ()] or [{}]:
                with suppress(Denied, NotFound, Rejected):
                    if cloud:
                        yield from self.results(f"api/v2/{kind}s", question)
                    else:
                        yield from self.results("rest/api/content", question | {"type": kind} | space)
