"""What the two GitHub retrievers share: their source, their checkpoint and the order of a poll."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

from msgspec.structs import replace

from tidings.errors import Denied, NotFound, UsageError
from tidings.fetching.addresses import is_web
from tidings.model import Checkpoint, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.forges import Forge
from tidings.retrievers.github.client import GitHubClient, Gone
from tidings.retrievers.github.options import EVERY_REPOSITORY, NAME, GitHubCommand, GitHubOptions, options_at
from tidings.retrievers.github.walks import Reading, Walk, kind_of
from tidings.retrievers.walks import earliest


class Progress(Checkpoint, frozen=True):
    """Reading all history can take days of quota, so each poll first reads what is new."""

    news: Walk | None = None
    history: Walk | None = None
    repository_id: int | None = None
    first_id: int | None = None


class GitHubBackend[OptionsT: GitHubOptions](Forge[OptionsT, Progress]):
    command = GitHubCommand
    full_every = "7d"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        for name in "token", "api_token":
            if isinstance(options.get(name), list | tuple):
                options[name] = ",".join(options[name])
        super().__init__(*arguments, **options)
        given = self.options
        for text in given.owner, given.repository:
            if not re.fullmatch(NAME, text) and (text != EVERY_REPOSITORY or text == given.owner):
                raise UsageError(f"{text!r} is not the name of an owner or a repository on GitHub")
        if not is_web(given.site):
            raise UsageError(f"the Enterprise address {given.site} must start with https:// or http://")
        if bool(given.github_app_id) != bool(given.github_app_pk_filepath):
            raise UsageError("a GitHub App needs both github_app_id and github_app_pk_filepath")
        if not (given.signs_in or given.full_every):
            self.seconds_between_full_passes *= 4  # sixty requests an hour must go further

    @abstractmethod
    def changes(self, client: GitHubClient, walk: Walk) -> Reading:
        """What changed since the walk's place, and the walk wherever it has moved."""

    @abstractmethod
    def is_gone(self, client: GitHubClient, walk: Walk, item: Item) -> bool:
        """Whether an item that a complete listing lacked is indeed no longer there."""

    def retries(self, client: GitHubClient, walk: Walk) -> Iterator[Step]:
        """Another try at what was set aside."""
        return iter(())

    @cached_property
    def origin(self) -> str:
        given = self.options
        return f"{given.site}/{given.owner}/{given.repository}".removesuffix(f"/{EVERY_REPOSITORY}")

    @property
    def uses_graphql(self) -> bool:
        return self.options.api == "graphql" if self.options.api else self.options.signs_in

    @property
    def reads_profiles(self) -> bool:
        return self.options.signs_in if self.options.profiles is None else self.options.profiles

    @property
    def listed_from(self) -> float:
        return earliest(self)

    @classmethod
    def options_for(cls, url: str) -> Json:
        return options_at(url)

    def search_fields(self, data: Json) -> Json:
        return {"owner": self.options.owner, "repo": self.options.repository}

    def rewind(self, checkpoint: Progress) -> Progress:
        return replace(checkpoint, history=Walk.starting("history", self.listed_from))

    def poll(self, checkpoint: Progress | None) -> Iterator[Step]:
        progress = checkpoint or self.rewind(Progress())
        client = GitHubClient(self.options, self.context, progress.repository_id)
        client.first_id = progress.first_id
        news, history = progress.news or Walk.starting("news", int(self.context.now)), progress.history
        for walk in filter(None, (progress.news, history)):
            for step in self.changes(client, walk):
                yield (
                    Progress(copy(news), copy(history), client.repository_id, client.first_id)
                    if isinstance(step, Walk)
                    else step
                )
        yield from self.retries(client, news)
        if history:
            yield from self.handed_over()
            for item in chain.from_iterable(map(self.vanished, self.kinds)):
                yield (Withdrawal if self.is_gone(client, history, item) else Seen)(item.category, item.key)
            yield Progress(replace(history, name="news"), None, client.repository_id, client.first_id)

    def require_graphql(self, what: str) -> None:
        if not self.options.signs_in:
            raise Denied(f"GitHub gives {what} only to those who sign in; set a token")


def issue_is_gone(client: GitHubClient, walk: Walk, issue: Json) -> bool:
    """Deleted, or moved to another repository."""
    path = f"{client.repository}/issues/{issue['number']}"
    try:
        reply = client.get(path)
    except Gone as error:
        return "disabled" not in str(error)  # switching a tracker off hides its issues, and deletes none
    except NotFound:  # which is also what those get who have lost access
        return kind_of(issue) in walk.kinds
    except Denied:
        return False
    if reply.url.endswith(path):
        return False
    home = client.record(client.repository).get("url")
    return bool(client.json(reply).get("repository_url", home) != home)
