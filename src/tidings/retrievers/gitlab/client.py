"""GitLab's APIs: REST for listings and whatever only it has, GraphQL for the notes of many tickets at once."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from tidings.errors import Blocked, CacheMiss, Denied, NotFound, SourceError, Unreachable
from tidings.fetching import Context, WebOptions
from tidings.fetching.client import Client
from tidings.fetching.listing import Page, Place
from tidings.model import Json, Reply
from tidings.retrievers.backlog import FAULTS, dispensable
from tidings.retrievers.records import members
from tidings.times import iso

log = logging.getLogger(__name__)

PAGE_SIZE = 100
TICKETS_PER_QUERY = 25  # the query's complexity is then about 110, of the 200 that anyone may use

_QUERY = """query($path: ID!, $iids: [String!], $count: Int, $after: String) {
  project(fullPath: $path) { tickets: %s(iids: $iids, first: $count) { nodes { iid %s
    notes(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id body system internal createdAt updatedAt author { id username name } position { newPath } %s }
} } } } }"""
_REACTIONS = "awardEmoji(first: 1) { nodes { name } }"
_ONLY_ACTIVITY = 2
_OLDEST_FIRST = {"order_by": "updated_at", "sort": "asc"}


class Outline(NamedTuple):
    """What GraphQL says of a ticket."""

    notes: list[Json]
    files: list[str]
    reacted_to: set[int | None]
    """The ids of the notes that have reactions, and None if the ticket itself has."""


class SwitchedOff(Denied):
    """The project has no issues or no merge requests, or shows them only to its members."""


def id_for(names: str) -> str:
    """The API takes the path of a project or a group in place of its id."""
    return quote(unquote(names), safe="")


class GitLabClient(Client):
    def __init__(self, server: str, options: WebOptions, context: Context) -> None:
        super().__init__(f"{server}/api/v4/", options, context)
        self.server = server
        self._shows_pages = True

    @property
    def token(self) -> str | None:
        return self.options.token or self.options.password

    def sign_in(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def check(self, reply: Reply) -> None:
        try:
            super().check(reply)
        except Denied as error:
            is_listing = reply.url.partition("?")[0].endswith(("/issues", "/merge_requests"))
            raise SwitchedOff(error) if reply.status == 403 and is_listing else error from None

    def missing(self, kind: str, names: str) -> NotFound:
        advice = "or the token cannot see it" if self.token else "or it is private and needs a token"
        return NotFound(f"there is no GitLab {kind} at {self.server}/{names}, {advice}")

    def tickets(self, path: str, place: Place) -> Page:
        params = {"state": "all", **_OLDEST_FIRST, "updated_after": iso(place.since), "per_page": PAGE_SIZE}
        reply = self.get(path, params | {"page": place.page + 1})
        return Page(members(self, reply), bool(self.next_page(reply) or reply.headers.get("x-next-page")))

    def whole(self, path: str, **params: Any) -> list[Json]:
        replies = self.pages(path, _OLDEST_FIRST | {"per_page": PAGE_SIZE} | params)
        return [member for reply in replies for member in members(self, reply)]

    def notes(self, ticket: str) -> list[Json]:
        # By time of creation, in which an edit moves none of them to another page.
        return sorted(self.whole(f"{ticket}/notes", order_by="created_at"), key=_last_change)

    def state_changes(self, ticket: str) -> list[Json]:
        try:
            return self.whole(f"{ticket}/resource_state_events")
        except NotFound:  # before version 13.2 they were notes
            return []

    def activity(self, project: str, category: str, iid: int) -> list[Json]:
        """The system's notes on a ticket's web page. No API gives a visitor the changes of state among them."""
        page = f"{self.server}/{quote(project)}/-/{category}s/{iid}/discussions.json"
        if self._shows_pages:
            try:
                with dispensable():
                    discussions = members(self, self.get(page, {"notes_filter": _ONLY_ACTIVITY}))
                    return [note for discussion in discussions for note in discussion["notes"]]
            except Blocked:  # a bot check may guard the pages and leave the API open
                self._shows_pages = False
        return []

    def versions(self, merge_request: str) -> list[Json]:
        whole = (
            self.get_json(f"{merge_request}/versions/{each['id']}") for each in self.whole(f"{merge_request}/versions")
        )
        return [{name: value for name, value in version.items() if name != "diffs"} for version in whole]

    def outlines(self, project: str, category: str, tickets: Sequence[Json], *, reactions: bool) -> dict[int, Outline]:
        """By `iid`. What an old or overworked server leaves out is to be read through REST."""
        extra = _REACTIONS if reactions else ""
        field, files = ("issues", "") if category == "issue" else ("mergeRequests", "diffStats { path }")
        query = _QUERY % (field, f"{extra} {files}", extra)
        by_iid = {str(ticket["iid"]): ticket for ticket in tickets}

        def ask(iids: list[str], after: str | None = None) -> list[Json]:
            variables = {"path": project, "iids": iids, "count": len(iids), "after": after}
            answer = self.post_json("../graphql", {"query": query, "variables": variables})
            if answer.get("errors"):
                raise SourceError(answer["errors"][0]["message"])
            return list(filter(None, answer["data"]["project"]["tickets"]["nodes"]))

        found = {}
        try:
            for node in ask(list(by_iid)):
                page, notes = node["notes"]["pageInfo"], node["notes"]["nodes"]
                while page["hasNextPage"]:
                    more = ask([node["iid"]], page["endCursor"])[0]["notes"]
                    page, notes = more["pageInfo"], notes + more["nodes"]
                found[int(node["iid"])] = _outline(by_iid[node["iid"]], category, node, list(filter(None, notes)))
        except CacheMiss, Unreachable:
            raise
        except FAULTS as error:
            log.debug("GraphQL failed for %s: %r", project, error)
        return found


def _outline(ticket: Json, category: str, node: Json, notes: list[Json]) -> Outline:
    parent = {
        "noteable_id": ticket["id"],
        "noteable_iid": ticket["iid"],
        "noteable_type": "Issue" if category == "issue" else "MergeRequest",
    }
    reacted_to: set[int | None] = {_number(note["id"]) for note in notes if _has_reactions(note)}
    return Outline(
        sorted((_as_in_rest(note) | parent for note in notes), key=_last_change),
        [file["path"] for file in node.get("diffStats") or ()],
        reacted_to | ({None} if _has_reactions(node) else set()),
    )


def _as_in_rest(note: Json) -> Json:
    author, position = note["author"], note["position"]
    return {
        "id": _number(note["id"]),
        "body": note["body"],
        "system": note["system"],
        "internal": note["internal"],
        "created_at": note["createdAt"],
        "updated_at": note["updatedAt"],
        "author": author and author | {"id": _number(author["id"])},
    } | ({"position": {"new_path": position["newPath"]}} if position else {})


def _has_reactions(node: Json) -> bool:
    return bool((node.get("awardEmoji") or {}).get("nodes"))


def _number(global_id: str) -> int:
    return int(global_id.rpartition("/")[2])


def _last_change(note: Json) -> str:
    return note.get("updated_at") or ""
