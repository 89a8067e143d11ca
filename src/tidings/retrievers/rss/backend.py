"""Polling a feed."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from tidings.credentials import without_credentials
from tidings.errors import SourceError
from tidings.fetching import Backend, WebOptions, about
from tidings.fetching.addresses import host_and_path, is_web, local_path
from tidings.fetching.client import Client, Validators
from tidings.model import Artifact, Checkpoint, Event, Identity, Item, Json, Reply, Step
from tidings.retrievers.rss import entries, feeds, keys
from tidings.retrievers.sites import realm


class RSSOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The feed's address or file, or a page that advertises it")]


class RSSCheckpoint(Checkpoint, frozen=True):
    digest: str
    validators: Validators = Validators()
    feed_url: str | None = None
    """Where the page at the source's address said that its feed is."""


class FeedClient(Client):
    accept = f"{', '.join(feeds.MEDIA_TYPES)}, application/xml;q=0.9, text/xml;q=0.9, */*;q=0.1"

    def feed(self, known: RSSCheckpoint | None) -> tuple[Reply, str | None]:
        """The feed, and its address if it was found through a page."""
        if known and known.feed_url:
            with suppress(SourceError):  # the page may name another by now
                return self.get(known.feed_url, unless=known.validators), known.feed_url
        reply = self.get(self.base_url, unless=known.validators if known and not known.feed_url else None)
        advertised = feeds.advertised_by(reply)
        return (self.get(advertised) if advertised else reply), advertised


class RSS(Backend[RSSOptions, RSSCheckpoint]):
    """The entries of an RSS or Atom feed."""

    categories = ("entry",)
    has_universal_keys = True

    @classmethod
    def claims(cls, url: str) -> bool:
        if (path := local_path(url)) and path.is_file():
            return feeds.looks_like_one(_read(path, feeds.START_BYTES))
        return is_web(url) and bool(re.search(r"\.(rss|atom|rdf)$", host_and_path(url)[1], re.IGNORECASE))

    def answers(self) -> bool:
        return is_web(self.origin) and feeds.looks_like_one(self._download(None)[0].body)

    def poll(self, checkpoint: RSSCheckpoint | None) -> Iterator[Step]:
        reply, feed_url = self._download(checkpoint)
        if reply.status == 304 and checkpoint:
            return
        reached = RSSCheckpoint(hashlib.sha256(reply.body).hexdigest()[:32])
        if not feed_url or feed_url == without_credentials(feed_url):  # one with a token is looked up each time
            reached = RSSCheckpoint(reached.digest, Validators.of(reply), feed_url)
        if not checkpoint or checkpoint.digest != reached.digest:
            feed = feeds.parse(reply)
            for key, entry in keys.assign(feed.entries, self.context.memory, self.category, self.origin):
                yield self._item(key, entry, feed)
            if feed.is_cut_short:
                raise SourceError(f"the feed at {reply.url} breaks off before its end")
        if reached != checkpoint:
            yield reached

    def _download(self, known: RSSCheckpoint | None) -> tuple[Reply, str | None]:
        if path := local_path(self.origin):
            return Reply(self.origin, 200, {}, _read(path, feeds.MAX_BYTES + 1)), None
        return FeedClient(self.origin, self.options, self.context).feed(known)

    def _item(self, key: str, entry: Json, feed: feeds.Feed) -> Item:
        time = entries.time_of(entry)
        if time is None:  # it happened when it was first seen, and keeps that time when edited
            seen = self.context.memory.item(self.category, key)
            time = seen["updated_on"] if seen else feed.time or self.context.now
        return self.item(entry, key=key, updated_on=time, feed_author=feed.author, base=feed.base)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data.get("link") or keys.identifier(data))

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return entries.time_of(data) or 0.0

    def stable(self, item: Item) -> object:
        return entries.substance(item.data)

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        entry, content = item.data, entries.text_of(item.data)
        name, email = entries.author_of(
            entry.get("author_detail") or item.hints["feed_author"] or {}, entry.get("author")
        )
        title, link = entries.title_of(entry, content), entries.link_of(entry, item.hints["base"])
        yield Event(
            type="FEED_ENTRY",
            title=title,
            time=item["updated_on"],
            content=content,
            link=link,
            author=Identity(realm(item["origin"]) or "feed", name, email) if name or email else None,
            artifacts=(Artifact(item["origin"], "page", link),) if link else (),
        )


def _read(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
