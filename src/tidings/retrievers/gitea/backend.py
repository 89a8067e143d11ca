"""The retriever of a repository's issues, pull requests and releases, and of an owner's repositories."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from typing import Any

from msgspec.structs import replace

from tidings.errors import Denied, NotFound, UsageError
from tidings.fetching.addresses import host_and_path, is_web
from tidings.fetching.listing import digest
from tidings.model import Checkpoint, Event, Found, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.backlog import Backlog, Reader
from tidings.retrievers.forges import Forge
from tidings.retrievers.gitea import owners
from tidings.retrievers.gitea.client import Displaced, GiteaClient, Mark
from tidings.retrievers.gitea.events import release_events, ticket_events
from tidings.retrievers.gitea.options import PAGES, GiteaOptions, parse_address
from tidings.retrievers.records import without
from tidings.retrievers.sweeps import Sweep, swept
from tidings.retrievers.walks import earliest
from tidings.times import epoch

_HOSTS = re.compile(r"codeberg\.org|(gitea|forgejo)\..+")


class GiteaCheckpoint(Checkpoint, frozen=True):
    tickets: Sweep | None = None
    edits: Sweep | None = None
    """How far the listing of comments has been searched for edits."""
    releases: str = ""
    """The digest of their first page."""
    release_mark: Mark | None = None
    repository_id: int | None = None
    moved_to: str | None = None
    """The repository's path in the API, once another has taken its old address."""


