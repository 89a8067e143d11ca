"""The retriever of a project's issues and merge requests, and of a group's projects."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from tidings.errors import UsageError
from tidings.fetching.addresses import host_and_path
from tidings.model import Checkpoint, Event, Found, Item, Json, Step
from tidings.retrievers.forges import Forge
from tidings.retrievers.gitlab import owners
from tidings.retrievers.gitlab.client import GitLabClient, SwitchedOff
from tidings.retrievers.gitlab.events import ticket_events
from tidings.retrievers.gitlab.options import EVERY_PROJECT, GitLabOptions, options_at
from tidings.retrievers.gitlab.tickets import Tickets
from tidings.retrievers.records import without
from tidings.retrievers.walks import Progress
from tidings.times import epoch

_HOSTS = re.compile(r"gitlab\..+|salsa\.debian\.org|invent\.kde\.org|framagit\.org")
_NOT_FOR_THE_API = re.compile(r".*\.(git|atom|rss|ics)/?|.*/-/(raw|archive)/.*")


class GitLabCheckpoint(Checkpoint, frozen=True):
    followed_from: float
    """When the source was first polled."""
    walks: dict[str, Progress] = {}  # noqa: RUF012 - msgspec copies it
    """By category."""
    project_id: int | None = None
    """Once it is known it stands for the address, which another project may take after a rename."""


class GitLab(Forge[GitLabOptions, GitLabCheckpoint]):
    """The issues or merge requests of a project on GitLab, or a group's projects."""

    categories = ("issue", "merge_request", "group")
    full_every = "30d"
    volatile = frozenset(
        {"avatar_url", "public_email", "subscribed", "pipeline", "head_pipeline", "diverged_commits_count", "user"}
        | {"merge_status", "detailed_merge_status", "has_conflicts", "merge_requests_count", "expired"}
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._server = self.options.base_url.rstrip("/")
        # An address does not show where the server's own path ends, so that may have been taken for a group.
        owner, repository, prefix = self.options.owner, self.options.repository, urlsplit(self._server).path
        if prefix == f"/{owner}" and not self.options.details:
            owner, _, repository = repository.partition("/")
        self._names = "/".join(name.strip("/") for name in (owner, repository or EVERY_PROJECT))
        if self._names.endswith(f"/{EVERY_PROJECT}"):
            if self.options.category not in (None, "group"):
                raise UsageError(f"{owner} names no project, as in {self._server}/group/project")
            self._names, self.category = self._names.rpartition("/")[0], "group"

    @cached_property
    def origin(self) -> str:
        return f"{self._server}/{self._names}"

    @cached_property
    def _client(self) -> GitLabClient:
        return GitLabClient(self._server, self.options, self.context)

    @classmethod
    def options_for(cls, url: str) -> Json:
        return options_at(url)

    @classmethod
    def claims(cls, url: str) -> bool:
        host, path = host_and_path(url)
        with suppress(UsageError):
            is_ours = _HOSTS.fullmatch(host) or re.search("/-/(issues|merge_requests)", path)
            return bool(is_ours and not _NOT_FOR_THE_API.fullmatch(path) and options_at(url))
        return False

    def answers(self) -> bool:
        return "web_url" in owners.described(self._client, self._names, is_owner=self.category == "group")

    def parts(self) -> Sequence[Found]:
        return () if self.category == "group" else owners.parts(self._client, self._names)

    def rewind(self, checkpoint: GitLabCheckpoint) -> GitLabCheckpoint:
        return replace(checkpoint, walks={})

    def poll(self, checkpoint: GitLabCheckpoint | None) -> Iterator[Step]:
        if self.category == "group":
            yield from owners.sources(self._client, self._names)
            return
        reached, refusals = checkpoint or GitLabCheckpoint(self.context.now), []
        for kind in self.kinds:
            of_kind = self.changed(self.context, category=kind)
            tickets = Tickets(of_kind, self._client, self._names, reached.project_id, reached.followed_from)
            try:
                for step in tickets.changed(reached.walks.get(kind, Progress())):
                    if isinstance(step, Item) and not reached.project_id:
                        reached = replace(reached, project_id=step.data.get("project_id"))
                    if isinstance(step, Progress):
                        reached = replace(reached, walks=reached.walks | {kind: step})
                    yield reached if isinstance(step, Progress) else step
            except SwitchedOff as refusal:
                refusals.append(refusal)
        if len(refusals) == len(self.kinds):
            raise refusals[0]
        yield from self.handed_over()

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["updated_at"])

    @classmethod
    def metadata_category(cls, data: Json) -> str:
        return "merge_request" if "target_branch" in data else "issue"

    def search_fields(self, data: Json) -> Json:
        owner, _, repository = self._names.partition("/")
        *groups, project = re.split("%2F|/", repository)
        return {"owner": owner, "iid": data["iid"], "project": project, "groups": groups or None}

    def stable(self, item: Item) -> object:
        return without(self.volatile, [item.data, item.hints])

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return ticket_events(item)
