"""The retriever of a repository's revisions."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from tidings.errors import SourceError
from tidings.fetching import Backend
from tidings.fetching.addresses import is_web, local_path
from tidings.model import Checkpoint, Event, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.svn.client import Svn
from tidings.retrievers.svn.events import revision_event
from tidings.retrievers.svn.options import SubversionOptions
from tidings.times import epoch

REVISIONS_AT_ONCE = 500


class LastRevision(Checkpoint, frozen=True):
    revision: int
    repository: str
    """Its UUID, since another repository's numbers mean nothing."""
    time: float = 0


class Subversion(Backend[SubversionOptions, LastRevision]):
    """The revisions of a Subversion repository, or of a folder in it."""

    categories = ("revision",)
    full_every = "30d"

    @classmethod
    def claims(cls, url: str) -> bool:
        if path := local_path(url):
            return _is_in_repository(path) or ((path / ".svn" / "wc.db").is_file() and not (path / ".git").exists())
        return url.lower().startswith(("svn://", "svn+ssh://"))

    def answers(self) -> bool:
        try:
            return bool(
                is_web(self.origin) and shutil.which("svn") and Svn(self.options, self.context).info(self.origin)
            )
        except SourceError:  # the retrievers that come after this one explain a web address better
            return False

    @property
    def records_replies(self) -> bool:
        return not ((path := local_path(self.origin)) and _is_in_repository(path))

    def poll(self, checkpoint: LastRevision | None) -> Iterator[Step]:
        svn = Svn(self.options, self.context)
        info = svn.info(self._address(svn))
        if not checkpoint or checkpoint.repository != info.uuid or checkpoint.revision > info.last_change:
            checkpoint = LastRevision(0, info.uuid)  # new, replaced, or restored from an older backup
        hints = {"root": info.root, "page": self.options.revision_page}
        while checkpoint.revision < info.last_change:
            entries, time = svn.log(info, checkpoint.revision + 1, REVISIONS_AT_ONCE), checkpoint.time
            for data in entries:
                time = self.metadata_updated_on(data) or time
                if data["date"] or data["paths"]:
                    yield self.item(data, updated_on=time, **hints)
                else:  # all that it touches is hidden from this user
                    yield Seen(self.category, self.metadata_id(data))
            last = entries[-1]["revision"] if len(entries) == REVISIONS_AT_ONCE else info.last_change
            yield (checkpoint := LastRevision(last, info.uuid, time))
        # Revisions are never deleted, so one that is merely missing is hidden, or belongs to the folder's past.
        gone = (item for item in self.vanished() if item.data["revision"] > info.revision)
        yield from (Withdrawal(self.category, item.key) for item in gone)

    def _address(self, svn: Svn) -> str:
        if not (path := local_path(self.origin)):
            return self.origin
        path = path.absolute()
        return path.as_uri() if _is_in_repository(path) else svn.info(str(path)).url

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["revision"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        try:
            return epoch(data["date"])
        except TypeError, ValueError:  # the date is a property like any other, and can be removed
            return 0.0

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return [revision_event(item)]


def _is_in_repository(path: Path) -> bool:
    return any((each / "db" / "fs-type").is_file() and (each / "format").is_file() for each in (path, *path.parents))
