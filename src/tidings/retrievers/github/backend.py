"""The retriever of issues, pull requests, releases, discussions, a repository's figures and an owner's repositories."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from tidings.errors import Blocked, NotFound, UsageError
from tidings.fetching.client import Validators
from tidings.model import Event, Found, Item, Json, Seen, SetAside, Step
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.github import discussions, events, owners, walks
from tidings.retrievers.github.base import GitHubBackend, Progress, issue_is_gone
from tidings.retrievers.github.client import GitHubClient
from tidings.retrievers.github.details import Detailed, Details, item_of
from tidings.retrievers.github.graphql import GraphQL
from tidings.retrievers.github.options import EVERY_REPOSITORY, GitHubOptions, is_public_site, options_at
from tidings.retrievers.github.profiles import Profiles
from tidings.retrievers.github.walks import Finished, Reading, Walk
from tidings.retrievers.records import members, sent_at, without
from tidings.retrievers.sweeps import Sheet
from tidings.times import epoch

_PROFILES = ("user_data", "merged_by_data", "assignee_data", "assignees_data", "requested_reviewers_data")
_TELLING_FIELDS = {
    "base": "pull_request",
    "reviews_data": "pull_request",
    "fetched_on": "repository",
    "tag_name": "release",
    "updatedAt": "discussion",
}


class GitHub(GitHubBackend[GitHubOptions]):
    """A repository's issues, pull requests, releases or discussions on GitHub or GitHub Enterprise."""

    categories = ("issue", "pull_request", "repository", "release", "discussion", "organization")
    classified = (
        *_PROFILES,
        *("comments_data.user_data", "comments_data.reactions_data.user_data", "reviews_data.user_data"),
        *("review_comments_data.user_data", "review_comments_data.reactions_data.user_data"),
    )
    volatile = frozenset(
        {
            *_PROFILES,
            *("reactions_data", "repo", "open_issues", "closed_issues", "download_count"),
            *("mergeable", "mergeable_state", "rebaseable", "fetched_on"),
        }
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        is_owner = self.options.repository == EVERY_REPOSITORY
        if self.options.category and is_owner != (self.category == "organization"):
            raise UsageError("an owner's address goes with the category organization, and a repository's with the rest")
        if is_owner:
            self.category = "organization"

    @classmethod
    def claims(cls, url: str) -> bool:
        try:
            return is_public_site(url) and not url.rstrip("/").endswith((".git", ".atom")) and bool(options_at(url))
        except UsageError:
            return False

    def answers(self) -> bool:
        client = GitHubClient(self.options, self.context)
        try:
            if self.category == "organization":
                return all("full_name" in each for each in members(client, next(owners.pages(client))))
            return "full_name" in client.record(client.repository)
        except Blocked, NotFound:  # many a site answers any address with a page
            return False

    def parts(self) -> Sequence[Found]:
        return () if self.options.alone or self.category == "organization" else owners.parts(self.options)

    def fetch(self, category: str | None = None, **options: Any) -> Iterator[Item]:
        everything = {"profiles": self.options.profiles is not False, "reviews": self.options.reviews is not False}
        return super().fetch(category, **everything | options)

    def poll(self, checkpoint: Progress | None) -> Iterator[Step]:
        if self.category == "organization":
            yield from owners.sources(GitHubClient(self.options, self.context))
        elif self.category == "repository":
            yield from self._repository(checkpoint or Progress())
        else:
            yield from super().poll(checkpoint)

    def changes(self, client: GitHubClient, walk: Walk) -> Reading:
        if self.category == "release":
            return self._releases(client, walk)
        return self._discussions(client, walk) if self.category == "discussion" else self._tickets(client, walk)

    def is_gone(self, client: GitHubClient, walk: Walk, item: Item) -> bool:
        if self.category == "discussion":
            # An empty listing may only mean that discussions were switched off.
            return self.category in walk.kinds and None in discussions.Discussions(client).whole([item.data])
        if self.category != "release":
            return issue_is_gone(client, walk, item.data | ({"pull_request": {}} if "base" in item.data else {}))
        try:
            return bool(client.record(f"{client.repository}/releases/{item.key}").get("draft"))
        except NotFound:
            return bool(client.record(client.repository))

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        if item.category == "release":
            return events.release_events(item)
        if item.category == "discussion":
            return discussions.events(item)
        return () if item.category == "repository" else events.ticket_events(item)

    def stable(self, item: Item) -> object:
        return _with_bare_logins(without(self.volatile, [item.data, item.hints]))

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data.get("fetched_on") or data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        if "fetched_on" in data:
            return float(data["fetched_on"])
        if "tag_name" in data:
            return max(epoch(data[name]) for name in ("created_at", "published_at", "updated_at") if data.get(name))
        return epoch(data.get("updatedAt") or data["updated_at"])

    @classmethod
    def metadata_category(cls, data: Json) -> str:
        return next((category for field, category in _TELLING_FIELDS.items() if field in data), "issue")

    def retries(self, client: GitHubClient, walk: Walk) -> Iterator[Step]:
        details, profiles = self._readers(client, walk)

        def read(issues: list[Json]) -> Iterator[list[Step]]:
            for batch in details.alone(issues[0]):
                for each in () if isinstance(batch, Walk) else _with_profiles(batch, profiles):
                    if each.fault:
                        raise each.fault
                    yield self._item(each)

        return self._backlog.retried(read)

    @cached_property
    def _backlog(self) -> Backlog:
        return Backlog(self, lambda issue: (f"#{issue['number']}", item_of(issue, self.kinds)))

    def _readers(self, client: GitHubClient, walk: Walk) -> tuple[Details, Profiles | None]:
        graphql = GraphQL(client) if self.uses_graphql else None
        with_reviews = self.options.signs_in if self.options.reviews is None else self.options.reviews
        details = Details(
            client, graphql, walk, self.kinds, with_reactors=self.reads_profiles, with_reviews=with_reviews
        )
        with_profiles = self.reads_profiles and not self.options.filter_classified
        return details, Profiles(client, graphql) if with_profiles else None

    def _item(self, read: Detailed) -> list[Step]:
        key = item_of(read.issue, self.kinds).key
        return list(self.items([read.data] if read.data else [], key=key, state_changes=read.state_changes))

    def _tickets(self, client: GitHubClient, walk: Walk) -> Reading:
        details, profiles = self._readers(client, walk)

        def read(listed: list[Json]) -> Iterator[Step | Walk | Finished]:
            for batch in details.of(listed):
                if isinstance(batch, Walk):
                    yield batch
                    continue
                for each in _with_profiles(batch, profiles):
                    if each.fault:
                        yield from self._backlog.failed(each.issue, each.fault)
                    else:
                        yield from self._item(each)
                        yield from self._backlog.succeeded(each.issue)
                yield Finished([each.issue for each in batch])

        until = self.options.to_date.timestamp() if self.options.to_date else math.inf
        return walks.changed_issues(client, walk, read, until)

    def _releases(self, client: GitHubClient, walk: Walk) -> Reading:
        def ask(following: str | None) -> Sheet:
            if following:
                reply = client.get(following)
            else:
                known = walk.unchanged and walk.unchanged[1]
                reply = client.get(f"{client.repository}/releases", {"per_page": self.options.page_size}, unless=known)
                client.note_renaming(reply)
                if reply.status == 304:
                    return Sheet([], None, sent_at(client, reply))
                unchanged.append((0, Validators(reply.headers.get("etag"))))
            published = [each for each in members(client, reply) if not each.get("draft")]
            return Sheet(published, client.next_page(reply), sent_at(client, reply))

        unchanged: list[tuple[float, Validators]] = []
        yield from walks.newest_first(
            walk, ask, self.metadata_updated_on, lambda listed: (self.items([each]) for each in listed)
        )
        if unchanged:  # not before, or a poll that was cut short would be told that nothing is left to read
            walk.unchanged = unchanged[-1]
            yield walk

    def _discussions(self, client: GitHubClient, walk: Walk) -> Reading:
        self.require_graphql("discussions")
        reader = discussions.Discussions(client)

        def read(listed: list[Json]) -> Iterator[Iterable[Step]]:
            walk.kinds = ("discussion",) if listed else walk.kinds
            for each, whole in zip(listed, reader.whole(listed), strict=True):
                failure = SetAside(f"discussion #{each['number']}", "GitHub listed it, and then would not give it")
                yield self.items([whole]) if whole else [Seen(self.category, each["id"]), failure]

        return walks.newest_first(walk, reader.page, self.metadata_updated_on, read)

    def _repository(self, checkpoint: Progress) -> Iterator[Step]:
        client = GitHubClient(self.options, self.context, checkpoint.repository_id)
        data: Json = client.record(client.repository) | {"fetched_on": self.context.now}
        data.pop("temp_clone_token", None)  # a credential
        yield self.item(data, key=str(data["id"]))
        if str(data.get("full_name")).lower() != f"{self.options.owner}/{self.options.repository}".lower():
            yield Progress(repository_id=data["id"])


def _with_profiles(batch: list[Detailed], profiles: Profiles | None) -> list[Detailed]:
    if profiles:
        changes = [change for each in batch for change in each.state_changes]
        profiles.attach([each.data for each in batch if each.data] + changes)
    return batch


def _with_bare_logins(value: object) -> object:
    """GraphQL and REST describe a user differently."""
    if isinstance(value, dict):
        return value.get("login") or {name: _with_bare_logins(member) for name, member in value.items()}
    return list(map(_with_bare_logins, value)) if isinstance(value, list) else value
