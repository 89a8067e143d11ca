"""The base of the retrievers that make an item of each commit of a repository."""

from abc import abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from tidings.errors import NotFound
from tidings.fetching import Backend, Context
from tidings.fetching.addresses import local_path
from tidings.fetching.git import BRANCHES, Damaged, Mirror, Refs, Snapshot, open_local
from tidings.model import Item, Json, Step
from tidings.retrievers.git.catching_up import News, catch_up
from tidings.retrievers.git.options import GitCheckpoint, HistoryOptions, Unfinished
from tidings.retrievers.git.resuming import Bookmark


class HistoryBackend[HistoryOptionsT: HistoryOptions](Backend[HistoryOptionsT, GitCheckpoint]):
    checkpoint_commits: ClassVar[int] = 500

    @abstractmethod
    def describe(self, news: News) -> Iterator[Item | None]:
        """For each wanted commit, in order, its item if it has one. An item has the hint `branch`."""

    def poll(self, checkpoint: GitCheckpoint | None) -> Iterator[Step]:
        before = checkpoint or GitCheckpoint({})
        try:
            snapshot = self._snapshot(before)
            if snapshot and (goal := self._goal(snapshot.refs, snapshot.shallow_commits(), before)) != before:
                yield from catch_up(
                    before,
                    goal,
                    snapshot,
                    self.context.memory,
                    self.category,
                    describe=self.describe,
                    wants=self.wants if self.options.from_date or self.options.to_date else None,
                    checkpoint_commits=self.checkpoint_commits,
                )
        except Damaged:
            if not self.options.gitpath:
                self.discard()  # so that the next poll starts with a sound mirror
            raise

    def _snapshot(self, before: GitCheckpoint) -> Snapshot | None:
        """The repository as it is now, or None if its server shows that there is nothing to read."""
        if path := local_path(self.origin):
            return open_local(path, self.context)
        if self.options.no_update or self.context.offline:
            return self._mirror.snapshot()
        remote = self._mirror.remote_refs()
        unchanged = self._goal(remote, before.shallow, before) == before
        return None if unchanged or not remote.tips else self._mirror.update(remote)

    def _goal(self, refs: Refs, shallow: list[str], before: GitCheckpoint) -> GitCheckpoint:
        """The checkpoint at which these refs are read."""
        chosen = [BRANCHES + branch.removeprefix(BRANCHES) for branch in self.options.branches or ()]
        tips = {name: refs.tips[name] for name in chosen if name in refs.tips} if chosen else refs.tips
        deleted = [name for name in chosen if name not in tips]
        for name in deleted:  # a misspelt name is an error; one of several branches being deleted later on is not
            if not tips or name not in (*before.tips, *before.deleted):
                raise NotFound(f"{self.origin} has no branch {name.removeprefix(BRANCHES)}")
        return GitCheckpoint(tips, shallow=shallow, mailmap=before.mailmap, deleted=deleted)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["commit"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        try:
            return datetime.strptime(data["CommitDate"], "%a %b %d %H:%M:%S %Y %z").timestamp()
        except ValueError:  # a zone that cannot be
            return datetime.strptime(data["CommitDate"].rpartition(" ")[0], "%c").replace(tzinfo=UTC).timestamp()

    def rewind(self, checkpoint: GitCheckpoint) -> GitCheckpoint:
        """The tips stay, so that a force push since the last poll is still noticed."""
        return replace(
            checkpoint, unfinished=Unfinished([], checkpoint.unfinished.moved if checkpoint.unfinished else [])
        )

    def discard(self) -> None:
        if not local_path(self.origin):
            self._mirror.delete()

    @cached_property
    def _mirror(self) -> Mirror:
        options = self.options
        path = Mirror.default_path(self.origin, Path(options.base_path).expanduser()) if options.base_path else None
        return Mirror(
            self.origin, options, self.context, Path(options.gitpath).expanduser() if options.gitpath else path
        )

    def remote(self, snapshot: Snapshot) -> str:
        """The repository's address on its server, if it has one."""
        return (local_path(self.origin) and snapshot.origin_url()) or self.origin

    def bookmarked_steps(self, context: Context) -> Iterator[Step]:
        """A poll without a store, which `latest_items` starts where the last one ended."""
        options = self.options
        bookmark = Bookmark(self._mirror, self.category, is_users=bool(options.gitpath or options.base_path))
        return bookmark.following(self.steps(context, bookmark.start(resume=options.latest_items)))
