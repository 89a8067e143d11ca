"""Redmine's REST API."""

import re
from functools import cached_property
from urllib.parse import quote

from tidings.errors import Denied, NotFound
from tidings.fetching import Context
from tidings.fetching.listing import Page, Place
from tidings.model import Json
from tidings.retrievers.backlog import dispensable
from tidings.retrievers.redmine.options import RedmineOptions
from tidings.retrievers.sites import (
    SiteClient,
)
from tidings.times import iso

_API_KEY = re.compile(rb',\s*"api_key"\s*:\s*"\w*"')


class RedmineClient(SiteClient):
    options: RedmineOptions

    def __init__(self, url: str, options: RedmineOptions, context: Context) -> None:
        super().__init__(url, options, context)
        self._users: dict[int, Json] = {}
        self._confirmed = False

    def sign_in(self) -> dict[str, str]:
        return {"X-Redmine-API-Key": self.options.token} if self.options.token else super().sign_in()

    def scrubbed(self, body: bytes) -> bytes:
        """An administrator is shown every user's key."""
        return _API_KEY.sub(b"", body)

    def confirm_sign_in(self) -> None:
        """Redmine takes wrong credentials for none, and just shows less."""
        if self.sign_in() and not self._confirmed:
            try:
                self.get("users/current.json")
            except Denied, NotFound:
                raise Denied(f"{self.base_url} refused the credentials; check them, and that its API is on") from None
        self._confirmed = True

    def issues(self, place: Place) -> Page:
        project = f"projects/{quote(self.options.project, safe='')}/" if self.options.project else ""
        question = {"status_id": "*", "sort": "updated_on,id", "updated_on": f">={iso(place.since)}"}
        paging = {"limit": self.options.max_issues, "offset": place.offset}
        answer = self.get_with("issues", f"{project}issues.json", question | paging)
        issues = answer["issues"]
        return Page(issues, bool(issues) and place.offset + len(issues) < answer["total_count"])

    def in_full(self, listed: Json) -> Json | None:
        """None if it was deleted or hidden a moment ago. An odd record is passed on, to be set aside."""
        if "id" not in listed:
            return listed
        try:
            return self._issue(listed["id"])
        except NotFound, Denied:
            # Unless the whole listing is refused too, in which case the poll must not move past it.
            self.issues(Place(self.context.now))
            return None

    def has_left(self, issue: Json) -> bool:
        """Whether the issue was deleted, or moved out of what is read."""
        try:
            project = self._issue(issue["id"])["project"]
        except (NotFound, Denied) as error:
            return isinstance(error, NotFound)
        return bool(self.options.project and project["id"] != issue["project"]["id"])

    def add_profiles(self, issue: Json) -> None:
        """Each person is asked for once in a poll."""
        mentions = [(issue, "author"), (issue, "assigned_to"), *((each, "user") for each in issue.get("journals", ()))]
        mentions = [(record, role) for record, role in mentions if record.get(role)]
        unknown = sorted({record[role]["id"] for record, role in mentions} - self._users.keys())
        self._users.update(zip(unknown, self.each(self._user, unknown), strict=True))
        for record, role in mentions:
            record[f"{role}_data"] = self._users[record[role]["id"]]

    def _issue(self, number: object) -> Json:
        parts = "attachments,changesets,children,journals,relations,watchers"
        return dict(self.get_json(f"issues/{number}.json", {"include": parts})["issue"])

    def _user(self, number: int) -> Json:
        """Empty for a group, and for a user who is locked or hidden."""
        with dispensable():
            return dict(self.get_json(f"users/{number}.json")["user"])
        return {}

    @cached_property
    def statuses(self) -> dict[str, Json]:
        return {str(status["id"]): status for status in self.get_json("issue_statuses.json")["issue_statuses"]}
