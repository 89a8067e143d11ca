"""What the retrievers of forges have in common."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tidings.fetching.backend import Backend
from tidings.fetching.options import Options
from tidings.model import Checkpoint, Found, Item, Json, Memory, Withdrawal


class Forge[OptionsT: Options, CheckpointT: Checkpoint](Backend[OptionsT, CheckpointT]):
    """Its first two categories are issues and pull requests. A source that names no category reads both."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.categories[:2] if self.category == "issue" and not self.options.category else (self.category,)

    def fetch(self, category: str | None = None, **options: Any) -> Iterator[Item]:
        return super().fetch(category or self.category, **options)

    def handed_over(self) -> Iterator[Withdrawal]:
        """The pull requests from when it read both. They now have a source of their own, and would be told twice."""
        if self.kinds == ("issue",):
            yield from (Withdrawal(item.category, item.key) for item in self.vanished(self.categories[1]))


class Repository(NamedTuple):
    id: int | None
    url: str
    name: str
    commit_page: str
    """What follows `url` in a commit's address."""
    categories: Mapping[str, str]
    """Those that it has switched on, with what each adds to a source's name."""

    def sources(self, type: str, options: Json) -> list[Found]:
        commits = Found("git", self.url, self.name, {"commit_page": self.url + self.commit_page})
        return [commits] + [
            Found(type, self.url, f"{self.name}-{suffix}", options | {"category": category})
            for category, suffix in self.categories.items()
        ]


def sources_of(repositories: Iterable[Repository], memory: Memory, type: str, options: Json) -> Iterator[Found]:
    """Each under the address and name that it first had, so that a renamed one is not added a second time."""
    for repository in repositories:
        if first := memory.get(f"repository {repository.id}"):
            url, name = first.decode().split("\n")
            yield from repository._replace(url=url, name=name).sources(type, options)
        else:
            yield from repository.sources(type, options)
            memory.put(f"repository {repository.id}", f"{repository.url}\n{repository.name}".encode())


def options_for_server(server: str) -> Json:
    """A repository's address does not show where its server's own path ends."""
    return {"base_url": server} if urlsplit(server).path else {}
