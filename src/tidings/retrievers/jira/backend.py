"""The retriever of a site's or a project's issues."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from tidings.fetching import Backend
from tidings.fetching.addresses import host_and_path, is_web
from tidings.fetching.listing import Since
from tidings.model import Checkpoint, Event, Found, Item, Json, Seen, Step
from tidings.retrievers.atlassian import is_cloud_address
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.jira.client import JiraClient
from tidings.retrievers.jira.events import histories_of, issue_events, statuses_of
from tidings.retrievers.jira.options import JiraOptions
from tidings.retrievers.sight import withdrawals
from tidings.retrievers.sites import source_at, split_address
from tidings.retrievers.walks import changes_in_window
from tidings.times import epoch

_OWN_PAGES = "browse|projects|issues|secure|jira/(?:software|core|servicedesk|your-work|for-you)"
_PROJECT = re.compile(r"/(?:browse|projects)/([A-Za-z]\w*)|[?&]projectKey=(\w+)")
_INDEX_LAG = 300


class JiraCheckpoint(Checkpoint, frozen=True):
    cloud: bool
    since: Since


class Jira(Backend[JiraOptions, JiraCheckpoint]):
    """The issues of a Jira site or project, with their comments and changes."""

    categories = ("issue",)
    full_every = "30d"

    @classmethod
    def claims(cls, url: str) -> bool:
        path = f"/{host_and_path(url)[1]}"
        if is_cloud_address(url):
            return not path.startswith("/wiki")
        return is_web(url) and bool(re.fullmatch(r"(/[\w-]+)?/browse/[A-Z][A-Z\d_]+-\d+", path))

    @classmethod
    def options_for(cls, url: str) -> Json:
        site, rest = split_address(url, "jira|" + _OWN_PAGES if is_cloud_address(url) else _OWN_PAGES)
        project = _PROJECT.search(rest)
        return {"url": site, "project": project and (project[1] or project[2]).upper()}

    def answers(self) -> bool:
        return "baseUrl" in self._client.server()

    def parts(self) -> list[Found]:
        return [source_at("jira", self.origin, f"/projects/{self.options.project}", self.options.project)]

    @cached_property
    def _client(self) -> JiraClient:
        return JiraClient(self.origin, self.options, self.context)

    def poll(self, checkpoint: JiraCheckpoint | None) -> Iterator[Step]:
        client = self._client
        if checkpoint:
            client.cloud = checkpoint.cloud
        else:
            client.get_acquainted()
        start, time_of = checkpoint.since if checkpoint else None, self.metadata_updated_on
        backlog = Backlog(self, _identified)
        for listed, since in changes_in_window(self, start, client.issues, time_of, lag=_INDEX_LAG, resolution=60):
            yield from chain.from_iterable(backlog.guarding(self._read)(listed))
            yield JiraCheckpoint(client.cloud, since)
        yield from backlog.retried(self._read)
        yield from withdrawals(self, client.fate_of)

    def _read(self, listed: list[Json]) -> Iterator[Iterable[Step]]:
        client = self._client
        for issue in client.each(client.in_full, listed):
            if issue is None:
                yield []
                continue
            done = {status: client.done_statuses.get(status) for status in statuses_of(issue)}
            yield self.items([client.with_named_fields(issue)], done=done)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["fields"]["updated"])

    def search_fields(self, data: Json) -> Json:
        project = data["fields"]["project"]
        return {f"project_{name}": project[name] for name in ("id", "key", "name")} | {"issue_key": data["key"]}

    def stable(self, item: Item) -> object:
        # Much of an issue is worked out anew for each reply: relative dates, timers, ranks, profiles.
        issue = item.data
        return [
            issue["key"],
            [issue["fields"].get(name) for name in ("updated", "summary", "description")],
            [[comment.get("id"), comment.get("body")] for comment in issue["comments_data"]],
            sorted(str(history.get("id")) for history in histories_of(issue)),
        ]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return issue_events(item)


def _identified(issue: Json) -> tuple[str, Seen]:
    return f"issue {issue.get('key')}", Seen("issue", str(issue.get("id")))