class Gitea(Forge[GiteaOptions, GiteaCheckpoint]):
    """The issues, pull requests or releases of a repository on Gitea or Forgejo, or an organisation's repositories."""

    categories = ("issue", "pull_request", "release", "organization")
    full_every = "7d"
    volatile = frozenset(
        {"avatar_url", "last_login", "followers_count", "following_count", "starred_repos_count", "download_count"}
        | {"repo", "ref_issue", "mergeable", "stale", "sha", "open_issues", "closed_issues", "pin_order"}
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._server, self._path, page = parse_address(self.options.url, self.options.base_url)
        if "/" not in self._path:
            if self.options.category not in (None, "organization"):
                raise UsageError(f"{self.options.url} names no repository, as in {self._server}/owner/repository")
            self.category = "organization"
        elif not self.options.category:
            self.category = PAGES.get(page, "issue")
        self._repository = f"repos/{self._path}"
        self._owner = self._path.partition("/")[0]

    @cached_property
    def origin(self) -> str:
        return f"{self._server}/{self._path}"

    @cached_property
    def _client(self) -> GiteaClient:
        return GiteaClient(f"{self._server}/api/v1/", self.options, self.context)

    @classmethod
    def options_for(cls, url: str) -> Json:
        parse_address(url, None)
        return {"url": url}

    @classmethod
    def claims(cls, url: str) -> bool:
        host, path = host_and_path(url)
        is_repository = re.fullmatch(r"[\w.-]+/[\w.-]+(?<!\.git)(?<!\.rss)(?<!\.atom)(/issues|/pulls)?/?", path)
        return bool(is_web(url) and _HOSTS.fullmatch(host) and is_repository)

    def answers(self) -> bool:
        if self.options.url.rstrip("/").endswith((".git", ".rss", ".atom")):
            return False
        if self.category == "organization":
            return "starred_repos_count" in self._client.get_json(f"users/{self._owner}")
        return "has_pull_requests" in self._client.get_json(self._repository)

    def parts(self) -> Sequence[Found]:
        if self.category in ("release", "organization"):
            return ()
        return owners.parts(self._client, self._server, self._path)

    def rewind(self, checkpoint: GiteaCheckpoint) -> GiteaCheckpoint:
        return GiteaCheckpoint(repository_id=checkpoint.repository_id, moved_to=checkpoint.moved_to)

    def poll(self, checkpoint: GiteaCheckpoint | None) -> Iterator[Step]:
        if self.category == "organization":
            yield from owners.sources(self._client, self._server, self._owner)
            return
        start = checkpoint or GiteaCheckpoint()
        self._repository = start.moved_to or self._repository
        if self.category == "release":
            yield from self._releases(start)
        else:
            try:
                yield from self._tickets(start)
            except Displaced:  # nobody knows since when, so all is read again
                self._repository = self._whereabouts(start.repository_id)
                yield from self._tickets(GiteaCheckpoint(repository_id=start.repository_id, moved_to=self._repository))
        yield from self._withdrawals()
        yield from self.handed_over()

    def _whereabouts(self, repository_id: int | None) -> str:
        try:
            return f"repos/{self._client.get_json(f'repositories/{repository_id}')['full_name']}"
        except Denied, NotFound:
            raise NotFound(
                f"{self.origin} is now another repository; set a token that sees the old one, or add its new address"
            ) from None

    def _tickets(self, reached: GiteaCheckpoint) -> Iterator[Step]:
        client, edits = self._client, reached.edits
        client.repository_id = reached.repository_id
        if reached.repository_id and not reached.tickets:
            client.recognise(client.get_json(self._repository))
        backlog, read = Backlog(self, self._identified), partial(client.each, self._ticket)
        start, sheets = reached.tickets or Sweep(earliest(self)), partial(client.issues, self._repository, self.kinds)
        for step in swept(start, sheets, self.metadata_updated_on, backlog.guarding(read)):
            if isinstance(step, Sweep):
                from_now_on = reached.edits or Sweep(step.unsettled or step.since)
                yield (reached := replace(reached, tickets=step, edits=from_now_on, repository_id=client.repository_id))
            else:
                yield step
        if edits:
            comments = partial(client.comments, self._repository)
            for step in swept(edits, comments, self.metadata_updated_on, partial(self._edits, backlog.guarding(read))):
                yield replace(reached, edits=step) if isinstance(step, Sweep) else step
        yield from backlog.retried(read)

    def _edits(self, read: Reader, comments: list[Json]) -> Iterator[Iterable[Step]]:
        """Editing a comment does not count as a change of its issue."""
        fields = ["issue_url" if kind == "issue" else "pull_request_url" for kind in self.kinds]
        read_again = set()
        for comment in comments:
            link, issues = next(filter(None, map(comment.get, fields)), None), []
            if link and link not in read_again and comment.get("updated_at") != comment.get("created_at"):
                read_again.add(link)
                with suppress(NotFound, Displaced):
                    issues = [self._client.issue(self._repository, link.rpartition("/")[2])]
            yield chain.from_iterable(read(issues))

    def _identified(self, issue: Json) -> tuple[str, Seen]:
        return f"#{issue.get('number')}", Seen(self.metadata_category(issue), str(issue.get("id")))

    def _ticket(self, issue: Json) -> list[Step]:
        try:
            whole = self._client.issue_with_history(self._repository, issue) if "number" in issue else issue
        except NotFound:
            if self._is_deleted(issue):
                return []
            raise
        return list(self.items([whole]))

    def _releases(self, start: GiteaCheckpoint) -> Iterator[Step]:
        """An edit leaves a release's time as it is, so all are read whenever the first page has changed."""
        mark, first_page = start.release_mark, start.releases
        for page in self._client.newest_first(f"{self._repository}/releases", {}, mark):
            if mark is None:
                first_page = digest([page.reply.headers.get("x-total-count"), without(self.volatile, page.unread)])
                if first_page == start.releases:
                    return
            yield from self.items(release for release in page.unread if not release.get("draft"))
            yield GiteaCheckpoint(releases=first_page, release_mark=(mark := page.following))

    def _withdrawals(self) -> Iterator[Withdrawal]:
        repository_id = None
        for item in chain.from_iterable(map(self.vanished, self.kinds)):
            data = item.data
            repository_id = repository_id or self._client.get_json(self._repository)["id"]
            # After a rename, another repository may have taken this one's address.
            is_ours = data.get("repository", {}).get("id", repository_id) == repository_id
            if is_ours and self._is_deleted(data):
                yield Withdrawal(item.category, item.key)

    def _is_deleted(self, data: Json) -> bool:
        kind = self.metadata_category(data)
        return self._client.is_deleted(self._repository, kind, data["id" if kind == "release" else "number"])

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["published_at" if "tag_name" in data else "updated_at"])

    @classmethod
    def metadata_category(cls, data: Json) -> str:
        return "release" if "tag_name" in data else "pull_request" if data.get("pull_request") else "issue"

    def search_fields(self, data: Json) -> Json:
        return {"owner": self._owner, "repo": self._path.partition("/")[2]}

    def stable(self, item: Item) -> object:
        return without(self.volatile, item.data)

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return release_events(item) if item.category == "release" else ticket_events(item)
