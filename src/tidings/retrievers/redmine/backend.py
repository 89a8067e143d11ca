"""The retriever of a site's or a project's issues."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from tidings.fetching import Backend
from tidings.fetching.listing import Since, looking_again
from tidings.model import Event, Found, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.records import without
from tidings.retrievers.redmine.client import RedmineClient
from tidings.retrievers.redmine.events import issue_events, statuses_of
from tidings.retrievers.redmine.options import RedmineOptions
from tidings.retrievers.sites import source_at, split_address
from tidings.retrievers.walks import Progress, changes_in_window, record_by_record
from tidings.times import epoch


class Redmine(Backend[RedmineOptions, Progress]):
    """The issues of a Redmine site or project, with their journals."""

    categories = ("issue",)
    classified = ("author_data", "assigned_to_data", "journals.user_data")
    full_every = "30d"

    @classmethod
    def options_for(cls, url: str) -> Json:
        site, rest = split_address(url, "projects|issues|activity|my/page")
        project = re.match(r"/projects/([\w-]+)", rest)
        return {"url": site, "project": project and project[1]}

    def answers(self) -> bool:
        # Every page of Redmine says so, also the one to sign in, where its API would only say 401.
        page = self._client.request("GET", "login", {"Accept": "text/html"})
        return b'name="description" content="Redmine"' in page.body

    def parts(self) -> list[Found]:
        return [source_at("redmine", self.origin, f"/projects/{self.options.project}", self.options.project)]

    @cached_property
    def _client(self) -> RedmineClient:
        return RedmineClient(self.origin, self.options, self.context)

    def poll(self, checkpoint: Progress | None) -> Iterator[Step]:
        client, start = self._client, checkpoint or Progress()
        if not checkpoint:
            client.confirm_sign_in()
        walk = changes_in_window(self, start.since, client.issues, self.metadata_updated_on)

        def pages() -> Iterator[tuple[list[Json], Since]]:
            for listed, since in walk:
                if listed:
                    client.confirm_sign_in()
                yield listed, looking_again(since, self.context.now)

        backlog = Backlog(self, _identified)
        yield from record_by_record(start, pages(), backlog.guarding(self._read))
        yield from backlog.retried(self._read)
        for item in self.vanished():
            if client.has_left(item.data):
                yield Withdrawal(item.category, item.key)

    def _read(self, listed: list[Json]) -> Iterator[list[Step]]:
        client = self._client
        for issue in client.each(client.in_full, listed):
            if issue is None:
                yield []
                continue
            client.add_profiles(issue)
            statuses = {number: client.statuses.get(number) for number in statuses_of(issue)}
            yield list(self.items([issue], statuses=statuses))

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["updated_on"])

    def search_fields(self, data: Json) -> Json:
        return {"project_name": data["project"]["name"], "project_id": data["project"]["id"]}

    def stable(self, item: Item) -> object:
        return without({"author_data", "assigned_to_data", "user_data", "watchers"}, item.data)

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return issue_events(item)


def _identified(issue: Json) -> tuple[str, Seen]:
    return f"issue #{issue.get('id')}", Seen("issue", str(issue.get("id")))
