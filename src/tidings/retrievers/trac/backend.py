"""The retriever of a timeline's entries."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from tidings.fetching import Backend
from tidings.model import Checkpoint, Event, Found, Item, Json, Step
from tidings.retrievers.rss import entries
from tidings.retrievers.sites import source_at, split_address
from tidings.retrievers.trac.client import FIRST_DAY, TracClient
from tidings.retrievers.trac.events import entry_events
from tidings.retrievers.trac.options import TracOptions

_DAY = timedelta(days=1)
_OWN_PAGES = "timeline|wiki|ticket|report|query|roadmap|milestone|browser|changeset|newticket"


class TracCheckpoint(Checkpoint, frozen=True):
    day: date
    """The first day that may have more to tell."""
    span: int
    """How many days one request may ask for."""


class Trac(Backend[TracOptions, TracCheckpoint]):
    """The tickets, wiki edits and milestones on a Trac project's timeline."""

    categories = ("entry",)
    full_every = "30d"

    @classmethod
    def options_for(cls, url: str) -> Json:
        return {"url": split_address(url, _OWN_PAGES)[0]}

    def answers(self) -> bool:
        client = self._client
        client.log_in()
        return bool(client.span())

    def parts(self) -> list[Found]:
        return [source_at("trac", self.origin)]

    @cached_property
    def _client(self) -> TracClient:
        return TracClient(self.origin, self.options, self.context)

    def poll(self, checkpoint: TracCheckpoint | None) -> Iterator[Step]:
        client, first, last = self._client, self.options.from_date, self.options.to_date
        client.log_in()
        if not checkpoint:
            yield (checkpoint := TracCheckpoint(first.date() - 2 * _DAY if first else FIRST_DAY, client.span()))
        # The server's date may be a day ahead of UTC's, or behind it.
        today = datetime.fromtimestamp(
            min(self.context.now, last.timestamp()) if last else self.context.now, UTC
        ).date()
        end, step = today + _DAY, (checkpoint.span + 1) * _DAY
        starts = [checkpoint.day + number * step for number in range((end - checkpoint.day) // step + 1)]
        spans = [(start, min(start + step - _DAY, end)) for start in starts]
        for (_, stop), found in zip(spans, client.each(lambda span: client.timeline(*span), spans), strict=True):
            yield from self.items(found)
            yield TracCheckpoint(max(checkpoint.day, min(stop + _DAY, today - _DAY)), checkpoint.span)

    @staticmethod
    def metadata_id(data: Json) -> str:
        """The entry's guid, which ends in its time, less the host, of which a project may have several names."""
        return str(data["id"]).split("/", 3)[-1]

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        if (time := entries.time_of(data)) is None:
            raise ValueError(data.get("published"))
        return time

    def stable(self, item: Item) -> object:
        return entries.substance(item.data)

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return entry_events(item)
