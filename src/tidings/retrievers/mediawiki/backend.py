"""The retriever of a wiki's pages, or of the changes to them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from tidings.fetching import Backend
from tidings.fetching.listing import Since
from tidings.model import Checkpoint, Event, Found, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.mediawiki import changes
from tidings.retrievers.mediawiki.client import MediaWikiClient, Site
from tidings.retrievers.mediawiki.events import wiki_events
from tidings.retrievers.mediawiki.options import MediaWikiOptions
from tidings.retrievers.mediawiki.pages import changed_pages
from tidings.retrievers.sites import source_at, split_address
from tidings.retrievers.walks import changes_in_window, earliest
from tidings.times import epoch

_LAG = 300  # a revision is dated when saving begins


class MediaWikiCheckpoint(Checkpoint, frozen=True):
    site: Site
    edits: Since | None = None
    log: Since | None = None


class MediaWiki(Backend[MediaWikiOptions, MediaWikiCheckpoint]):
    """A MediaWiki's pages with their histories, or each change to them with its diff."""

    categories = ("page", "change")
    full_every = "30d"

    @classmethod
    def options_for(cls, url: str) -> Json:
        site, rest = split_address(url, r"api\.php|index\.php|wiki")
        return {"url": f"{site}/wiki" if rest.startswith("/wiki") else site, "category": "change"}

    def answers(self) -> bool:
        return bool(self._client.find_api())

    def parts(self) -> list[Found]:
        return [source_at("mediawiki", self.origin)]

    @cached_property
    def _client(self) -> MediaWikiClient:
        return MediaWikiClient(self.origin, self.options, self.context)

    @property
    def _wiki(self) -> str:
        return self._client.api.removesuffix("/api.php")

    def poll(self, checkpoint: MediaWikiCheckpoint | None) -> Iterator[Step]:
        if not checkpoint:
            yield (checkpoint := MediaWikiCheckpoint(self._client.site()))
        self._client.api = checkpoint.site.api
        yield from (self._pages if self.category == "page" else self._changes)(checkpoint)
        yield from self._withdrawals()

    def _pages(self, reached: MediaWikiCheckpoint) -> Iterator[Step]:
        newest = start = reached.edits.time if reached.edits else earliest(self)
        for page in changed_pages(self._client, reached.site.articles, start):
            newest = max(newest, page["update"])
            yield self.item(page, wiki=self._wiki)
        yield replace(reached, edits=Since(max(start, min(newest, self.context.now - _LAG))))

    def _changes(self, reached: MediaWikiCheckpoint) -> Iterator[Step]:
        client, backlog = self._client, Backlog(self, _identified)
        for entries, since in changes_in_window(self, reached.log, changes.log(client), _time_of, lag=_LAG):
            told = [entry for entry in entries if changes.is_move(entry) or changes.is_deletion(entry)]
            yield from self.items(told, wiki=self._wiki)
            if reached.edits:  # otherwise all revisions are yet to be read
                for page_id in dict.fromkeys(filter(None, map(changes.rewritten_page, entries))):
                    yield from self._edits(backlog, changes.revisions_of(list(client.history(page_id))))
            yield (reached := replace(reached, log=since))
        for revisions, since in changes_in_window(self, reached.edits, changes.edits(client), _time_of, lag=_LAG):
            yield from self._edits(backlog, revisions)
            yield replace(reached, edits=since)
        yield from backlog.retried(self._read)

    def _edits(self, backlog: Backlog, revisions: list[Json]) -> Iterator[Step]:
        """An edit whose texts the wiki fails to give is told without its diff for the time being."""
        for revision, steps in zip(revisions, backlog.guarding(self._read)(revisions), strict=True):
            for step in steps:
                if isinstance(step, Seen) and not self.context.memory.item(step.category, step.key):
                    yield from self.items([revision | {"diff": None}], wiki=self._wiki)
                yield step

    def _read(self, revisions: list[Json]) -> Iterator[Iterable[Step]]:
        return (self.items([each], wiki=self._wiki) for each in changes.with_diffs(self._client, revisions))

    def _withdrawals(self) -> Iterator[Step]:
        keys = {
            revision["revid"]: item.key
            for item in self.vanished()
            if "revid" in (revision := item.data.get("revisions", [item.data])[-1])
        }
        return (Withdrawal(self.category, keys[revision_id]) for revision_id in self._client.deleted(list(keys)))

    @staticmethod
    def metadata_id(data: Json) -> str:
        if "revisions" in data:
            return str(data["pageid"])
        return f"log {data['logid']}" if "logid" in data else f"revision {data['revid']}"

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["update"]) if "revisions" in data else _time_of(data)

    @classmethod
    def metadata_category(cls, data: Json) -> str:
        return "page" if "revisions" in data else "change"

    def stable(self, item: Item) -> object:
        # A move renames a page's whole past, and changes which page a log entry's title means.
        renamed = ("title", "ns", "pageid") if item.category == "change" else ()
        return {name: value for name, value in item.data.items() if name not in renamed}

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return wiki_events(item)


def _time_of(record: Json) -> float:
    return epoch(record["timestamp"])


def _identified(revision: Json) -> tuple[str, Seen]:
    return (name := f"revision {revision.get('revid')}"), Seen("change", name)
