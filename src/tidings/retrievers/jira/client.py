"""Version 2 of Jira's REST API, which Cloud and Data Center share but for the search."""

from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from tidings.errors import Denied, NotFound, SourceError
from tidings.fetching.listing import Page, Place
from tidings.model import Json
from tidings.retrievers.atlassian import AtlassianClient
from tidings.retrievers.jira.options import JiraOptions
from tidings.retrievers.sight import Fate
from tidings.text import to_json

_API = "rest/api/2"
_SURELY_DELETED = ": Issue Does Not Exist"
"""How Data Center's complaint ends. It refuses a hidden issue, where Cloud says that it may be either."""


class JiraClient(AtlassianClient):
    options: JiraOptions
    cloud = False
    _page_token: str | None = None

    def server(self) -> Json:
        return self.get_with("version", f"{_API}/serverInfo")

    def get_acquainted(self) -> None:
        with suppress(NotFound):  # the search will say so, if this is no Jira at all
            self.cloud = self.server().get("deploymentType") == "Cloud"
        # Cloud's search answers a stranger, or a project that is not there, with an empty list.
        if self.cloud and self.sign_in():
            with suppress(NotFound):
                self.get(f"{_API}/myself")
        if self.cloud and self.options.project:
            self._confirm_project(self.options.project)

    def _confirm_project(self, project: str) -> None:
        self.get_json(f"{_API}/project/{quote(project, safe='')}")

    def issues(self, place: Place) -> Page:
        # A bare number is read as milliseconds, where a date would be in the user's own time zone.
        jql = f"updated >= {int(place.since * 1000)} ORDER BY updated ASC, key ASC"
        question = {
            "jql": f"project = {to_json(self.options.project).decode()} AND {jql}" if self.options.project else jql,
            "maxResults": self.options.max_results,
            "expand": "renderedFields,transitions,operations,changelog",
        }
        if not self.cloud:
            paging = {"fields": "*navigable,comment", "startAt": place.offset}
            answer = self.get_with("issues", f"{_API}/search", question | paging)
            return Page(answer["issues"], 0 < len(answer["issues"]) < answer["total"] - place.offset)
        token = self._page_token if place.page else None
        answer = self.get_with("issues", f"{_API}/search/jql", question | {"fields": "*all", "nextPageToken": token})
        self._page_token = None if answer.get("isLast") else answer.get("nextPageToken")
        if token and token == self._page_token:
            raise SourceError(f"the search of {self.base_url} gives the same page again and again")
        return Page(answer["issues"], bool(self._page_token))

    def in_full(self, issue: Json) -> Json | None:
        """The issue with all that the search cut short, or None if it has just been deleted."""
        if "id" not in issue or not isinstance(issue.get("fields"), dict):
            return issue
        issue = issue | {"fields": dict(issue["fields"])}  # the listed one may be read again
        embedded = issue["fields"].pop("comment", None) or {}
        (issue.get("renderedFields") or {}).pop("comment", None)
        comments, changelog = embedded.get("comments", []), issue.get("changelog") or {}
        try:
            if len(comments) < embedded.get("total", 1):
                comments = self._all(f"issue/{issue['id']}/comment", "comments")
            if self.cloud and len(changelog.get("histories", ())) < changelog.get("total", 0):
                histories = self._all(f"issue/{issue['id']}/changelog", "values")
                changelog |= {"histories": histories, "maxResults": len(histories), "total": len(histories)}
        except NotFound:
            return None
        return issue | {"comments_data": comments}

    def _all(self, path: str, member: str) -> list[Json]:
        found: list[Json] = []
        while True:
            answer = self.get_json(f"{_API}/{path}", {"startAt": len(found), "maxResults": 100})
            found += answer[member]
            if not answer[member] or len(found) >= answer["total"]:
                return found

    def with_named_fields(self, issue: Json) -> Json:
        fields = issue.get("fields") or {}
        named = {
            field: {"id": field, "name": self._custom_fields[field], "value": value}
            for field, value in fields.items()
            if field.startswith("customfield_") and field in self._custom_fields
        }
        return issue | {"fields": fields | named}

    @cached_property
    def _custom_fields(self) -> dict[str, str]:
        return {field["id"]: field["name"] for field in self.get_json(f"{_API}/field") if field.get("custom")}

    @cached_property
    def done_statuses(self) -> dict[str, bool]:
        """Whether each status means that the work has ended. Some sites keep this from visitors."""
        with suppress(NotFound, Denied):
            statuses = self.get_json(f"{_API}/status")
            return {
                each["id"]: each["statusCategory"]["key"] == "done" for each in statuses if "statusCategory" in each
            }
        return {}

    def fate_of(self, issue: Json) -> Fate:
        """Of an issue that a complete listing lacked. One that has moved out of the project that is read is gone."""
        project = issue["fields"]["project"]["id"]
        try:
            found = self.get_json(f"{_API}/issue/{issue['id']}", {"fields": "project"})
        except Denied:
            return "kept"
        except NotFound as complaint:
            with suppress(NotFound, Denied):
                self._confirm_project(project)
                if str(complaint).endswith(_SURELY_DELETED):
                    return "gone"
                return "kept" if issue["fields"].get("security") else "missing"
            return "kept"
        return "gone" if self.options.project and found["fields"]["project"]["id"] != project else "kept"
