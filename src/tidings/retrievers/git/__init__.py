"""Git repositories."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tidings.fetching.addresses import host_and_path, is_web, local_path
from tidings.fetching.git import is_repository
from tidings.model import Event, Item, Json, Step
from tidings.retrievers.git import forges, history
from tidings.retrievers.git.catching_up import News
from tidings.retrievers.git.events import commit_event
from tidings.retrievers.git.following import HistoryBackend
from tidings.retrievers.git.log import Log
from tidings.retrievers.git.options import GitOptions
from tidings.retrievers.git.resuming import from_commit
from tidings.retrievers.git.saved_log import read_saved_log


class Git(HistoryBackend[GitOptions]):
    """The commits on a git repository's branches and tags."""

    categories = ("commit",)
    version = "1.0.1"
    has_universal_keys = True

    @classmethod
    def claims(cls, url: str) -> bool:
        if path := local_path(url):
            return is_repository(path)
        is_for_ssh = not is_web(url) and ("://" not in url or url.startswith(("ssh://", "git://", "git+ssh://")))
        return is_for_ssh or host_and_path(url)[1].rstrip("/").endswith(".git")

    def answers(self) -> bool:
        self._mirror.remote_refs()
        return True

    def describe(self, news: News) -> Iterator[Item]:
        remote, decorations = self.remote(news.snapshot), history.decorations(news.snapshot.refs)
        links = {"home": forges.home(remote), "page": self.options.commit_page or forges.commit_page(remote)}
        for commit in Log(news.read, news.mailmap, partial=news.snapshot.is_partial()).commits(news.wanted):
            data, branch = commit.data(decorations.get(commit.id, [])), news.branches.get(commit.id)
            yield self.item(data, updated_on=commit.time, branch=branch, **links, **commit.hints())

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return [commit_event(item)]

    def item(self, data: Json, *, key: str | None = None, updated_on: float | None = None, **hints: object) -> Item:
        item = super().item(data, key=key, updated_on=updated_on, **hints)
        item["offset"] = data["commit"]
        return item

    def stable(self, item: Item) -> object:
        """A commit cannot change. Its parents can come into view, when a shallow clone is deepened."""
        return item.data["commit"], item.data["parents"]

    def read(self) -> Iterator[Step]:
        """A fetch without a store, in whichever of Perceval's ways was asked for."""
        options = self.options
        if saved := options.git_log or (options.gitpath and Path(options.gitpath).is_file() and options.gitpath):
            return self.counted(map(self.item, read_saved_log(Path(saved))))
        steps = self.bookmarked_steps(self.context)
        return from_commit(options.recovery, steps) if options.recovery else steps
